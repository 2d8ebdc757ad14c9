// Renders the page from the address and the store. A view is `{ element, update(parameters) }`.

import { address, confirmLogin, recallAddress, rememberAddress } from "./address.js";
import { createConsoleView } from "./console.js";
import { fillElement, h, renderButton, renderHint, renderLabel, renderNotice, setChildren } from "./dom.js";
import { formatTimestamp, setTimeZone } from "./format.js";
import { createMapView } from "./map.js";
import { createNetworkView } from "./network.js";
import { createPlaygroundView } from "./playground.js";
import { createQueueView } from "./queue.js";
import { claimLessonProgress, logOut, switchToken, token, wasTokenRejected } from "./session.js";
import { findStaleError, service, startStore } from "./store.js";
import { createTimelineView } from "./timeline.js";
import { createTutorialView } from "./tutorial.js";

const VIEWS = new Map([
  ["map", createMapView], ["timeline", createTimelineView], ["network", createNetworkView], ["queue", createQueueView],
  ["playground", createPlaygroundView], ["query", createConsoleView], ["tutorial", createTutorialView],
]);
const [main, warning, updated, caller] = ["main", "#warning", "#updated", "#caller"].map((selector) => document.querySelector(selector));
const links = new Map([...VIEWS.keys()].map((name) => [name, h("a", { href: `#${name}` }, name[0].toUpperCase() + name.slice(1))]));
const viewsByName = new Map();

function renderPage() {
  const name = VIEWS.has(address.view) ? address.view : "map";
  rememberAddress(name);
  for (const [viewName, link] of links) {
    link.href = recallAddress(viewName, `#${viewName}`);
    link.ariaCurrent = viewName === name ? "page" : null;
  }
  document.title = `${links.get(name).textContent} · graphmatch`;
  if (service.caller) {
    setTimeZone(service.zone);
    fillElement(caller, [service.caller.name], renderCaller);
    if (!viewsByName.has(name)) viewsByName.set(name, VIEWS.get(name)());
    const view = viewsByName.get(name);
    if (!view.element.isConnected) setChildren(main, view.element);
    view.update(address.parameters);
  }
  renderFreshness();
}

function renderCaller() {
  const { name, role } = service.caller;
  claimLessonProgress(name);
  confirmLogin();
  return `Logged in as ${name}${name === role ? "" : ` (${role})`}`;
}

function renderFreshness() {
  const error = findStaleError();
  const time = service.updatedAt && `${formatTimestamp(service.updatedAt)} ${service.zone}`;
  updated.textContent = time ? `Updated ${time}` : "";
  main.classList.toggle("stale", Boolean(error));
  fillElement(warning, [error?.message], () => error && h("p", { role: "alert" },
    error.message, time ? ` The last update was at ${time}.` : "", " The page keeps trying."));
}

function promptForToken() {
  const field = h("input", { type: "password", required: true, pattern: "\\s*[ -~]+\\s*", autocomplete: "off" });
  function onsubmit(event) {
    event.preventDefault();
    switchToken(field.value.trim());
  }
  setChildren(main, renderNotice("Log in",
    wasTokenRejected && h("p", { class: "bad", role: "alert" }, "The service does not know that token."),
    h("form", { class: "bar", onsubmit }, renderLabel("Token", field), h("button", { class: "primary" }, "Log in")),
    renderHint("Any token of this service will do. ", h("code", null, "graphmatch serve --open"), " logs you in by itself.")));
  field.focus();
}

setChildren(document.querySelector("header nav"), [...links.values()]);
if (token) {
  document.querySelector("header").append(renderButton("Log out", logOut));
  startStore(renderPage);
} else promptForToken();
