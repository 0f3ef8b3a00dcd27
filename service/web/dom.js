// Building the page. Strings become text nodes, so nobody's text is ever read as markup.

export const byId = (id) => document.getElementById(id);

/** Attributes and children that are null, undefined or false are left out. */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (isPresent(value)) node.setAttribute(name, value);
  }
  fill(node, children);
  return node;
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(isPresent));
}

export function button(label, onclick, attributes = {}) {
  return Object.assign(element("button", { type: "button", ...attributes }, label), { onclick });
}

/** A button that waits for its `task`, and writes a failure in `error`. */
export function taskButton(label, task, error, attributes) {
  const node = button(label, perform, attributes);
  async function perform() {
    error.textContent = "";
    node.disabled = true;
    try {
      await task();
    } catch (problem) {
      error.textContent = problem.message;
      error.scrollIntoView({ block: "nearest" });
    } finally {
      node.disabled = false;
    }
  }
  return node;
}

export const option = (value, label = value) => element("option", { value }, label);
export const errorLine = (id) => element("p", { id, class: "error", role: "alert" });

let lastId = 0;
export const newId = () => `control-${++lastId}`;

/** Tells the form around a node that its value has changed, as typing does. */
export const announceChange = (node) => node.dispatchEvent(new Event("change", { bubbles: true }));

/** A description from the API, with its `code` set as code. */
export function prose(text = "") {
  return text.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));
}

export function words(name) {
  return name.replace(/[_-]/g, " ").replace(/^./, (first) => first.toUpperCase());
}

export const count = (number) => number.toLocaleString("en");
export const moment = (stamp) => new Date(stamp).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

/** Wide content scrolls by itself, by keyboard too, and leaves the page its width. */
export function scroller(label, content) {
  return element("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": label }, content);
}

export function onSubmit(form, action) {
  form.onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;
