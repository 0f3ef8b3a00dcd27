// The fields of one object, in the order in which people look for them.

import { element, option } from "../dom.js";
import { pick } from "../values.js";

// These are in sight even when they are empty.
const COMMON = ["vcov", "cluster"];
const MOST_UNFOLDED = 6;

/** `makePart` builds each field. An `isEntry` of a list with no required field, such as a step, picks its fields from a menu. */
export function group({ properties, required = [] }, given, sample, makePart, isEntry = false) {
  const names = Object.keys(properties);
  const isRequired = (name) => required.includes(name);
  const isGiven = (name) => Object.hasOwn(given, name);
  const ordered = [...names.filter(isRequired), ...names.filter((name) => !isRequired(name))];
  const parts = new Map(ordered.map((name) => [name, makePart(name, properties[name], given[name], isRequired(name))]));
  const isLong = names.length > MOST_UNFOLDED;
  const hasMenu = isEntry && isLong && !required.length;
  const isMain = (name) =>
    !isLong || isRequired(name) || isGiven(name) || COMMON.includes(name) || (!hasMenu && name in (sample ?? {}));
  const rest = pick(Object.fromEntries(parts), (name) => !isMain(name));
  const node = element(
    "div",
    {},
    ordered.filter(isMain).map((name) => parts.get(name).node),
  );
  if (Object.keys(rest).length) node.append(hasMenu ? fieldMenu(rest) : folded(rest));

  function read(draft) {
    const entries = [...parts].map(([name, part]) => [name, within(name, () => part.read(draft))]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  function blame([name, ...steps], problem) {
    const part = parts.get(name);
    return Boolean(part?.node.isConnected) && part.blame(steps, problem);
  }

  return { node, read, blame, settle: () => Promise.all([...parts.values()].map((part) => part.settle?.())) };
}

/** Calls `read`, and places any mistake under this step of the path. */
export function within(step, read) {
  try {
    return read();
  } catch (problem) {
    problem.field = problem.field ? `${step}.${problem.field}` : String(step);
    throw problem;
  }
}

function folded(parts) {
  return element(
    "details",
    {},
    element("summary", {}, "More options"),
    Object.values(parts).map(({ node }) => node),
  );
}

function fieldMenu(parts) {
  const names = Object.keys(parts).map((name) => option(name));
  const menu = element("select", { class: "adder", "aria-label": "Add a field" }, option("", "Add a field…"), names);
  menu.onchange = () => {
    const { node } = parts[menu.value];
    menu.before(node);
    menu.selectedOptions[0].remove();
    menu.value = "";
    node.querySelector("legend input:not(:checked)")?.click();
    node.querySelector(".field :is(input, select, textarea), input, select, textarea").focus();
  };
  return menu;
}
