// The server's home page: type, see the result and its attention, and steer it.

import { element, fill } from "./dom.js";
import { data, main, masthead } from "./frame.js";
import { card, explanation } from "./overview.js";
import { useBlobs } from "./tensors.js";
import { say } from "./words.js";

const PAUSE = 200; // Milliseconds without typing before the server is asked.

const field = (name, more) => element("input", { type: "text", placeholder: say(name), "aria-label": say(name), ...more });
const languageMenu = (name) => element("select", { "aria-label": say(name), onchange: () => (showTargets(), refresh()) });
const option = (value, name) => element("option", { value }, name);

const [source, target, key] = [languageMenu("from"), languageMenu("into"), field("apiKey", { type: "password", onchange: () => refresh() })];
const typed = element("textarea.typed", { rows: 2, placeholder: say("typeHere"), "aria-label": say("typeHere"), autofocus: true });
const [output, problem, cards] = [element("p.output", { "aria-live": "polite" }), element("p.note", { role: "alert" }), element("div")];
const [term, rendering, correction] = [field("term", { required: true }), field("itsTranslation"), field("correction", { required: true })];
let timer, asked = 0;

async function post(path, body) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ ...body, api_key: key.value }) };
  const response = await fetch(path, request).catch(() => Promise.reject(new Error(say("unreachable"))));
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function showTargets() {
  const [targets, chosen] = [data.languages.find(({ code }) => code === source.value)?.targets ?? [], target.value];
  fill(target, data.languages.filter(({ code }) => targets.includes(code)).map(({ code, name }) => option(code, name)));
  if (targets.includes(chosen)) target.value = chosen;
  else if (!data.home.length && targets.length > 1) target.selectedIndex = -1;
  target.hidden = !targets.length;
  edits.hidden = source.value !== data.home[0] || target.value !== data.home[1];
}

async function refresh() {
  const [number, q] = [++asked, typed.value];
  const wanted = source.value ? { source: source.value, target: target.value } : { classify: true };
  const isChosen = source.selectedIndex >= 0 && (target.hidden || target.value);
  const answer = q.trim() && isChosen ? await post("explain", { q, ...wanted }).catch((error) => ({ error })) : {};
  if (number !== asked) return; // A later answer is on its way.
  useBlobs(answer.blobs);
  fill(problem, isChosen ? answer.error?.message : say("chooseLanguages"));
  fill(output, (correction.value = answer.trace?.output ?? ""));
  fill(cards, answer.trace && explanation(answer.trace));
}

function editor(name, button, inputs, entry) {
  const status = element("p.help", { role: "status" });
  async function onsubmit(event) {
    event.preventDefault();
    const answer = await post(name, entry()).catch((error) => ({ error }));
    fill(status, answer.error?.message ?? (answer.file ? say("savedTo", answer.file) : say("notSaved", name)));
    if (answer.error) return;
    event.target.reset();
    refresh();
  }
  return card(name, element("form", { onsubmit }, inputs, element("button.submit", {}, say(button))), status);
}

const edits = element(
  "div.edits",
  {},
  editor("glossary", "add", [term, rendering], () => ({ source: term.value, target: rendering.value })),
  editor("memory", "save", [correction], () => ({ source: typed.value, target: correction.value })),
);
const sources = data.languages.filter(({ targets }) => targets.length).map(({ code, name }) => option(code, name));
fill(source, sources, data.classifies && option("", say("classifier")));
source.value = data.home[0] ?? "";
if (sources.length && !data.home.length) source.selectedIndex = sources.length > 1 ? -1 : 0; // No default direction.
showTargets();
target.value = data.home[1];
showTargets();
typed.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(refresh, PAUSE);
});

const header = masthead(data.models);
const isChinese = document.documentElement.lang.startsWith("zh");
header.lastChild.before(element("a", { href: "docs" }, "API"), element("a", { href: `?lang=${isChinese ? "en" : "zh"}` }, say("otherLanguage")));
main.classList.add("bench");
fill(main, header, element("div.controls", {}, source, target, data.needsKey && key), typed, element("div.texts", {}, output), problem, edits, cards);
