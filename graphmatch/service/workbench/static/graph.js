// Renders a graph as SVG. Each link type has its own line style.

import { h, renderButton, svg } from "./dom.js";
import { saveImage } from "./downloads.js";
import { truncateText } from "./format.js";
import { layOutColumns, layOutMesh } from "./layout.js";

const LINKS = ["CONTAINS", "HAS_A", "USES"];
const ROLES = { owned: "owned", debited: "an amount taken", shared: "shared", near: "not held", job: "job" };
const MARGIN = 24;
const measureContext = document.createElement("canvas").getContext("2d");

/**
 * A node has an `id`, a `title`, and may have a `note`, a `role` and `details`.
 * An edge has a `source`, a `target` and a `type`, and is drawn backwards if it is `reversed`.
 */
export function renderGraph({ nodes, edges }, label) {
  const [boxes, links] = measureBoxes(nodes, edges);
  layOutColumns(boxes, links, edges.length > nodes.length * 1.2 ? 140 : 50); // links that cross need room
  const types = [...new Set([...LINKS, ...edges.map(({ type }) => type)])];
  const roles = Object.keys(ROLES).filter((role) => nodes.some((node) => node.role === role));
  const getStyle = (type) => (LINKS.includes(type) ? type : "other");
  return renderFigure(boxes, links.map((link) => renderArrow(listCurvePoints(link), getStyle(link.type), link.type)), label, [
    types.map((type) => renderLineKey(getStyle(type), type)),
    roles.map((role) => h("p", null, h("i", { class: `swatch ${role}` }), ROLES[role])),
  ]);
}

/** Like `renderGraph`, for a network. An edge has a `style` and `details`; `styles` are pairs of style and meaning. */
export function renderMesh({ nodes, edges }, label, styles) {
  const [boxes, links] = measureBoxes(nodes, edges);
  layOutMesh(boxes, links);
  const arrows = links.map((link) => renderArrow(listLinePoints(link), link.style, link.details));
  return renderFigure(boxes, arrows, label, styles.map(([style, meaning]) => renderLineKey(style, meaning)));
}

function measureBoxes(nodes, edges) {
  const boxes = new Map(nodes.map((node) => {
    const lines = [truncateText(node.title, 40), truncateText(node.note ?? "", 60)];
    const width = Math.max(...lines.map((line, index) => measureTextWidth(line, index ? "11px" : "600 13px"))) + 22;
    return [node.id, { ...node, lines, width, height: node.note ? 42 : 28 }];
  }));
  return [[...boxes.values()], edges.map((edge) => ({ ...edge, source: boxes.get(edge.source), target: boxes.get(edge.target) }))];
}

function measureTextWidth(text, font) {
  measureContext.font = `${font} system-ui, sans-serif`;
  return measureContext.measureText(text).width;
}

function renderFigure(boxes, arrows, label, keyEntries) {
  const getExtent = (axis, size) => d3.extent(boxes.flatMap((box) => [-1, 1].map((side) => box[axis] + side * (box[size] / 2 + MARGIN))));
  const [[left, right], [top, bottom]] = [getExtent("x", "width"), getExtent("y", "height")];
  const [width, height] = [right - left, bottom - top];
  const image = svg("svg", { viewBox: `${left} ${top} ${width} ${height}`, role: "group", "aria-label": label }, arrows, boxes.map(renderBox));
  // The initial width fills the frame, clamped to the scales at which the text is legible.
  image.style.width = `clamp(${width * 0.7}px, 100%, ${width * (height > 500 ? 0.85 : 1.15)}px)`;
  const makeZoomHandler = (factor) => () => (image.style.width = `${image.getBoundingClientRect().width * factor}px`);
  return h("figure", { class: "graph" },
    h("figcaption", { class: "key" }, keyEntries,
      h("div", { class: "zoom" }, renderButton("Save image", () => saveImage(image)),
        renderButton("−", makeZoomHandler(0.8), { "aria-label": "Zoom out" }), renderButton("+", makeZoomHandler(1.25), { "aria-label": "Zoom in" }))),
    h("div", { class: "frame", tabindex: 0, role: "region", "aria-label": label }, image));
}

/** Returns the control points of a curve between the sides of two boxes. */
function listCurvePoints({ source, target, reversed }) {
  const direction = Math.sign(target.x - source.x);
  const start = [source.x + ((direction || 1) * source.width) / 2, source.y];
  const end = [target.x - ((direction || -1) * target.width) / 2, target.y];
  const reach = direction ? Math.min(50, Math.abs(end[0] - start[0]) / 2) : MARGIN;
  const points = [start, [start[0] + (direction || 1) * reach, start[1]], [end[0] - (direction || -1) * reach, end[1]], end];
  return reversed ? points.toReversed() : points;
}

/** Returns the ends of a line between the borders of two boxes. It keeps to its right, so that both directions show. */
function listLinePoints({ source, target }) {
  const length = Math.hypot(target.x - source.x, target.y - source.y) || 1;
  const [dx, dy] = [(target.x - source.x) / length, (target.y - source.y) / length];
  return [[source, 1], [target, -1]].map(([box, sign]) => {
    const distance = sign * (Math.min(box.width / 2 / Math.abs(dx), box.height / 2 / Math.abs(dy)) + 3);
    return [box.x + dx * distance - dy * 4, box.y + dy * distance + dx * 4];
  });
}

function renderArrow(points, style, title) {
  const [before, tip] = points.slice(-2);
  const angle = (Math.atan2(tip[1] - before[1], tip[0] - before[0]) * 180) / Math.PI;
  return svg("g", { class: `link ${style}` }, svg("title", null, title),
    svg("path", { d: d3.line().curve(d3.curveBasis)(points) }),
    svg("polygon", { points: "0,0 -8,-3.5 -8,3.5", transform: `translate(${tip}) rotate(${angle})` }));
}

const renderLineKey = (style, meaning) =>
  h("p", null, svg("svg", { width: 38, height: 12, "aria-hidden": "true" }, renderArrow([[0, 6], [37, 6]], style, meaning)), meaning);

function renderBox({ id, lines: [title, note], role, details, x, y, width, height }) {
  return svg("g", { class: `box ${role ?? ""}`, transform: `translate(${x},${y})` },
    svg("title", null, details ?? id),
    svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: 6 }),
    svg("text", { y: note ? -3 : 4.5 }, title),
    note && svg("text", { y: 13, class: "note" }, note));
}
