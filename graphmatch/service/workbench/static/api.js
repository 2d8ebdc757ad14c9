// The API client.

import { rejectToken, token } from "./session.js";

export class ApiError extends Error {
  constructor(document) {
    super(document.detail);
    Object.assign(this, { code: document.code, position: document.position });
  }

  /** Whether the same call may succeed once the service or its database is back. */
  get isTransient() {
    return this.code === undefined || this.code === "unavailable";
  }
}

export const NO_ANSWER = "The service does not answer. Is graphmatch serve still running?";

/**
 * Returns the JSON text of a GET of `route`, or of a POST if `body` is given. Throws an ApiError on failure.
 * The token is sent in a header, because a cookie would also be sent to other ports of the host.
 */
export async function fetchText(route, body, signal) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const options = body ? { method: "POST", body: JSON.stringify(body) } : { cache: "no-store" };
  let response, text, problem;
  try {
    response = await fetch(`v1/${route}`, { headers, signal, ...options });
    text = await response.text();
    problem = response.ok ? null : JSON.parse(text);
  } catch {
    throw new ApiError({ detail: NO_ANSWER });
  }
  if (response.status === 401) rejectToken();
  if (problem) throw new ApiError(problem);
  return text;
}

/** Parses `text`. A number that JavaScript would round or respell stays as its JSON source. */
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, context) =>
    (typeof value === "number" && context && String(value) !== context.source ? JSON.rawJSON(context.source) : value));

let importCount = 0;

/** Loads D3 as the global `d3`. A browser remembers a failed import, so each try has its own URL. */
export async function importD3() {
  try {
    return globalThis.d3 ?? (await import(`./d3.js?${importCount++}`), globalThis.d3);
  } catch {
    const problem = await fetch("static/d3.js").then((response) => response.json()).catch(() => null);
    throw new ApiError({ detail: problem?.detail ?? NO_ANSWER });
  }
}
