"""The models that the QNN plugin was asked about. Each suite yields names and ModelProtos."""

import itertools
import re

import numpy as np
import onnx

from tests.oracle.qnn.answers import HERE
from tests.oracle.qnn.sweep import sweep
from tests.support import parse_proto

_UNARY = (
    "Abs Atan Ceil Clip Cos Elu Exp Floor Gelu GlobalAveragePool GlobalMaxPool HardSigmoid LeakyRelu Log LogSoftmax"
    " LpNormalization Neg Reciprocal ReduceL2 ReduceMax ReduceMean ReduceMin ReduceSum Relu Round Selu Sigmoid Sign Sin"
    " Softmax Softplus Sqrt Tan Tanh"
)
_QUANTIZED = [
    *(f"{op}(a)" for op in _UNARY.split()),
    *(f"{op}(a, a)" for op in ("Add", "Div", "MatMul", "Max", "Min", "Mul", "Pow", "PRelu", "Sub", "Sum")),
    *(f"{op} <kernel_shape = [2, 2]> (a)" for op in ("AveragePool", "MaxPool")),
    *(f"{op} <blocksize = 2> (a)" for op in ("DepthToSpace", "SpaceToDepth")),
    "Concat <axis = 1> (a, a)",
    "CumSum(a, axis)",
    "Expand(a, twos)",
    "LRN <size = 3> (a)",
    "Tile(a, twos)",
]
_WEIGHTED = {"Conv": "4, 4, 1, 1", "InstanceNormalization": "4", "LayerNormalization": "4", "MatMul": "4, 4"}
_ACTIVATIONS_AND_WEIGHTS = (
    "uint8 uint8, uint8 int8, int8 int8, uint16 uint8, uint16 int8, uint16 int16, uint16 uint16, int16 int16,"
    " int16 int8"
)


def _model(text, opset=17):
    """Inputs whose names start with W become weights, and each node is named after its first result."""
    proto = parse_proto(text, opset)
    random = np.random.default_rng(0)
    for value in [value for value in proto.graph.input if value.name.startswith("W")]:
        tensor = value.type.tensor_type
        numbers = random.uniform(1, 4, [dim.dim_value for dim in tensor.shape.dim])
        array = numbers.astype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        proto.graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))
        proto.graph.input.remove(value)
    for node in proto.graph.node:
        node.name = f"{node.op_type}:{node.output[0]}"
    return proto


def _unit(step, activations, weights=""):
    """The step reads `a` and writes `b`, each quantized, well away from the model's edges."""
    return _model(
        f"""
        g (float[2, 4, 4, 4] x {weights}) => (float[?, ?, ?, ?] y)
        <float s = {{0.1}}, {activations} z = {{0}}, int64 axis = {{1}}, int64[4] twos = {{2, 1, 1, 1}}> {{
            n = Sin(x)  q = QuantizeLinear(n, s, z)  a = DequantizeLinear(q, s, z)
            {step}
            r = QuantizeLinear(b, s, z)  d = DequantizeLinear(r, s, z)  y = Sin(d)
        }}""",
        opset=21,
    )


def quantized():
    for call, dtype in itertools.product(_QUANTIZED, ("uint8", "int8", "uint16", "int16")):
        yield f"{re.match(r'[A-Za-z0-9]+', call)[0]} {dtype}", _unit(f"b = {call}", dtype)
    for (op, shape), types in itertools.product(_WEIGHTED.items(), _ACTIVATIONS_AND_WEIGHTS.split(", ")):
        activations, weights = types.split()
        bias = ("", "") if op == "MatMul" else ("c = DequantizeLinear(Wb, s)", ", c")
        step = f"w = DequantizeLinear(W, s)  {bias[0]}  b = {op}(a, w{bias[1]})"
        yield f"{op} {types}", _unit(step, activations, f", {weights}[{shape}] W, int32[4] Wb")


def probes():
    for text in re.split(r"\n\n+", (HERE / "probes.onnxtxt").read_text(encoding="utf-8")):
        if not text.startswith("#"):
            proto = _model(text)
            yield proto.graph.name, proto


SUITES = {"sweep": (sweep, "disable"), "quantized": (quantized, "basic"), "probes": (probes, "basic")}
"""Each suite, and the optimization level at which it is planned. Later levels change only what the CPU was left."""
