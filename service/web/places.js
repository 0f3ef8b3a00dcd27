// Where the user is: a page and its state, which live in the URL's fragment. A browser never sends that to a server.
//
// A state has the menu's `choice`, the id of the `data`, and the `form`. `job` is the id of the job on show. `run` is
// there if the result on show is the form's, and seeds any bootstrap that has no seed.

import { recall, remember } from "./session.js";
import { isObject, parseJson } from "./values.js";

const TEXTS = ["choice", "data", "job", "run"];

export function fragmentOf(page, state) {
  const query = new URLSearchParams(TEXTS.filter((name) => state[name]).map((name) => [name, state[name]]));
  if (state.form) query.set("form", JSON.stringify(state.form));
  return `#${page}?${query}`;
}

/** A bare link to a page has no state. */
function placeOf(fragment) {
  const [, page, query] = fragment.match(/^#?([^?]*)\??(.*)$/s);
  if (!query) return { page };
  const given = Object.fromEntries(new URLSearchParams(query));
  const form = parseJson(given.form);
  return { page, state: { ...given, form: isObject(form) ? form : undefined } };
}

export const currentPlace = () => placeOf(location.hash);

/** A page's last state in this tab, if it has one. */
export const lastState = (page) => placeOf(recall(`page.${page}`)).state;

/** With `push`, Back leads to the state before. */
export function record(page, state, { push = false } = {}) {
  const fragment = fragmentOf(page, state);
  remember(`page.${page}`, fragment);
  if (currentPlace().page !== page || location.hash === fragment) return;
  history[push ? "pushState" : "replaceState"](null, "", fragment);
}

export function goTo(page, state) {
  history.pushState(null, "", state ? fragmentOf(page, state) : `#${page}`);
  dispatchEvent(new PopStateEvent("popstate"));
}
