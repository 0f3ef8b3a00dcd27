// The Analyse page. Entries belong to their data: they follow it from one analysis to the next, and come back with it.

import { isExample, library } from "../data/library.js";
import { analysisMenu } from "../forms/analysis-menu.js";
import { pick, same } from "../values.js";
import { createWorkbench, subjectFor } from "./workbench.js";

const FIRST = "regression/ols";

export function analysePage(catalogue) {
  const { analyses, find } = catalogue;
  const subjects = [find(FIRST), ...analyses].map((analysis) => subjectFor(analysis));
  const menu = analysisMenu(analyses, (choice) => bench.change(() => changeAnalysis(choice)));
  const onLeave = () => keepEntries(bench.data.key());
  const bench = createWorkbench("analyse", catalogue, {
    title: "Analysis",
    subjects,
    menu,
    onData: changeData,
    onLeave,
  });
  // Each is { choice, form, isExample }: by the data's key or, for an analysis that takes no data, by its name.
  const byData = new Map();
  const byAnalysis = new Map();

  function keepEntries(key) {
    const { name, takesData, example } = bench.subject();
    const entries = {
      choice: name,
      form: bench.entries(),
      isExample: bench.isExample() && (!takesData || example.data === key),
    };
    if (takesData) byData.set(key, entries);
    else byAnalysis.set(name, entries);
  }

  /** One example gives way to the next. Anything else stays, with its data. */
  function changeAnalysis(choice) {
    const key = bench.data.key();
    keepEntries(key);
    const { takesData } = find(choice);
    const kept = takesData ? byData.get(key) : byAnalysis.get(choice);
    const isOwnData = takesData && key && !isExample(key);
    if (kept ? kept.isExample : !isOwnData) bench.showExample(choice);
    else bench.show(choice, kept?.form ?? {});
  }

  function changeData(before) {
    keepEntries(before);
    const key = bench.data.key();
    const left = byData.get(before) ?? { choice: FIRST, form: {} };
    const typed = typedIn(left, before);
    const kept = byData.get(key);
    const isNew = !kept || !Object.keys(typedIn(kept, key)).length;
    const next = isNew ? modelOf(key) : kept;
    if (!next) return bench.show(left.choice, typed);
    bench.show(next.choice, next.form);
    if (key !== before && Object.keys(typed).length) {
      bench.tell(`Your entries stay with ${before?.replace("example:", "") ?? "no data"}. Pick it again, or go Back.`);
    }
  }

  /** What the user entered. An example's own values name columns that other data lacks. */
  function typedIn({ choice, form }, key) {
    const brought = isExample(key) ? [find(choice).example.form, modelOf(key)?.form ?? {}] : [];
    return pick(form, (name, value) => !brought.some((values) => same(values[name], value)));
  }

  /** The model that an example dataset brings: its own, or else that of an analysis whose example it is. */
  function modelOf(id) {
    const { analysis, ...form } = library.examples.find((example) => example.id === id)?.model ?? {};
    if (analysis) return { choice: analysis, form };
    const user = id && analyses.find(({ example }) => example.data === id);
    return user && { choice: user.name, form: user.example.form };
  }

  return bench;
}
