// The resources that are down or drained, and the jobs that those which are down hit.

import { setParameters } from "./address.js";
import { fillElement, h, renderButton } from "./dom.js";
import { formatNumber } from "./format.js";
import { readRoute } from "./store.js";

const MAX_NAMES = 12;

export function updateOutages(element, { outages }) {
  const { down = [], drained = [] } = Object.groupBy(outages, ({ status }) => status);
  const body = { query: "failure-jobs", parameters: { resource: down.map(({ path }) => path) } };
  const hits = down.length ? readRoute("query", { body }) : {};
  const renderResource = ({ path, tilePath, type }) =>
    renderButton(path.slice(tilePath.lastIndexOf("/") + 1), () => setParameters({ resource: tilePath, job: null }, true), { title: `${type} ${path}` });
  const renderJob = ({ job }) => renderButton(job, () => setParameters({ job, resource: null }, true));
  // A switch or a PDU matters more than one node, so it comes first.
  const sortByImpact = (list) => list.toSorted((a, b) => (a.type === "node") - (b.type === "node"));
  fillElement(element, [outages, hits.value, hits.error], () => [
    renderNames("Down", sortByImpact(down), renderResource),
    hits.value && (renderNames("Jobs hit", hits.value.rows, renderJob) || h("p", null, "No job is hit.")),
    hits.error && !hits.value && h("p", null, `The jobs that are hit are unknown: ${hits.error.message}`),
    renderNames("Drained", sortByImpact(drained), renderResource),
  ]);
}

function renderNames(title, items, renderItem) {
  return items.length > 0 && h("p", null, h("b", null, `${title}:`), items.slice(0, MAX_NAMES).map(renderItem),
    items.length > MAX_NAMES && `and ${formatNumber(items.length - MAX_NAMES)} more`);
}
