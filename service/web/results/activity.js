// A progress bar with its Cancel button. It floats, so it is in sight wherever the page is scrolled.

import { button, element, newId } from "../dom.js";

export function createActivity() {
  const bar = element("progress", { id: newId() });
  const label = element("label", { for: bar.id });
  const cancel = button("Cancel");
  const node = element("div", { class: "activity", hidden: true }, label, bar, cancel);

  /** Without `progress`, the bar only shows that something is going on. */
  function show(text, { progress, onCancel } = {}) {
    label.textContent = text;
    if (progress) Object.assign(bar, { max: progress.total, value: progress.done });
    else bar.removeAttribute("value");
    Object.assign(cancel, { onclick: onCancel, hidden: !onCancel });
    node.hidden = false;
  }

  return { node, show, hide: () => (node.hidden = true) };
}
