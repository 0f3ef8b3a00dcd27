// The examples, and the user's stored datasets and models, for the menus that offer them.

import { call, route } from "../api.js";
import { count, element, moment } from "../dom.js";

const MOST_LISTED = 200;

export const library = { examples: [], datasets: [], models: [] };

export async function loadLibrary(signal) {
  const paths = ["/v1/examples", `/v1/datasets?limit=${MOST_LISTED}`, `/v1/models?limit=${MOST_LISTED}`];
  const [examples, datasets, models] = await Promise.all(paths.map((path) => call(path, { signal })));
  changeLibrary({ examples: examples.items, datasets: datasets.items, models: models.items });
}

export function addToLibrary(kind, item) {
  changeLibrary({ [kind]: [item, ...library[kind].filter(({ id }) => id !== item.id)] });
}

export function dropFromLibrary(kind, droppedId) {
  changeLibrary({ [kind]: library[kind].filter(({ id }) => id !== droppedId) });
}

function changeLibrary(lists) {
  Object.assign(library, lists);
  for (const menu of document.querySelectorAll("select.stored")) menu.dispatchEvent(new Event("refill"));
}

/** A menu that calls `refill` whenever the library changes. */
export function storedMenu(refill) {
  const menu = element("select", { class: "stored" });
  menu.addEventListener("refill", refill);
  return menu;
}

export const isExample = (id) => Boolean(id?.startsWith("example:"));
export const describeData = (id, signal) =>
  call(isExample(id) ? route`/v1/examples/${id}` : route`/v1/datasets/${id}`, { signal });

export function dataName({ name, filename, read, request }) {
  const file = name ?? filename ?? (request ? "Derived table" : "Table");
  return [file, read?.member, read?.sheet && `sheet ${read.sheet}`].filter(Boolean).join(", ");
}

export const dataLabel = (dataset) =>
  `${dataName(dataset)} (${count(dataset.rows)} rows, ${moment(dataset.created_at)})`;

export function modelName({ analysis, request }) {
  const subject = request.formula ?? request.outcome ?? request.variable;
  return [subject, analysis, request.key && JSON.stringify(request.key)].filter(Boolean).join(" · ");
}
