// A classifier's result: the text with each word's pull, the labels' chances, and the sum behind them.

import { element, fill, fixed, range } from "./dom.js";
import { bar, lookup } from "./lookup.js";
import { say } from "./words.js";

function softmax(logits) {
  const odds = Array.from(logits, (logit) => Math.exp(logit - Math.max(...logits)));
  return odds.map((each) => each / odds.reduce((sum, other) => sum + other));
}

// Call `show(head)` on the result. The sum of the head's values is the logits.
export function verdictView({ labels, between }, words) {
  const [marked, chances] = [element("p.marked"), element("div.chances", { "aria-live": "polite" })];
  let head;
  function onResult({ weights, sum }) {
    const [best, second] = range(labels.length).sort((one, other) => sum[other] - sum[one]);
    const pulls = words.map((_, key) => weights[key] * (head.values[key][best] - head.values[key][second]));
    const strongest = pulls.reduce((most, pull) => Math.max(most, Math.abs(pull)), 1e-9);
    const word = (text, key) => {
      const node = element(pulls[key] < 0 ? "mark.against" : "mark", { title: fixed(pulls[key], 3) }, text);
      node.style.setProperty("--strength", Math.abs(pulls[key]) / strongest);
      return [node, between[key + 1]];
    };
    fill(marked, between[0], words.map(word));
    const shares = softmax(sum);
    const row = (label, index) => element(index === best ? "div.candidate.chosen" : "div.candidate", {}, element("span.token", {}, label), bar(shares[index]));
    fill(chances, element("p.help", {}, say("pullHelp", labels[best], labels[second])), labels.map(row));
  }
  const table = lookup({ onResult });
  const node = element("div", {}, marked, chances, element("h3", {}, say("valuesAre", labels.join(", "))), table);
  node.show = (newHead) => table.show((head = newHead), 0, words);
  return node;
}
