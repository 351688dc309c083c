// The page of `zhuyi explain`: the overview first, the arithmetic on a click.

import { element, fill } from "./dom.js";
import { data, main, masthead } from "./frame.js";
import { explanation } from "./overview.js";

const LONG_TEXT = 80;

const texts = [element("h1", {}, data.text), data.output && element("p.output", {}, data.output)];
fill(main, masthead(data.model), element(data.text.length > LONG_TEXT ? "div.texts.long" : "div.texts", {}, texts), explanation(data));
performance.mark("overview");
