// Building elements. Strings always become text nodes, so a user's text can never become markup.

export function element(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const isSvg = name === "svg" || name === "path";
  const node = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value !== undefined && value !== false) node.setAttribute(key, value === true ? "" : value);
  }
  fill(node, ...children);
  return node;
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(2).filter((child) => child || child === 0));
}

export const range = (length) => Array.from({ length }, (_, index) => index);
export const fixed = (number, digits = 2) => number.toFixed(digits).replace(/^-(?=[0.]+$)/, "").replace("-", "−");
export const percent = (share) => `${(100 * share).toFixed(1)}%`;

// Makes a row of buttons one stop for Tab, with the arrow keys moving inside it.
export function walkWithArrows(buttons, onArrive = () => {}) {
  buttons.forEach((button, index) => {
    button.tabIndex = index ? -1 : 0;
    button.addEventListener("keydown", (event) => {
      const next = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: buttons.length - 1 }[event.key];
      if (!buttons[next]) return;
      event.preventDefault();
      buttons[next].focus();
      onArrive(next);
    });
  });
}

// A row of buttons of which one is pressed.
export function choices(kind, name, labels, onPick, selected = 0) {
  const pick = (index) => {
    node.select(index);
    onPick(index);
  };
  const buttons = labels.map((label, index) => element("button", { onclick: () => pick(index) }, label));
  const node = element(`div.${kind}`, { role: "group", "aria-label": name }, buttons);
  walkWithArrows(buttons, pick);
  node.select = (chosen) =>
    buttons.forEach((button, index) => {
      button.setAttribute("aria-pressed", index === chosen);
      button.tabIndex = index === chosen ? 0 : -1;
    });
  node.select(selected);
  return node;
}

// The knob moves on a scale of logarithms when `logarithmic`.
export function slider(label, { min, max, value, logarithmic = false, digits = 2 }, onChange) {
  const [toKnob, fromKnob] = logarithmic ? [Math.log10, (knob) => 10 ** knob] : [Number, Number];
  const shown = element("output");
  const input = element("input", { type: "range", min: toKnob(min), max: toKnob(max), step: 0.05 });
  const node = element("label.control", {}, label, input, shown);
  node.set = (number) => {
    input.value = toKnob(number);
    shown.textContent = fixed(number, digits);
    input.setAttribute("aria-valuetext", shown.textContent);
  };
  input.addEventListener("input", () => {
    const number = fromKnob(Number(input.value));
    node.set(number);
    onChange(number);
  });
  node.set(value);
  return node;
}

export function toggle(label, onChange, checked = false) {
  const input = element("input", { type: "checkbox", checked, onchange: () => onChange(input.checked) });
  return element("label.control", {}, input, label);
}
