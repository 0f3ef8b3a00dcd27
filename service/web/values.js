// Plain JSON values.

export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

export const pick = (object, test) =>
  Object.fromEntries(Object.entries(object).filter(([name, value]) => test(name, value)));
export const without = (object, names) => pick(object, (name) => !names.includes(name));

/** Equal in depth, whatever the order of keys. */
export function same(a, b) {
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return a === b;
  return Array.isArray(a) === Array.isArray(b) && Object.keys({ ...a, ...b }).every((key) => same(a[key], b[key]));
}

/** Undefined if the text is not JSON. */
export function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
