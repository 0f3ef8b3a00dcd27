// The Simulate page. Each preset keeps its edits, and picking another leaves a running study alone.

import { BESIDE_THE_MODEL, OWN_STUDY } from "./next-steps.js";
import { createWorkbench, subjectFor, subjectMenu } from "./workbench.js";

// The one estimator that is no endpoint.
const STATISTIC = {
  name: "statistic",
  topic: "expression",
  summary: "A statistic of your own",
  description: "An expression, such as a mean or a median.",
  schema: {
    properties: {
      expression: { type: "string", description: "Reduces the sample to one number, which is called `value`." },
    },
    required: ["expression"],
  },
  example: { form: { expression: "mean(x)" } },
};

export function simulatePage(catalogue, presets) {
  const endpoint = catalogue.find("simulations");
  // The population comes before the estimators, though a study on data may do without it.
  const schema = { ...endpoint.schema, required: ["process", "sample_sizes", ...endpoint.schema.required] };
  const own = subjectFor(endpoint, {
    schema,
    name: OWN_STUDY,
    summary: "Your own study",
    description:
      "Write a `process` that draws a population. Or choose data above, and then `resample` it or let the process add columns to it.",
    sample: { ...endpoint.example.form, resample: undefined, entity: undefined, time: undefined },
  });
  const lessons = presets.map(({ name, title, lesson, request: { data, ...form } }) =>
    subjectFor(endpoint, { schema, name, summary: title, description: lesson, example: { data, form } }),
  );
  const subjects = [...lessons, own];
  const menu = subjectMenu(subjects, (choice) => bench.change(() => changePreset(choice)));
  const nested = {
    analyses: [...catalogue.analyses.filter(({ takesData }) => takesData), STATISTIC],
    refuse: [...BESIDE_THE_MODEL, "future"],
  };
  const bench = createWorkbench("simulate", catalogue, { title: "Study", subjects, menu, nested, onLeave: keepEdits });
  const edits = new Map();

  function keepEdits() {
    edits.set(bench.subject().name, { data: bench.data.read(), form: bench.entries() });
  }

  function changePreset(choice) {
    keepEdits();
    const kept = edits.get(choice);
    if (!kept) return bench.showExample(choice);
    bench.data.set(kept.data);
    bench.show(choice, kept.form);
  }

  return bench;
}
