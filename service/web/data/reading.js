// The options by which a file is read.

import { announceChange, button, element } from "../dom.js";
import { buildForm } from "../forms/form.js";

// These are in sight, and the others under More options.
const SAMPLE = { missing: ["NA", -99], decimal: undefined };

/** `onRead` is called when the user asks for the file to be read again. */
export function createReading(schema, columns, onRead) {
  const slot = element("div");
  const again = button("Read again", onRead);
  const node = element(
    "details",
    { class: "reading", hidden: true },
    element("summary", {}, "Reading options"),
    slot,
    again,
  );
  let form;
  let picked = {};

  /** `choices` has the values to pick from for some options, such as a workbook's sheets. */
  function show(values, choices = {}) {
    const menus = Object.entries(choices).map(([name, list]) => [name, { enum: list }]);
    const properties = { ...schema.properties, ...Object.fromEntries(menus) };
    const hadFocus = slot.contains(document.activeElement);
    picked = choices;
    form = buildForm({ properties }, values, { ...SAMPLE, ...choices }, { columns });
    slot.replaceChildren(form.node);
    for (const name of Object.keys(choices)) slot.querySelector(`[data-name="${name}"] select`).onchange = onRead;
    if (hadFocus) slot.querySelector("input, select, textarea").focus();
  }

  function offer(name, choices) {
    node.open = true;
    if (String(picked[name]) !== String(choices)) show(form.draft(), { ...picked, [name]: choices });
  }

  /** Says whether the problem lay in one of the options. */
  function showError(problem) {
    const field = problem.field?.replace(/^read\./, "");
    node.open = true;
    if (!Object.hasOwn(schema.properties, field?.split(".")[0])) return false;
    if (problem.choices) offer(field, problem.choices);
    form.showError({ message: problem.message, field });
    return true;
  }

  node.onkeydown = (event) => {
    if (event.key !== "Enter" || event.ctrlKey || event.metaKey || !event.target.matches("input")) return;
    event.preventDefault();
    announceChange(event.target);
    onRead();
  };
  return {
    node,
    show,
    offer,
    showError,
    read: () => form.read(),
    draft: () => form.draft(),
    clearErrors: () => form?.clearErrors(),
  };
}
