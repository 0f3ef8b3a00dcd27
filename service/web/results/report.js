// A result's tables and notes. The server lays them out in Markdown, so the page knows no analysis.

import { count, element } from "../dom.js";
import { marked } from "../vendor/marked.esm.js";
import { fittedTable } from "./table.js";

// Laying out a longer table would freeze the tab.
const MOST_ROWS = 200;
const MOST_CELLS = 10_000;

export function readReport(markdown) {
  const text = markdown.split("\n\n").map(shortened).join("\n\n");
  // The parsed document is inert, and only its text is copied into the page.
  const { body } = new DOMParser().parseFromString(marked.parse(text), "text/html");
  return [...body.children].map(block);
}

function shortened(paragraph) {
  if (!paragraph.startsWith("|")) return paragraph;
  const [header, alignment, ...rows] = paragraph.trimEnd().split("\n");
  const most = Math.min(MOST_ROWS, Math.ceil(MOST_CELLS / alignment.split("|").length));
  if (rows.length <= most) return paragraph;
  const remark = `> These are the first ${count(most)} of ${count(rows.length)} rows. Save gives them all.`;
  return [header, alignment, ...rows.slice(0, most), "", remark].join("\n");
}

function block(source) {
  if (source.matches("h2, h3")) return element(source.localName, {}, source.textContent);
  if (!source.matches("table"))
    return element("p", { class: source.matches("blockquote") ? "warning" : "remark" }, source.textContent);
  const [header, ...rows] = [...source.rows].map((row) => [...row.cells].map((cell) => cell.textContent));
  if (header.join("|") === "|Value") return pairs("facts", rows);
  if (header.join("|") === "|Note") return pairs("notes", rows);
  return fittedTable(
    "Table",
    header,
    rows,
    [...source.rows[0].cells].map((cell) => cell.align === "right"),
  );
}

function pairs(kind, rows) {
  const pair = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  return element("dl", { class: kind }, rows.map(pair));
}
