// The panel of the job in the parameter `job`, which the map, the timeline and the network share.

import { formatAddress, setParameters } from "./address.js";
import { fillElement, h, renderButton, renderCode, renderDefinitionList, renderHint } from "./dom.js";
import { describeHolds, describeState, formatLatency, formatNumber, formatTimestamp, sumBy, truncateText } from "./format.js";
import { fillWhenRead } from "./outcomes.js";
import { readRoute } from "./store.js";

/** Shows the job `id` in `element`, and returns its document once that has been read. */
export function updateJobPanel(element, id, now, placeholder = () => null) {
  if (id === undefined) return void fillElement(element, [], placeholder);
  const entry = readRoute(`workbench/job?id=${encodeURIComponent(id)}`);
  const closeButton = () => renderButton("×", () => setParameters({ job: null }, true), { class: "close", "aria-label": "Close the job" });
  if (["unknown-job", "no-cluster"].includes(entry.error?.code)) {
    fillElement(element, [id], () => [closeButton(), h("h2", null, id), renderHint("This job does not exist, or no longer does.")]);
  } else {
    const state = entry.value && describeState(entry.value.job, now);
    fillWhenRead(element, [entry], [state], (details) => [closeButton(), renderJobDetails(details, state)]);
  }
  return entry.value?.job;
}

function renderJobDetails({ job, holds }, state) {
  const taskCount = sumBy(job.slots, (slot) => slot.tasks.length);
  const hasLinks = job.holds.some(({ type }) => type === "network_link");
  return [
    h("h2", null, job.id, h("small", null, state)),
    renderDefinitionList([
      ["name", job.name], ["owner", job.owner], ["account", job.account], ["within", job.parent],
      ["start", formatTimestamp(job.start)], ["end", job.end === null ? "none" : formatTimestamp(job.end)],
      ["released", job.released == null ? null : formatTimestamp(job.released)],
      ["tasks", taskCount ? formatNumber(taskCount) : null], ["resources", describeHolds(job)],
    ]),
    h("p", { class: "bar" }, ["map", "timeline", ...(hasLinks ? ["network"] : [])].map((view) =>
      h("a", { href: formatAddress(view, { job: job.id }) }, `On the ${view}`))),
    renderRoutes(job),
    h("h3", null, "Holds"), renderCode(holds.join("\n")),
    job.request && [h("h3", null, "Request"), renderCode(truncateText(job.request, 5000))],
  ];
}

/** Lists the sites of each route of `job`, with its stages and the hops between them. */
export function renderRoutes({ routes = [] }) {
  return routes.map((route) => {
    const renderSite = (name, stages) =>
      h("li", null, h("b", null, name), stages.map((index) => h("span", { class: "stage" }, route.stages[index].label)));
    return [
      h("h3", null, `Route${route.name ? ` ${route.name}` : ""}: ${formatLatency(route.latency)}`),
      h("ol", { class: "route" },
        route.hops.map((hop) => [renderSite(hop.from, hop.stages),
          h("li", { class: "hop" }, `${formatNumber(hop.bandwidth)} ${route.unit}, ${formatLatency(hop.latency)}`)]),
        renderSite(route.to, route.final_stages)),
    ];
  });
}
