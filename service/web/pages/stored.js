// The Stored page: the user's datasets, models and jobs.

import { call, latestOnly, remove, route } from "../api.js";
import { dataName, dropFromLibrary, isExample, loadLibrary, modelName } from "../data/library.js";
import { button, count, element, errorLine, fill, moment, taskButton, words } from "../dom.js";
import { goTo } from "../places.js";
import { requestOf } from "../results/answers.js";
import { datasetDownload, downloadButtons } from "../results/downloads.js";
import { cancelJob, isUnfinished } from "../results/jobs.js";
import { without } from "../values.js";
import { addToTable, analyseData, OWN_STUDY, useModel, useOfModel } from "./next-steps.js";

const PAGE_OF_JOB = {
  analysis: "analyse",
  table: "table",
  batch: "batch",
  derivation: "derive",
  simulation: "simulate",
};
const lifetime = ({ created_at, expires_at }) =>
  `${moment(created_at)} · kept until ${expires_at ? moment(expires_at) : "you delete it"}`;

export function storedPage(catalogue) {
  const lists = [
    listOf("datasets", (dataset, error) => ({
      title: dataName(dataset),
      facts: `${count(dataset.rows)} rows, ${count(dataset.columns.length)} columns · ${lifetime(dataset)}`,
      buttons: [button("Analyse", () => analyseData(dataset.id)), downloadButtons(datasetDownload(dataset), error)],
    })),
    listOf("models", (model) => ({
      title: modelName(model),
      facts: lifetime(model),
      buttons: [
        useButton(model.id, catalogue.find(model.analysis)),
        button("Add to table", () => addToTable(catalogue, { model: model.id })),
      ],
    })),
    listOf("jobs", (job, error, reload) => ({
      title: `${words(job.kind)}: ${job.state}`,
      facts: [`${count(job.progress.done)} of ${count(job.progress.total)}`, moment(job.created_at), job.error?.detail]
        .filter(Boolean)
        .join(" · "),
      buttons: [
        taskButton("Open", () => openJob(job.id), error),
        isUnfinished(job) && taskButton("Cancel", () => cancelJob(job.id).then(reload), error),
      ],
    })),
  ];

  function open() {
    for (const { reload } of lists) reload();
    // The menus of the other pages then offer what these lists show. The lists report any failure.
    loadLibrary().catch(() => {});
  }

  const node = element(
    "div",
    { id: "stored", class: "page lists", hidden: true },
    lists.map((list) => list.node),
  );
  return { node, open };
}

const useButton = (model, analysis) => button(words(useOfModel(analysis)), () => useModel(model, analysis));

/** `describe` gives an item's `title`, `facts` and `buttons`. */
function listOf(kind, describe) {
  const items = element("ul");
  const error = errorLine();
  const more = button("More", null, { hidden: true });
  const reload = () => load();
  const heading = element("div", { class: "tools" }, element("h2", {}, words(kind)), button("Refresh", reload));
  const node = element("section", { class: "card", "aria-label": words(kind) }, heading, error, items, more);

  const load = latestOnly(
    async (signal, cursor) => {
      node.ariaBusy = "true";
      const page = await call(cursor ? route`/v1/${kind}?cursor=${cursor}` : `/v1/${kind}`, { signal });
      fill(error);
      fill(items, cursor ? [...items.children] : [], page.items.map(line));
      Object.assign(more, { hidden: !page.next_cursor, onclick: () => load(page.next_cursor) });
    },
    (problem) => (error.textContent = problem.message),
    () => (node.ariaBusy = "false"),
  );

  function line(item) {
    const { title, facts, buttons } = describe(item, error, reload);
    async function discard() {
      if (!confirm(`Delete this for good?\n\n${title}`)) return;
      await remove(route`/v1/${kind}/${item.id}`);
      entry.remove();
      if (kind !== "jobs") dropFromLibrary(kind, item.id);
    }
    const text = element(
      "div",
      {},
      element("strong", {}, title),
      element("p", { class: "hint" }, facts, " · ", element("code", {}, item.id)),
    );
    const entry = element(
      "li",
      {},
      text,
      element("div", { class: "tools" }, buttons, taskButton("Delete", discard, error)),
    );
    return entry;
  }

  return { node, reload };
}

/** A table that was sent with the job's request cannot be used again. */
async function openJob(id) {
  const job = await call(route`/v1/jobs/${id}`);
  const { data, ...form } = without(requestOf(job), ["read", "format"]);
  const choice = { analysis: job.path.replace("/v1/", ""), simulation: OWN_STUDY }[job.kind];
  goTo(PAGE_OF_JOB[job.kind], {
    choice,
    data: isExample(data) || data?.startsWith("ds_") ? data : undefined,
    form,
    job: id,
    run: 1,
  });
}
