// The playground, which explains a request on the real cluster without allocating.
// Parameters: text, policy, start, run and tab.

import { fetchText } from "./api.js";
import { createUndoButton, renderEditor, renderRunButton, renderSelect, syncControls } from "./controls.js";
import { h, renderButton, renderHint, renderLabel, renderNotice } from "./dom.js";
import { renderExplanation } from "./explanation.js";
import { createResultPanel } from "./outcomes.js";

const EXAMPLES = [
  ["Cores and memory", "tasks: 4\nrspec:\n  - {type: Core, count: 4}\n  - {type: Memory, count: 8GB}\nduration: 1h"],
  ["GPUs on different nodes", "tasks: 2\nrspec:\n  type: Node\n  contains: [GPU, {type: Core, count: 2}]\nduration: 10m"],
  ["Nodes of one switch", "(:Switch)-[has-a]->(:Node {count: 3})"],
  ["Power and a licence", "tasks: 2\nrspec:\n  type: Node\n  links:\n    - (self)-[uses]->(:Power {count: 500})\n"
    + "job-resources:\n  - {type: License, name: matlab}\nduration: 10m"],
  ["A Flux shape", "slot=2/socket/core=4"],
  ["Slurm's options", "--nodes=2 --ntasks-per-node=4 --time=30"],
];
const POLICIES = [["", "the request's"], ...["pack", "first", "spread", "near"].map((name) => [name, name])];

export function createPlaygroundView() {
  const result = createResultPanel("Matching…");
  const editor = renderEditor("Request", EXAMPLES[0][1], result.submit, 12);
  const policy = renderSelect("policy", POLICIES, { run: null });
  const start = renderSelect("start", [["", "now"], ["earliest", "at the earliest"]], { run: null });
  const [undoButton, replaceText] = createUndoButton();
  const element = h("section", { class: "with-form" },
    h("div", { class: "form" }, h("h2", null, "Request"), editor,
      h("div", { class: "bar" }, renderLabel("Policy", policy), renderLabel("Start", start)),
      h("div", { class: "bar" }, renderRunButton("Try it", result.submit), undoButton, renderHint("Nothing is booked.")),
      h("h3", null, "Examples"),
      h("div", { class: "bar" }, EXAMPLES.map(([name, text]) => renderButton(name, () => replaceText({ text, run: 1 }))))),
    h("div", { class: "result" }, result.element));

  function update() {
    syncControls(element);
    const input = { request: editor.value, policy: policy.value || null, reserve: start.value === "earliest" };
    result.update({
      input, editor, buildContent: renderExplanation,
      call: async () => JSON.parse(await fetchText("workbench/playground", input)),
      placeholder: () => renderNotice("What would this request get?",
        renderHint("Run it to see its resources on the graph, its resource tree and its Cypher.")),
    });
  }

  return { element, update };
}
