// The cards that explain one result. The page of `zhuyi explain` and the workbench both show them.

import { headOf } from "./attention.js";
import { choices, element, fill } from "./dom.js";
import { entriesView } from "./entries.js";
import { grid, headView } from "./grid.js";
import { lines } from "./lines.js";
import { stepper } from "./stepper.js";
import { whenTensorsArrive } from "./tensors.js";
import { verdictView } from "./verdict.js";
import { say } from "./words.js";

export const card = (name, ...content) =>
  element(`section.card.${name}-card`, {}, element("h2", {}, say(`${name}Title`)), element("p.help", {}, say(`${name}Help`)), ...content);

function passageCards(trace, passage) {
  const { overview } = passage;
  const [steps, looks] = [card("steps"), element("div")];
  let walker, shown;
  const follow = (place) =>
    whenTensorsArrive(() => {
      walker.go(place);
      steps.scrollIntoView({ block: "nearest" });
    });

  // With no translation to link, the overview is the head that the stepper is on.
  function onMove(at, head) {
    if (overview || (shown?.layer === at.layer && shown.head === at.head)) return;
    const layer = passage.layers[(shown = at).layer];
    const name = element("h3", {}, `${say(layer.group)} · ${say("layerAndHead", layer.number, at.head)}`);
    fill(looks, name, headView(passage, layer, head, true, (query) => follow({ query })));
  }
  whenTensorsArrive(() => {
    walker = stepper(passage, { generates: trace.output !== null, onMove });
    steps.append(walker, passage.layers.some((layer) => layer.query) ? element("p.help", {}, say("legend")) : "");
    if (trace.entries.some((entry) => entry.kind === "near")) steps.append(element("p.help", {}, say("beforeMemory")));
  });

  const heads = card("heads", grid(passage, { onFollow: follow }));
  const limits = passage.layers.some((layer) => layer.weights) && element("p.note", {}, say("weightsOnly"));
  if (!overview) return [limits, heads, card("looks", looks), steps];
  const links = lines({
    above: overview.source,
    below: overview.target,
    edges: overview.links.map(([source, target]) => [target, source, 0.7]),
    onPick: (word) => follow({ ...passage.focus, query: overview.steps[word] }),
  });
  const hasStandIns = overview.source.some((word) => /^X\d+$/.test(word) && !trace.text.includes(word));
  return [card("links", links, hasStandIns && element("p.help", {}, say("standIns"))), steps, heads];
}

function verdictCard({ verdict, passages: [passage] }) {
  if (!passage) return element("p.note", {}, say("noEntry"));
  const view = verdictView(verdict, passage.source);
  whenTensorsArrive(() => view.show(headOf(passage.layers[0], 0)));
  return card("verdict", view);
}

export function explanation(trace) {
  if (trace.verdict) return [verdictCard(trace)];
  const cards = element("div");
  const showPassage = (index) => fill(cards, passageCards(trace, trace.passages[index]));
  const sentences = trace.passages.map((_, index) => `${say("sentence")} ${index + 1}`);
  if (sentences.length) showPassage(0);
  return [
    trace.entries.length > 0 && card("entries", entriesView(trace.entries)),
    sentences.length > 1 && choices("switch", say("sentence"), sentences, showPassage),
    cards,
  ];
}
