// The details of the selected tile: its sockets, cores, GPUs and pools, coloured by job.

import { buildGradient, getJobColour, renderSwatch } from "./colours.js";
import { renderButton, renderDefinitionList, h, renderHint } from "./dom.js";
import { formatNumber, sumBy } from "./format.js";

const MAX_JOBS = 100;

export function renderTileDetails(tile, colourBy, openJob) {
  const holdsByPart = Map.groupBy(tile.holds, (hold) => hold.part);
  const jobs = [...new Set(tile.holds.map(({ job }) => job))];

  function renderPart(part, inheritedHolds, parentStatus) {
    const directHolds = holdsByPart.get(part.index) ?? [];
    const holds = [...inheritedHolds, ...directHolds.filter(({ amount }) => amount !== 0)];
    const status = tile.statuses.get(part.index) ?? parentStatus;
    const name = part.index ? part.name : tile.name;
    const children = part.children.map((child) => renderPart(child, holds.filter(({ amount }) => amount === null), status));
    if (children.length && part.size === null) {
      return h("div", { class: part.index ? "container" : "container top" }, part.index > 0 && h("h3", null, name), children);
    }
    const shares = holds.filter(({ job }) => !job.parent).map(({ job, amount }) => [getJobColour(job, colourBy), amount === null ? 1 : amount / part.size]);
    const properties = Object.entries(part.properties).map(([key, value]) => `${key}: ${value}`);
    const holders = holds.slice(0, 5).map(({ job }) => (job.label === "allocated" ? job.id : `${job.id} (${job.label})`)).join(", ") || "free";
    const title = [name, holders, status, ...properties].filter(Boolean).join(" · ");
    const className = part.size !== null ? "pool" : part.type === "core" ? "core" : "";
    const used = part.size * Math.min(1, sumBy(shares, ([, share]) => share));
    const label = {
      pool: `${name}: ${formatNumber(used)} of ${formatNumber(part.size ?? 0)} ${part.unit ?? ""}`,
      core: name.replace(/^core/, ""),
    }[className] ?? name;
    const style = { backgroundImage: buildGradient(shares) };
    return [
      h("div", { class: `part ${className} ${status ?? ""} ${holds.length ? "held" : ""}`, role: "img", title, "aria-label": `${title} · ${label}`, style },
        h("span", null, label)),
      children,
    ];
  }

  const [root] = tile.parts;
  const omittedCount = jobs.length - MAX_JOBS;
  return [
    h("h2", null, tile.name, h("small", null, [root.type, tile.status ?? tile.statuses.get(0)].filter(Boolean).join(", "))),
    (root.children.length > 0 || root.size !== null) && renderPart(root, [], undefined),
    h("div", { class: "legend" }, jobs.slice(0, MAX_JOBS).map((job) =>
      renderButton([renderSwatch(getJobColour(job, colourBy)), h("span", null, job.id),
        job.label !== "allocated" && h("em", null, job.label), h("small", null, job.owner)], () => openJob(job.id)))),
    omittedCount > 0 && renderHint(`and ${formatNumber(omittedCount)} more`),
  ];
}

export function renderResourceProperties({ properties, names }) {
  const isBuiltInProperty = (key) => ["name", "type", "status", "size", "unit", "path"].includes(key) || key.startsWith("free_");
  const customProperties = Object.entries(properties).filter(([key]) => !isBuiltInProperty(key)).sort();
  return renderDefinitionList([
    ["path", properties.path], ["belongs to", names.groups], ["has", names.members],
    ["uses", names.uses], ["used by", names.users], ...customProperties.map(([key, value]) => [key, String(value)]),
  ]);
}
