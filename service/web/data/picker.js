// Choosing a table: an example, a stored dataset, or a file, which is stored once and then used by its id.

import { latestOnly, mistake } from "../api.js";
import { announceChange, element, errorLine, fill, option } from "../dom.js";
import { same } from "../values.js";
import { dataLabel, dataName, describeData, library, storedMenu } from "./library.js";
import { showPreview } from "./preview.js";
import { createReading } from "./reading.js";
import { discardIfUnused, upload, uploads } from "./uploads.js";

// The menu's entry for a file that has not been read yet.
const UNREAD = "unread";

/** `onChoice` hears the `key` of the table before, when the user picks another. `onLoad` hears each description. */
export function createDataPicker(readSchema, { onChoice = () => {}, onLoad = () => {} } = {}) {
  const menu = storedMenu(refill);
  const input = element("input", { type: "file" });
  const error = errorLine();
  const reading = createReading(
    readSchema,
    () => names,
    () => use(source, true),
  );
  const gone = element("p", { class: "hint", hidden: true }, "To read this file in another way, choose it again.");
  const preview = element("details", { class: "preview", hidden: true });
  const formats = element(
    "span",
    { class: "hint" },
    "CSV, Excel, Stata, SPSS, SAS, Parquet, Arrow or JSON. The server keeps it for a day.",
  );
  const drop = element("label", { class: "drop" }, input, element("strong", {}, "Drop a file, or choose one"), formats);
  const node = element("div", { class: "picker" }, menu, drop, error, reading.node, gone);
  let source = {};
  let dataset;
  // These last while a file is read again, since its options may name them.
  let names = [];
  let unread;
  let loading;

  const load = latestOnly(
    async (signal, isRead) => {
      const { id, file } = source;
      node.ariaBusy = "true";
      error.textContent = "";
      reading.clearErrors();
      reading.node.hidden = !file;
      describe(undefined);
      if (!isRead) return describe(id && (await describeData(id, signal)));
      const stored = await upload(file, reading.read(), signal);
      source = { id: stored.id, file };
      if (unread === file) unread = undefined;
      discardIfUnused(id);
      describe(stored);
      announceChange(node);
    },
    (problem) => {
      if (!source.file || !reading.showError(problem)) error.textContent = problem.message;
    },
    () => (node.ariaBusy = "false"),
  );

  function use(chosen, isRead = false) {
    source = chosen;
    loading = load(isRead);
  }

  function describe(found) {
    dataset = found;
    names = found?.columns.map(({ name }) => name) ?? names;
    gone.hidden = Boolean(source.file) || !found?.read;
    if (source.file && found?.sheets?.length > 1) reading.offer("sheet", found.sheets);
    if (found?.columns.some(({ problem }) => problem)) reading.node.open = preview.open = true;
    refill();
    showPreview(preview, found);
    onLoad(found);
  }

  function refill() {
    const { id, file } = source;
    const isListed = [...library.datasets, ...library.examples].some((item) => item.id === id);
    const own = [
      ...(unread ? [option(UNREAD, unread.name)] : []),
      ...(id && !isListed ? [option(id, dataset ? dataName(dataset) : id)] : []),
      ...library.datasets.map((item) => option(item.id, dataLabel(item))),
    ];
    const examples = library.examples.map((item) => option(item.id, item.name));
    fill(
      menu,
      option("", "none"),
      own.length > 0 && element("optgroup", { label: "Your data" }, own),
      element("optgroup", { label: "Examples" }, examples),
    );
    menu.value = id ?? (file ? UNREAD : "");
  }

  /** The same for every reading of one file. */
  function key() {
    return source.file?.name ?? library.datasets.find(({ id }) => id === source.id)?.filename ?? source.id;
  }

  function set(id) {
    const { file, read } = uploads.get(id) ?? {};
    names = [];
    if (file) reading.show(read);
    use({ id, file });
  }

  function useFile(file) {
    const before = key();
    // A file that is chosen again keeps its options. After a reload, the dataset still knows those that say what cells mean.
    if (file.name !== before) reading.show({});
    else if (!source.file) reading.show({ ...dataset?.meaning });
    unread = file;
    use({ file }, true);
    onChoice(before);
  }

  function isOutdated() {
    const { read, expires } = uploads.get(source.id) ?? {};
    return source.file && (!same(reading.draft(), read) || expires < Date.now());
  }

  /** Waits until the table is read as the options on screen say. A failure shows in the picker, and is thrown. */
  async function settle() {
    await loading;
    do {
      if (isOutdated()) use(source, true);
      else if (source.id && !dataset) use(source);
      await loading;
    } while (dataset && isOutdated());
    if ((source.id || source.file) && !dataset)
      throw mistake("The data cannot be read. Mend it as its error says, or choose other data.");
    if (source.file) uploads.get(source.id).isUsed = true;
  }

  menu.onchange = () => {
    const before = key();
    if (menu.value === UNREAD) return useFile(unread);
    set(menu.value || undefined);
    onChoice(before);
  };
  input.onchange = () => {
    if (input.files[0]) useFile(input.files[0]);
    // Or choosing the same file again, once it is mended, would be no change.
    input.value = "";
  };
  // Otherwise the page takes the file as its main data.
  drop.ondrop = (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    event.stopPropagation();
    useFile(event.dataTransfer.files[0]);
  };

  return {
    node,
    input: menu,
    preview,
    columns: () => names,
    key,
    set,
    useFile,
    settle,
    read: () => source.id,
    dataset: () => dataset,
    /** What a result depends on, read or not. */
    signature: () => [source.id, source.file && reading.draft()],
  };
}
