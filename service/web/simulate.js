// The Simulate page: start a study from a preset, follow it and show its histograms.

import { call, events, json, latestOnly, Problem } from "./api.js";
import { curlCommand } from "./curl.js";
import { byId, onSubmit, option, prose, words } from "./dom.js";
import { buildForm } from "./form.js";
import { createOutput } from "./output.js";
import { readReport, REPORT_TYPES } from "./report.js";

const isUnfinished = ({ state }) => state === "queued" || state === "running";

export function startSimulations({ path, schema }, presets) {
  const [menu, cancel] = ["preset", "cancel"].map(byId);
  const output = createOutput(byId("simulation-output"), { plotsFirst: true });
  let form;

  // A call without `start` only stops the run before it.
  const run = latestOnly(
    async (signal, start) => {
      byId("job").hidden = cancel.disabled = true;
      if (!start) return output.reset("idle", "Press Run to draw the samples and see how each estimator behaves.");
      form.clearErrors();
      output.reset("running", "Running…");
      const { data } = presets[menu.selectedIndex].request;
      const body = { ...(data && { data }), ...form.read() };
      output.reset("running", "Running…", curlCommand(path, body, { headers: ["Prefer: wait=60"] }));
      // Not aborted: only the answer says which job to cancel.
      const job = await follow(await json(path, { body }), signal);
      if (job.error) throw new Problem(job.error);
      if (job.state === "cancelled") return output.setStatus("idle", "Cancelled.");
      output.showReport(await readReport(await call(`${path}/${job.id}`, { accept: REPORT_TYPES, signal })));
      const { plots } = await json(`${path}/${job.id}?include=plots`, { signal });
      await output.showPlots(plots);
      signal.throwIfAborted();
      output.setStatus("done", "Done.");
    },
    (problem) => {
      cancel.disabled = true;
      output.setStatus("failed", "The study failed. The form shows why.");
      form.showError(problem);
    },
  );

  /** The job once it has ended. One that the page leaves for another is cancelled. */
  async function follow(job, signal) {
    // A job may end just before it is cancelled. Its last event then says so.
    const stop = () => call(`${path}/${job.id}/cancel`, { method: "POST" }).catch(() => {});
    try {
      signal.throwIfAborted();
      cancel.onclick = stop;
      showProgress(job);
      // A stream may close early, as when a proxy times out.
      while (isUnfinished(job)) for await (job of events(`${path}/${job.id}/events`, signal)) showProgress(job);
      return job;
    } finally {
      if (signal.aborted) stop();
    }
  }

  function showProgress(job) {
    const { done, total } = job.progress;
    const counts = `${done.toLocaleString("en")} of ${total.toLocaleString("en")} replications`;
    Object.assign(byId("progress"), { max: total, value: done });
    byId("progress-text").textContent = `${words(job.state)}: ${counts}`;
    byId("job").hidden = false;
    cancel.disabled = !isUnfinished(job);
  }

  function loadPreset() {
    const { lesson, request } = presets[menu.selectedIndex];
    byId("lesson").replaceChildren(...prose(lesson));
    form = buildForm(byId("simulation-form"), schema, { values: request });
    run(false);
  }

  menu.replaceChildren(...presets.map(({ name, title }) => option(name, title)));
  menu.onchange = loadPreset;
  onSubmit(byId("simulation-form"), () => run(true));
  loadPreset();
}
