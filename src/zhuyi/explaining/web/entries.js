// The lines of a glossary or a memory that shaped a translation, and how strongly.

import { element, percent } from "./dom.js";
import { bar } from "./lookup.js";
import { say } from "./words.js";

function shaded(piece, share) {
  const node = element("mark", { title: percent(share) }, piece);
  node.style.setProperty("--strength", share);
  return [node, " "];
}

export function entriesView(entries) {
  const row = ({ kind, source, target, weight, similarity, pieces, shares }) =>
    element(
      "div.entry",
      {},
      element("span.badge", {}, say(`${kind}Entry`, percent(similarity))),
      element("span", {}, source, element("span.gives", {}, " → "), element("b", {}, target)),
      bar(weight),
      shares.length > 0 && element("p.marked", {}, pieces.map((piece, index) => shaded(piece, shares[index]))),
    );
  return element("div.entries", {}, entries.map(row), entries.some((entry) => entry.shares.length) && element("p.help", {}, say("sharesHelp")));
}
