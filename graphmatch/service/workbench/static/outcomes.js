// Renders calls that are pending, have failed, or have a result that may be out of date.

import { address, setParameters } from "./address.js";
import { ApiError } from "./api.js";
import { moveCursorToError } from "./controls.js";
import { fillElement, h, renderCode, renderHint, renderNotice } from "./dom.js";
import { createRun, readD3, service } from "./store.js";

export function renderError(error) {
  if (!(error instanceof ApiError)) console.error(error);
  if (error.code !== "no-cluster") return h("div", { class: "failure", role: "alert" }, renderCode(error.message));
  return renderNotice("No cluster is loaded",
    h("p", null, "Load one with ", h("code", null, "graphmatch load FILE"), ". The ",
      h("a", { href: "#tutorial" }, "tutorial"), " needs none: it has a practice cluster of its own."));
}

const renderWaiting = (text = "Loading…") => h("div", { class: "waiting", role: "status" }, renderHint(text));

/** Fills `element` with `buildContent(...values)` once each of `entries` has a value. */
export function fillWhenRead(element, entries, inputs, buildContent) {
  const missing = entries.filter(({ value }) => value === undefined);
  const error = missing.find((entry) => entry.error)?.error;
  fillElement(element, [error, ...entries.map(({ value }) => value), ...inputs], () =>
    (error ? renderError(error) : missing.length ? renderWaiting() : buildContent(...entries.map(({ value }) => value))));
}

/** Shows only `status` in `view` until each of `entries` has a value. Returns whether they have. */
export function awaitEntries(view, status, entries) {
  fillWhenRead(status, entries, [], () => null);
  return !view.classList.toggle("pending", entries.some(({ value }) => value === undefined));
}

/**
 * The result of the call that the user runs with `submit`; the address then has the parameter `run`.
 * A result stays after its input has been edited, and is marked as old.
 */
export function createResultPanel(waitingText) {
  const run = createRun();
  const [note, content] = [h("div"), h("div", { class: "content" })];
  const element = h("div", null, note, content);
  let reportedError;

  function submit() {
    run.forget();
    setParameters({ run: 1, page: null });
  }

  /** `input` is the JSON data that `call` depends on. `followsCluster` is false for the practice cluster. */
  function update({ input, call, buildContent, editor, placeholder = () => null, followsCluster = true }) {
    const key = JSON.stringify(input);
    if (address.parameters.run) run.ensure(key, call);
    const hasOutcome = Boolean(run.id) && !run.isPending;
    const oldCause = hasOutcome && (run.key !== key ? "This result is for an earlier input."
      : followsCluster && run.value && run.revision !== service.revision && "The cluster has changed since this result.");
    element.classList.toggle("old", Boolean(oldCause));
    element.ariaBusy = Boolean(run.isPending);
    fillElement(note, [oldCause], () => oldCause && h("p", { class: "outdated", role: "status" }, `${oldCause} Run it again.`));
    if (!hasOutcome) fillElement(content, [run.id], () => (run.id ? renderWaiting(waitingText) : placeholder()));
    else fillWhenRead(content, [run, readD3()], [address.parameters.tab, address.parameters.page], buildContent);
    if (run.error && run.error !== reportedError && run.key === key && editor) moveCursorToError(editor, run.error);
    reportedError = run.error;
  }

  return { element, submit, update };
}
