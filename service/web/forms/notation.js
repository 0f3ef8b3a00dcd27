// Between a field's value and the text that a person types for it. JSON is always understood too.

import { choicesOf } from "../catalogue.js";
import { isObject, parseJson, same } from "../values.js";
import { GROUPED, isNumeral, linesOf, numberEntries, pairEntries, splitOutside, textEntries } from "./lists.js";

const ANY_SCALAR = ["string", "number", "boolean"].map((type) => ({ type }));
// A batch's `vary` fills these in, with a value of any type.
const PLACEHOLDER = /^\{\w+\}$/;
const QUOTED = /^(?:"([^"]*)"|'([^']*)'|[“‘]([^”’]*)[”’])$/;

const isOpen = (schema) => !schema.anyOf && !schema.type && !choicesOf(schema);
export const kindsOf = (schema) => schema.anyOf ?? (isOpen(schema) ? ANY_SCALAR : [schema]);
const kindOf = (schema, ...types) => kindsOf(schema).find(({ type }) => types.includes(type));
const takesNumbers = (schema) => Boolean(kindOf(schema, "number", "integer"));
const takesText = (schema) => Boolean(kindOf(schema, "string"));

/** How to write the field, if that is not plain, and whether it may take several lines. */
export function layoutOf(schema) {
  const list = kindOf(schema, "array");
  const items = list?.items ?? {};
  if (isOpen(schema)) return { multiline: true };
  if (!list) return kindOf(schema, "object") ? { multiline: true, hint: "Write `name = value` on each line." } : {};
  if (kindOf(items, "array")) return { multiline: true, hint: "Put each row on its own line." };
  return takesText(items) ? { multiline: true, hint: "Put each on its own line." } : { hint: "Separate with commas." };
}

/** Throws if the text has no one meaning. `columns` are the names in the data. */
export function readValue(schema, text, columns = []) {
  const list = kindOf(schema, "array");
  const mapping = kindOf(schema, "object");
  const isChoice = kindsOf(schema).some((kind) => choicesOf(kind)?.includes(text));
  if (isChoice || PLACEHOLDER.test(text) || !(list || mapping || isOpen(schema))) return readScalar(schema, text);
  const json = /^[[{]/.test(text) && !columns.includes(text) ? parseJson(text) : undefined;
  if (json !== undefined) return json;
  if (mapping && text.startsWith("{")) throw new Error('This is not JSON. Write {"name": 1}, or name = 1.');
  const pairs = mapping && pairEntries(text);
  // Where a list will do too, a colon may be part of an entry, as in 00:00.
  const isMapping = pairs && (!list || text.includes("=") || pairs.every(([name]) => columns.includes(name)));
  if (isMapping) return readMapping(mapping, pairs);
  if (mapping && !list) throw new Error("Write name = value on each line.");
  if (!list) return readScalar(schema, text);
  const values = readList(list.items ?? {}, text, columns);
  return values.length === 1 && (takesText(schema) || takesNumbers(schema)) ? values[0] : values;
}

function readMapping({ additionalProperties: values }, pairs) {
  const twice = pairs.find(([name], index) => pairs.findIndex(([other]) => other === name) < index);
  if (twice) throw new Error(`${twice[0]} is given twice. Keep one.`);
  return Object.fromEntries(
    pairs.map(([name, text]) => [unquoted(name) ?? name, readEntry(isObject(values) ? values : {}, text)]),
  );
}

function readList(items, text, columns) {
  if (kindOf(items, "array")) return linesOf(text).map((line) => readValue(items, line));
  // R's c(1, 2), or a list that is not quite JSON.
  const [, inner] = (!columns.includes(text) && text.match(/^(?:\[|c\()(.*)[\])]$/s)) || [];
  const bare = inner !== undefined && splitOutside(text, ",\n").length === 1 ? inner.trim() : text;
  const entries = takesText(items)
    ? textEntries(bare, { columns, takesNumbers: takesNumbers(items) })
    : numberEntries(bare);
  return entries.map((entry) => (columns.includes(entry) && !takesNumbers(items) ? entry : readEntry(items, entry)));
}

function readEntry(schema, text) {
  if (text === "null" && (schema.nullable || isOpen(schema))) return null;
  return unquoted(text) ?? readValue(schema, text);
}

const unquoted = (text) => text.match(QUOTED)?.slice(1).join("");

/** Text that is no number, or has more digits than a float holds, goes as it is, for the server to judge. */
function readScalar(schema, text) {
  if (kindOf(schema, "boolean") && (text === "true" || text === "false")) return text === "true";
  const digits = GROUPED.test(text) && !takesText(schema) ? text.replaceAll(",", "") : text;
  const isNumber = isNumeral(digits) && !/^[-+]?(0\d+|\d{16,})$/.test(digits) && Number.isFinite(Number(digits));
  return isNumber && takesNumbers(schema) ? Number(digits) : digits;
}

/** Plain text if that reads back as the value, and else JSON. Text stays as it is, since it may be a half-typed entry. */
export function writeValue(schema, value) {
  if (value === undefined || value === null) return "";
  if (typeof value !== "object") return String(value);
  const text = plainText(value, layoutOf(schema).multiline ? "\n" : ", ");
  try {
    if (text && same(readValue(schema, text), value)) return text;
  } catch {
    // As for text that reads back as another value.
  }
  return JSON.stringify(value);
}

function plainText(value, separator = ", ") {
  if (Array.isArray(value)) return value.map((item) => plainText(item)).join(separator);
  if (!isObject(value)) return String(value);
  return Object.entries(value)
    .map(([name, item]) => `${name} = ${plainText(item)}`)
    .join(separator);
}
