// One query against every key: scores, softmax, weighted values and their sum, with what-ifs.

import { attend, dot } from "./attention.js";
import { element, fill, fixed, percent, range, slider, toggle } from "./dom.js";
import { fullColour } from "./paint.js";
import { openableStrip, strip } from "./vector.js";
import { say } from "./words.js";

const MOST_ROWS = 24;

export function bar(share, realShare) {
  const [filled, mark] = [element("i"), realShare !== undefined && element("u")];
  filled.style.width = percent(share);
  if (mark) mark.style.left = percent(realShare);
  return element("span.weight", { "data-weight": share }, element("span.bar", {}, filled, mark), percent(share));
}

function arithmetic(head, query, key, found, whatIf) {
  const parts = [];
  if (head.scores) parts.push(`${say("score")} = ${fixed(found.scores[key], 3)} (${say("additive")})`);
  else if (head.keys) {
    const [first, second] = [head.queries[query], head.keys[key]];
    const products = Array.from(first, (number, place) => `${fixed(number)}×${fixed(second[place])}`).join(" + ");
    const bias = head.bias ? ` + ${fixed(head.bias[query][key], 3)} (${say("positionBias")})` : "";
    const product = fixed(dot(first, second), 3);
    parts.push(`q·k = ${product} = ${products}`);
    parts.push(`${say("score")} = ${product} × ${fixed(head.scale, 4)}${bias} = ${fixed(found.scores[key], 3)}`);
  }
  const weight = fixed(found.weights[key], 4);
  if (whatIf.hard) parts.push(`${say("weight")} = ${weight} (${say("best")})`);
  else if (head.weights || whatIf.dropped.has(key)) parts.push(`${say("weight")} = ${weight}`);
  else {
    const difference = `${fixed(found.scores[key], 3)} − ${fixed(found.highest, 3)}`;
    const exponent = whatIf.temperature === 1 ? difference : `(${difference}) / ${fixed(whatIf.temperature)}`;
    parts.push(`${say("weight")} = exp(${exponent}) / Σ exp(…) = ${fixed(found.weights[key] * found.total, 4)} / ${fixed(found.total, 4)} = ${weight}`);
  }
  return element("div.arithmetic", {}, parts.map((part) => element("p.numbers", {}, part)));
}

// Call `show(head, query, keyLabels)` on the result. `onResult` hears of each sum, and if it is a what-if.
// In a toy nothing is real, so its controls change the figure itself and are no what-if.
export function lookup({ toy = false, hard = false, onResult = () => {} } = {}) {
  const whatIf = { temperature: 1, hard, dropped: new Set() };
  let [head, query, labels, opened, showsAll] = [];
  const change = (settings) => {
    Object.assign(whatIf, settings);
    draw();
  };
  const temperature = slider(say("temperature"), { min: 0.1, max: 10, value: 1, logarithmic: true }, (temperature) => change({ temperature }));
  const hardBox = toggle(say("hard"), (hard) => change({ hard }), hard);
  const reset = element("button.quiet", { onclick: () => resetWhatIf() }, say("reset"));
  const note = element("p.note", { hidden: true }, say("whatIfNote"));
  const table = element("div.table");
  const controls = element("div.controls", {}, !toy && element("b", {}, say("whatIf")), temperature, hardBox, !toy && reset);
  const node = element("div.lookup", {}, table, element("div.what-if", {}, controls, note));

  function resetWhatIf() {
    temperature.set(1);
    hardBox.control.checked = false;
    change({ temperature: 1, hard: false, dropped: new Set() });
  }

  function keyRow(key, found, real, full) {
    const onclick = () => {
      opened = opened === key ? undefined : key;
      draw(`.key[data-key="${key}"] button`);
    };
    const onchange = () => {
      whatIf.dropped.delete(key) || whatIf.dropped.add(key);
      draw(`.key[data-key="${key}"] input`);
    };
    const weighted = head.values?.[key].map((number) => number * found.weights[key]);
    const row = element(
      "div.row.key",
      { "data-key": key },
      element("input", { type: "checkbox", checked: !whatIf.dropped.has(key), "aria-label": say("useKey", labels[key]), onchange }),
      element("button.token", { "aria-expanded": String(opened === key), title: labels[key], onclick }, labels[key]),
      head.keys && [strip(head.keys[key], full.keys), element("span.score", { "data-score": found.scores[key] }, fixed(found.scores[key]))],
      bar(found.weights[key], real?.weights[key]),
      head.values && [strip(head.values[key], full.values), strip(weighted, full.values)],
    );
    return [row, opened === key && arithmetic(head, query, key, found, whatIf)];
  }

  function draw(focused) {
    const isWhatIf = !toy && (whatIf.temperature !== 1 || whatIf.hard || whatIf.dropped.size > 0);
    const [found, real] = [attend(head, query, whatIf), attend(head, query)];
    const visible = range(labels.length).filter((key) => head.weights || found.scores[key] > -Infinity);
    // Ranked by the real weights, so that rows stay put while a what-if changes.
    const ranked = [...visible].sort((first, second) => real.weights[second] - real.weights[first]);
    const rest = new Set(showsAll ? [] : ranked.slice(MOST_ROWS));
    const restWeight = [...rest].reduce((sum, key) => sum + found.weights[key], 0);
    const full = head.keys && { keys: fullColour(head.keys), values: fullColour(head.values) };
    const titles = head.keys ? ["use", "", "key", "score", "weight", "value", "weighted"] : ["use", "key", "weight"];
    const showAll = () => {
      showsAll = true;
      draw(".key button");
    };
    fill(
      table,
      head.keys && element("div.ends.query", {}, element("b", {}, say("query")), openableStrip(say("query"), head.queries[query])),
      element("div.row.titles", {}, titles.map((title) => element("span", {}, title && say(title)))),
      visible.filter((key) => !rest.has(key)).map((key) => keyRow(key, found, isWhatIf ? real : undefined, full)),
      rest.size > 0 && element("button.quiet", { onclick: showAll }, say("showAll", rest.size, percent(restWeight))),
      visible.length < labels.length && element("p.help", {}, say("masked", labels.length - visible.length)),
      head.sharing > 1 && element("p.help", {}, say("shared", head.sharing)),
      found.sum && element("div.ends.sum", {}, element("b", {}, say("sum")), openableStrip(say("sum"), found.sum, full.values)),
    );
    table.classList.toggle("weights-only", !head.keys);
    node.classList.toggle("changed", isWhatIf);
    note.hidden = !isWhatIf;
    reset.disabled = !isWhatIf;
    if (focused) table.querySelector(focused).focus({ preventScroll: true });
    onResult(found, isWhatIf);
  }

  node.show = (newHead, newQuery, keyLabels) => {
    if (keyLabels !== labels) [whatIf.dropped, opened, showsAll] = [new Set(), undefined, false];
    [head, query, labels] = [newHead, newQuery, keyLabels];
    draw();
  };
  return node;
}
