// The query console: Cypher, link patterns and the cookbook.
// Parameters: query, text, `$name` for each parameter of a named query, run, tab and page.

import { formatAddress, recallAddress, rememberAddress } from "./address.js";
import { fetchText, parseExactly } from "./api.js";
import { bindControl, renderEditor, renderRunButton, syncControls } from "./controls.js";
import { fillElement, h, renderCode, renderHint, renderLabel } from "./dom.js";
import { awaitEntries, createResultPanel } from "./outcomes.js";
import { renderRows } from "./rows.js";
import { readRoute, service } from "./store.js";

const QUERY_EDITORS = [
  { id: "cypher", name: "Cypher", summary: "Any query that only reads. It needs the admin role.", route: "query", body: (query) => ({ query }),
    text: "MATCH (n:Node) WITH n LIMIT 4\nMATCH (n)<-[link:CONTAINS|HAS_A]-(above)\n"
      + "OPTIONAL MATCH (above)-[uses:USES]->(supply)\nRETURN above, link, n, uses, supply" },
  { id: "pattern", name: "Link pattern", summary: "A pattern as in a request, with one row for each match.", route: "find",
    body: (pattern) => ({ pattern }),
    text: "(s:Switch)-[has-a]->(n:Node)" },
];

export function createConsoleView() {
  const [status, menu, form, resultArea] = [h("div", { class: "status" }), h("nav", { class: "menu", "aria-label": "Queries" }), h("div"), h("div")];
  const element = h("section", { class: "with-menu" }, status, menu, h("div", { class: "result" }, form, resultArea));
  const resultsByQuery = new Map();

  function update(parameters) {
    const cookbook = readRoute("queries");
    if (!awaitEntries(element, status, [cookbook])) return;
    const namedQueries = cookbook.value.queries;
    const query = [...QUERY_EDITORS, ...namedQueries].find((each) => getQueryId(each) === parameters.query) ?? QUERY_EDITORS[0];
    const id = getQueryId(query);
    rememberAddress(`query ${id}`);
    if (!resultsByQuery.has(id)) resultsByQuery.set(id, createResultPanel("Running…"));
    const result = resultsByQuery.get(id);
    fillElement(menu, [cookbook.value, id], () => [QUERY_EDITORS.map((each) => renderMenuEntry(each, id)),
      h("h3", null, "Cookbook"), namedQueries.map((each) => renderMenuEntry(each, id))]);
    fillElement(form, [id], () => [h("h2", null, query.name), renderHint(query.summary), (query.route ? renderEditorForm : renderNamedQueryForm)(query, result.submit)]);
    fillElement(resultArea, [id], () => result.element);
    syncControls(form);
    const editor = form.querySelector("textarea");
    const enteredValues = [...form.querySelectorAll("input")].filter(({ value }) => value.trim()).map(({ name, value }) => [name, value.trim()]);
    const input = editor ? query.body(editor.value) : { query: id, parameters: Object.fromEntries(enteredValues) };
    result.update({ input, editor, buildContent: renderRows, call: async () => parseExactly(await fetchText(query.route ?? "query", input)) });
  }

  return { element, update };
}

const getQueryId = ({ id, name }) => id ?? name;

function renderMenuEntry(query, currentId) {
  const id = getQueryId(query);
  const href = formatAddress("query", { query: id });
  return h("a", { href: id === currentId ? null : recallAddress(`query ${id}`, href), title: query.summary, "aria-current": id === currentId && "true" }, query.name);
}

function renderEditorForm({ name, text }, submit) {
  return [renderEditor(name, text, submit, 5), h("div", { class: "bar" }, renderRunButton("Run", submit))];
}

function renderNamedQueryForm({ parameters, text }, submit) {
  const renderParameter = ({ name, type, required, default: fallback, description }) =>
    h("div", { class: "bar parameter" },
      renderLabel(name, bindControl(h("input", { name, required, placeholder: fallback ?? type }), `$${name}`, "", { run: null })),
      renderHint(description, type === "time" && ` Dates are in ${service.zone}.`));
  return h("form", { onsubmit: (event) => (event.preventDefault(), submit()) }, parameters.map(renderParameter),
    h("details", null, h("summary", null, "Its Cypher"), renderCode(text)),
    h("div", { class: "bar" }, h("button", { class: "primary" }, "Run")));
}
