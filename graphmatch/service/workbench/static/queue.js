// The quotas with their use, and Slurm's pending jobs with their reasons. Parameters: find and job.

import { address, setParameters } from "./address.js";
import { bindControl, syncControls } from "./controls.js";
import { fillElement, h, renderButton, renderHint, renderLabel, renderMeter, renderTable } from "./dom.js";
import { renderVerdict } from "./explanation.js";
import { formatCount, formatNameList, formatNumber, formatTimestamp } from "./format.js";
import { awaitEntries, fillWhenRead } from "./outcomes.js";
import { readRoute } from "./store.js";

const MAX_ROWS = 200;

export function createQueueView() {
  const search = bindControl(h("input", { type: "search", placeholder: "job, owner or reason" }), "find");
  const [status, quotaPanel, pendingPanel, details] = [h("div", { class: "status" }), h("div"), h("div"), h("div")];
  const element = h("section", { class: "with-side" }, status,
    h("div", { class: "field" }, h("h2", null, "Quotas"), quotaPanel,
      h("h2", { class: "following" }, "Pending in Slurm"), h("div", { class: "bar" }, renderLabel("Find", search)), pendingPanel),
    h("aside", { "aria-label": "Details" }, details));

  function update({ find = "", job }) {
    syncControls(element);
    const [quotas, pending] = [readRoute("quotas"), readRoute("pending")];
    if (!awaitEntries(element, status, [quotas, pending])) return;
    fillWhenRead(quotaPanel, [quotas], [], renderQuotas);
    fillWhenRead(pendingPanel, [pending], [find, job], ({ jobs }) => renderPendingJobs(jobs, find.trim().toLowerCase()));
    if (job === undefined) return fillElement(details, [], () => renderHint("Choose a pending job to see why it waits."));
    fillWhenRead(details, [readRoute(`pending/${encodeURIComponent(job)}`)], [], renderPendingDetails);
  }

  return { element, update };
}

function renderQuotas({ quotas }) {
  if (!quotas.length) return renderHint("There is no quota. Set one with ", h("code", null, "graphmatch quota set"), ".");
  return renderTable(["quota", "owners", "resource", "in use", ""], quotas.flatMap(({ name, owners, limits, used, units }) =>
    Object.entries(limits).map(([type, limit]) => [
      name, formatNameList(owners), type, `${formatNumber(used[type] ?? 0)} of ${formatNumber(limit)} ${units[type] ?? ""}`.trim(),
      renderMeter(limit ? (used[type] ?? 0) / limit : 1),
    ])));
}

function renderPendingJobs(jobs, text) {
  if (!jobs.length) return renderHint("No job was pending at the last ", h("code", null, "graphmatch sync"), ".");
  const found = jobs.filter((job) => [job.id, job.alias, job.owner, job.account, job.reason].some((value) => value?.toLowerCase().includes(text)));
  const reasons = [...Map.groupBy(found, ({ reason }) => reason)].sort((a, b) => b[1].length - a[1].length);
  const formatTime = (seconds) => (seconds === undefined ? "" : formatTimestamp(seconds));
  return [
    h("p", { class: "hint", role: "status" }, found.length ? `${formatCount(found.length, "job")}: ` : "No match.",
      formatNameList(reasons.map(([reason, group]) => `${formatNumber(group.length)} ${reason}`)), found.length > MAX_ROWS && `. The first ${MAX_ROWS} are listed.`),
    found.length > 0 && renderTable(["job", "owner", "account", "reason", "submitted", "expected start"], found.slice(0, MAX_ROWS).map((job) => [
      renderButton(job.alias ?? job.id, () => setParameters({ job: job.id }, true), { "aria-current": job.id === address.parameters.job && "true" }),
      job.owner, job.account, job.reason, formatTime(job.submitted), formatTime(job.expected_start),
    ])),
  ];
}

function renderPendingDetails({ pending, summary, explanation }) {
  return [
    h("h2", null, pending.alias ?? pending.id, h("small", null, pending.reason)), h("p", null, summary),
    explanation && renderVerdict(explanation), pending.request && h("pre", null, pending.request),
  ];
}
