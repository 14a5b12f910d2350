"""Every op that is not host-only, on a strict stand-in for CuPy: the same results, and no wait for the device."""

import itertools

import numpy as np
import onnx_ir as ir
import pytest

from tests.runtime.devices.cuda.double.cupy_module import pretend_cupy
from tests.runtime.devices.cuda.double.machine import Machine
from tests.runtime.ops import conformance, test_microsoft, test_standard
from workbench.runtime.ops.arrays import values_trusted
from workbench.runtime.ops.registry import find_op

pytestmark = pytest.mark.kernels

# The first two answer on the host, and the third has no seed.
NOT_COMPARED = {"Shape", "Size", "Bernoulli"}
DATA_DEPENDENT_SHAPE = {"NonZero", "Compress"}


def single_nodes():
    """The node, opsets and inputs of each case that is one node over tensors."""
    for case in conformance.cases():
        graph = case.model.graph
        if len(graph.node) == 1 and all(value.type.HasField("tensor_type") for value in [*graph.input, *graph.output]):
            model = ir.serde.deserialize_model(case.model)
            values = dict(zip(model.graph.inputs, conformance.as_arrays(list(case.data_sets[0][0])), strict=True))
            yield model.graph[0], model.opset_imports, [values.get(value) for value in model.graph[0].inputs]
    tables = [value for module in (test_standard, test_microsoft) for value in vars(module).values()]
    for case in itertools.chain(*(table for table in tables if isinstance(table, list))):
        if hasattr(case, "text") and case.inputs[0].dtype != object:
            inputs = [None if value is None else np.asarray(value) for value in case.inputs]
            yield ir.serde.deserialize_node(case.node()), case.opsets(), inputs


def test_ops_keep_to_what_cupy_has(tmp_path):
    machine = Machine()
    cupy = pretend_cupy(machine, tmp_path)
    problems, checked = {}, set()
    for node, opsets, inputs in single_nodes():
        op = find_op(node, opsets)
        has_body = any(attribute.type == ir.AttributeType.GRAPH for attribute in node.attributes.values())
        if op is None or op.host_only or has_body or node.op_type in NOT_COMPARED:
            continue
        checked.add(node.op_type)
        try:
            placed = [
                value if value is None or slot in op.host_inputs else cupy.asarray(value)
                for slot, value in enumerate(inputs)
            ]
            machine.log.clear()
            with values_trusted():
                results = op.bind(node, cupy)(*placed)
            assert "D2H" not in machine.log or node.op_type in DATA_DEPENDENT_SHAPE, "it waits for the device"
            for actual, expected in zip(*map(_listed, (results, op.bind(node, np)(*inputs))), strict=True):
                conformance.assert_same(None if actual is None else actual.get(), expected, 1e-3, 1e-4)
        except Exception as error:
            problems[node.op_type] = repr(error)

    assert problems == {}
    assert len(checked) > 170


def _listed(results):
    return results if isinstance(results, tuple) else (results,)
