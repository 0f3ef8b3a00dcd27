// The controls for a field that holds one value, or one flat list.
//
// A control is { node, read, mark, hint }. `read` gives undefined when it is empty. It throws at a mistake, unless it is
// asked for a `draft`, which keeps the text as it was typed.

import { mistake } from "../api.js";
import { choicesOf } from "../catalogue.js";
import { element, fill, option } from "../dom.js";
import { layoutOf, readValue, writeValue } from "./notation.js";

const TYPED_AS_IS = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
// These are one line, but often longer than their box.
const EXPRESSIONS = ["formula", "selection", "log_likelihood"];

/** `sample` is shown while the control is empty. */
export function plainControl(name, schema, value, sample, context) {
  const ticks = schema.type === "array" && choicesOf(schema.items ?? {});
  if (choicesOf(schema)) return menu(choicesOf(schema), value);
  return ticks ? checkboxes(ticks, [value ?? []].flat()) : textBox(name, schema, value, sample, context);
}

function menu(choices, value) {
  const node = element(
    "select",
    {},
    option("", "default"),
    choices.map((choice) => option(String(choice))),
  );
  node.selectedIndex = choices.indexOf(value) + 1;
  return { node, read: () => choices[node.selectedIndex - 1] };
}

function checkboxes(choices, given) {
  const boxes = choices.map((choice) => element("input", { type: "checkbox", checked: given.includes(choice) }));
  const labels = boxes.map((box, index) => element("label", {}, box, String(choices[index])));
  function read() {
    const ticked = choices.filter((_, index) => boxes[index].checked);
    return ticked.length ? [...new Set([...given.filter((choice) => ticked.includes(choice)), ...ticked])] : undefined;
  }
  return { node: element("div", { class: "choices", role: "group", tabindex: -1 }, labels), read };
}

function textBox(name, schema, value, sample, { columns, columnList }) {
  const { multiline, hint } = layoutOf(schema);
  const text = writeValue(schema, value);
  const placeholder = sample !== undefined && `e.g. ${writeValue(schema, sample)}`;
  const wraps = EXPRESSIONS.includes(name);
  const rows = Math.min((text || placeholder || "").split("\n").length, 10);
  const node =
    multiline || wraps
      ? element("textarea", { ...TYPED_AS_IS, placeholder, rows })
      : element("input", { ...TYPED_AS_IS, placeholder, list: schema.type === "string" && columnList });
  const echo = element("p", { class: "hint echo" });
  node.value = text;
  if (wraps) node.onkeydown = submitOnEnter;

  function read(draft) {
    const typed = node.value.trim();
    try {
      return typed ? readValue(schema, typed, columns()) : undefined;
    } catch (error) {
      if (draft) return typed;
      throw mistake(error.message);
    }
  }

  // Where the page has had to interpret the text, it says how.
  node.oninput = () => {
    const understood = read(true);
    const isPlain = writeValue(schema, understood) === node.value.trim();
    fill(echo, !isPlain && ["Read as ", element("code", {}, JSON.stringify(understood))]);
  };

  /** Selects the entry of the list, or the character, at fault. Returns the line that holds it, if there are several. */
  function mark([step], position) {
    const entries = read(true);
    const isEntry = Array.isArray(entries) && step in entries;
    let [start, end] = [node.value.search(/\S|$/), 0];
    for (const entry of isEntry ? entries.slice(0, Number(step) + 1).map(String) : []) {
      start = node.value.indexOf(entry, end);
      if (start < 0) return undefined;
      end = start + entry.length;
    }
    if (position) node.setSelectionRange(start + position - 1, start + position);
    else if (isEntry) node.setSelectionRange(start, end);
    if (!isEntry || !multiline) return undefined;
    return { number: node.value.slice(0, start).split("\n").length, text: node.value.slice(start, end) };
  }

  return { node, echo, hint, read, mark };
}

/** As a box of one line does. Ctrl+Enter is left to the page, which runs any form by it. */
function submitOnEnter(event) {
  if (event.key !== "Enter" || event.isComposing || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}
