// Numbers as colour. Blue and orange stay apart under every kind of colour blindness, and only the
// opacity varies, so one picture serves the light theme and the dark.

import { element } from "./dom.js";

const BLUE = [38, 122, 222];
const ORANGE = [230, 120, 10];

// One pixel for each number, from −1 to 1. The style sheet scales the canvas up.
export function paint(rows, columns, numberAt) {
  const canvas = element("canvas", { width: columns, height: rows });
  const image = new ImageData(columns, rows);
  for (let row = 0, place = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++, place += 4) {
      const number = numberAt(row, column);
      image.data.set(number < 0 ? ORANGE : BLUE, place);
      image.data[place + 3] = 255 * Math.abs(number) ** 0.75;
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

export const largest = (vectors) =>
  vectors.reduce((most, vector) => vector.reduce((inner, number) => Math.max(inner, Math.abs(number)), most), 1e-12);

// What counts as full colour. A few huge numbers, which most models have, must not wash out the rest.
export function fullColour(vectors) {
  const squares = vectors.reduce((sum, vector) => vector.reduce((inner, number) => inner + number ** 2, sum), 0);
  return Math.min(largest(vectors), 1e-12 + 3 * Math.sqrt(squares / (vectors.length * vectors[0].length)));
}
