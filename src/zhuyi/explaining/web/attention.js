// Attention itself, as in attention/operation.py. A head is
// {queries, keys, values, scale, bias, scores, visible}, or {weights} if that is all a model shows.

import { matrix } from "./tensors.js";

export function dot(first, second) {
  let total = 0;
  for (let index = 0; index < first.length; index++) total += first[index] * second[index];
  return total;
}

export function headOf(layer, number) {
  if (layer.weights) return { weights: matrix(layer.weights, number) };
  const sharing = layer.heads / layer.key.shape[0];
  const mask = layer.mask && matrix(layer.mask);
  return {
    queries: matrix(layer.query, number),
    keys: matrix(layer.key, Math.floor(number / sharing)),
    values: matrix(layer.value, Math.floor(number / sharing)),
    scale: layer.scale,
    bias: layer.bias && matrix(layer.bias, number),
    scores: layer.scores && matrix(layer.scores, number),
    visible: (query, key) => (mask ? mask[query][key] > 0.5 : !layer.causal || key <= query),
    sharing,
  };
}

export function labelsOf(passage, layer) {
  return {
    queries: layer.group === "encoder" ? passage.source : passage.target,
    keys: layer.group === "decoder" ? passage.target : passage.source,
  };
}

// A key that the mask hides scores minus infinity.
function scoresOf(head, query) {
  if (head.weights) return Array.from(head.weights[query], Math.log);
  return head.keys.map((vector, key) => {
    if (head.visible && !head.visible(query, key)) return -Infinity;
    if (head.scores) return head.scores[query][key];
    return dot(head.queries[query], vector) * head.scale + (head.bias ? head.bias[query][key] : 0);
  });
}

export function weigh(head, query, { temperature = 1, hard = false, dropped = new Set() } = {}) {
  const scores = scoresOf(head, query);
  const usable = scores.map((score, key) => (dropped.has(key) ? -Infinity : score));
  const highest = Math.max(...usable);
  if (highest === -Infinity) return { scores, weights: scores.map(() => 0) };
  const best = usable.indexOf(highest);
  const powers = usable.map((score, key) => (hard ? Number(key === best) : Math.exp((score - highest) / temperature)));
  const total = powers.reduce((sum, power) => sum + power);
  return { scores, highest, total, weights: powers.map((power) => power / total) };
}

export function attend(head, query, whatIf) {
  const found = weigh(head, query, whatIf);
  const sum = head.values?.[0].map((_, place) => dot(found.weights, head.values.map((value) => value[place])));
  return { ...found, sum };
}

export const allWeights = (head) => head.weights ?? head.queries.map((_, query) => weigh(head, query).weights);
