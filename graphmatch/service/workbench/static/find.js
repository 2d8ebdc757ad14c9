// Finds jobs, owners and resources by a part of their names.

import { setParameters } from "./address.js";
import { h, renderButton, renderHint } from "./dom.js";
import { describeState, formatNumber } from "./format.js";

const MAX_RESULTS = 20;
const NO_SELECTION = { find: null, job: null, owner: null, resource: null, status: null };

/** Returns the matches of `text`: the exact ones, then those that begin with it, then the shortest. */
export function findMatches(text, survey, timeline) {
  const query = text.trim().toLowerCase();
  const matches = [];
  function addCandidate(name, describe, selection, searchedName = name) {
    const index = searchedName.toLowerCase().indexOf(query);
    if (index >= 0) matches.push({ name, describe, selection, rank: index ? 2 : searchedName.length === query.length ? 0 : 1 });
  }
  for (const job of timeline.jobs) addCandidate(job.id, () => describeState(job, timeline.now), { job: job.id });
  for (const owner of new Set(timeline.jobs.map((job) => job.owner))) if (owner) addCandidate(owner, () => "owner", { owner });
  for (const anchor of survey.byPath.values()) {
    addCandidate(anchor.name, () => anchor.parts[0].type, { resource: anchor.path }, query.includes("/") ? anchor.path : anchor.name);
  }
  return matches.sort((a, b) => a.rank - b.rank || a.name.length - b.name.length);
}

export const openMatch = ({ selection }) => setParameters({ ...NO_SELECTION, ...selection }, true);

export function renderMatches(text, matches) {
  return [
    h("h2", null, "Matches"),
    h("div", { class: "legend matches" }, matches.slice(0, MAX_RESULTS).map((match) =>
      renderButton([h("span", null, match.name), h("small", null, match.describe())], () => openMatch(match)))),
    matches.length === 0 && h("p", { role: "status" }, `No match for “${text.trim()}”.`),
    matches.length > MAX_RESULTS && renderHint(`and ${formatNumber(matches.length - MAX_RESULTS)} more`),
  ];
}
