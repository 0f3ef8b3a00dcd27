// A menu of analyses, grouped by topic, with a search box.

import { announceChange, button, element, fill, option, words } from "../dom.js";
import { matching } from "./search.js";

const MOST_MATCHES = 8;

export function analysisMenu(analyses, onChoice) {
  const topics = [...new Set(analyses.map(({ topic }) => topic))];
  const entries = (wanted) =>
    analyses.filter(({ topic }) => topic === wanted).map(({ name, summary }) => option(name, summary));
  const input = element(
    "select",
    {},
    topics.map((topic) => element("optgroup", { label: words(topic) }, entries(topic))),
  );
  const search = element("input", {
    type: "search",
    placeholder: "Search: probit, unit root, 2sls…",
    "aria-label": "Search the analyses",
  });
  const matches = element("div", { class: "matches", "aria-live": "polite" });

  function choose(name) {
    search.value = "";
    fill(matches);
    input.value = name;
    input.focus();
    announceChange(input);
  }

  search.oninput = () => {
    const found = matching(analyses, search.value).slice(0, MOST_MATCHES);
    const buttons = found.map(({ name, summary }) => button([summary, element("small", {}, name)], () => choose(name)));
    fill(
      matches,
      search.value.trim() && (found.length ? buttons : element("p", { class: "hint" }, "No analysis matches.")),
    );
  };
  search.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    matches.querySelector("button")?.click();
  };
  input.onchange = () => onChoice(input.value);

  /** A name that is not listed, such as a batch's placeholder, gains an entry. */
  function set(name = "") {
    if (!analyses.some((analysis) => analysis.name === name)) input.prepend(option(name, name || "none"));
    input.value = name;
  }

  return {
    node: element("div", { class: "menu" }, input, search, matches),
    input,
    set,
    read: () => input.value || undefined,
  };
}
