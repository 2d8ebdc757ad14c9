// Controls whose values are parameters of the address. `syncControls` shows the address in them.

import { address, setParameters } from "./address.js";
import { h, renderButton } from "./dom.js";

/** `resets` are the other parameters to change with each input. */
export function bindControl(control, name, fallback = "", resets = {}) {
  control.getValue = () => address.parameters[name] ?? (typeof fallback === "function" ? fallback() : fallback);
  control.dataset.parameter = name;
  control.addEventListener("input", () =>
    setParameters({ [name]: control.value === fallback ? null : control.value, ...resets }));
  return control;
}

export function syncControls(element) {
  for (const control of element.querySelectorAll("[data-parameter]")) {
    if (control.value !== control.getValue()) control.value = control.getValue();
  }
}

/** `options` are pairs of value and label. The first is the default, also for an unknown value. */
export function renderSelect(name, options, resets) {
  const select = h("select", null, options.map(([value, label]) => h("option", { value }, label)));
  bindControl(select, name, options[0][0], resets);
  select.getValue = () => (options.find(([value]) => value === address.parameters[name]) ?? options[0])[0];
  select.addEventListener("change", () => select.value !== select.getValue() && select.dispatchEvent(new Event("input")));
  return select;
}

/** An editor of the parameter `text`. An edit removes the parameter `run`, which `onRun` sets. */
export function renderEditor(label, fallback, onRun, rows) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    onRun();
  };
  const editor = h("textarea", { "aria-label": label, rows, spellcheck: "false", autocapitalize: "off", onkeydown });
  return bindControl(editor, "text", fallback, { run: null });
}

/** Returns a hidden button, and a function that applies `changes` and lets that button undo them. */
export function createUndoButton() {
  let previousParameters;
  const element = renderButton("Undo", () => {
    element.hidden = true;
    const removals = Object.fromEntries(Object.keys(address.parameters).map((name) => [name, null]));
    setParameters({ ...removals, ...previousParameters }, true);
  }, { hidden: true });
  let replacementText;
  function replaceText(changes) {
    // A series of examples keeps the text that the user typed before the first.
    if (element.hidden || address.parameters.text !== replacementText) previousParameters = address.parameters;
    [element.hidden, replacementText] = [false, changes.text ?? undefined];
    setParameters(changes, true);
  }
  return [element, replaceText];
}

export const renderRunButton = (label, onRun) =>
  renderButton([label, h("kbd", null, "Ctrl+Enter")], onRun, { class: "primary", "aria-keyshortcuts": "Control+Enter" });

/** `panelBuilders` maps each tab's name to a function that renders its panel. The parameter is `tab`. */
export function renderTabs(panelBuilders) {
  const names = Object.keys(panelBuilders);
  const selected = names.find((name) => name === address.parameters.tab) ?? names[0];
  const buttons = names.map((name) => renderButton(name, () => setParameters({ tab: name }),
    { role: "tab", "aria-selected": String(name === selected), tabindex: name === selected ? 0 : -1 }));
  function onkeydown(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const next = buttons.at((buttons.indexOf(event.target) + step) % buttons.length);
    next.focus();
    next.click();
  }
  return h("div", { class: "tabs" }, h("div", { role: "tablist", onkeydown }, buttons),
    h("div", { role: "tabpanel", "aria-label": selected }, panelBuilders[selected]()));
}

/** Moves the cursor of `editor` to the error's `position`, if it has one. */
export function moveCursorToError(editor, { position }) {
  if (!position?.line) return;
  const precedingLines = editor.value.split("\n").slice(0, position.line - 1);
  const offset = precedingLines.reduce((sum, line) => sum + line.length + 1, 0) + Math.max(0, position.column - 1);
  editor.focus();
  editor.setSelectionRange(offset, offset);
}
