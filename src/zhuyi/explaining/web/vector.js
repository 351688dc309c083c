// A vector: a strip of colour, or its numbers if it has only a few.

import { element, fixed } from "./dom.js";
import { fullColour, paint } from "./paint.js";

const MOST_WRITTEN_OUT = 3;

export const written = (vector) => Array.from(vector, (number) => fixed(number)).join(", ");

export function strip(vector, full = fullColour([vector])) {
  if (vector.length <= MOST_WRITTEN_OUT) return element("span.few", {}, written(vector));
  const canvas = paint(1, vector.length, (_, place) => vector[place] / full);
  canvas.classList.add("strip");
  return canvas;
}

// A strip that opens to show its numbers.
export function openableStrip(name, vector, full) {
  if (vector.length <= MOST_WRITTEN_OUT) return strip(vector);
  const summary = element("summary", { "aria-label": name }, strip(vector, full));
  return element("details.vector", {}, summary, element("p.numbers", {}, written(vector)));
}
