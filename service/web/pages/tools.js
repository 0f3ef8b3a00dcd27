// The pages for the work around a fit: models side by side, batches, stored models and derived data.

import { omitting } from "../catalogue.js";
import { without } from "../values.js";
import { BESIDE_THE_MODEL } from "./next-steps.js";
import { createWorkbench, subjectFor, subjectMenu } from "./workbench.js";

export const toolPages = (catalogue) => [tablePage, batchPage, scorePage, derivePage].map((page) => page(catalogue));

function tablePage(catalogue) {
  const endpoint = catalogue.find("tables");
  const table = subjectFor(endpoint, {
    // Save offers every format, and each model names its own analysis.
    schema: omitting(endpoint.schema, ["format", "analysis"]),
    example: { ...endpoint.example, form: without(endpoint.example.form, ["format"]) },
    description: `${endpoint.description} Under Analyse, Add to table brings a result's model here.`,
  });
  const nested = {
    analyses: catalogue.analyses.filter(({ schema }) => schema.properties.store),
    refuse: BESIDE_THE_MODEL,
  };
  return createWorkbench("table", catalogue, { title: endpoint.summary, subjects: [table], nested });
}

function batchPage(catalogue) {
  const endpoint = catalogue.find("batches");
  const batch = subjectFor(endpoint, {
    sample: { ...endpoint.example.form, vary: { y: ["sales", "visits"] }, rolling: undefined },
  });
  return createWorkbench("batch", catalogue, {
    title: endpoint.summary,
    subjects: [batch],
    nested: { analyses: catalogue.analyses, refuse: [] },
  });
}

function scorePage(catalogue) {
  // The examples suit only one model, so they are shown as hints.
  const subjects = catalogue.endpoints
    .filter(({ topic }) => topic === "models")
    .map((endpoint) =>
      subjectFor(endpoint, {
        name: endpoint.name.split("/").pop(),
        sample: endpoint.example.form,
        example: { form: {} },
      }),
    );
  const menu = subjectMenu(subjects, (choice) => bench.change(() => bench.show(choice, bench.entries())));
  const bench = createWorkbench("score", catalogue, { title: "With a stored model", subjects, menu });
  return bench;
}

function derivePage(catalogue) {
  return createWorkbench("derive", catalogue, {
    title: "Derive a dataset",
    subjects: [subjectFor(catalogue.find("datasets/derive"))],
  });
}
