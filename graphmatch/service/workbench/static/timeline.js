// The timeline: one row per job, the latest start first. Only the visible rows are in the DOM.
// Parameters: colour, find, job, span (seconds) and at (the middle of the span).

import { address, setParameters } from "./address.js";
import { getJobColour, renderSwatch } from "./colours.js";
import { bindControl, renderSelect, syncControls } from "./controls.js";
import { fillElement, h, renderButton, renderHint, renderLabel, setChildren } from "./dom.js";
import { describeState, formatCount, formatNumber, formatTimestamp } from "./format.js";
import { updateJobPanel } from "./job.js";
import { awaitEntries } from "./outcomes.js";
import { readD3, readRoute } from "./store.js";
import { MAX_TIME, computeTimeRange, getHoldEnd, renderConcurrencyChart, renderTicks } from "./time-axis.js";

const ROW_HEIGHT = 24; // pixels
const SPANS = [["", "automatic"], ["3600", "1 hour"], ["21600", "6 hours"], ["86400", "1 day"], ["604800", "1 week"], ["2592000", "30 days"]];

export function createTimelineView() {
  let [timeline, shownJobs, scale, scrolledJobId] = [null, [], null, null];
  const colourBy = renderSelect("colour", [["owner", "owner"], ["job", "job"]]);
  const span = renderSelect("span", SPANS);
  const search = bindControl(h("input", { type: "search", placeholder: "job or owner" }), "find");
  const [status, summary] = [h("div", { class: "status" }), h("p", { class: "summary" })];
  const [axis, rows, details] = [h("div", { class: "axis" }), h("div", { class: "rows" }), h("div")];
  const list = h("div", { class: "scroller", role: "listbox", tabindex: 0, "aria-label": "Jobs", onscroll: drawRows, onkeydown }, rows);
  const renderLegendEntry = (className, text) => h("p", null, renderSwatch("var(--full)", className), text);
  const element = h("section", { class: "with-side" }, status,
    h("div", { class: "bar" }, renderLabel("Colour by", colourBy), renderLabel("Find", search), renderLabel("Span", span),
      renderButton("← Earlier", () => panTimeline(-0.25)), renderButton("Now", () => setParameters({ at: null, job: null }, true)),
      renderButton("Later →", () => panTimeline(0.25)), summary),
    h("div", { class: "timeline" }, axis, list),
    h("aside", { "aria-label": "Details" },
      h("div", { class: "key" }, renderLegendEntry("", "allocated"), renderLegendEntry("reserved", "reserved"),
        renderLegendEntry("released", "released"), renderLegendEntry("overrun", "past its end")),
      details));

  function panTimeline(step) {
    const [from, to] = scale.domain();
    setParameters({ at: Math.round((from + to) / 2 + step * (to - from)) });
  }

  function update(parameters) {
    syncControls(element);
    const entry = readRoute("workbench/timeline");
    if (!awaitEntries(element, status, [entry, readD3()])) return;
    timeline = entry.value;
    fillElement(axis, [timeline, parameters, axis.clientWidth], () => drawSpan(parameters));
    const index = shownJobs.findIndex(({ id }) => id === parameters.job);
    if (index >= 0 && parameters.job !== scrolledJobId) {
      list.scrollTop = Math.min(index * ROW_HEIGHT, Math.max(list.scrollTop, (index + 1) * ROW_HEIGHT - list.clientHeight));
    }
    scrolledJobId = parameters.job;
    list.setAttribute("aria-activedescendant", index < 0 ? "" : `row-${index}`);
    drawRows();
    updateJobPanel(details, parameters.job, timeline.now, () => renderHint("Click a job, or use the arrow keys, to see what it holds."));
  }

  /** Sets `scale` and `shownJobs`, and returns the content of the axis. */
  function drawSpan({ at, job: selectedId }) {
    const { now, jobs, truncated } = timeline;
    const [from, to] = span.value ? [now - span.value / 3, now + (span.value * 2) / 3] : computeTimeRange(timeline);
    const selected = jobs.find(({ id }) => id === selectedId);
    const isOutside = selected && (selected.start >= to || getHoldEnd(selected, now) < from);
    const middle = Math.abs(at) < 2e11 ? +at : isOutside ? selected.start : (from + to) / 2;
    scale = d3.scaleLinear([middle - (to - from) / 2, middle + (to - from) / 2], [0, 100]);
    const text = search.value.trim().toLowerCase();
    const isExact = (job) => job.id.toLowerCase() === text;
    const found = jobs.filter((job) => [job.id, job.owner].some((name) => name?.toLowerCase().includes(text)));
    const { earlier = [], later = [], inside = [] } = Object.groupBy(found, (job) =>
      (scale(job.start) >= 100 ? "later" : scale(getHoldEnd(job, now)) < 0 ? "earlier" : "inside"));
    shownJobs = inside.sort((a, b) => isExact(b) - isExact(a) || b.start - a.start || b.number - a.number);
    const renderJump = (others, word, time) => others.length > 0
      && renderButton(`${formatNumber(others.length)} ${word}`, () => setParameters({ at: Math.round(time) }, true), { class: "jump" });
    setChildren(summary, `${formatNumber(shownJobs.length)} of ${truncated ? "the latest " : ""}${formatCount(jobs.length, "job")}`,
      renderJump(earlier, "earlier", d3.max(earlier, (job) => getHoldEnd(job, now))), renderJump(later, "later", d3.min(later, (job) => job.start)));
    rows.style.height = `${shownJobs.length * ROW_HEIGHT}px`;
    const ticks = renderTicks(scale, Math.max(2, Math.floor(axis.clientWidth / 150)));
    return [h("small", null, "jobs at once"), h("div", { class: "track" }, renderConcurrencyChart(shownJobs, scale, now), ticks, renderNowLine())];
  }

  function renderNowLine() {
    const left = scale(timeline.now);
    return left >= 0 && left <= 100 && h("i", { class: "now", style: { left: `${left}%` } });
  }

  function drawRows() {
    const first = Math.max(0, Math.floor(list.scrollTop / ROW_HEIGHT) - 10);
    const emptyText = timeline.jobs.length ? "No job matches in this span of time." : "No job has been booked yet.";
    fillElement(rows, [shownJobs, first, innerHeight], () => [
      shownJobs.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT) + 20).map((job, index) => renderRow(job, first + index)),
      shownJobs.length === 0 && renderHint(emptyText),
    ]);
  }

  function renderRow(job, index) {
    const renderBar = (className, start, end) => {
      const [left, right] = [Math.max(0, scale(start)), Math.min(100, scale(end))];
      const style = { left: `${left}%`, width: `${right - left}%`, backgroundColor: getJobColour(job, colourBy.value) };
      return right >= left && h("i", { class: `span ${className}`, style });
    };
    const title = `${job.id}, ${describeState(job, timeline.now)}: ${formatTimestamp(job.start)} to ${job.end === null ? "no end" : formatTimestamp(job.end)}`;
    const overruns = job.state === "allocated" && job.end !== null && job.end < timeline.now;
    return h("div", {
      class: "row", role: "option", id: `row-${index}`, title, "aria-label": title, "aria-selected": String(job.id === address.parameters.job),
      "aria-posinset": index + 1, "aria-setsize": shownJobs.length, style: { top: `${index * ROW_HEIGHT}px` },
      onclick: () => setParameters({ job: job.id }, true),
    },
    h("div", { class: "name" }, h("span", null, job.id), h("small", null, job.kind ?? (job.parent ? `in ${job.parent}` : job.owner))),
    h("div", { class: "track" }, renderBar(job.state, job.start, job.end ?? MAX_TIME),
      overruns && renderBar("overrun", job.end, timeline.now), renderNowLine()));
  }

  function onkeydown(event) {
    const page = Math.floor(list.clientHeight / ROW_HEIGHT);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
    const panStep = { ArrowLeft: -0.25, ArrowRight: 0.25 }[event.key];
    if (event.altKey || !(step || panStep)) return;
    event.preventDefault();
    if (panStep) return panTimeline(panStep);
    const index = shownJobs.findIndex(({ id }) => id === address.parameters.job) + step;
    setParameters({ job: shownJobs[Math.max(0, Math.min(shownJobs.length - 1, index))]?.id });
  }

  return { element, update };
}
