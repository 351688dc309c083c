// A matrix as a map. The pointer or the arrow keys read single cells; a click or Enter picks a row.

import { element, fill, fixed } from "./dom.js";
import { largest, paint } from "./paint.js";
import { say } from "./words.js";

const MOST_LABELS = 40;

export function heatmap({ numbers, rows, columns, labelled = true, onPick = () => {} }) {
  const full = largest(numbers);
  const canvas = paint(rows.length, columns.length, (row, column) => numbers[row][column] / full);
  const cursor = element("div.cursor", { hidden: true });
  const reading = element("p.reading", { "aria-live": "polite" }, say("mapHelp"));
  let [row, column] = [0, 0];

  function moveTo(newRow, newColumn) {
    row = Math.min(rows.length - 1, Math.max(0, Math.floor(newRow)));
    column = Math.min(columns.length - 1, Math.max(0, Math.floor(newColumn)));
    cursor.hidden = false;
    cursor.style.translate = `${100 * column}% ${100 * row}%`;
    fill(reading, `${rows[row]} → ${columns[column]}: `, element("b", {}, fixed(numbers[row][column], 3)));
  }
  function point(event) {
    const box = canvas.getBoundingClientRect();
    moveTo(((event.clientY - box.top) / box.height) * rows.length, ((event.clientX - box.left) / box.width) * columns.length);
  }
  function onkeydown(event) {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (event.key === "Enter") onPick(row);
    if (!move) return;
    event.preventDefault();
    moveTo(row + move[0], column + move[1]);
  }

  const events = { onpointermove: point, onpointerdown: point, onclick: () => onPick(row), onkeydown };
  const cells = element("div.cells", { tabindex: 0, role: "application", "aria-label": say("heatmap"), ...events }, canvas, cursor);
  const axis = (kind, labels) => element(`div.${kind}`, {}, labels.map((label) => element(label.length > 1 ? "span.long" : "span", {}, label)));
  const hasLabels = labelled && Math.max(rows.length, columns.length) <= MOST_LABELS;
  const map = element(`div.map.${hasLabels ? "labelled" : "bare"}`, {}, hasLabels && [axis("columns", columns), axis("rows", rows)], cells);
  map.style.setProperty("--rows", rows.length);
  map.style.setProperty("--columns", columns.length);
  return element("div.heatmap", {}, element("div.scrolls", {}, map), reading);
}
