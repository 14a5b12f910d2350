// One graph, source or planned, indexed for look-up. Its data is described in graph_data.py.

export class GraphData {
  constructor(choice, { nodes, tensors, layouts }) {
    this.choice = choice;
    this.nodes = nodes;
    this.layouts = layouts;
    // Maps, because a node or a tensor may well be called "constructor".
    this.byName = new Map(nodes.map((node) => [node.name, node]));
    this.tensors = new Map(tensors.map((tensor) => [tensor.name, tensor]));
    this.producers = new Map();
    this.readers = new Map();
    this.slowest = 0;
    for (const node of nodes) {
      this.slowest = Math.max(this.slowest, node.ms ?? 0);
      for (const tensor of node.outputs) this.producers.set(tensor, node);
      for (const tensor of new Set(node.inputs)) {
        if (!this.readers.has(tensor)) this.readers.set(tensor, []);
        this.readers.get(tensor).push(node);
      }
    }
  }

  get other() {
    return this.choice === "planned" ? "source" : "planned";
  }

  rows(hideArithmetic) {
    return (hideArithmetic && this.layouts.without_arithmetic) || this.layouts.everything;
  }

  // Matches are listed without lanes, as the nodes between them are missing.
  matching(matches) {
    return this.layouts.everything
      .filter((row) => matches.has(this.nodes[row.node]))
      .map(({ node }) => ({ node, lane: 0 }));
  }
}
