// The network: its links by load, with the route of the job in the parameter `job`.

import { setParameters } from "./address.js";
import { h, renderButton, renderHint, renderMeter, renderNotice, renderTable } from "./dom.js";
import { formatCount, formatLatency, formatNumber } from "./format.js";
import { renderMesh } from "./graph.js";
import { updateJobPanel } from "./job.js";
import { awaitEntries, fillWhenRead } from "./outcomes.js";
import { readD3, readRoute } from "./store.js";

const [MAX_SITES, MAX_LISTED] = [120, 100];
const STYLES = [["unused", "idle"], ["loaded", "in use"], ["saturated", "90% or more"], ["failed", "down"], ["routed", "this route"]];
const ROUTED_JOBS = { query: "routed-jobs" };

export function createNetworkView() {
  const [status, content] = [h("div", { class: "status" }), h("div", { class: "field" })];
  const [jobList, jobPanel] = [h("div"), h("div")];
  const element = h("section", { class: "with-side" }, status, content, h("aside", { "aria-label": "Details" }, jobList, jobPanel));

  function update(parameters) {
    const links = readRoute("query", { body: { query: "link-use" } });
    const jobs = readRoute("query", { body: ROUTED_JOBS });
    if (!awaitEntries(element, status, [links, jobs, readD3()])) return;
    const job = updateJobPanel(jobPanel, parameters.job, jobs.value.parameters.now);
    fillWhenRead(jobList, [jobs], [parameters.job], ({ rows }) => parameters.job === undefined && renderJobList(rows));
    fillWhenRead(content, [links], [job], ({ rows }) => (rows.length ? [renderNetwork(rows, job), renderLinkTable(rows)]
      : renderNotice("This cluster has no network", renderHint("List its links under ", h("code", null, "network"), " in the cluster file."))));
  }

  return { element, update };
}

function renderJobList(rows) {
  return [
    h("h2", null, "Jobs with a route"),
    h("div", { class: "legend" }, rows.slice(0, MAX_LISTED).map(({ job, state, links }) =>
      renderButton([h("span", null, job), h("small", null, `${state}, ${formatCount(links, "link")}`)], () => setParameters({ job }, true)))),
    rows.length === 0 && renderHint("No job has bandwidth."),
    rows.length > MAX_LISTED && renderHint(`and ${formatNumber(rows.length - MAX_LISTED)} more`),
  ];
}

/** `links` are the rows of `link-use`. Of a large network, the surroundings of the route or of the fullest link are drawn. */
export function renderNetwork(links, job) {
  const heldPaths = new Set(job?.holds.map(({ path }) => path));
  const routeLinks = links.filter(({ link }) => heldPaths.has(link));
  const routeSites = new Set(routeLinks.flatMap(({ source, target }) => [source, target]));
  const outgoing = Map.groupBy(links, ({ source }) => source);
  const sites = new Set(outgoing.size <= MAX_SITES ? [...outgoing.keys()].sort() : routeSites.size ? routeSites : [links[0].source]);
  for (const site of sites) {
    for (const { target } of outgoing.get(site) ?? []) if (sites.size < MAX_SITES && (routeSites.has(site) || !routeSites.size)) sites.add(target);
  }
  const stagesBySite = Map.groupBy((job?.routes ?? []).flatMap(({ stages }) => stages), ({ at }) => at.split("/").at(-1));
  const nodes = [...sites].map((site) => ({
    id: site, title: site, note: stagesBySite.get(site)?.map(({ label }) => label).join(", "),
    role: stagesBySite.has(site) ? "owned" : routeSites.has(site) ? "shared" : "near",
  }));
  const edges = links.filter(({ source, target }) => sites.has(source) && sites.has(target))
    .sort((a, b) => a.link.localeCompare(b.link)) // the layout must not depend on the load
    .map(({ source, target, link, used, size, latency, up }) => ({
      source, target,
      style: !up ? "failed" : heldPaths.has(link) ? "routed" : used >= 0.9 * size ? "saturated" : used ? "loaded" : "unused",
      details: `${source} → ${target}: ${formatNumber(used)} of ${formatNumber(size)} Gbit/s, ${formatLatency(latency ?? 0)}`,
    }));
  return [
    sites.size < outgoing.size && renderHint(`Drawn: the ${formatNumber(sites.size)} of ${formatCount(outgoing.size, "site")} around ${routeSites.size ? "the route" : "the fullest link"}.`),
    renderMesh({ nodes, edges }, "The network", routeSites.size ? STYLES : STYLES.slice(0, -1)),
  ];
}

function renderLinkTable(links) {
  return [
    h("h3", null, "The fullest links"),
    renderTable(["from", "to", "latency", "Gbit/s", "", "jobs"], links.slice(0, MAX_LISTED).map(({ source, target, latency, used, size, jobs, up }) =>
      [source, target, formatLatency(latency ?? 0), `${formatNumber(used)} of ${formatNumber(size)}`, up ? renderMeter(used / size) : "down", formatNumber(jobs)])),
  ];
}
