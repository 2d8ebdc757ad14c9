// Renders the explanation of a request: its match or refusal, its request tree and its Cypher.

import { renderTabs } from "./controls.js";
import { h, renderCode, renderDefinitionList, renderHint } from "./dom.js";
import { describeHolds, formatCount, formatNameList, formatNumber, formatTimestamp, sumBy } from "./format.js";
import { renderGraph } from "./graph.js";
import { renderRoutes } from "./job.js";
import { renderNetwork } from "./network.js";

const MAX_TREE_NODES = 200;
const LINKS = { contains: "CONTAINS", "has-a": "HAS_A", uses: "USES" };

/** The verdict stands above the tabs, so that it shows whichever is open. */
export function renderExplanation(explanation) {
  const { job, drawing, holds, links, wants: resourceRequests, tree, cypher } = explanation;
  return [renderVerdict(explanation), renderTabs({
    ...(job && { Result: () => renderMatch(job, drawing, links) }),
    Tree: () => [renderRequestTree(resourceRequests), renderCode(tree)],
    Cypher: () => renderCode(cypher),
    ...(job && { Holds: () => renderCode(holds.join("\n")) }),
  })];
}

export function renderVerdict({ job, refusal, wants: alternatives }) {
  if (!job) return renderRefusal(refusal);
  const tasks = formatCount(sumBy(job.slots, (slot) => slot.tasks.length), "task");
  const startText = job.state === "reserved" ? `It could start at ${formatTimestamp(job.start)}.` : "It fits now.";
  const index = job.alternative ?? 0;
  const name = alternatives[index].text.startsWith("alternative ") ? "" : `: ${alternatives[index].text}`;
  return [
    h("p", { class: "outcome", role: "status" }, h("strong", { class: "good" }, startText), ` With ${tasks}, it ${describeHolds(job)}.`),
    renderDefinitionList([
      ["end", job.end === null ? "none" : `${formatTimestamp(job.end)}, after ${formatNumber(job.end - job.start)} s`],
      ["alternative", alternatives.length > 1 ? `${index + 1} of ${alternatives.length}${name}` : null],
      ...(job.ranges ?? []).map(({ type, range, counts }) => [`${type} ${range}`, formatNameList(counts)]),
    ]),
    (job.warnings ?? []).map((warning) => renderHint(warning)),
  ];
}

function renderMatch(job, drawing, links) {
  return [
    links && [renderNetwork(links, job), renderRoutes(job)],
    drawing.nodes.length > 0 && renderGraph(drawing, "The resources that the request would get"),
    drawing.omitted > 0 && renderHint(`The drawing leaves out ${formatCount(drawing.omitted, "more hold")}.`),
  ];
}

function renderRefusal({ reason, shortfall: { summary, funnel, jobs, down, earliest, after, overdue, endless } }) {
  const maxRemaining = Math.max(1, ...funnel.map(({ left: remaining }) => remaining));
  return [
    h("p", { class: "outcome", role: "status" }, h("strong", { class: "bad" }, `Refused: ${reason}.`), ` ${summary}`),
    funnel.length > 1 && h("div", { class: "funnel" }, funnel.map(({ condition, left: remaining }) => [
      h("span", null, h("b", null, formatNumber(remaining)), ` ${condition}`),
      h("div", { class: "meter" }, h("i", { style: { width: `${(100 * remaining) / maxRemaining}%` } })),
    ])),
    renderDefinitionList([
      ["down or drained", formatNameList(down)], ["in the way", formatNameList(jobs)],
      ["earliest start", earliest === null ? null : formatTimestamp(earliest) + (after.length ? `, after ${formatNameList(after)}` : "")],
      ["past their end", formatNameList(overdue)], ["without an end", formatNameList(endless)],
    ]),
  ];
}

function renderRequestTree(resourceRequests) {
  const [nodes, edges] = [[], []];
  function addSubtree(resourceRequest, parent, parentIsResource) {
    const id = nodes.length;
    const [, arrow = "", title, note] = resourceRequest.text.match(/^(<?-\[.*?\]->? )?(.*?)(?: {2}\((.*)\))?$/s);
    nodes.push({ id, title, note, details: resourceRequest.text });
    const type = arrow || (parentIsResource && resourceRequest.type !== "slot") ? LINKS[resourceRequest.link] : "member";
    if (parent !== null) edges.push({ source: parent, target: id, type, reversed: arrow.startsWith("<") });
    for (const child of resourceRequest.children) addSubtree(child, id, parent !== null && resourceRequest.type !== "slot");
  }
  for (const root of resourceRequests) addSubtree(root, null, false);
  return nodes.length <= MAX_TREE_NODES && renderGraph({ nodes, edges }, "The request's resource tree");
}
