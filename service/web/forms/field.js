// A control with its label and hint, and a place for its error.

import { element, errorLine, fill, newId, prose } from "../dom.js";

// Errors and curl commands use the API's names, so those stay in sight.
const TITLES = { vcov: "Standard errors" };

export function labelled(name, description, control) {
  const input = control.input ?? control.node;
  input.id = newId();
  const caption = Object.hasOwn(TITLES, name) ? [`${TITLES[name]} `, element("code", {}, name)] : name;
  const label = element("label", { for: input.id, id: `${input.id}-label` }, caption);
  const error = errorLine(`${input.id}-error`);
  const hint = element(
    "p",
    { class: "hint", id: `${input.id}-hint` },
    prose([description, control.hint].filter(Boolean).join(" ")),
  );
  input.setAttribute("aria-labelledby", label.id);
  input.setAttribute("aria-describedby", `${error.id} ${hint.id}`);

  /** `steps` are the rest of the problem's path, inside this field. */
  function blame(steps, { message, field, position }) {
    reveal(input);
    input.setAttribute("aria-invalid", "true");
    input.focus();
    const line = control.mark?.(steps, position);
    const plain = message.replace(`field '${field}'`, line ? "entry" : `field '${[name, ...steps].join(".")}'`);
    fill(error, line ? [`Line ${line.number}: ${plain}`, quotation(line.text, position)] : plain);
    error.scrollIntoView({ block: "nearest" });
    return true;
  }

  const node = element("div", { class: "field", "data-name": name }, label, control.node, error, control.echo, hint);
  return { node, read: control.read, settle: control.settle, blame };
}

function quotation(text, position) {
  if (!position) return element("pre", {}, text);
  return element(
    "pre",
    {},
    text.slice(0, position - 1),
    element("mark", {}, text[position - 1] ?? " "),
    text.slice(position),
  );
}

export function reveal(node) {
  for (let fold = node.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
}

export function clearErrors(root) {
  for (const error of root.querySelectorAll(".field > .error, .fields > .error, .entry > .error, fieldset > .error"))
    error.textContent = "";
  for (const input of root.querySelectorAll("[aria-invalid]")) input.removeAttribute("aria-invalid");
}
