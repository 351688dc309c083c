// The page of `zhuyi tour`: puts a live figure into each <figure> of the text.

import { headOf } from "./attention.js";
import { choices, element, fill, range } from "./dom.js";
import { data, main, masthead } from "./frame.js";
import { grid, headView } from "./grid.js";
import { editableLexicon, keysAndValues, steering } from "./hand.js";
import { shuffling, sinusoids } from "./order.js";
import { stepper } from "./stepper.js";
import { whenTensorsArrive } from "./tensors.js";
import { softLookup } from "./toys.js";
import { say } from "./words.js";

function selfAttention(passage) {
  const [layer, view] = [passage.layers[0], element("div")];
  const draw = (head) => fill(view, headView(passage, layer, headOf(layer, head), true));
  draw(0);
  const names = range(layer.heads).map((head) => say("layerAndHead", layer.number, head));
  return [element("div.controls", {}, choices("switch", say("head"), names, draw)), view];
}

const FIGURES = {
  lookup: ["toy", softLookup],
  recurrent: ["real", () => stepper(data.recurrent)],
  values: ["trained", () => keysAndValues(data.reviews)],
  memory: ["lexicon", () => editableLexicon(data.lexicon)],
  steering: ["real", () => steering(data.steering)],
  self: ["real", () => selfAttention(data.sentence)],
  heads: ["real", () => grid(data.sentence, { groups: ["encoder"] })],
  shuffle: ["real", () => shuffling(data.shuffle)],
  base: ["formula", sinusoids],
  transformer: ["real", () => stepper(data.transformer)],
};

main.classList.add("tour");
main.prepend(masthead(""));
whenTensorsArrive(() => {
  for (const figure of document.querySelectorAll("figure")) {
    const [kind, draw] = FIGURES[figure.id];
    figure.classList.add("card");
    fill(figure, element(`p.badge.${kind}`, {}, say(kind)), draw(), figure.querySelector("figcaption"));
  }
});
