// A table's columns and first rows, and how its file was read.

import { count, element, fill, words } from "../dom.js";
import { table } from "../results/table.js";
import { dataName } from "./library.js";

/** Fills a <details>, or hides it if there is no dataset. */
export function showPreview(panel, dataset) {
  panel.hidden = !dataset;
  if (!dataset) return fill(panel);
  const { columns, preview, rows } = dataset;
  const size = `${count(rows)} rows, ${count(columns.length)} columns`;
  const header = columns.map(({ name, type, missing }) => [
    name,
    element("small", {}, missing ? `${type}, ${count(missing)} missing` : type),
  ]);
  const cells = preview.map((row, index) => [index + 1, ...columns.map(({ name }) => cellText(row[name]))]);
  const numeric = [false, ...columns.map(({ type }) => type === "number")];
  const notes = (dataset.steps ?? []).flatMap((step) => step.notes ?? []).map(({ message }) => message);
  const warnings = [...columns.map(({ problem }) => problem).filter(Boolean), ...notes];
  fill(
    panel,
    element("summary", {}, dataName(dataset), " ", element("span", { class: "hint" }, size)),
    table("First rows", ["Row", ...header], cells, numeric),
    origin(dataset).map((line) => element("p", { class: "hint" }, line)),
    warnings.map((warning) => element("p", { class: "warning" }, warning)),
  );
}

/** A computed number loses the noise in its last digits. */
function cellText(cell) {
  return String(typeof cell === "number" && !Number.isInteger(cell) ? Number(cell.toPrecision(14)) : (cell ?? ""));
}

function origin({ description, source, read, meaning, steps = [] }) {
  if (description) return [`${description} ${source}`];
  const reports = steps.map(({ notes, ...figures }, index) => `Step ${index + 1}. ${facts(figures)}`);
  return [facts({ ...read, ...meaning }), ...reports];
}

function facts(values) {
  return Object.entries(values)
    .map(([name, value]) => `${words(name)}: ${JSON.stringify(value)}`)
    .join(" · ");
}
