// What every page has: its data, the line at the top, the theme, and its height inside a notebook.

import { element } from "./dom.js";
import { say } from "./words.js";

export const data = JSON.parse(document.getElementById("data").textContent);
export const main = document.querySelector("main");

export function masthead(detail) {
  const root = document.documentElement;
  const onclick = () => {
    const isDark = (root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
    root.dataset.theme = isDark ? "light" : "dark";
  };
  const theme = element("button.theme", { "aria-label": say("theme"), title: say("theme"), onclick });
  return element("header", {}, element("b", {}, "注意 zhuyi"), element("span", {}, detail), theme);
}

if (window.frameElement) {
  new ResizeObserver(() => (window.frameElement.style.height = `${document.body.offsetHeight}px`)).observe(document.body);
}
