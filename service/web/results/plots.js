// A result's plots, each with buttons that save it.

import { element, errorLine, fill, scroller, taskButton } from "../dom.js";
import { saveFile } from "./downloads.js";

// `ast` makes Vega interpret expressions. That and the lack of injected styles suit the Content-Security-Policy.
const EMBEDDING = { ast: true, actions: false, defaultStyle: false, tooltip: false, renderer: "svg" };
const PIXELS_A_POINT = 2;

export function createPlots() {
  const node = element("div", { class: "plots" });
  const drawings = [];

  function clear() {
    for (const drawing of drawings.splice(0))
      drawing.then(
        ({ finalize }) => finalize(),
        () => {},
      );
    fill(node);
  }

  async function draw(spec) {
    const figure = element("figure");
    const frame = node.appendChild(element("div", {}, scroller(spec.title?.text ?? "Plot", figure)));
    const drawing = await vegaEmbed(figure, spec, EMBEDDING);
    frame.style.setProperty("--drawn", `${figure.querySelector("svg").getAttribute("width")}px`);
    frame.append(...savers(spec, drawing.view));
    return drawing;
  }

  function show(specs = []) {
    drawings.push(...specs.map(draw));
    return Promise.all(drawings);
  }

  return { node, clear, show };
}

function savers({ name }, view) {
  const images = {
    SVG: async () => new Blob([await view.toSVG()], { type: "image/svg+xml" }),
    PNG: async () => {
      const canvas = await view.toCanvas(PIXELS_A_POINT);
      return new Promise((resolve) => canvas.toBlob(resolve));
    },
  };
  const error = errorLine();
  const buttons = Object.entries(images).map(([kind, image]) =>
    taskButton(`Save ${kind}`, async () => saveFile(`${name}.${kind.toLowerCase()}`, await image()), error),
  );
  return [element("div", { class: "tools" }, buttons), error];
}
