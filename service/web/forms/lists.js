// Splitting typed text into the entries of a list. What could mean two things is refused, never guessed.

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
export const GROUPED = /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/;
const CLOSERS = { "(": ")", "[": "]", "{": "}" };

export const isNumeral = (text) => NUMBER.test(text);
// Spaces are enough to tell these apart.
const isCode = (text) => isNumeral(text) || /^(na|n\/a|nan|null|\.)$/i.test(text);
export const linesOf = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** Splits at the `marks` that stand outside brackets and quotes. */
export function splitOutside(text, marks) {
  const parts = [""];
  const open = [];
  for (const letter of text) {
    const isQuoted = "'\"`".includes(open.at(-1));
    // An apostrophe within a word opens nothing.
    const opensQuote = "'\"`".includes(letter) && !/[\p{L}\d]$/u.test(parts.at(-1));
    if (letter === open.at(-1)) open.pop();
    else if (!isQuoted && (opensQuote || letter in CLOSERS)) open.push(CLOSERS[letter] ?? letter);
    if (!open.length && marks.includes(letter)) parts.push("");
    else parts[parts.length - 1] += letter;
  }
  return parts;
}

/** Of a list of numbers, in which a comma may also group thousands. */
export function numberEntries(text) {
  const parts = text
    .split(/,?\s+|;/)
    .map((part) => part.replace(/,$/, ""))
    .filter(Boolean);
  if (parts.length > 1) return parts;
  if (!GROUPED.test(text)) return text.split(",").filter(Boolean);
  if (text.includes(",0")) return [text];
  throw new Error(`${text} may be one number or several. Put a space after each comma, or leave the commas out.`);
}

/** Of a list of text: a line each, or several names on a line. An equation keeps its commas, and so does a column's name. */
export function textEntries(text, { columns, takesNumbers }) {
  return linesOf(text).flatMap((line) => {
    if (columns.includes(line) || splitOutside(line, "=~").length > 1) return [line];
    const unclear = takesNumbers && line.replace(/"[^"]*"|'[^']*'/g, "").match(/[-+\d.]*\d(,[\d.]+)+/)?.[0];
    if (unclear)
      throw new Error(
        `${unclear} may be one value or several. Put a space after each comma, or quotes around one value.`,
      );
    const parts = splitOutside(line, ",;")
      .map((part) => part.trim())
      .filter(Boolean);
    return parts.flatMap((part) => (takesNumbers && part.split(/\s+/).every(isCode) ? part.split(/\s+/) : [part]));
  });
}

/** Each `name = value` or `name: value`, as a pair; a line may hold several. Undefined if some line is no pair. */
export function pairEntries(text) {
  const pairs = linesOf(text).flatMap((line) => {
    const several = splitOutside(line, ",;").map(pairOf);
    return several.every(Boolean) ? several : [pairOf(line)];
  });
  return pairs.every(Boolean) ? pairs : undefined;
}

function pairOf(text) {
  const mark = splitOutside(text, "=").length > 1 ? "=" : ":";
  const [name, ...rest] = splitOutside(text, mark);
  const pair = [name.trim(), rest.join(mark).trim()];
  return pair.every(Boolean) ? pair : undefined;
}
