// The server's page about its API, drawn from its OpenAPI description.

import { element, fill } from "./dom.js";
import { data, main, masthead } from "./frame.js";

const typeOf = (schema) => schema.enum?.join(" | ") ?? schema.anyOf?.map(typeOf).join(" | ") ?? (schema.items ? `${typeOf(schema.items)}[]` : schema.type);

function operation(path, method, { description, requestBody }) {
  const { properties = {}, required = [] } = requestBody?.content["application/json"].schema ?? {};
  const cells = ([name, schema]) => [element("code", {}, name), element("code", {}, typeOf(schema)), [required.includes(name) && "Required. ", schema.description]];
  const rows = Object.entries(properties).map((each) => element("tr", {}, cells(each).map((cell) => element("td", {}, cell))));
  const title = element("h2", {}, element("code", {}, `${method.toUpperCase()} ${path}`));
  return element("section.card", {}, title, element("p", {}, description), element("div.scrolls", {}, element("table.reference", {}, rows)));
}

const operations = Object.entries(data.paths).flatMap(([path, methods]) => Object.entries(methods).map((each) => operation(path, ...each)));
fill(main, masthead(data.info.version), element("p", {}, data.info.description, " ", element("a", { href: "openapi.json" }, "openapi.json")), operations);
