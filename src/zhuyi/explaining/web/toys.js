// The tour's toy figure. Its numbers are made up; the arithmetic is the real one.

import { element, fill, fixed, slider } from "./dom.js";
import { lookup } from "./lookup.js";
import { say } from "./words.js";

// A query that turns from the first axis to the second as `share` goes from 0 to 1.
const turned = (share, length) => [length * Math.cos((share * Math.PI) / 2), length * Math.sin((share * Math.PI) / 2)];

export function softLookup() {
  const [labels, keys] = [say("fruit").split(" "), [0, 0.55, 1].map((sweetness) => turned(sweetness, 1))];
  const result = element("p.result", { "aria-live": "polite" });
  const table = lookup({ toy: true, hard: true, onResult: ({ sum }) => fill(result, say("price", fixed(sum[0]))) });
  const show = (share) => table.show({ queries: [turned(share, 5)], keys, values: [[8], [5], [2]], scale: 1 }, 0, labels);
  show(0.7);
  return [element("div.controls", {}, slider(say("taste"), { min: 0, max: 1, value: 0.7 }, show)), table, result];
}
