// The panel that shows a run: its status, what can be done with it, its report, plots and curl command.

import { showPreview } from "../data/preview.js";
import { button, element, errorLine, fill, scroller, taskButton } from "../dom.js";
import { curlPanel } from "./curl.js";
import { downloadsOf, saveMenu } from "./downloads.js";
import { createPlots } from "./plots.js";
import { readReport } from "./report.js";

const STALE = "The data or the form has changed since this run. Press Run to bring the result up to date.";

/** `nextSteps` gives the tasks that an answer leads to, by their labels. */
export function createOutput(nextSteps) {
  const stale = element("p", { class: "warning stale", role: "status" });
  const status = element("p", { class: "status", role: "status" });
  const toolbar = element("div", { class: "toolbar" });
  const error = errorLine();
  const report = element("div", { class: "report" });
  const plots = createPlots();
  const command = element("div");
  const node = element(
    "section",
    { class: "card output", "aria-label": "Result" },
    stale,
    status,
    toolbar,
    error,
    report,
    plots.node,
    command,
  );

  /** `state` is idle, running, done or failed. */
  function setStatus(state, text) {
    node.dataset.state = state;
    status.textContent = text;
  }

  function reset(state, text) {
    for (const part of [toolbar, error, report, command]) fill(part);
    plots.clear();
    setStatus(state, text);
  }

  /** `content` is a report in Markdown, or the description of a new dataset. */
  function showReport(answer, content) {
    fill(report, reportOf(answer, content));
    fill(command, curlPanel(answer));
    showTools(answer, answer.endpoint.makesDataset ? content : {});
    // In one column, the result lies below the form.
    const { top } = node.getBoundingClientRect();
    if (top < 0 || top > innerHeight * 0.8) node.scrollIntoView();
  }

  function showTools(answer, document) {
    const steps = Object.entries(nextSteps(answer, document)).map(([label, task]) => taskButton(label, task, error));
    const menu = saveMenu(downloadsOf(answer, document), error);
    menu.open = Boolean(toolbar.querySelector(".save")?.open);
    const toPlots = document.plots?.length > 0 && button("Plots ↓", () => plots.node.scrollIntoView());
    fill(toolbar, steps, toPlots, menu);
  }

  /** What only the JSON can tell: the lists to save, and the plots. */
  function showDocument(answer, document) {
    showTools(answer, document);
    return plots.show(document.plots);
  }

  function showFailure({ message }) {
    error.textContent = message;
    setStatus("failed", report.hasChildNodes() ? "The plots could not be drawn." : "The run failed.");
  }

  function markStale(isStale) {
    if (Boolean(stale.textContent) !== isStale) stale.textContent = isStale ? STALE : "";
  }

  return {
    node,
    setStatus,
    reset,
    showReport,
    showDocument,
    showFailure,
    markStale,
    showError: ({ message }) => (error.textContent = message),
  };
}

function reportOf({ endpoint, body }, content) {
  // A job that was not made here may have fixed its format.
  if (body.format) return scroller("Result", element("pre", {}, content));
  if (!endpoint.makesDataset) return readReport(content);
  const preview = element("details", { class: "preview", open: true });
  showPreview(preview, content);
  return preview;
}
