// Everything that the user has chosen or typed. It is held in the address: `#view?name=value`.

import { requestRender } from "./store.js";
import { isTokenChanging, loginId } from "./session.js";

const WRITE_INTERVAL_MS = 100; // browsers limit the rate of history changes
let [writeTimer, isWritePending, isLoginConfirmed] = [null, false, false];

export const address = { view: "map", parameters: {} };

export function formatAddress(view, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null));
  return `#${view}${query.size ? `?${query}` : ""}`;
}

/** Returns the last address that was remembered under `key` in this tab, or `fallback`. */
export const recallAddress = (key, fallback) => sessionStorage.getItem(`address ${key}`) ?? fallback;

export function rememberAddress(key) {
  if (!isTokenChanging()) sessionStorage.setItem(`address ${key}`, formatAddress(address.view, address.parameters));
}

/** Applies `changes`, where null removes a parameter. With `isNewEntry`, Back undoes them. */
export function setParameters(changes, isNewEntry = false) {
  if (isNewEntry) writeAddress();
  const entries = Object.entries({ ...address.parameters, ...changes }).filter(([, value]) => value != null);
  address.parameters = Object.fromEntries(entries.map(([name, value]) => [name, String(value)]));
  if (isNewEntry) history.pushState(null, "");
  if (isNewEntry || !writeTimer) writeAddress();
  else isWritePending = true;
  requestRender();
}

/** From now on, history entries are marked as this login's. Before, a received address may be anyone's. */
export function confirmLogin() {
  if (isLoginConfirmed) return;
  isLoginConfirmed = true;
  writeAddress();
}

function writeAddress() {
  clearTimeout(writeTimer);
  isWritePending = false;
  if (isTokenChanging()) return;
  history.replaceState(isLoginConfirmed ? { loginId } : history.state, "", formatAddress(address.view, address.parameters));
  writeTimer = setTimeout(() => {
    writeTimer = null;
    if (isWritePending) writeAddress();
  }, WRITE_INTERVAL_MS);
}

const splitAddress = (hash) => hash.match(/^#?([^?]*)\??(.*)$/s).slice(1);

function readAddress(hash) {
  if (isTokenChanging()) return;
  const [view, query] = splitAddress(hash);
  const isForeign = history.state?.loginId !== undefined && history.state.loginId !== loginId;
  if (isForeign) history.replaceState(null, "");
  address.view = view || "map";
  address.parameters = isForeign ? {} : Object.fromEntries(new URLSearchParams(query));
  writeAddress();
  requestRender();
}

addEventListener("popstate", () => readAddress(location.hash));
// A link that is followed must not take the last keystrokes with it.
addEventListener("click", () => isWritePending && writeAddress(), true);
// A reload can precede a pending write, so it takes the address that the last render remembered.
const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
readAddress(isReload ? recallAddress(splitAddress(location.hash)[0], location.hash) : location.hash);
