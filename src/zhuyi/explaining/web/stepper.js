// Walking through a passage one query at a time, in any layer and head, to what the model made of it.

import { attend, headOf, labelsOf } from "./attention.js";
import { choices, element, fill, range } from "./dom.js";
import { bar, lookup } from "./lookup.js";
import { fullColour } from "./paint.js";
import { matrix } from "./tensors.js";
import { openableStrip, strip } from "./vector.js";
import { phrase, say } from "./words.js";

const token = (label) => element("span.token", {}, label);
const stage = (name, title, ...content) => element(`div.stage.${name}`, {}, element("h4", {}, title), ...content);

function menu(name, options, selected, onPick) {
  const items = options.map(([value, label]) => element("option", { value, selected: value === selected }, label));
  const select = element("select", { name, onchange: () => onPick(options[select.selectedIndex][0], name) }, items);
  return options.length > 1 && element("label.control", {}, say(name), select);
}

function mixing(layer, heads, chosen, query, onPick) {
  const sums = heads.map((head) => attend(head, query).sum);
  const full = fullColour(sums);
  const parts = choices("concatenated", say("head"), sums.map((sum, number) => [strip(sum, full), number]), onPick, chosen);
  const mixed = layer.mixed && stage("mixed", say("mixed"), openableStrip(say("mixed"), matrix(layer.mixed)[query]));
  return [stage("heads", say("concatenated"), parts), mixed];
}

function feeding(passage, sum, step) {
  const embedding = matrix(passage.embeddings)[step + 1];
  if (!embedding) return null;
  const part = (label, vector) => element("div", {}, strip(vector), label);
  const joined = element("div.joined", {}, part(passage.following[step], embedding), part(say("sum"), sum));
  const route = element("p.help", {}, say(passage.recurrence === "plain" ? "fedOnly" : "fedAndPredicts"));
  return stage("fed", phrase("fed", token(passage.following[step])), joined, route);
}

function candidates(passage, step) {
  const row = ([label, probability]) => {
    const kind = label === passage.following[step] ? "candidate.chosen" : "candidate";
    return element(`div.${kind}`, {}, token(label), bar(probability));
  };
  return stage("candidates", say("candidates"), passage.candidates[step].map(row));
}

// Call `go({layer, head, query})` on the result to move it. `onMove` hears of every move.
export function stepper(passage, { generates = true, onMove = () => {} } = {}) {
  const at = { ...passage.focus, query: 0 };
  const [menus, steps, caption, after] = ["controls", "steps", "caption", "after"].map((name) => element(`div.${name}`));
  const stale = element("p.note", { hidden: true }, say("notRedone"));
  const table = lookup({ onResult: (_, isWhatIf) => (stale.hidden = !isWhatIf || !after.childElementCount) });
  let heads, tokens, shownLayer;

  const arrow = (name, sign, by) => element("button.arrow", { "aria-label": say(name), onclick: () => go({ query: at.query + by }) }, sign);
  const [previous, next] = [arrow("previous", "‹", -1), arrow("next", "›", 1)];

  function drawMenus(layer) {
    const indexed = passage.layers.map((each, index) => ({ ...each, index }));
    const groups = [...new Set(indexed.map((each) => each.group))];
    const inGroup = (group) => indexed.filter((each) => each.group === group);
    const pick = (change) => (value, name) => {
      go(change(value));
      menus.querySelector(`[name=${name}]`).focus();
    };
    const sameNumber = (group) => inGroup(group).find((each) => each.number === layer.number) ?? inGroup(group)[0];
    fill(
      menus,
      menu("attention", groups.map((group) => [group, say(group)]), layer.group, pick((group) => ({ layer: sameNumber(group).index }))),
      menu("layer", inGroup(layer.group).map((each) => [each.index, `${each.number}`]), at.layer, pick((layer) => ({ layer }))),
      menu("head", range(layer.heads).map((head) => [head, `${head}`]), at.head, pick((head) => ({ head }))),
    );
  }

  function go(change) {
    const layer = passage.layers[Object.assign(at, change).layer];
    const labels = labelsOf(passage, layer);
    at.head = Math.min(at.head, layer.heads - 1);
    at.query = Math.max(0, Math.min(at.query, labels.queries.length - 1));
    if (layer !== shownLayer) {
      heads = range(layer.heads).map((number) => headOf(layer, number));
      tokens = choices("tokens", say("step"), labels.queries, (query) => go({ query }));
      fill(steps, previous, tokens, next);
      shownLayer = layer;
    }
    tokens.select(at.query);
    const pressed = tokens.children[at.query];
    tokens.scrollLeft = pressed.offsetLeft - (tokens.clientWidth - pressed.offsetWidth) / 2;
    drawMenus(layer);

    const isDecoding = layer.group !== "encoder";
    const following = isDecoding && passage.following[at.query];
    const kind = !following ? "asks" : generates ? "readsAndWrites" : "readsBefore";
    fill(caption, phrase(kind, token(labels.queries[at.query]), following && token(following)));
    const pickHead = (head) => {
      go({ head });
      after.querySelector("[aria-pressed=true]").focus();
    };
    fill(
      after,
      passage.recurrence && feeding(passage, attend(heads[0], at.query).sum, at.query),
      !passage.recurrence && layer.value && mixing(layer, heads, at.head, at.query, pickHead),
      isDecoding && passage.candidates.length > 0 && candidates(passage, at.query),
    );
    table.show(heads[at.head], at.query, labels.keys);
    onMove({ ...at }, heads[at.head]);
  }

  const node = element("div.stepper", {}, menus, steps, caption, table, stale, after);
  caption.setAttribute("aria-live", "polite");
  node.go = go;
  go({});
  return node;
}
