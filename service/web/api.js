// Calls to the service. Paths are relative, so the page also works under a proxy's prefix.

import { recall } from "./session.js";

export const hasKey = () => recall("key") !== "";
export const address = (path) => new URL(`.${path}`, document.baseURI).href;

/** A template for paths, whose ids may come from a link: route`/v1/jobs/${id}`. */
export const route = (parts, ...ids) => String.raw(parts, ...ids.map(encodeURIComponent));

/** A failure, and the field at fault if there is one. One that `isPassing` may be gone at the next try. */
export class Problem extends Error {
  constructor({ detail, code, errors = [] }, isPassing = false) {
    super(detail);
    const { field, position, choices } = errors[0] ?? {};
    Object.assign(this, { code, field, position, choices, isPassing });
  }
}

/** A mistake that the page finds by itself. */
export const mistake = (detail, field) => new Problem({ detail, errors: [{ field }] });

const unreachable = () => new Problem({ detail: "The request did not reach the server. Is it running?" }, true);

/** `body` is a FormData, or a value to send as JSON. The answer is read `as` json, text or a blob. */
export async function call(path, options = {}) {
  const { body, method = body ? "POST" : "GET", accept = "application/json", as = "json", prefer, signal } = options;
  const headers = new Headers({ Accept: accept });
  const isJson = body && !(body instanceof FormData);
  if (isJson) headers.set("Content-Type", "application/json");
  if (prefer) headers.set("Prefer", prefer);
  if (hasKey()) headers.set("Authorization", `Bearer ${recall("key")}`);
  const lost = (error) => Promise.reject(signal?.aborted ? error : unreachable());
  const response = await fetch(address(path), {
    method,
    headers,
    body: isJson ? JSON.stringify(body) : body,
    signal,
  }).catch(lost);
  if (!response.ok) {
    const isOurs = response.headers.get("Content-Type")?.includes("problem+json");
    const problem = isOurs ? await response.json().catch(lost) : { detail: `The server answered ${response.status}.` };
    throw new Problem(problem, [429, 502, 503, 504].includes(response.status));
  }
  const content = await response[as]().catch(lost);
  signal?.throwIfAborted();
  return content;
}

export const remove = (path) => call(path, { method: "DELETE", as: "text" });

/**
 * Makes a function whose every call aborts the one before, so a slow answer never replaces a newer one.
 * `onEnd` is called when no call is left: the last has ended, or `stop` has aborted it.
 */
export function latestOnly(task, onFailure, onEnd = () => {}) {
  let controller;
  async function start(...values) {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    try {
      await task(signal, ...values);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Problem)) reportError(error);
      onFailure(error);
    }
    if (!signal.aborted) onEnd();
  }
  start.stop = () => {
    controller?.abort();
    onEnd();
  };
  return start;
}
