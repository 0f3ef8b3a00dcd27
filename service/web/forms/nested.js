// The parts of a form that hold an object, or a list of objects. `build` makes the fields of one, from its value.

import { announceChange, button, element, errorLine, fill, prose } from "../dom.js";
import { reveal } from "./field.js";
import { within } from "./group.js";
import { kindsOf } from "./notation.js";

const MOST_OPEN = 2;

/** It is sent when its box is ticked, even with no field set. */
export function optionalObject(name, schema, value, isRequired, build) {
  const fields = build(value);
  const box = element("input", { type: "checkbox", checked: isRequired || Boolean(value), hidden: isRequired });
  const error = errorLine();
  const legend = element("legend", {}, element("label", {}, box, name));
  const node = element(
    "fieldset",
    { class: "optional" },
    legend,
    element("p", { class: "hint" }, prose(schema.description)),
    error,
    fields.node,
  );
  const takesTrue = kindsOf(schema).some(({ type }) => type === "boolean");
  box.onchange = () => (fields.node.hidden = !box.checked);
  box.onchange();

  function read(draft) {
    if (!box.checked) return undefined;
    const own = fields.read(draft);
    return takesTrue && !Object.keys(own).length ? true : own;
  }

  return {
    node,
    read,
    settle: () => box.checked && fields.settle(),
    blame: (steps, problem) => (box.checked && fields.blame(steps, problem)) || blameWhole(error, problem),
  };
}

export function listOfObjects(name, schema, value, build) {
  const given = Array.isArray(value) ? value : [];
  const list = element("div");
  const error = errorLine();
  const blank = () => ({ analysis: entries.at(-1)?.fields.read(true).analysis });
  const add = button("Add", () => insert(entries.length, blank()), { "aria-label": `Add to ${name}` });
  const hint = element("p", { class: "hint" }, prose(schema.description ?? schema.items.description));
  const node = element("fieldset", { class: "list" }, element("legend", {}, name), hint, list, error, add);
  const entries = given.map((own) => entry(own, given.length <= MOST_OPEN));

  function entry(own, isOpen) {
    const fields = build(own);
    const title = element("summary");
    const tools = [
      button("Copy", () => insert(place() + 1, { ...fields.read(true), name: undefined })),
      button("Move up", () => rearrange(() => entries.splice(place() - 1, 2, made, entries[place() - 1])), {
        class: "up",
      }),
      button("Remove", () => rearrange(() => entries.splice(place(), 1))),
    ];
    const made = { fields, title, error: errorLine() };
    const place = () => entries.indexOf(made);
    made.node = element(
      "details",
      { class: "entry", open: isOpen },
      title,
      made.error,
      fields.node,
      element("div", { class: "tools" }, tools),
    );
    return made;
  }

  function insert(place, own) {
    rearrange(() => entries.splice(place, 0, entry(own, true)));
    entries[place].node.querySelector("input, select, textarea").focus();
  }

  function rearrange(change) {
    change();
    show();
    add.focus({ preventScroll: true });
    announceChange(node);
  }

  function show() {
    fill(
      list,
      entries.map((own) => own.node),
    );
    entitle();
  }

  function entitle() {
    entries.forEach(({ fields, title }, index) => (title.textContent = `${index + 1}. ${gist(fields.read(true))}`));
  }

  function blame([index, ...steps], problem) {
    const found = entries[Number(index)];
    return found?.fields.blame(steps, problem) || blameWhole(found?.error ?? error, problem);
  }

  node.addEventListener("input", entitle);
  node.addEventListener("change", entitle);
  show();
  return {
    node,
    read: (draft) =>
      entries.length ? entries.map(({ fields }, index) => within(index, () => fields.read(draft))) : undefined,
    settle: () => Promise.all(entries.map(({ fields }) => fields.settle())),
    blame,
  };
}

/** A few words that tell one entry from the others. */
function gist(values) {
  const [first, value] = Object.entries(values)[0] ?? [""];
  return String(values.name ?? values.formula ?? (typeof value === "string" ? `${first}: ${value}` : first));
}

function blameWhole(error, { message }) {
  error.textContent = message;
  reveal(error);
  error.scrollIntoView({ block: "center" });
  return true;
}
