// Everything known about one node.

import { badge, count, element, nodeLink, span } from "./dom.js";

const MOST_LINKS = 24;

export function inspectNode(node, graph, otherGraph, findings) {
  return [
    element("h3", {}, node.op, node.domain && span("muted", ` ${node.domain}`)),
    element("p", { className: "name" }, node.name),
    section("Placement", "predicted", placement(node)),
    section("Findings", null, (node.findings ?? []).map((number) => findingNote(findings[number - 1]))),
    section("Time", "measured", timing(node)),
    section(graph.choice === "planned" ? "Made from" : "Becomes", null, relatives(node, otherGraph)),
    section("Inputs", null, node.inputs.map((name) => tensorEntry(name, graph, "from"))),
    section("Outputs", null, node.outputs.map((name) => tensorEntry(name, graph, "to"))),
    section("Attributes", null, facts(node.attributes ?? [])),
    section("Inside", null, node.parent && [nodeLink(graph.choice, node.parent), span("muted", node.body)]),
  ];
}

export function inspectTensor({ end, tensor }, graph) {
  const title = end === "input" ? "Model input" : "Model output";
  return [element("h3", {}, title), tensorEntry(tensor, graph, end === "input" ? "to" : "from")];
}

function section(title, basis, content) {
  const parts = [content].flat().filter(Boolean);
  const heading = element("h4", {}, title, basis && span(`basis ${basis}`, basis));
  return parts.length ? element("section", {}, heading, parts) : null;
}

function facts(pairs) {
  const known = pairs.filter(([, value]) => value !== undefined);
  const entries = known.map(([name, value]) => [element("dt", {}, name), element("dd", {}, String(value))]);
  return known.length ? element("dl", {}, entries) : null;
}

function placement(node) {
  return [
    element("p", {}, badge(node.tone, node.place), " ", node.reason),
    facts([
      ["kernel", node.kernel],
      ["partition", node.partition],
      ["computes in", node.types],
    ]),
  ];
}

function findingNote({ text, remedy }) {
  return element("p", {}, prose(text), remedy && span("remedy", prose(remedy)));
}

// Sentences put commands in backticks.
function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? element("code", {}, part) : part));
}

function timing(node) {
  if (node.time === undefined) return null;
  const shared = node.shared ? " It is one step with other nodes, and this is the time of the whole step." : "";
  return [
    element("p", {}, element("b", {}, node.time), `, ${node.share} of all steps.${shared}`),
    facts(node.measurements ?? []),
  ];
}

function relatives(node, otherGraph) {
  return linksTo((node.relatives ?? []).map((name) => otherGraph.byName.get(name)).filter(Boolean), otherGraph);
}

function linksTo(nodes, graph) {
  const links = nodes.slice(0, MOST_LINKS).map((node) => nodeLink(graph.choice, node.name, node.op));
  return nodes.length > MOST_LINKS ? [...links, span("muted", `of ${count(nodes.length, "node")}`)] : links;
}

function tensorEntry(name, graph, direction) {
  if (!name) return element("div", { className: "tensor muted" }, "omitted");
  const tensor = graph.tensors.get(name) ?? {};
  const producers = tensor.constant || !graph.producers.has(name) ? [] : [graph.producers.get(name)];
  const ends = direction === "from" ? producers : (graph.readers.get(name) ?? []);
  const details = [tensor.constant && "constant", tensor.bytes, tensor.value].filter(Boolean).join(" · ");
  return element(
    "div",
    { className: "tensor" },
    element("div", { className: "name" }, name),
    element("div", {}, element("code", {}, tensor.type), " ", span("muted", details)),
    ends.length > 0 && element("div", {}, span("muted", `${direction} `), linksTo(ends, graph)),
  );
}
