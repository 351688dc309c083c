// Every head as a small map, each of which opens as a heatmap or as lines.

import { allWeights, headOf, labelsOf } from "./attention.js";
import { choices, element, fill, range, walkWithArrows } from "./dom.js";
import { heatmap } from "./heatmap.js";
import { edgesOf, lines } from "./lines.js";
import { largest, paint } from "./paint.js";
import { bytesOf, whenTensorsArrive } from "./tensors.js";
import { say } from "./words.js";

export function headView(passage, layer, head, asLines, onPick) {
  const weights = allWeights(head);
  const { queries, keys } = labelsOf(passage, layer);
  // By custom, a query of cross-attention is named for the token that it is about to write.
  const rows = layer.group === "cross" ? passage.following : queries;
  if (asLines) return lines({ above: keys, below: rows, edges: edgesOf(weights), onPick });
  return heatmap({ numbers: weights, rows, columns: keys, onPick });
}

// `onFollow({layer, head, query})` is called when the reader wants a head's arithmetic.
export function grid(passage, { groups = ["encoder", "decoder", "cross"], onFollow } = {}) {
  const panel = element("div.opened", { onkeydown: (event) => event.key === "Escape" && close() });
  let [openedBy, asLines] = [null, false];

  function close() {
    panel.remove();
    openedBy?.setAttribute("aria-expanded", "false");
    openedBy?.focus({ preventScroll: true });
    openedBy = null;
  }

  function open(button, index, head) {
    const wasOpen = button === openedBy;
    close();
    if (wasOpen) return;
    const [layer, view] = [passage.layers[index], element("div")];
    const follow = (query) => onFollow?.({ layer: index, head, query });
    const draw = (choice) => {
      asLines = Boolean(choice);
      fill(view, headView(passage, layer, headOf(layer, head), asLines, follow));
    };
    const controls = element(
      "div.controls",
      {},
      element("b", {}, say("layerAndHead", layer.number, head)),
      choices("switch", say("view"), [say("heatmap"), say("lines")], draw, Number(asLines)),
      onFollow && element("button.quiet.follow", { onclick: () => follow(0) }, say("follow")),
      element("button.quiet", { onclick: close }, say("close")),
    );
    fill(panel, controls, view);
    draw(asLines);
    button.closest(".layer").after(panel);
    button.setAttribute("aria-expanded", "true");
    button.focus({ preventScroll: true });
    openedBy = button;
  }

  function layerRow(layer, index) {
    const [rows, columns] = layer.thumbnails.shape;
    const bytes = bytesOf(layer.thumbnails.bytes);
    const buttons = range(layer.heads).map((head) => {
      const cells = bytes.subarray(head * rows * columns, (head + 1) * rows * columns);
      const [full, name] = [largest([cells]), say("layerAndHead", layer.number, head)];
      const canvas = paint(rows, columns, (row, column) => cells[row * columns + column] / full);
      const onclick = () => whenTensorsArrive(() => open(button, index, head));
      const button = element("button", { "aria-label": name, title: name, "aria-expanded": "false", onclick }, canvas);
      return button;
    });
    walkWithArrows(buttons);
    const maps = element("div.maps", {}, buttons);
    maps.style.setProperty("--heads", Math.min(layer.heads, 16));
    return element("div.layer", {}, element("span", {}, say("layerNumber", layer.number)), maps);
  }

  const sections = groups.map((group) => {
    const rows = passage.layers.flatMap((layer, index) => (layer.group === group ? [layerRow(layer, index)] : []));
    return rows.length > 0 && element("div.group", { "data-group": group }, element("h3", {}, say(group)), rows);
  });
  return element("div.grid", {}, sections);
}
