// The colours of jobs, owners and states, which the map and the timeline share.

import { h } from "./dom.js";

// Hue steps of the golden angle give consecutive indexes distinct colours.
const getColourByIndex = (index) => `oklch(${[0.74, 0.66, 0.8][index % 3]} 0.13 ${Math.round(250 + index * 137.508) % 360})`;
const DISTINCT_COLOUR_COUNT = 13;
const indexesByOwner = new Map();

/** The index follows from the name, so that it is alike in every tab, unless another owner has it already. */
function getOwnerIndex(name) {
  if (!indexesByOwner.has(name)) {
    const hash = [...name].reduce((sum, character) => (sum * 31 + character.codePointAt(0)) % 9973, 0);
    const usedIndexes = new Set(indexesByOwner.size < DISTINCT_COLOUR_COUNT ? indexesByOwner.values() : []);
    const indexes = Array.from({ length: DISTINCT_COLOUR_COUNT }, (_, step) => (hash + step) % DISTINCT_COLOUR_COUNT);
    indexesByOwner.set(name, indexesByOwner.size < DISTINCT_COLOUR_COUNT ? indexes.find((index) => !usedIndexes.has(index)) : hash);
  }
  return indexesByOwner.get(name);
}

export const STATUS_COLOURS = new Map(
  ["idle", "partly used", "full", "maintenance", "drained", "down"]
    .map((status) => [status, `var(--${status.replace(" ", "-")})`]));

export function getJobColour(job, colourBy = "job") {
  if (job.kind === "maintenance") return STATUS_COLOURS.get("maintenance");
  if (colourBy === "job") return getColourByIndex(job.number);
  if (colourBy === "status") return STATUS_COLOURS.get("full");
  return job.owner === null ? "var(--nobody)" : getColourByIndex(getOwnerIndex(job.owner));
}

/** Returns a left-to-right CSS gradient for `shares`, pairs of colour and fraction. The rest is transparent. */
export function buildGradient(shares) {
  const scale = 100 / Math.max(1, shares.reduce((sum, [, share]) => sum + share, 0));
  let offset = 0;
  const stops = shares.map(([colour, share]) => `${colour} ${offset}% ${(offset += share * scale)}%`);
  return stops.length ? `linear-gradient(to right, ${stops.join()}, transparent ${offset}%)` : "";
}

export const renderSwatch = (colour, className = "") => h("i", { class: `swatch ${className}`, style: { backgroundColor: colour } });
