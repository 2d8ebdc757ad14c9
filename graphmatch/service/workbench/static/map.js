// The map: every node as a tile. Parameters: colour, find, resource, job, owner and status.

import { setParameters } from "./address.js";
import { STATUS_COLOURS, getJobColour, renderSwatch } from "./colours.js";
import { bindControl, renderSelect, syncControls } from "./controls.js";
import { fillElement, h, renderButton, renderHint, renderLabel } from "./dom.js";
import { findMatches, openMatch, renderMatches } from "./find.js";
import { formatCount, formatNumber, sumBy } from "./format.js";
import { updateJobPanel } from "./job.js";
import { updateOutages } from "./outages.js";
import { awaitEntries, fillWhenRead } from "./outcomes.js";
import { readRoute } from "./store.js";
import { findAnchor, parseSurvey, selectTilesIn } from "./survey.js";
import { renderResourceProperties, renderTileDetails } from "./tile-details.js";
import { createTileGrid } from "./tiles.js";

const MAX_LEGEND_ENTRIES = 16;
const NO_HIGHLIGHT = { job: null, owner: null, status: null };

export function createMapView() {
  let [matches, opensFirstMatch] = [null, false];
  const colourBy = renderSelect("colour", [["job", "job"], ["owner", "owner"], ["status", "status"]], { owner: null, status: null });
  const search = bindControl(h("input", { type: "search", placeholder: "node, job or owner", onkeydown }), "find");
  const [status, summary, outages] = [h("div", { class: "status" }), h("p", { class: "summary" }), h("div", { class: "outages" })];
  const [overview, propertyPanel, jobPanel] = [h("div"), h("div"), h("div")];
  const grid = createTileGrid((resource, isNewEntry) => setParameters({ resource, find: null, ...NO_HIGHLIGHT }, isNewEntry));
  const element = h("section", { class: "with-side" }, status,
    h("div", { class: "bar" }, renderLabel("Colour by", colourBy), renderLabel("Find", search), summary),
    outages, grid.element, h("aside", { "aria-label": "Details" }, overview, propertyPanel, jobPanel));

  function onkeydown({ key }) {
    opensFirstMatch = key === "Enter";
    if (opensFirstMatch) setParameters({});
  }

  function update(parameters) {
    syncControls(element);
    const entry = readRoute("workbench/map", { parse: parseSurvey });
    if (!awaitEntries(element, status, [entry])) return;
    const survey = entry.value;
    fillElement(summary, [survey], () => formatSummary(survey));
    updateOutages(outages, survey);
    const job = updateJobPanel(jobPanel, parameters.job, survey.now);
    const anchor = survey.byPath.get(parameters.resource);
    const resource = anchor ? readRoute(`workbench/resource?path=${encodeURIComponent(anchor.path)}`) : { value: null };
    fillWhenRead(propertyPanel, [resource], [], (value) => value && renderResourceProperties(value));
    if (parameters.find?.trim()) updateMatches(parameters.find, survey);
    else fillElement(overview, [survey, parameters], () => renderOverview(survey, anchor, parameters));
    const highlight = () => buildHighlight(survey, job, anchor, resource.value, parameters);
    grid.update(survey.tiles, anchor, colourBy.value, [job, resource.value, parameters.owner, parameters.status], highlight);
  }

  function updateMatches(text, survey) {
    const timeline = readRoute("workbench/timeline");
    fillWhenRead(overview, [timeline], [survey, text], (jobs) => renderMatches(text, (matches = findMatches(text, survey, jobs))));
    if (!opensFirstMatch || !timeline.value) return;
    opensFirstMatch = false;
    if (matches.length) openMatch(matches[0]);
  }

  function renderOverview(survey, anchor, { resource, job, owner, status: tileStatus }) {
    const clearSelection = () => (setParameters({ resource: null, ...NO_HIGHLIGHT }, true), grid.element.focus());
    const closeButton = renderButton("×", clearSelection, { class: "close", "aria-label": "Close" });
    if (anchor) return [closeButton, renderTileDetails(anchor, colourBy.value, (id) => setParameters({ job: id }, true))];
    if (resource) return [closeButton, renderHint(`The cluster has no resource ${resource}.`)];
    if (job) return null;
    return [renderLegend(survey, colourBy.value), (owner ?? tileStatus) !== undefined && renderButton("Show all", clearSelection)];
  }

  return { element, update };
}

const getOwnerName = (job) => job.kind ?? job.owner ?? "no owner";

/** Returns a predicate of the tiles that the selection concerns, or null if it concerns none in particular. */
function buildHighlight(survey, job, anchor, resource, { owner, status }) {
  if (job) {
    const [held, owned] = [new Set(), new Set()];
    for (const { path, exclusive } of job.holds) (exclusive ? owned : held).add(findAnchor(survey, path));
    const isOwned = selectTilesIn(owned);
    return (tile) => held.has(tile) || isOwned(tile);
  }
  if (owner !== undefined) return (tile) => tile.shares.some(([holder]) => getOwnerName(holder) === owner);
  if (status !== undefined) return (tile) => tile.node && tile.status === status;
  const linked = resource && !anchor.node ? [...resource.members, ...resource.users] : [];
  if (!linked.length && !anchor?.spans) return null;
  return selectTilesIn(new Set([anchor, ...linked.map((path) => findAnchor(survey, path))]));
}

function renderLegend({ tiles }, colourBy) {
  const nodes = tiles.filter((tile) => tile.node);
  const entries = colourBy === "status" ? listStatusEntries(nodes) : listHolderEntries(nodes, colourBy);
  const omittedCount = entries.length - MAX_LEGEND_ENTRIES;
  return [
    h("h2", null, { job: "Largest jobs", owner: "Owners", status: "Nodes by status" }[colourBy]),
    h("div", { class: "legend" }, entries.slice(0, MAX_LEGEND_ENTRIES).map(({ colour, name, size, selection }) =>
      renderButton([renderSwatch(colour), h("span", null, name), h("small", null, formatCount(+size.toFixed(2), "node"))],
        () => setParameters({ ...NO_HIGHLIGHT, ...selection }, true)))),
    omittedCount > 0 && renderHint(`and ${formatNumber(omittedCount)} more`),
    entries.length === 0 && renderHint("No job holds a node now."),
    renderHint("A tile fills with the fullest of its cores, GPUs and memory. Stripes mean down or drained, a dot that a part is, ",
      "and a dark base a job past its end or a due reservation. Click a tile, or use the arrow keys, to see inside it."),
  ];
}

function listStatusEntries(nodes) {
  return [...STATUS_COLOURS].map(([name, colour]) =>
    ({ name, colour, size: nodes.filter((tile) => tile.status === name).length, selection: { status: name } }));
}

function listHolderEntries(nodes, colourBy) {
  const entries = new Map();
  for (const [job, share] of nodes.flatMap((tile) => tile.shares)) {
    const key = colourBy === "job" ? job.id : getOwnerName(job);
    if (!entries.has(key)) {
      const name = colourBy === "job" && job.label !== "allocated" ? `${key} (${job.label})` : key;
      entries.set(key, { name, colour: getJobColour(job, colourBy), size: 0, selection: { [colourBy]: key } });
    }
    entries.get(key).size += share;
  }
  return [...entries.values()].sort((a, b) => b.size - a.size);
}

function formatSummary({ tiles, jobs }) {
  const nodes = tiles.filter((tile) => tile.node);
  const [cores, usedCores] = [sumBy(nodes, (tile) => tile.cores), sumBy(nodes, (tile) => tile.usedCores)];
  const unavailableCount = nodes.filter(({ statuses }) => statuses.has(0)).length;
  return [
    formatCount(nodes.length, "node") + (unavailableCount ? ` (${formatNumber(unavailableCount)} down or drained)` : ""),
    cores && `${formatNumber(Math.round(usedCores))} of ${formatCount(cores, "core")} held`,
    formatCount(jobs.filter((job) => !job.kind).length, "job"),
  ].filter(Boolean).join(" · ");
}
