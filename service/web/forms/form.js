// A form for an object's schema, with each error beside its field.
//
// A part of a form is { node, read, settle, blame }. `read` is as a control's. `settle` waits for any file that is being
// read. `blame` shows a problem at the path inside the part, and says whether it found that place.
//
// The `context` has the `analyses` that an object may name, the fields that they `refuse` there, the data's `columns`
// and their `columnList`, and `storedControl`, which gives the control for a field that names a table or a model.

import { element, errorLine } from "../dom.js";
import { isObject, pick, without } from "../values.js";
import { analysisMenu } from "./analysis-menu.js";
import { plainControl } from "./controls.js";
import { clearErrors, labelled } from "./field.js";
import { group } from "./group.js";
import { listOfObjects, optionalObject } from "./nested.js";
import { kindsOf } from "./notation.js";

/** Fields that are required, filled or in `sample` come first, and the others are folded away. */
export function buildForm(schema, values, sample, context) {
  const root = objectPart(schema, values, sample, context);
  const general = errorLine();
  const node = element("div", { class: "fields" }, root.node, general);

  function showError(problem) {
    if (problem.field && root.blame(problem.field.split("."), problem)) return;
    general.textContent = problem.message;
    general.scrollIntoView({ block: "center" });
  }

  return {
    node,
    read: () => root.read(false),
    draft: () => root.read(true),
    settle: root.settle,
    clearErrors: () => clearErrors(node),
    showError,
  };
}

function partFor(name, schema, value, sample, isRequired, context) {
  const stored = context.storedControl?.(name, schema, value);
  if (stored) return labelled(name, schema.description, stored);
  const record = kindsOf(schema).find(({ properties }) => properties);
  if (record)
    return optionalObject(name, schema, value, isRequired, (given) => objectPart(record, given, sample, context));
  if (!schema.items?.properties)
    return labelled(name, schema.description, plainControl(name, schema, value, sample, context));
  return listOfObjects(name, schema, value, (given) => objectPart(schema.items, given, sample?.[0], context, true));
}

function objectPart(schema, value, sample, context, isEntry = false) {
  const given = isObject(value) ? value : {};
  const makePart = (name, item, own, isRequired) => partFor(name, item, own, sample?.[name], isRequired, context);
  if (schema.additionalProperties !== true) return group(schema, given, sample, makePart, isEntry);
  if (!schema.properties.analysis) return group(withExtras(schema, given), given, sample, makePart);
  return analysisPart(schema, given, sample, context);
}

/** An object that takes any field shows those that it was given. */
function withExtras(schema, given) {
  const extras = Object.keys(without(given, Object.keys(schema.properties))).map((name) => [name, {}]);
  return { ...schema, properties: { ...schema.properties, ...Object.fromEntries(extras) } };
}

/** An object that names an `analysis`, whose own fields then stand beside the object's. */
function analysisPart(schema, given, sample, context) {
  const menu = analysisMenu(context.analyses, changeAnalysis);
  const chooser = labelled("analysis", "", menu);
  const node = element("div");
  let entries = given;
  let fields;
  let shown;

  function joined() {
    const inner = context.analyses.find(({ name }) => name === menu.read())?.schema ?? { properties: {} };
    const { name, analysis, ...outer } = schema.properties;
    const taken = without(inner.properties, [...Object.keys(outer), ...context.refuse]);
    const needed = (inner.required ?? []).filter((field) => field in taken);
    return {
      properties: { ...(name && { name }), analysis, ...taken, ...outer },
      required: ["name", "analysis", ...needed],
    };
  }

  function show(whole) {
    const example = context.analyses.find(({ name }) => name === menu.read())?.example.form;
    const samples = { ...example, ...pick(sample ?? {}, (name) => name in schema.properties) };
    const makePart = (name, item, own, isRequired) =>
      name === "analysis" ? chooser : partFor(name, item, own, samples[name], isRequired, context);
    fields = group(whole, entries, samples, makePart);
    shown = Object.keys(fields.read(true));
    node.replaceChildren(fields.node);
  }

  // What the new analysis does not take is kept for one that does.
  function changeAnalysis() {
    entries = { ...without(entries, shown), ...fields.read(true) };
    show(joined());
    menu.input.focus();
  }

  menu.set(given.analysis);
  show(withExtras(joined(), given));
  return {
    node,
    read: (draft) => fields.read(draft),
    settle: () => fields.settle(),
    blame: (...place) => fields.blame(...place),
  };
}
