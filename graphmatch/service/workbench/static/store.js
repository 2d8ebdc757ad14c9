// Everything that the page has read from the service. One poll decides when all of it is out of date.

import { ApiError, fetchText, importD3 } from "./api.js";

const [POLL_MS, POLL_TIMEOUT_MS] = [2000, 5000];
const MAX_AGE_MS = 60_000; // phases, reservations and overruns begin without an event

/** `revision` identifies the database's state, `updatedAt` is when the data was last known to be current. */
export const service = { caller: null, zone: "UTC", revision: null, updatedAt: null, error: null };

const entries = new Map(); // by key: { value, error, text, generation, isPending }
let usedEntries = new Set();
let [generation, generationStart, refreshDuration] = [0, 0, 0];
let [render, isRenderRequested] = [null, false];

export function requestRender() {
  if (isRenderRequested) return;
  isRenderRequested = true;
  queueMicrotask(() => {
    isRenderRequested = false;
    if (!render) return;
    usedEntries = new Set();
    render();
    for (const [key, entry] of entries) if (!usedEntries.has(entry) && !entry.isPending) entries.delete(key);
  });
}

/**
 * Returns `{ value, error }` for a call; both are undefined until it has answered. A render that reads an
 * outdated entry gets the old value, and is repeated when all outdated entries have been replaced.
 */
export function readRoute(route, { body, parse = JSON.parse } = {}) {
  return readEntry(JSON.stringify([route, body]), () => fetchText(route, body), parse);
}

export function readD3() {
  return globalThis.d3 ? { value: globalThis.d3 } : readEntry("d3", importD3, (library) => library);
}

function readEntry(key, fetchSource, parse) {
  if (!entries.has(key)) entries.set(key, {});
  const entry = entries.get(key);
  usedEntries.add(entry);
  if (entry.generation !== generation && !entry.isPending) refreshEntry(entry, fetchSource, parse);
  return entry;
}

async function refreshEntry(entry, fetchSource, parse) {
  const isFirstRead = entry.generation === undefined;
  Object.assign(entry, { generation, isPending: true });
  try {
    const source = await fetchSource();
    if (source !== entry.source) Object.assign(entry, { source, value: parse(source) });
    entry.error = undefined;
  } catch (error) {
    // After a transient error the old value stays, and the page's warning says how old it is.
    if (!error.isTransient) entry.source = entry.value = undefined;
    entry.error = error.message === entry.error?.message ? entry.error : error;
  }
  entry.isPending = false;
  if (!isRefreshing()) refreshDuration = performance.now() - generationStart;
  if (isFirstRead || !isRefreshing()) requestRender();
}

const isRefreshing = () => [...usedEntries].some((entry) => entry.isPending);

/** Returns the error of a refresh that left old data on the page, if there is one. */
export const findStaleError = () =>
  service.error ?? [...usedEntries].find(({ value, error }) => value !== undefined && error)?.error;

/**
 * A call that the user starts, such as a query. It is not repeated when the database changes, but
 * only after a transient error. `key` identifies its input, and `revision` the state that it saw.
 */
export function createRun() {
  const run = {
    start(key, call) {
      const id = (run.id = Symbol());
      Object.assign(run, { key, generation, revision: service.revision, value: undefined, error: undefined, isPending: true });
      const finish = (outcome) => run.id === id && Object.assign(run, outcome, { isPending: false }) && requestRender();
      call().then((value) => finish({ value }), (error) => finish({ error }));
    },
    /** Starts `call` unless it has been made for `key`. */
    ensure(key, call) {
      if (run.key !== key || (run.error?.isTransient && run.generation !== generation)) run.start(key, call);
    },
    forget: () => (run.key = undefined),
  };
  return run;
}

async function pollService() {
  try {
    const { revision, zone, caller } = JSON.parse(await fetchText("workbench/revision", null, AbortSignal.timeout(POLL_TIMEOUT_MS)));
    const age = performance.now() - generationStart;
    const hasFailed = service.error || [...usedEntries].some(({ error }) => error?.isTransient);
    // A large cluster is refreshed less often, so that the page takes a fifth of the service's time at most.
    const canRefresh = !isRefreshing() && age > Math.min(MAX_AGE_MS, 5 * refreshDuration);
    if (service.revision === null || service.error || (canRefresh && (revision !== service.revision || hasFailed || age > MAX_AGE_MS))) {
      for (const entry of entries.values()) entry.isPending &&= !service.error; // it may never answer
      [generation, generationStart, service.revision] = [generation + 1, performance.now(), revision];
    }
    if (revision === service.revision && !(service.updatedAt && isRefreshing())) service.updatedAt = Date.now() / 1000;
    Object.assign(service, { zone, caller, error: null });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    service.error = error;
  }
  requestRender();
}

/** Calls `renderPage` whenever the address or the data changes. */
export async function startStore(renderPage) {
  render = renderPage;
  for (;;) {
    if (!document.hidden || !service.caller) await pollService();
    await new Promise((resolve) => {
      setTimeout(resolve, POLL_MS);
      document.onvisibilitychange = resolve;
    });
  }
}
