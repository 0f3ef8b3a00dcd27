// A page on which to fill in a request and run it: data, a menu, a form and a result, all kept in the URL.

import { mistake } from "../api.js";
import { createDataPicker } from "../data/picker.js";
import { storedControl } from "../data/stored-controls.js";
import { button, element, fill, onSubmit, option, prose } from "../dom.js";
import { clearErrors, labelled } from "../forms/field.js";
import { buildForm } from "../forms/form.js";
import { fragmentOf, lastState, record } from "../places.js";
import { createOutput } from "../results/output.js";
import { same, without } from "../values.js";
import { nextSteps } from "./next-steps.js";
import { createRunner } from "./runner.js";

// Browsers limit how often a page may rewrite its URL.
const TYPING_MILLISECONDS = 250;
const newSeed = () => 1 + Math.floor(Math.random() * 1e9);

/**
 * `subjects` are what the page can run, and the first is its default. Each has its `name`, `endpoint`, `schema`,
 * `description` and `example`, and a `sample` if other fields than the example's should be in sight. A `menu` picks
 * among them. `nested` has the `analyses` that the form may name, and the fields that they `refuse` there.
 * `onData` hears that the user has picked other data, and `onLeave` that the URL is about to replace the form.
 */
export function createWorkbench(page, catalogue, { title, subjects, menu, nested, onData, onLeave }) {
  const columnList = element("datalist", { id: `${page}-columns` });
  const data = createDataPicker(catalogue.readOptions, { onChoice: changeData, onLoad: listColumns });
  const dataField = labelled("Data", "", data);
  const dataCard = element("section", { class: "card data" }, dataField.node);
  const about = element("p", { class: "hint" });
  const notice = element("p", { class: "notice", role: "status" });
  const fields = element("div");
  const asJob = button("Run as a job", () => run({ asJob: true }), {
    title: "For a long fit: it shows its progress, and outlasts the page",
  });
  const reset = button("Example", () => change(() => showExample(subject.name)), {
    title: "Load the example. Back undoes it",
  });
  const actions = element("div", { class: "actions" }, element("button", { class: "primary" }, "Run"), asJob, reset);
  const heading = menu ? labelled(title, "", menu).node : element("h2", {}, title);
  const request = element("form", { class: "card request", novalidate: true }, heading, about, notice, fields, actions);
  const output = createOutput(nextSteps(catalogue));
  const runner = createRunner(catalogue, output, {
    onAccepted,
    onRefused: showError,
    onJobFailed: (problem) => isCurrent() && showError(problem),
  });
  const inputs = element("div", { class: "inputs" }, dataCard, request);
  const outputs = element("div", { class: "outputs" }, data.preview, output.node);
  const node = element("div", { id: page, class: "page", hidden: true }, inputs, outputs, runner.node, columnList);
  const context = {
    ...nested,
    columns: data.columns,
    columnList: columnList.id,
    storedControl: (...field) => storedControl(catalogue.readOptions, ...field),
  };
  let subject, form;
  // The entries that this form has no field for, and the form's draft if it was filled with the example.
  let shelved, exampleDraft;
  // Of the result on show: { signature, seed, job }.
  let shown;
  let recorded = {};
  let sent, timer;

  const subjectOf = (choice) => subjects.find(({ name }) => name === choice) ?? subjects[0];
  const signature = () => [subject.name, subject.endpoint.takesData && data.signature(), form.draft()];
  const isCurrent = () => same(shown?.signature, signature());

  function state() {
    const run = shown && isCurrent() ? shown.seed : undefined;
    return { choice: menu && subject.name, data: data.read(), form: form.draft(), job: shown?.job, run };
  }

  function show(choice, values) {
    subject = subjectOf(choice);
    const { endpoint, schema, description, example, sample } = subject;
    form = buildForm(schema, values, sample ?? example.form, context);
    shelved = without(values, Object.keys(form.draft()));
    exampleDraft = same(values, example.form) && form.draft();
    menu?.set(subject.name);
    fill(about, prose(description));
    fill(notice);
    fill(fields, form.node);
    node.classList.toggle("without-data", !endpoint.takesData);
    asJob.hidden = !endpoint.canBeJob;
    reset.hidden = !Object.keys(example.form).length;
  }

  function showExample(choice) {
    const { endpoint, example } = subjectOf(choice);
    if (endpoint.takesData && data.read() !== example.data) data.set(example.data);
    show(choice, example.form);
  }

  /** An edit after a run starts a new entry in the history, so that Back leads through the runs. */
  function save({ push = false } = {}) {
    clearTimeout(timer);
    const now = state();
    record(page, now, { push: push || Boolean(recorded.run && !now.run) });
    recorded = now;
    output.markStale(Boolean(shown) && !now.run);
  }

  /** Makes a change that Back can undo. */
  function change(action) {
    action();
    save({ push: true });
  }

  function changeData(before) {
    change(() => onData?.(before));
  }

  function listColumns() {
    fill(
      columnList,
      data.columns().map((name) => option(name)),
    );
  }

  function run({ seed = newSeed(), ...options } = {}) {
    // A second click would start a second job.
    if (runner.isBusy() && same(sent, [signature(), options.asJob])) return;
    sent = [signature(), options.asJob];
    clearErrors(inputs);
    runner.send(() => prepare(seed), { seed, ...options });
  }

  async function prepare(seed) {
    if (subject.endpoint.takesData) await data.settle();
    await form.settle();
    const { endpoint } = subject;
    const id = endpoint.takesData ? data.read() : undefined;
    if (endpoint.needsData && !id) throw mistake("There is no data yet. Choose a file, or an example.", "data");
    return { endpoint, body: { ...(id && { data: id }), ...form.read() }, signature: signature(), seed };
  }

  function onAccepted({ signature, seed }, job) {
    const leavesJob = shown?.job && output.node.dataset.state === "running";
    fill(notice, leavesJob && "The job before this run carries on. Stored can open or cancel it.");
    shown = { signature, seed, job };
    save();
  }

  function showError(problem) {
    sent = undefined;
    if (problem.field === "data" && subject.endpoint.takesData) dataField.blame([], problem);
    else form.showError(problem);
  }

  /** Shows a state from the URL. Without one, the page is as it was left. */
  function open(given) {
    if (form && (!given || fragmentOf(page, given) === fragmentOf(page, state()))) return save();
    const { choice, data: id, form: values, job, run: seed } = given ?? lastState(page) ?? {};
    if (form) onLeave?.();
    runner.clear();
    clearErrors(inputs);
    if (values || id) {
      data.set(id);
      show(choice, values ?? {});
    } else {
      data.set(undefined);
      showExample(choice);
    }
    shown = job && { signature: seed && signature(), seed, job };
    recorded = {};
    save();
    if (job) runner.follow(job);
    else if (seed) run({ seed: Number(seed) || undefined, isReplay: true });
  }

  inputs.addEventListener("change", () => save());
  inputs.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(save, TYPING_MILLISECONDS);
  });
  onSubmit(request, () => run());
  data.preview.classList.add("card");
  data.preview.open = true;

  return {
    node,
    open,
    useFile: data.useFile,
    data,
    show,
    showExample,
    change,
    subject: () => subject,
    /** All that the user has entered, also for subjects before this one. */
    entries: () => ({ ...shelved, ...form.draft() }),
    isExample: () => same(exampleDraft, form.draft()),
    tell: (text) => fill(notice, text),
  };
}

/** A plain menu of subjects. */
export function subjectMenu(subjects, onChoice) {
  const node = element(
    "select",
    {},
    subjects.map(({ name, summary }) => option(name, summary)),
  );
  node.onchange = () => onChoice(node.value);
  return { node, set: (name) => (node.value = name) };
}

export const subjectFor = (endpoint, own = {}) => ({ ...endpoint, endpoint, ...own });
