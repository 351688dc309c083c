// Two rows of tokens joined by lines. An edge is [index below, index above, strength from 0 to 1].

import { element, fill, walkWithArrows } from "./dom.js";

const HEIGHT = 100;
const MOST_EDGES = 1500;

export function edgesOf(weights) {
  const edges = weights.flatMap((row, query) =>
    Array.from(row, (weight, key) => [query, key, weight]).filter(([, , weight]) => weight > 0.02),
  );
  return edges.sort((first, second) => second[2] - first[2]);
}

export function lines({ above, below, edges, onPick = () => {} }) {
  const svg = element("svg", { height: HEIGHT, "aria-hidden": "true" });
  let focus = null;

  const row = (labels, side) => {
    const buttons = labels.map((label, index) => {
      const [show, hide] = [() => draw({ side, index }), () => draw(null)];
      const onclick = () => side === 0 && onPick(index);
      return element("button", { onpointerenter: show, onfocus: show, onpointerleave: hide, onblur: hide, onclick }, label);
    });
    walkWithArrows(buttons);
    return buttons;
  };
  const rows = [row(below, 0), row(above, 1)];
  const inner = element("div", {}, element("div.tokens", {}, rows[1]), svg, element("div.tokens", {}, rows[0]));

  function draw(wanted = focus) {
    focus = wanted;
    const middles = rows.map((buttons) => buttons.map((button) => button.offsetLeft + button.offsetWidth / 2));
    const shown = (focus ? edges.filter((edge) => edge[focus.side] === focus.index) : edges).slice(0, MOST_EDGES);
    const path = ([lower, upper, strength]) => {
      const [from, to] = [middles[0][lower], middles[1][upper]];
      const d = `M${from} ${HEIGHT - 3}C${from} ${HEIGHT / 2} ${to} ${HEIGHT / 2} ${to} 3`;
      return element("path", { d, "stroke-width": 0.6 + 3 * strength, opacity: 0.1 + 0.75 * strength });
    };
    fill(svg, shown.map(path));
    rows.forEach((buttons, side) => {
      const lit = new Set(focus ? shown.filter((edge) => edge[2] > 0.1).map((edge) => edge[side]) : []);
      buttons.forEach((button, index) => button.classList.toggle("lit", lit.has(index)));
    });
  }

  new ResizeObserver(() => draw()).observe(inner);
  return element("div.lines", {}, inner);
}
