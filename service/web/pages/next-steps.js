// Carrying a result to another page: into a table, a batch, a stored model or a study.

import { call, route } from "../api.js";
import { addToLibrary } from "../data/library.js";
import { goTo, lastState } from "../places.js";
import { forReport } from "../results/answers.js";
import { same, without } from "../values.js";

export const OWN_STUDY = "own";
/** These ask for more than a model: output for other rows, or a copy on the server. */
export const BESIDE_THE_MODEL = ["predict", "on_invalid", "store", "keep"];

/** Makes the function that gives an answer's tasks, by their labels. */
export const nextSteps = (catalogue) => (answer, document) => {
  const { endpoint, body } = answer;
  if (endpoint.makesDataset) return { "Analyse it": () => analyseData(document.id) };
  if (!catalogue.analyses.includes(endpoint) || !endpoint.takesData) return {};
  const { data } = body;
  const model = { analysis: endpoint.name, ...without(body, ["data", "include", ...BESIDE_THE_MODEL]) };
  const storedId = async () => (document.model ??= await store(answer));
  const ofModels = {
    // A table fits all its models to one dataset, so a model of another joins it as it was fitted.
    "Add to table": async () =>
      addToTable(catalogue, (tableOf(catalogue).data ?? data) === data ? model : { model: await storedId() }, data),
    [`Store and ${useOfModel(endpoint)}`]: async () => useModel(await storedId(), endpoint),
  };
  return {
    ...(endpoint.schema.properties.store && ofModels),
    "Run by group": () => goTo("batch", { data, form: model }),
    "Study on this data": () => goTo("simulate", { choice: OWN_STUDY, data, form: studyOf(model) }),
  };
};

export function analyseData(id) {
  goTo("analyse", { data: id });
}

/** The model of an analysis that takes no `predict` cannot score rows, but can be tested. */
export const useOfModel = ({ schema }) => (schema.properties.predict ? "score" : "test");

export function useModel(model, analysis) {
  goTo("score", { choice: useOfModel(analysis) === "score" ? "predict" : "hypotheses", form: { model } });
}

/** The table so far. The example is none of the user's work, and a table of stored models has no data yet. */
function tableOf(catalogue) {
  const { data, form } = lastState("table") ?? {};
  const { example } = catalogue.find("tables");
  if (!Array.isArray(form?.models) || (data === example.data && same(form.models, example.form.models)))
    return { form: { models: [] } };
  return { data: form.models.some((entry) => !entry.model) ? data : undefined, form };
}

export function addToTable(catalogue, model, data) {
  const table = tableOf(catalogue);
  goTo("table", { data: table.data ?? data, form: { ...table.form, models: [...table.form.models, model] }, run: 1 });
}

async function store({ endpoint, body }) {
  const { model } = await call(endpoint.path, { body: { ...forReport(endpoint, body), store: true } });
  addToLibrary("models", await call(route`/v1/models/${model}`));
  return model;
}

/** A start to edit: the model, on samples drawn from its own data. */
function studyOf(model) {
  const { entity, time } = model;
  const order = entity ? { entity, time, resample: "entities" } : time ? { time } : { resample: "rows" };
  return { ...order, replications: 1000, estimators: [without(model, ["bootstrap", "future"])] };
}
