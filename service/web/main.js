// Starts the playground, once the server accepts the key or needs none, and shows the page that the URL names.

import { call, hasKey, latestOnly } from "./api.js";
import { readCatalogue } from "./catalogue.js";
import { loadLibrary } from "./data/library.js";
import { byId, onSubmit } from "./dom.js";
import { analysePage } from "./pages/analyse.js";
import { simulatePage } from "./pages/simulate.js";
import { storedPage } from "./pages/stored.js";
import { toolPages } from "./pages/tools.js";
import { currentPlace, goTo } from "./places.js";
import { recall, remember } from "./session.js";

let pages = [];
let current;

const connect = latestOnly(
  async (signal) => {
    const documents = ["/openapi.json", "/v1/simulations/presets"].map((path) => call(path, { signal }));
    const [openapi, presets] = await Promise.all([...documents, loadLibrary(signal)]);
    byId("access-error").textContent = "";
    if (!pages.length) {
      const catalogue = readCatalogue(openapi);
      pages = [
        analysePage(catalogue),
        ...toolPages(catalogue),
        simulatePage(catalogue, presets.items),
        storedPage(catalogue),
      ];
      document.querySelector("main").append(...pages.map(({ node }) => node));
    }
    showPage();
  },
  ({ code, message }) => {
    const refusal = hasKey()
      ? "The server does not know this API key."
      : "This server needs an API key. Enter it above.";
    byId("access-error").textContent = code === "unauthorized" ? refusal : message;
    if (code === "unauthorized") byId("key").focus();
  },
);

function showPage() {
  if (!pages.length) return;
  const { page: name, state } = currentPlace();
  const wanted = pages.find(({ node }) => node.id === name) ?? pages[0];
  if (wanted.node.id !== name) history.replaceState(null, "", `#${wanted.node.id}`);
  for (const { node } of pages) {
    node.hidden = node !== wanted.node;
    document.querySelector(`nav a[href="#${node.id}"]`).ariaCurrent = node.hidden ? null : "page";
  }
  if (wanted !== current) scrollTo(0, 0);
  current = wanted;
  current.open(state);
}

addEventListener("popstate", showPage);
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  current?.node.querySelector(".primary")?.click();
});
addEventListener("dragover", (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
});
addEventListener("drop", (event) => {
  const [file] = event.dataTransfer.files;
  if (!file || !current) return;
  event.preventDefault();
  if (!current.useFile) goTo("analyse");
  current.useFile(file);
});
onSubmit(byId("access"), () => {
  remember("key", byId("key").value.trim());
  connect();
});
byId("key").value = recall("key");
connect();
