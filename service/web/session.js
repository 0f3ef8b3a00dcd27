// What lasts as long as the tab. A browser may refuse its storage, and then values last as long as the page.

const values = new Map();

export function remember(name, text) {
  values.set(name, text);
  try {
    sessionStorage.setItem(`estimand.${name}`, text);
  } catch {
    // `values` has it.
  }
}

export function recall(name) {
  try {
    return values.get(name) ?? sessionStorage.getItem(`estimand.${name}`) ?? "";
  } catch {
    return "";
  }
}
