// The timeline's span, its ticks, and the chart of concurrent jobs.

import { h, svg } from "./dom.js";
import { formatNumber, formatTimestamp, isSimulatedTime } from "./format.js";

const DAY = 86400;
const SAMPLE_COUNT = 400;
export const MAX_TIME = 1e16; // later than any end time; a d3 scale maps Infinity to NaN

/** Returns the end of a job's holds. An allocation keeps them past `end`, until it is released. */
export const getHoldEnd = ({ state, end }, now) => (state === "allocated" ? Math.max(end ?? MAX_TIME, now) : end ?? MAX_TIME);

/** Returns the padded time range of the jobs within a day of `now`, or else of all jobs. */
export function computeTimeRange({ jobs, now }) {
  const nearby = jobs.filter((job) => job.start <= now + DAY && getHoldEnd(job, now) >= now - DAY);
  const live = nearby.filter(({ state }) => state !== "released");
  const shown = [live, nearby, jobs].find((list) => list.length) ?? [];
  const clamp = shown === jobs ? (time) => time : (time) => Math.max(now - DAY, Math.min(now + DAY, time));
  const [from, to] = d3.extent([now, ...shown.flatMap(({ start, end }) => [clamp(start), clamp(end ?? start)])]);
  const margin = Math.max(300, (to - from) * 0.06);
  return [from - margin, to + margin];
}

/** The first tick of each day has its date. */
export function renderTicks(scale, tickCount) {
  const [from] = scale.domain();
  let marks = scale.ticks(tickCount).map((seconds) => [seconds, formatTimestamp(seconds)]);
  if (!isSimulatedTime(from) && scale.domain()[1] < 2.5e11) {
    const zoneOffset = Date.parse(`${formatTimestamp(from).replace(" ", "T")}Z`) / 1000 - Math.floor(from);
    const times = d3.scaleUtc(scale.domain().map((seconds) => (seconds + zoneOffset) * 1000), [0, 1]).ticks(tickCount)
      .map((date) => date / 1000 - zoneOffset);
    const parts = times.map((time) => formatTimestamp(time).split(" "));
    marks = parts.map(([date, clock], index) =>
      [times[index], [clock.replace(/:00$/, ""), date !== parts[index - 1]?.[0] && h("b", null, date)]]);
  }
  return marks.map(([time, label]) => h("small", { class: "tick", style: { left: `${scale(time)}%` } }, label));
}

/** Renders the number of concurrent `jobs` as an area chart. Each sample has the peak of its interval. */
export function renderConcurrencyChart(jobs, scale, now) {
  const [from, to] = scale.domain();
  const changes = jobs.filter((job) => !job.kind && getHoldEnd(job, now) > Math.max(from, job.start))
    .flatMap((job) => [[Math.max(from, job.start), 1], [getHoldEnd(job, now), -1]])
    .sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  const peaks = [];
  let [level, next] = [0, 0];
  for (let sample = 1; sample <= SAMPLE_COUNT; sample += 1) {
    peaks.push(level);
    for (; changes[next]?.[0] < from + ((to - from) * sample) / SAMPLE_COUNT; next += 1) {
      level += changes[next][1];
      peaks[sample - 1] = Math.max(peaks[sample - 1], level);
    }
  }
  const peak = d3.max(peaks);
  const area = d3.area().curve(d3.curveStepAfter).x((_, index) => index).y0(peak).y1((value) => peak - value);
  return peak > 0 && [
    svg("svg", { viewBox: `0 0 ${SAMPLE_COUNT} ${peak}`, preserveAspectRatio: "none", "aria-hidden": "true" },
      svg("path", { d: area([...peaks, level]) })),
    h("small", { class: "peak" }, `at most ${formatNumber(peak)}`),
  ];
}
