// Sending a page's request and showing its answer. The last result stays until the server accepts the next request.

import { latestOnly, Problem } from "../api.js";
import { addToLibrary, loadLibrary } from "../data/library.js";
import { count, element, words } from "../dom.js";
import { createActivity } from "../results/activity.js";
import { directAnswer, jobAnswer, seeded, startJob, stores } from "../results/answers.js";
import { cancelJob, followJob, patiently } from "../results/jobs.js";

const REPORT = { accept: "text/markdown", as: "text" };

/**
 * `onAccepted` hears the request whose result is now on show, with the id of its job. `onRefused` hears why a request
 * was not accepted, and `onJobFailed` why its job failed.
 */
export function createRunner(catalogue, output, { onAccepted, onRefused, onJobFailed }) {
  const sending = createActivity();
  const showing = createActivity();

  /** `prepare` gives the `endpoint` and `body`. A replay only brings back a result, and so may leave nothing on the server. */
  const send = latestOnly(
    async (signal, prepare, { asJob = false, isReplay = false, seed }) => {
      sending.show("Running…", { onCancel: send.stop });
      const request = await prepare();
      signal.throwIfAborted();
      const { endpoint, body } = request;
      const isJob = asJob || endpoint.isAlwaysJob || stores(body);
      if (isReplay && (isJob || endpoint.makesDataset)) return;
      if (isJob) {
        const id = await startJob(endpoint, body, signal);
        onAccepted(request, id);
        return void follow(id);
      }
      const answer = directAnswer(endpoint, seeded(body, seed));
      const content = await contentOf(answer, signal);
      onAccepted(request);
      output.reset("running", "Running…");
      show((signal) => present(answer, content, signal));
    },
    onRefused,
    sending.hide,
  );

  const show = latestOnly((signal, task) => task(signal), output.showFailure, showing.hide);

  async function present(answer, content, signal) {
    showing.show("Drawing…");
    output.showReport(answer, content);
    if (answer.endpoint.makesDataset) addToLibrary("datasets", content);
    else await output.showDocument(answer, await answer.document(signal));
    signal.throwIfAborted();
    output.setStatus("done", "Done.");
  }

  function follow(id) {
    const onCancel = () => cancelJob(id).catch(output.showError);
    const onSilence = () => showing.show("The server is not answering. The job carries on when it is back.");
    const onProgress = ({ state, progress }) =>
      showing.show(`${words(state)}: ${count(progress.done)} of ${count(progress.total)}`, { progress, onCancel });
    output.reset("running", "The job is running. It carries on if you leave, and Stored lists it.");
    showing.show("Starting…", { onCancel });
    show(async (signal) => {
      const job = await followJob(id, { signal, onProgress, onSilence });
      if (job.state === "cancelled") return output.setStatus("idle", "Cancelled.");
      if (job.error) {
        onJobFailed(new Problem(job.error));
        throw new Problem(job.error);
      }
      const answer = jobAnswer(catalogue.find(job.path.replace("/v1/", "")), job);
      if (stores(answer.body)) await loadLibrary(signal);
      await patiently(async () => present(answer, await contentOf(answer, signal), signal), onSilence);
    });
  }

  function clear() {
    send.stop();
    show.stop();
    output.reset("idle", "Press Run, and the result appears here.");
  }

  const node = element("div", { class: "activities" }, showing.node, sending.node);
  return { node, send, follow, clear, isBusy: () => !sending.node.hidden || !showing.node.hidden };
}

const contentOf = (answer, signal) => answer.get({ ...(!answer.endpoint.makesDataset && REPORT), signal });
