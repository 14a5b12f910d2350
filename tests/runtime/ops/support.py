"""One node, written in ONNX text, run by its generic op and by a judge."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from tests.runtime.ops.conformance import assert_same
from workbench.runtime.ops.registry import find_op

_random = np.random.default_rng(0)


def floats(*shape, dtype=np.float32):
    return _random.standard_normal(shape).astype(dtype)


def positive(*shape):
    return _random.uniform(0.01, 0.05, shape).astype(np.float32)


def integers(*shape, dtype=np.uint8, below=None):
    low, high = (0, below - 1) if below else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return _random.integers(low, high, shape, dtype, endpoint=True)


def i64(*values):
    return np.array(values, np.int64)


def i32(*values):
    return np.array(values, np.int32)


def f32(*values):
    return np.array(values, np.float32)


@dataclass
class Case:
    """`text` is a node without its inputs, such as "y = Relu". An absent input is None."""

    text: str
    inputs: tuple
    opset: int = 21
    tolerance: float = 2e-5

    def node(self):
        names = ", ".join('""' if value is None else f"in{slot}" for slot, value in enumerate(self.inputs))
        return onnx.parser.parse_node(f"{self.text} ({names})")

    def opsets(self):
        return {"": self.opset, "com.microsoft": 1, "ai.onnx.ml": 3}

    def model(self):
        """The first input is fed. The others are initializers, as several of ONNX Runtime's kernels demand."""
        node, first = self.node(), self.inputs[0]
        fed = helper.make_tensor_value_info("in0", helper.np_dtype_to_tensor_dtype(first.dtype), first.shape)
        given = [(name, value) for name, value in zip(node.input, self.inputs, strict=True) if name][1:]
        weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in given]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        opsets = [helper.make_opsetid(*item) for item in self.opsets().items()]
        graph = helper.make_graph([node], "case", [fed], outputs, weights)
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def run(self):
        """The named outputs of the generic op, given read-only inputs with gaps between their elements."""
        node = ir.serde.deserialize_node(self.node())
        results = find_op(node, self.opsets()).bind(node, np)(*map(_awkward, self.inputs))
        results = results if isinstance(results, tuple) else (results,)
        return [result for result, output in zip(results, node.outputs, strict=True) if output.name]

    def onnxruntime_outputs(self):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(self.model().SerializeToString(), options)
        return session.run(None, {"in0": self.inputs[0]})

    def assert_matches_onnxruntime(self):
        self._assert_matches(self.onnxruntime_outputs())

    def assert_matches_reference(self):
        self._assert_matches(ReferenceEvaluator(self.model()).run(None, {"in0": self.inputs[0]}))

    def _assert_matches(self, outputs):
        for actual, expected in zip(self.run(), outputs, strict=True):
            if self.tolerance >= 1 and expected.dtype.kind in "iu":
                assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
                np.testing.assert_allclose(actual.astype(np.int64), expected, rtol=0, atol=self.tolerance)
            else:
                assert_same(actual, expected, self.tolerance, self.tolerance)


def case(text, *inputs, **options):
    return Case(text, inputs, **options)


def each(cases):
    """Parametrize a test by `case`."""
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.node().op_type)


def _awkward(value):
    if value is None:
        return None
    array = np.repeat(np.asarray(value)[..., None], 2, -1)[..., 0]
    array.flags.writeable = False
    return array
