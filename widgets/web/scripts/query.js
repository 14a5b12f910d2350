// Search as widgets/query.py does: `op:Conv ep:cpu -stem`. A node must match every term.

const QUERY_FIELDS = new Map([
  ["op", (node) => [node.op]],
  ["name", (node) => [node.name]],
  ["tensor", (node) => [...node.inputs, ...node.outputs]],
  ["scope", (node) => [node.scope ?? ""]],
  ["finding", (node) => (node.findings ?? []).map(String)],
  ...["ep", "type", "is", "reason"].map((field) => [field, (node) => node.fields[field]]),
]);
// So that op:Conv leaves out ConvTranspose, and type:int8 leaves out uint8.
const WHOLE_WORD_FIELDS = ["op", "type", "finding"];

// The nodes that match, or null when there is nothing to search for.
export function searchNodes(nodes, query) {
  const terms = query.toLowerCase().split(/\s+/).map(parseTerm).filter((term) => term.choices.length);
  if (!terms.length) return null;
  const tests = terms.map((term) => termTest(nodes, term));
  return new Set(nodes.filter((node) => tests.every((test) => test(node))));
}

function parseTerm(word) {
  const text = word.replace(/^-/, "");
  const [, prefix, value] = text.match(/^(\w+):(?!:)(.*)$/) ?? [];
  const field = QUERY_FIELDS.has(prefix) ? prefix : null;
  return { field, negated: text !== word, choices: (field ? value : text).split(",").filter(Boolean) };
}

function termTest(nodes, { field, negated, choices }) {
  const read = QUERY_FIELDS.get(field) ?? ((node) => [node.name, node.op, ...node.outputs]);
  const tests = choices.map((choice) => {
    const equals = (node) => read(node).some((text) => text.toLowerCase() === choice);
    const contains = (node) => read(node).some((text) => text.toLowerCase().includes(choice));
    return WHOLE_WORD_FIELDS.includes(field) && nodes.some(equals) ? equals : contains;
  });
  return (node) => tests.some((test) => test(node)) !== negated;
}
