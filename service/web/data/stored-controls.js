// The controls for a field that names something on the server: a second table, or a model.

import { fill, moment, option } from "../dom.js";
import { library, modelName, storedMenu } from "./library.js";
import { createDataPicker } from "./picker.js";

// A table is the one field that may be an id, columns or records.
const isTable = ({ anyOf = [] }) =>
  ["string", "object", "array"].every((wanted) => anyOf.some(({ type }) => type === wanted));

/** Undefined for any other field. A table that is given inline is edited as JSON. */
export function storedControl(readSchema, name, schema, value) {
  if (name === "model" && /stored model/.test(schema.description)) return modelMenu(value);
  if (!isTable(schema) || typeof value === "object") return undefined;
  const picker = createDataPicker(readSchema);
  picker.node.append(picker.preview);
  // The form knows this table only by its id, so each change of an option gives it a new one. The picker shows any failure.
  picker.node.querySelector(".reading").addEventListener("change", () => picker.settle().catch(() => {}));
  picker.set(value);
  return picker;
}

function modelMenu(given) {
  const node = storedMenu(() => refill(node.value));
  function refill(chosen = "") {
    const listed = library.models.map((model) => option(model.id, `${modelName(model)} (${moment(model.created_at)})`));
    const isListed = !chosen || library.models.some(({ id }) => id === chosen);
    fill(node, option("", "none"), !isListed && option(chosen), listed);
    node.value = chosen;
  }
  refill(given);
  return { node, read: () => node.value || undefined };
}
