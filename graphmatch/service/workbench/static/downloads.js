// Saves text and drawings as files.

import { h, svg } from "./dom.js";

const IMAGE_STYLES = ["fill", "stroke", "stroke-width", "stroke-dasharray", "stroke-linecap", "font-family", "font-size", "font-weight", "text-anchor"];

export function saveText(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Saves `image` as an SVG file, with the page's styles as attributes. */
export function saveImage(image) {
  const copy = image.cloneNode(true);
  const copies = copy.querySelectorAll("*");
  image.querySelectorAll("*").forEach((element, index) => {
    const style = getComputedStyle(element);
    for (const name of IMAGE_STYLES) copies[index].setAttribute(name, style.getPropertyValue(name));
  });
  const { x, y, width, height } = image.viewBox.baseVal;
  copy.prepend(svg("rect", { x, y, width, height, fill: getComputedStyle(image.parentNode).backgroundColor }));
  copy.removeAttribute("style");
  copy.setAttribute("width", width);
  saveText("graphmatch.svg", "image/svg+xml", new XMLSerializer().serializeToString(copy));
}
