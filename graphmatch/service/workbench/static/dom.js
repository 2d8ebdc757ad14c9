// Builds elements. Strings only ever become text nodes and attribute values.

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, children);
}

export function h(tag, attributes, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces the children of `element`. Arrays in `children` are flattened; null and false are skipped. */
export function setChildren(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child != null && child !== false) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/**
 * Fills `element` with the result of `buildContent`, unless `inputs` are those of the last call.
 * The focus and the open disclosures stay at their indexes.
 */
export function fillElement(element, inputs, buildContent) {
  if (element.inputs?.length === inputs.length && inputs.every((input, index) => Object.is(input, element.inputs[index]))) return;
  const listControls = () => [...element.querySelectorAll("button, a, summary")];
  const focusedIndex = listControls().indexOf(document.activeElement);
  const openTitles = [...element.querySelectorAll("details[open] > summary")].map((summary) => summary.textContent);
  element.inputs = inputs;
  setChildren(element, buildContent());
  for (const summary of element.querySelectorAll("summary")) summary.parentNode.open ||= openTitles.includes(summary.textContent);
  listControls()[focusedIndex]?.focus({ preventScroll: true });
}

export const renderButton = (label, onclick, attributes) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export const renderCode = (text) => h("pre", { tabindex: 0 }, text);

export const renderHint = (...children) => h("p", { class: "hint" }, children);

export const renderNotice = (title, ...children) => h("div", { class: "notice" }, h("h2", null, title), children);

export const renderLabel = (label, control) => h("label", null, h("span", null, label), control);

/** `pairs` are of name and value. Those without a value are left out. */
export const renderDefinitionList = (pairs) =>
  h("dl", null, pairs.filter(([, value]) => value != null && value !== "")
    .map(([name, value]) => [h("dt", null, name), h("dd", null, value)]));

/** `rows` are lists of cell contents. */
export const renderTable = (columns, rows) =>
  h("div", { class: "frame", tabindex: 0 }, h("table", null,
    h("thead", null, h("tr", null, columns.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", null, rows.map((cells) => h("tr", null, cells.map((cell) => h("td", null, cell)))))));

export const renderMeter = (fraction) =>
  h("div", { class: fraction >= 1 ? "meter exhausted" : "meter" }, h("i", { style: { width: `${100 * Math.min(1, fraction)}%` } }));
