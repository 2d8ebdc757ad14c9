// The tab's token and stored state. A document serves one token: a change reloads the page, which
// discards every view, timer and pending call of the previous user.

const TOKEN_PREFIX = "#token=";
let isReloading = false;

if (location.hash.startsWith(TOKEN_PREFIX)) storeToken(takeTokenFromUrl());
export const token = sessionStorage.getItem("token");
/** Identifies this login in the tab's history. It is null without a token. */
export const loginId = sessionStorage.getItem("login");
export const wasTokenRejected = sessionStorage.getItem("token rejected") !== null;
sessionStorage.removeItem("token rejected");

function takeTokenFromUrl() {
  const value = location.hash.slice(TOKEN_PREFIX.length);
  history.replaceState(null, "", "#map");
  return value;
}

function clearLessonProgress() {
  for (const key of Object.keys(localStorage)) if (key.startsWith("lesson ")) localStorage.removeItem(key);
}

function storeToken(value) {
  if (value === sessionStorage.getItem("token")) return;
  sessionStorage.clear();
  if (!value) return;
  sessionStorage.setItem("token", value);
  sessionStorage.setItem("login", crypto.getRandomValues(new Uint32Array(2)).join());
}

function reloadPage() {
  isReloading = true;
  document.body.hidden = true;
  // A reload can lose the state that marks a history entry as the previous user's.
  if (history.state?.loginId) history.replaceState(null, "", location.hash.split("?")[0]);
  location.reload();
}

export function switchToken(value) {
  storeToken(value);
  reloadPage();
}

export function logOut() {
  clearLessonProgress();
  switchToken(null);
}

/** Handles a 401. One that arrives during a reload concerns the previous token, and is ignored. */
export function rejectToken() {
  if (isReloading) return;
  switchToken(null);
  sessionStorage.setItem("token rejected", "yes");
}

/** The tutorial's progress outlives the tab, so it is kept only while `callerName` is unchanged. */
export function claimLessonProgress(callerName) {
  if (localStorage.getItem("lesson user") !== callerName) clearLessonProgress();
  localStorage.setItem("lesson user", callerName);
}

const hasTokenInUrl = () => location.hash.startsWith(TOKEN_PREFIX);

/** From then on, this document must write nothing: the tab's address and storage are the next user's. */
export const isTokenChanging = () => isReloading || hasTokenInUrl();

addEventListener("hashchange", () => hasTokenInUrl() && switchToken(takeTokenFromUrl()));
// The back/forward cache can restore a document that belongs to an earlier token.
addEventListener("pageshow", ({ persisted }) => persisted && token !== sessionStorage.getItem("token") && reloadPage());
