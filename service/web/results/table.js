// Tables that stay readable at any width.

import { element, fill, scroller } from "../dom.js";

// Longer text wraps.
const LONGEST_NAME = 28;
const MOST_KEYS = 4;
// Below this many pixels a table scrolls, since its pieces would be too narrow.
const NARROW = 560;
// The share of a narrow table that its row names may take.
const MOST_PINNED = 0.72;

/** The first `keys` columns name the rows. `numeric` has a flag for each column. */
export function table(label, header, rows, numeric, keys = 1) {
  function cell(tag, index, content, scope) {
    const isSentence = !numeric[index] && typeof content === "string" && content.length > LONGEST_NAME;
    const kinds = [numeric[index] && "number", isSentence && "sentence", index < keys && "key"];
    return element(tag, { scope, class: kinds.filter(Boolean).join(" ") || null }, content);
  }
  const line = (row) =>
    row.map((content, index) => (index ? cell("td", index, content) : cell("th", 0, content, "row")));
  const head = element(
    "thead",
    {},
    element(
      "tr",
      {},
      header.map((name, index) => cell("th", index, breakable(name), "col")),
    ),
  );
  const body = element(
    "tbody",
    {},
    rows.map((row) => element("tr", {}, line(row))),
  );
  return scroller(label, element("table", {}, head, body));
}

/** A heading such as mean_std_error may wrap after each underscore. */
function breakable(name) {
  return typeof name === "string" ? name.split(/(?<=_)/).map((part) => [part, element("wbr")]) : name;
}

/** A table of text. One that is too wide continues below, with its row names again; on a phone it scrolls past them. */
export function fittedTable(label, header, rows, numeric) {
  const keys = keyCount(rows, numeric);
  const frame = element("div", { class: "fitted" }, table(label, header, rows, numeric, keys));
  let room;

  function fit() {
    if (!frame.isConnected) return observer.disconnect();
    if (!frame.clientWidth || frame.clientWidth === room) return;
    if (frame.children.length > 1) fill(frame, table(label, header, rows, numeric, keys));
    room = frame.clientWidth;
    if (frame.firstChild.scrollWidth <= room) return;
    const widths = [...frame.querySelectorAll("thead th")].map((cell) => cell.getBoundingClientRect().width);
    if (room < NARROW) return pinKeys(frame, widths.slice(0, keys), room);
    const piece = (columns) => {
      const of = (row) => columns.map((column) => row[column]);
      return table(label, of(header), rows.map(of), of(numeric), keys);
    };
    fill(frame, pieces(header, widths, keys, room).map(piece));
  }

  // A change of layout inside an observer's own call would be reported as a loop.
  const observer = new ResizeObserver(() => requestAnimationFrame(fit));
  observer.observe(frame);
  return frame;
}

/** The fewest leading columns, of text or whole numbers, that tell the rows apart. */
function keyCount(rows, numeric) {
  const areDistinct = (keys) => new Set(rows.map((row) => row.slice(0, keys).join("\n"))).size === rows.length;
  const isName = (column) => !numeric[column] || rows.every((row) => /^-?\d+$/.test(row[column]));
  let keys = 1;
  while (keys < Math.min(MOST_KEYS, numeric.length - 1) && !areDistinct(keys) && isName(keys)) keys++;
  return keys;
}

/** The columns of each piece. One with no heading, as the stars are, stays with the column before it. */
function pieces(header, widths, keys, room) {
  const names = [...Array(keys).keys()];
  const widthOf = (columns) => columns.reduce((sum, column) => sum + widths[column], 0);
  const found = [[...names]];
  for (let column = keys; column < header.length;) {
    const next = header[column + 1] === "" ? [column, column + 1] : [column];
    if (found.at(-1).length > keys && widthOf([...found.at(-1), ...next]) > room) found.push([...names]);
    found.at(-1).push(...next);
    column += next.length;
  }
  return found;
}

/** The style sheet pins the first column. The other keys join it while they leave room for the figures. */
function pinKeys(frame, widths, room) {
  let left = 0;
  for (const [column, width] of widths.entries()) {
    if (left + width > MOST_PINNED * room) return;
    for (const { cells } of frame.querySelectorAll("tr")) cells[column].style.left = `${left}px`;
    left += width;
  }
}
