// Positions the boxes of a graph. Each function sets `x` and `y` on boxes that have a `width` and a `height`.

const [ROW_HEIGHT, GAP] = [40, 10];

/** Lays `boxes` out in columns, so that `edges` lead to the right unless they close a cycle. */
export function layOutColumns(boxes, edges, columnGap) {
  const [incoming, outgoing] = ["target", "source"].map((end) => Map.groupBy(edges, (edge) => edge[end]));
  const columns = assignColumns(boxes, incoming, outgoing);
  // The rows come from a spanning tree, which prefers containment.
  const findParent = (box) => {
    const candidates = (incoming.get(box) ?? []).filter(({ source }) => columns.get(source) < columns.get(box));
    return (candidates.find(({ type }) => type === "CONTAINS") ?? candidates[0])?.source ?? null;
  };
  const children = Map.groupBy(boxes, findParent);
  const listNeighbors = (box) => (outgoing.get(box) ?? []).map(({ target }) => target).filter((target) => target !== box);
  const floating = new Set((children.get(null) ?? []).filter((box) => !children.has(box) && listNeighbors(box).length));
  const tree = d3.hierarchy({}, (box) => children.get(box.id === undefined ? null : box)?.filter((child) => !floating.has(child)));
  const rowHeight = Math.max(ROW_HEIGHT, d3.max(boxes, (box) => box.height) + GAP);
  d3.cluster().nodeSize([rowHeight, 1]).separation(() => 1)(tree).each(({ data, x }) => (data.y = x));
  for (const box of floating) box.y = d3.mean(listNeighbors(box), ({ y }) => y) ?? 0;
  let left = 0;
  for (const [, column] of d3.sort(d3.group(boxes, (box) => columns.get(box)), ([index]) => index)) {
    const width = d3.max(column, (box) => box.width);
    let bottom = -Infinity;
    for (const box of d3.sort(column, ({ y }) => y)) {
      Object.assign(box, { x: left + width / 2, y: Math.max(box.y, bottom + GAP + box.height / 2) });
      bottom = box.y + box.height / 2;
    }
    left += width + columnGap;
  }
}

/** A box follows its last predecessor. One without any is just left of its first successor. */
function assignColumns(boxes, incoming, outgoing) {
  const [columns, visited] = [new Map(), new Set()];
  function findColumn(box) {
    if (!visited.has(box)) {
      visited.add(box);
      columns.set(box, 1 + Math.max(-1, ...(incoming.get(box) ?? []).map(({ source }) => findColumn(source) ?? -1)));
    }
    return columns.get(box);
  }
  boxes.forEach(findColumn);
  for (const box of boxes) {
    if (!incoming.has(box) && outgoing.has(box)) columns.set(box, d3.min(outgoing.get(box), ({ target }) => columns.get(target)) - 1);
  }
  return columns;
}

/** Lays a graph with cycles out by a force simulation, which gives the same result each time. */
export function layOutMesh(boxes, edges) {
  d3.forceSimulation(boxes)
    .force("link", d3.forceLink(edges.map(({ source, target }) => ({ source, target }))).distance(110))
    .force("charge", d3.forceManyBody().strength(-900))
    .force("collision", d3.forceCollide(({ width }) => width / 2 + GAP))
    .force("x", d3.forceX().strength(0.03))
    .force("y", d3.forceY().strength(0.12))
    .stop().tick(300);
}
