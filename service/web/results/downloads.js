// Saving a result: whole, or one of its lists as a flat file.

import { call, route } from "../api.js";
import { element, taskButton, words } from "../dom.js";
import { isObject } from "../values.js";

const FORMATS = {
  "text/plain": ["Text", "txt"],
  "text/x-tex": ["LaTeX", "tex"],
  "text/html": ["HTML", "html"],
  "text/markdown": ["Markdown", "md"],
  "text/csv": ["CSV", "csv"],
  "application/json": ["JSON", "json"],
  "application/vnd.apache.parquet": ["Parquet", "parquet"],
};
const [CSV, PARQUET] = ["text/csv", "application/vnd.apache.parquet"];
const WHOLE = Object.keys(FORMATS).filter((type) => type !== PARQUET);
const SECONDS_TO_SAVE = 60;

export function saveFile(name, blob) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 1000 * SECONDS_TO_SAVE);
}

// A download is { title, name, types, get }, where `get` fetches it in one of those types.

export function datasetDownload({ id, filename }) {
  const get = (accept) => call(route`/v1/datasets/${id}/rows`, { accept, as: "blob" });
  return {
    title: "The table",
    name: `${filename?.replace(/\.[^.]*$/, "") ?? "derived"}-rows`,
    types: [CSV, PARQUET],
    get,
  };
}

/** `document` is the result as JSON, which shows the lists that it has. */
export function downloadsOf({ endpoint, job, get }, document) {
  if (endpoint.makesDataset) return [datasetDownload(document)];
  const name = endpoint.name.split("/").pop();
  const isStudy = job?.kind === "simulation";
  const whole = { title: "The report", name, types: WHOLE, get: (accept) => get({ accept, as: "blob" }) };
  const flat = (part, title = words(part)) => ({
    title,
    name: `${name}-${part}`,
    types: [CSV, PARQUET],
    get: (accept) => get({ accept, part, as: "blob" }),
  });
  const draws = (of) => ({
    title: `Draws of the ${of}`,
    name: `${name}-${of}-draws`,
    types: [CSV],
    get: (accept) => call(route`/v1/simulations/${job.id}/draws?of=${of}`, { accept, as: "blob" }),
  });
  const lists = Object.keys(document).filter(
    (key) => Array.isArray(document[key]) && !["plots", "notes"].includes(key),
  );
  const parts = lists.filter((key) => isObject(document[key][0])).map((part) => flat(part));
  if (isStudy)
    return [{ ...whole, types: WHOLE.filter((type) => type !== CSV) }, ...parts, draws("terms"), draws("tests")];
  if (!endpoint.types.includes(PARQUET)) return [whole];
  const hasRows =
    endpoint.hasRows || lists.some((key) => !isObject(document[key][0]) && document[key].length >= document.nobs);
  return [whole, ...parts, ...(hasRows ? [flat("rows", "Residuals and other output by row")] : [])];
}

export function downloadButtons({ title, name, types, get }, error) {
  return types.map((type) => {
    const [label] = FORMATS[type];
    async function save() {
      const file = await get(type);
      const [, extension] = FORMATS[file.type.split(";")[0]];
      saveFile(`${name}.${extension}`, file);
    }
    return taskButton(label, save, error, { "aria-label": `${title}: ${label}` });
  });
}

export function saveMenu(downloads, error) {
  const line = (download) =>
    element("div", { class: "tools" }, element("span", {}, download.title), downloadButtons(download, error));
  return element("details", { class: "save" }, element("summary", {}, "Save"), downloads.map(line));
}
