// A request, and the ways to ask for its answer: from its endpoint each time, or from the job that holds it.
//
// An answer is { endpoint, body, job, get, document }. `get` takes a call's options and a `part`, and `document` gives
// the JSON with its plots.

import { call, mistake, route } from "../api.js";
import { isObject, without } from "../values.js";

const withPart = (path, part) => (part ? path + route`?part=${part}` : path);

/** The path and body to post. The form's `model` stands for the id in a path. */
export function addressed({ path }, body) {
  if (!path.includes("{id}")) return { path, body };
  if (!body.model) throw mistake("Choose a stored model.", "model");
  return { path: path.replace("{id}", encodeURIComponent(body.model)), body: without(body, ["model"]) };
}

/** Without `keep`, if that is there only for the download of the rows. */
export function forReport({ topic }, body) {
  const hasOwnRows = topic === "models" || body.predict || body.parts;
  return hasOwnRows ? body : without(body, ["keep"]);
}

/** Resolves to the id of the job. A job is told of the rows at once, since it would otherwise refuse `keep`. */
export async function startJob(endpoint, fields, signal) {
  const { path, body } = addressed(endpoint, withPlots(endpoint, fields));
  const part = fields.keep && !forReport(endpoint, fields).keep && "rows";
  return (await call(withPart(path, part), { body, prefer: "respond-async", signal })).id;
}

function withPlots({ hasPlots }, body) {
  return hasPlots ? { ...body, include: [...new Set([body.include ?? [], "plots"].flat())] } : body;
}

/** A request that stores something is made once, as a job, and not again for each download. */
export function stores(body) {
  return [body, ...Object.values(body).filter(Array.isArray).flat()].some((fields) => fields?.store);
}

/** With a seed in each bootstrap that has none, so that what is saved has the same draws as what is shown. */
export function seeded(body, seed) {
  const bootstrapped = (fields) =>
    isObject(fields?.bootstrap) ? { ...fields, bootstrap: { seed, ...fields.bootstrap } } : fields;
  const entries = Object.entries(body).map(([name, value]) => [
    name,
    Array.isArray(value) ? value.map(bootstrapped) : value,
  ]);
  return bootstrapped(Object.fromEntries(entries));
}

export function directAnswer(endpoint, body) {
  function post(fields, { part, ...options }) {
    const request = addressed(endpoint, part === "rows" ? fields : forReport(endpoint, fields));
    return call(withPart(request.path, part), { body: request.body, ...options });
  }
  return {
    endpoint,
    body,
    get: (options) => post(body, options),
    // No plot shows the bootstrap, which may be most of the work.
    document: (signal) => post(withPlots(endpoint, without(body, ["bootstrap"])), { signal }),
  };
}

export function jobAnswer(endpoint, job) {
  async function document(signal) {
    if (job.kind !== "simulation") return job.result;
    const { plots } = await call(route`/v1/simulations/${job.id}?include=plots`, { signal });
    return { ...job.result, plots };
  }
  return {
    endpoint,
    body: requestOf(job),
    job,
    document,
    get: ({ part, ...options }) => call(withPart(route`/v1/jobs/${job.id}/result`, part), options),
  };
}

/** A job's request, less the plots that the page adds to it. */
export function requestOf({ request: { include, ...fields } }) {
  const own = [include ?? []].flat().filter((part) => part !== "plots");
  return own.length ? { ...fields, include: own } : fields;
}
