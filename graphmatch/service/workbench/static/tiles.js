// The map's grid of tiles. It is a single tab stop, and the arrow keys move the selection.

import { STATUS_COLOURS, buildGradient, getJobColour } from "./colours.js";
import { h, setChildren } from "./dom.js";
import { groupTiles } from "./survey.js";
import { formatCount, formatNumber } from "./format.js";

const MAX_MARKED_TILES = 64; // so few highlighted tiles get a ring, since dimming the others is not enough
const TILE_TEMPLATE = h("div", { class: "tile", role: "option" });

/** `onselect` gets the path of the chosen tile or null, and whether Back should undo that choice. */
export function createTileGrid(onselect) {
  const element = h("div", {
    class: "field", role: "listbox", tabindex: 0, "aria-label": "Resources",
    onkeydown, onclick: ({ target }) => selectCell(target.closest(".tile"), true), onpointerover: updateTooltip,
  });
  let cells = [];
  let selectedCell = null;
  let [paintInputs, scrolledTile] = [[], null];

  /** `buildHighlight` is called only if `tiles`, `colourBy` or `highlightInputs` have changed. */
  function update(tiles, selectedTile, colourBy, highlightInputs, buildHighlight) {
    const inputs = [tiles, colourBy, ...highlightInputs];
    if (tiles !== paintInputs[0]) setTiles(tiles);
    if (inputs.some((input, index) => input !== paintInputs[index])) paintTiles(colourBy, buildHighlight());
    paintInputs = inputs;
    markSelected(selectedTile && cells.find(({ tile }) => tile === selectedTile));
    const target = selectedCell ?? element.querySelector(".marked");
    if (target?.tile.path !== scrolledTile) target?.scrollIntoView({ block: "nearest" });
    scrolledTile = target?.tile.path;
  }

  function setTiles(tiles) {
    const { nodes, others } = groupTiles(tiles);
    const ordered = [...nodes, ...others].flat();
    const isSame = (tile, index) => tile.path === cells[index].tile.path && tile.node === cells[index].tile.node;
    if (ordered.length !== cells.length || !ordered.every(isSame)) {
      cells = [];
      selectedCell = null;
      setChildren(element, renderSection(nodes, ({ container }) => container?.name ?? "nodes"),
        renderSection(others, ({ parts }) => parts[0].type));
    }
    ordered.forEach((tile, index) => {
      cells[index].tile = tile;
      cells[index].ariaLabel = `${tile.name}, ${tile.status}`;
    });
  }

  function renderSection(groups, getTitle) {
    const tileCount = groups.flat().length;
    const size = tileCount <= 16 ? "large" : tileCount <= 200 ? "named" : tileCount <= 2000 ? "small" : "tiny";
    const createCell = (tile) => {
      const cellElement = TILE_TEMPLATE.cloneNode();
      if (tileCount <= 200) cellElement.append(h("span", null, tile.name));
      cells.push(cellElement);
      return cellElement;
    };
    return h("div", { class: `groups ${size}` }, groups.map((group) =>
      h("div", { class: "group", role: "group", "aria-label": getTitle(group[0]) },
        h("h3", { "aria-hidden": "true" }, getTitle(group[0])),
        h("div", { class: group.length > 64 ? "tiles wide" : "tiles" }, group.map(createCell)))));
  }

  /** Writes only the styles that changed, which keeps a refresh of 10,000 tiles fast. */
  function paintTiles(colourBy, isHighlighted) {
    const highlighted = new Set(isHighlighted ? cells.filter(({ tile }) => isHighlighted(tile)) : []);
    for (const cell of cells) {
      const { tile } = cell;
      const shares = colourBy === "status" && tile.node
        ? [[STATUS_COLOURS.get(tile.status), 1]]
        : tile.shares.map(([job, share]) => [getJobColour(job, colourBy), share]);
      const isUniform = shares.length === 1 && shares[0][1] > 0.9999; // a colour is drawn much faster than a gradient
      const fill = isUniform ? `background-color: ${shares[0][0]}` : shares.length ? `background-image: ${buildGradient(shares)}` : "";
      if ((cell.fill ?? "") !== fill) cell.style.cssText = cell.fill = fill;
      const statusClass = tile.statuses.get(0) ?? (tile.statuses.size ? "degraded" : "");
      const emphasis = !highlighted.size ? "" : !highlighted.has(cell) ? "dim" : highlighted.size <= MAX_MARKED_TILES ? "marked" : "";
      const isLate = tile.shares.some(([job]) => !job.kind && job.label !== "allocated");
      const classes = `tile ${statusClass} ${emphasis} ${isLate ? "late" : ""}`.trimEnd();
      if (cell.className !== classes) cell.className = classes;
    }
  }

  function updateTooltip({ target }) {
    const cell = target.closest(".tile");
    if (!cell) return;
    const { path, status, shares, used } = cell.tile;
    const jobs = shares.length > 5 ? formatCount(shares.length, "job") : shares.map(([job]) => `${job.id} (${job.label})`).join(", ");
    cell.title = `${path}\n${status}${jobs && `, ${formatNumber(Math.round(used * 100))}%: ${jobs}`}`;
  }

  function markSelected(cell) {
    if (selectedCell) selectedCell.ariaSelected = null;
    selectedCell = cell;
    if (cell) cell.ariaSelected = true;
    element.ariaActiveDescendantElement = cell ?? null;
  }

  function selectCell(cell, isNewEntry = false) {
    if (cell === undefined || (cell === null && !selectedCell)) return;
    onselect(cell?.tile.path ?? null, isNewEntry);
  }

  /** Returns the nearest cell above (`step` is -1) or below (`step` is 1) the selected cell. */
  function findVerticalNeighbor(step) {
    const from = selectedCell.getBoundingClientRect();
    let [nearestCell, minDistance] = [undefined, Infinity];
    for (const cell of cells) {
      const { x, y } = cell.getBoundingClientRect();
      const distance = (y - from.y) * step + 4 * Math.abs(x - from.x);
      if ((y - from.y) * step > 1 && distance < minDistance) [nearestCell, minDistance] = [cell, distance];
    }
    return nearestCell;
  }

  function onkeydown(event) {
    const index = cells.indexOf(selectedCell);
    const listGroups = () => [...element.querySelectorAll(".group")];
    const findFirstInGroup = (step) => listGroups()[listGroups().indexOf(selectedCell.closest(".group")) + step]?.querySelector(".tile");
    const getTargetCell = {
      ArrowRight: () => cells[index + 1], ArrowLeft: () => cells[index - 1],
      ArrowDown: () => findVerticalNeighbor(1), ArrowUp: () => findVerticalNeighbor(-1),
      PageDown: () => findFirstInGroup(1), PageUp: () => findFirstInGroup(-1),
      Home: () => cells[0], End: () => cells.at(-1), Escape: () => null,
    }[event.key];
    if (!getTargetCell || event.altKey) return;
    event.preventDefault();
    selectCell(selectedCell || event.key === "Escape" || event.key === "End" ? getTargetCell() : cells[0]);
  }

  return { element, update };
}
