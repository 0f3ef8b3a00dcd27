// Following a job. It outlives the page and the server's restarts, so only the user ever cancels it.

import { call, route } from "../api.js";

const SECONDS_BETWEEN_TRIES = 1;

export const isUnfinished = ({ state }) => state === "queued" || state === "running";

/** A job may end just before it is cancelled, and its next state then says so. */
export async function cancelJob(id) {
  try {
    await call(route`/v1/jobs/${id}/cancel`, { method: "POST" });
  } catch (problem) {
    if (problem.code !== "conflict") throw problem;
  }
}

/** The job once it has ended. `onProgress` hears each state before that, and `onSilence` each failure to get one. */
export async function followJob(id, { signal, onProgress, onSilence }) {
  for (let prefer; ; prefer = "wait=1") {
    const job = await patiently(() => call(route`/v1/jobs/${id}`, { prefer, signal }), onSilence);
    if (!isUnfinished(job)) return job;
    onProgress(job);
  }
}

/** Tries again for as long as the server is away or busy. */
export async function patiently(task, onSilence) {
  for (;;) {
    try {
      return await task();
    } catch (problem) {
      if (!problem.isPassing) throw problem;
      onSilence();
      await new Promise((resolve) => setTimeout(resolve, 1000 * SECONDS_BETWEEN_TRIES));
    }
  }
}
