// The tour's figures of a classifier, and of memories written by hand.

import { headOf } from "./attention.js";
import { choices, element, fill, slider } from "./dom.js";
import { entriesView } from "./entries.js";
import { verdictView } from "./verdict.js";
import { say } from "./words.js";

export function keysAndValues(traces) {
  const view = element("div");
  function draw(index) {
    const { verdict, passages: [passage] } = traces[index];
    const result = verdictView(verdict, passage.source);
    result.show(headOf(passage.layers[0], 0));
    fill(view, result);
  }
  draw(0);
  return [element("div.controls", {}, choices("switch", say("sentence"), traces.map((trace) => trace.text), draw)), view];
}

// Recorded with every score at −1, and at 1. A value grows with its entry's score, and no key depends on that.
export function editableLexicon({ traces, scores }) {
  const { verdict, passages: [passage] } = traces[0];
  const [below, above] = traces.map((trace) => headOf(trace.passages[0].layers[0], 0));
  const result = verdictView(verdict, passage.source);
  const valueOf = (score, key) => (score < 0 ? below : above).values[key].map((number) => number * Math.abs(score));
  const draw = () => result.show({ ...above, values: scores.map(valueOf) });
  const control = (word, key) =>
    slider(word, { min: -4, max: 4, value: scores[key], digits: 1 }, (score) => {
      scores[key] = score;
      draw();
    });
  draw();
  return [element("div.controls", {}, passage.source.map(control)), result];
}

export function steering(traces) {
  const view = element("div");
  function draw(index) {
    const { text, output, entries } = traces[index];
    fill(view, element("div.texts", {}, element("div", {}, text), element("p.output", {}, output)), entriesView(entries));
  }
  draw(1);
  return [element("div.controls", {}, choices("switch", say("view"), ["alone", "withGlossary", "withMemory"].map((name) => say(name)), draw, 1)), view];
}
