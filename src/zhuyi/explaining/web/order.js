// The tour's figures on word order.

import { choices, element, fill, fixed, range, slider, toggle } from "./dom.js";
import { heatmap } from "./heatmap.js";
import { fullColour } from "./paint.js";
import { matrix } from "./tensors.js";
import { strip } from "./vector.js";
import { say } from "./words.js";

const [POSITIONS, DIMENSIONS] = [48, 64];
const distance = (first, second) => Math.hypot(...Array.from(first, (number, place) => number - second[place]));

export function shuffling({ tokens, orders, ...outputs }) {
  const sentences = orders.map((order) => order.map((place) => tokens[place]).join(""));
  const rows = element("div.shuffled", { "aria-live": "polite" });
  let [chosen, hasPositions] = [orders.length - 1, false];

  function draw() {
    const [original, shuffled] = [0, chosen].map((order) => matrix(outputs[hasPositions ? "with" : "without"], order));
    const row = (token, place) => {
      const moved = distance(shuffled[place], original[token]);
      const verdict = moved < 0.005 ? say("unchanged", sentences[0]) : say("changed", sentences[0], fixed(moved));
      return [element("span.token", {}, tokens[token]), strip(shuffled[place], fullColour(original)), element("span.verdict", {}, verdict)];
    };
    fill(rows, orders[chosen].map(row));
  }

  draw();
  const order = choices("switch", say("order"), sentences, (index) => draw((chosen = index)), chosen);
  return [element("div.controls", {}, order, toggle(say("withPositions"), (checked) => draw((hasPositions = checked)))), rows];
}

export function sinusoids() {
  const [picture, facts] = [element("div"), element("p.result")];

  function draw(base) {
    const period = (place) => base ** ((place - (place % 2)) / DIMENSIONS);
    const wave = (position, place) => (place % 2 ? Math.cos : Math.sin)(position / period(place));
    const numbers = range(POSITIONS).map((position) => range(DIMENSIONS).map((place) => wave(position, place)));
    const named = (name, count) => range(count).map((number) => `${say(name)} ${number}`);
    fill(picture, heatmap({ numbers, rows: named("position", POSITIONS), columns: named("dimension", DIMENSIONS), labelled: false }));
    const longest = Math.round(2 * Math.PI * period(DIMENSIONS - 1)).toLocaleString("en");
    fill(facts, say("neighbours", fixed(distance(numbers[0], numbers[1])), longest));
  }

  draw(10000);
  return [element("div.controls", {}, slider(say("base"), { min: 10, max: 1e6, value: 1e4, logarithmic: true, digits: 0 }, draw)), picture, facts];
}
