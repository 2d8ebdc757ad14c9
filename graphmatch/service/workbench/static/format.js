// Formatting of numbers, times and holds for display.

const numberFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
let [timeZone, timeFormat] = [null, null];

export const formatNumber = (value) => numberFormat.format(value);

export const formatCount = (value, noun) =>
  `${formatNumber(value)} ${noun}${value === 1 ? "" : /(s|x|ch|sh)$/.test(noun) ? "es" : "s"}`;

export const formatLatency = (seconds) => `${formatNumber(seconds * 1000)} ms`;

export const truncateText = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

export const formatNameList = (names, limit = 10) =>
  names.slice(0, limit).join(", ") + (names.length > limit ? ` and ${formatNumber(names.length - limit)} more` : "");

export const sumBy = (items, getValue) => items.reduce((sum, item) => sum + getValue(item), 0);

/** Times are shown in the service's zone, in which it also reads the times that users type. */
export function setTimeZone(zone) {
  if (zone === timeZone) return;
  timeZone = zone;
  timeFormat = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" }); // ISO 8601
}

/** A time before 1971 comes from a simulation, and is displayed in seconds. */
export const isSimulatedTime = (seconds) => seconds < 365 * 86400;

export const formatTimestamp = (seconds) =>
  (isSimulatedTime(seconds) || seconds > 2.5e11 ? `${formatNumber(seconds)} s` : timeFormat.format(seconds * 1000));

/** Returns the state of `job` at `now` in words. Only a running job is plainly "allocated". */
export function describeState({ kind, state, start, end, parent }, now) {
  const notes = [
    state === "allocated" && end !== null && end < now && "past its end",
    state === "reserved" && !kind && !(start > now) && "due, not started",
    parent && `within ${parent}`,
  ];
  return [kind && state !== "released" ? kind : state, ...notes.filter(Boolean)].join(", ");
}

/** Returns a summary such as "owns 8 cores, 2 GPUs, and has a share of: node, memory". */
export function describeHolds(job) {
  const { true: owned = [], false: shared = [] } = Object.groupBy(job.holds, (hold) => hold.exclusive);
  const counts = [...Map.groupBy(owned, (hold) => hold.type)].map(([type, holds]) => formatCount(holds.length, type === "gpu" ? "GPU" : type));
  const sharedTypes = [...new Set(shared.map((hold) => hold.type))];
  return [counts.length && `owns ${counts.join(", ")}`, shared.length && `has a share of: ${sharedTypes.join(", ")}`]
    .filter(Boolean).join(", and ");
}
