// Parses the map's JSON into tiles: the nodes, and the resources outside nodes and networks.

import { describeState, sumBy } from "./format.js";

const MIN_VISIBLE_SHARE = 0.1; // the fraction of a tile drawn for a job that holds none of its fullest type
const LOAD_TYPES = ["core", "gpu", "memory"]; // a node is as busy as the fullest of these
const NETWORK_TYPES = ["link_network", "duplex_link"];

export function parseSurvey(text) {
  const { now, blueprints, anchors, jobs, nested } = JSON.parse(text);
  blueprints.forEach(indexBlueprintParts);
  const byPath = new Map();
  const parsedAnchors = anchors.map(([path, blueprint, statuses]) => {
    const separatorIndex = path.lastIndexOf("/");
    const container = byPath.get(path.slice(0, separatorIndex));
    const { node, spans, parts } = blueprints[blueprint];
    const anchor = { path, name: path.slice(separatorIndex + 1), container, holds: [], statuses: new Map(statuses), node, spans, parts };
    byPath.set(path, anchor);
    return anchor;
  });
  for (const job of [...jobs, ...nested]) {
    job.label = describeState(job, now);
    for (const [anchor, part, amount] of job.holds) parsedAnchors[anchor].holds.push({ job, part, amount });
  }
  const outages = parsedAnchors.filter(({ statuses }) => statuses.size).flatMap(listOutages);
  parsedAnchors.forEach(inheritFromContainer);
  const tiles = parsedAnchors.filter((anchor) => !anchor.spans && !NETWORK_TYPES.includes(anchor.parts[0].type));
  tiles.forEach(computeTileUsage);
  return { now, jobs, tiles, outages, byPath };
}

/** Sets `index`, `children` and `totals` (its subtree's amount of each of `LOAD_TYPES`) on each of `parts`. */
function indexBlueprintParts({ parts }) {
  parts.forEach((part, index) => {
    Object.assign(part, { index, children: [], totals: LOAD_TYPES.map((type) => (type === part.type ? part.size ?? 1 : 0)) });
    parts[part.parent]?.children.push(part);
  });
  for (const part of parts.toReversed()) {
    if (part.index) part.totals.forEach((total, type) => (parts[part.parent].totals[type] += total));
  }
}

function listOutages({ path, parts, statuses }) {
  const getPath = (part) => (part.index ? `${getPath(parts[part.parent])}/${part.name}` : path);
  return [...statuses].map(([index, status]) => ({ path: getPath(parts[index]), tilePath: path, type: parts[index].type, status }));
}

/** Copies the exclusive holds and the down or drained status of its container to `anchor`. */
function inheritFromContainer(anchor) {
  const { container } = anchor;
  if (!container) return;
  if (container.holds.length) anchor.holds = anchor.holds.concat(container.holds.filter((hold) => hold.amount === null));
  if (container.statuses.has(0) && !anchor.statuses.has(0)) anchor.statuses.set(0, container.statuses.get(0));
}

/** Returns, for each top-level job on `tile`, the sum of its holds' fractions of their parts times `getWeight(part)`. */
function sumShares(tile, getWeight) {
  const shares = new Map();
  for (const { job, part: index, amount } of tile.holds) {
    const part = tile.parts[index];
    const fraction = amount === null ? 1 : amount / (part.size || 1);
    if (!job.parent) shares.set(job, Math.min(1, (shares.get(job) ?? 0) + fraction * getWeight(part)));
  }
  const used = Math.min(1, sumBy([...shares], ([job, share]) => (job.kind ? 0 : share)));
  return { shares, used };
}

function computeTileUsage(tile) {
  const [root] = tile.parts;
  const loads = tile.holds.length ? root.totals.map((total, type) => total && sumShares(tile, (part) => part.totals[type] / total)) : [];
  const [fullest = sumShares(tile, (part) => (part.index ? 1 / (tile.parts.length - 1) : 1))] =
    loads.filter(Boolean).sort((a, b) => b.used - a.used);
  const isInMaintenance = tile.holds.some(({ job, part }) => job.kind === "maintenance" && part === 0);
  tile.cores = root.totals[0];
  tile.usedCores = tile.cores * (loads[0]?.used ?? 0);
  tile.used = fullest.used;
  tile.shares = [...fullest.shares].map(([job, share]) => [job, share || (tile.node ? MIN_VISIBLE_SHARE : 0)]);
  tile.status = tile.statuses.get(0)
    ?? (isInMaintenance ? "maintenance" : tile.used > 0.9999 ? "full" : tile.shares.length ? "partly used" : "idle");
}

/** Returns the anchor that is, or has as a part, the resource at `path`. */
export function findAnchor({ byPath }, path) {
  while (path && !byPath.has(path)) path = path.slice(0, Math.max(0, path.lastIndexOf("/")));
  return byPath.get(path);
}

/** Returns a predicate of the tiles that are, or lie in, one of `anchors`. */
export function selectTilesIn(anchors) {
  const isInside = (anchor) => Boolean(anchor) && (anchors.has(anchor) || isInside(anchor.container));
  return isInside;
}

/** Groups the nodes among `tiles` by container, and the other tiles by type. */
export function groupTiles(tiles) {
  const groupBy = (members, key) => [...Map.groupBy(members, key).values()];
  return {
    nodes: groupBy(tiles.filter((tile) => tile.node), (tile) => tile.container),
    others: groupBy(tiles.filter((tile) => !tile.node), (tile) => tile.parts[0].type),
  };
}
