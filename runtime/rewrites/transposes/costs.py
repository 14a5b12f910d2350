"""Whether pushing a Transpose through a node pays. A tensor's weight is its number of axes longer than 1."""

from collections.abc import Sequence

import onnx_ir as ir

from workbench.runtime.rewrites.matching import feeder, is_read_in_body
from workbench.runtime.rewrites.qdq.parameters import dequantizer_of
from workbench.runtime.rewrites.rules import Release
from workbench.runtime.rewrites.transposes.edits import plain_dequantizer
from workbench.runtime.rewrites.transposes.endings import ENDINGS
from workbench.runtime.rewrites.transposes.passages import PASSAGES, Passage
from workbench.runtime.rewrites.transposes.permutations import Perm, perm_of
from workbench.runtime.shapes.values import dims, is_constant

_UNKNOWN_RANK_WEIGHT = 5


class Costs:
    def __init__(self, nodes: Sequence[ir.Node], release: Release) -> None:
        self._release = release
        self._removable: dict[ir.Node, bool] = {}
        # The tensors from which a Transpose could be pushed on into another.
        self._promising: set[ir.Value | None] = set()
        for node in reversed(nodes):
            if node.op_type == "Transpose":
                self._promising.add(node.inputs[0])
            elif not self._promising.isdisjoint(node.outputs) and (passage := self.passage(node)):
                self._promising.update(node.inputs[slot] for slot in passage.slots(node))

    def passage(self, node: ir.Node) -> Passage | None:
        found = PASSAGES.get((node.domain, node.op_type))
        return found if found and found.since <= self._release else None

    def pays(self, node: ir.Node, slots: Sequence[int], perm: Perm, *, passes_on: bool) -> bool:
        cost = sum(self._input_cost(node, slot, perm) for slot in slots)
        if passes_on and self._promising.isdisjoint(node.outputs):
            cost += max(map(_weight, node.outputs))
        return cost < 0

    def _input_cost(self, node: ir.Node, slot: int, perm: Perm) -> int:
        value, plain = node.inputs[slot], plain_dequantizer(node, slot)
        if is_constant(plain.inputs[0] if plain else value):
            return 0
        source = feeder(node, slot)
        if dequantize := dequantizer_of(node, slot):
            source = feeder(feeder(dequantize, 0, "Squeeze") or dequantize, 0)
        if source is None or (earlier := perm_of(source)) is None:
            return _weight(value)
        return -_weight(value) if earlier == perm and self._may_vanish(source) else 0

    def _may_vanish(self, transpose: ir.Node) -> bool:
        """Every reader is of a kind that it can be pushed into."""
        if transpose not in self._removable:
            result = transpose.outputs[0]
            pushable = (
                (use.node.domain, use.node.op_type) in ENDINGS or self.passage(use.node) for use in result.uses()
            )
            self._removable[transpose] = not result.is_graph_output() and not is_read_in_body(result) and all(pushable)
        return self._removable[transpose]


def _weight(value: ir.Value | None) -> int:
    shape = dims(value)
    return _UNKNOWN_RANK_WEIGHT if shape is None else sum(dim != 1 for dim in shape)
