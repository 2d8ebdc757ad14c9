// The rows of a query: a paged table, a graph, and files to save.

import { address, setParameters } from "./address.js";
import { fetchText } from "./api.js";
import { renderTabs } from "./controls.js";
import { h, renderButton, renderCode, renderHint, renderTable, setChildren } from "./dom.js";
import { saveText } from "./downloads.js";
import { formatCount, formatNumber, formatTimestamp, isSimulatedTime, truncateText } from "./format.js";
import { renderGraph } from "./graph.js";
import { renderError } from "./outcomes.js";

const [PAGE_SIZE, MAX_NODES, MAX_EDGES] = [200, 200, 400];
const TIME_COLUMN = /(^|\.)(start|end|until|released|expires|submitted)$/;

export function renderRows(result) {
  return renderTabs({ Table: () => renderPage(result), Graph: () => renderSubgraph(result.graph) });
}

function renderPage({ rows, columns, graph }) {
  const pageCount = Math.ceil(rows.length / PAGE_SIZE);
  const page = Math.max(1, Math.min(pageCount, Math.floor(address.parameters.page) || 1));
  const [first, last] = [(page - 1) * PAGE_SIZE, Math.min(rows.length, page * PAGE_SIZE)];
  const renderPageButton = (label, target) =>
    renderButton(label, () => setParameters({ page: target }), { disabled: target === page || target < 1 || target > pageCount });
  const saveError = h("div");
  const saveCsv = () => fetchText("workbench/csv", { columns, rows }).then(
    (text) => saveText("graphmatch.csv", "text/csv", `\ufeff${JSON.parse(text).text}`), // Excel needs the BOM
    (error) => setChildren(saveError, renderError(error)));
  const entities = [...graph.nodes.map(({ properties }) => properties), ...graph.edges.map(({ properties, type }) => ({ ...properties, type }))];
  const entityTexts = new Set(entities.map((entity) => JSON.stringify(entity)));
  return [
    h("div", { class: "bar" },
      h("p", { class: "hint", role: "status" }, `${formatCount(rows.length, "row")}.`, pageCount > 1 && ` These are ${formatNumber(first + 1)} to ${formatNumber(last)}.`),
      pageCount > 1 && [renderPageButton("First", 1), renderPageButton("Previous", page - 1), renderPageButton("Next", page + 1), renderPageButton("Last", pageCount)],
      renderButton("Save CSV", saveCsv), renderButton("Save JSON", () => saveText("graphmatch.json", "application/json", JSON.stringify(rows, null, 1)))),
    saveError,
    rows.length > 0 && renderTable(columns, rows.slice(first, last).map((row) => columns.map((name) => renderCell(row[name], name, entityTexts)))),
  ];
}

/** A node is folded to its path or id, and a relationship to its type. Any other value is shown whole. */
function renderCell(value, column, entityTexts) {
  const text = formatValue(value);
  const isNumber = typeof value === "number" || JSON.isRawJSON?.(value);
  if (isNumber && TIME_COLUMN.test(column) && !isSimulatedTime(+text) && +text < 2.5e11) return h("time", { title: text }, formatTimestamp(+text));
  if (value === null) return h("i", { class: "hint" }, "null");
  if (typeof value === "string" || isNumber) return text;
  const isEntity = (item) => item instanceof Object && entityTexts.has(JSON.stringify(item));
  const formatItem = (item) => (isEntity(item) ? formatValue(item.path ?? item.id ?? item.type ?? item) : JSON.stringify(item));
  if (![value].flat().some(isEntity)) return text;
  return h("details", null, h("summary", null, Array.isArray(value) ? `[${value.map(formatItem).join(", ")}]` : formatItem(value)),
    renderCode(JSON.stringify(value, null, 1)));
}

const formatValue = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function renderSubgraph({ nodes, edges }) {
  if (nodes.length === 0) return renderHint("These rows hold no nodes. Return nodes, relationships or paths to see them drawn.");
  const boxes = nodes.slice(0, MAX_NODES).map(({ id, labels, properties }) => ({
    id,
    title: String(properties.name ?? properties.id ?? labels[0] ?? ""),
    note: String(properties.type ?? properties.state ?? ""),
    role: labels.includes("Job") ? "job" : null,
    details: Object.entries(properties).map(([key, value]) => `${key}: ${truncateText(formatValue(value), 200)}`).join("\n"),
  }));
  const ids = new Set(boxes.map(({ id }) => id));
  const links = edges.filter(({ source, target }) => ids.has(source) && ids.has(target)).slice(0, MAX_EDGES);
  const isTruncated = boxes.length < nodes.length || links.length < edges.length;
  return [
    isTruncated && renderHint(`Drawn: ${formatNumber(boxes.length)} of ${formatCount(nodes.length, "node")}, and ${formatNumber(links.length)} of ${formatCount(edges.length, "link")}.`),
    renderGraph({ nodes: boxes, edges: links }, "The query's nodes and links"),
  ];
}
