"""ONNX text whose operands may be literals: `Mul(x, 0.5)`, `Reshape(x, [0, -1])`, `QuantizeLinear(x, 0.1, 128u8)`."""

import ast
import re

import numpy as np
import onnx

from tests.runtime.rewrites import support

_LITERAL = re.compile(r"(?<![\w.])(\[[^\]]*\]|-?\d[\d.]*(?:e-?\d+)?)([ui](?:8|16|32)|f16)?")
_SUFFIXES = {"u8": "uint8", "i8": "int8", "u16": "uint16", "i16": "int16", "i32": "int32", "f16": "float16"}


def model(inputs, body, outputs="y", opset=17, floats="float32", **weights):
    """Keywords are initializers: arrays, or shapes to fill at random."""
    random = np.random.default_rng(1)
    for name, given in weights.items():
        if isinstance(given, tuple):
            weights[name] = random.uniform(-1, 1, given).astype(floats)

    def constant(literal):
        array = np.array(ast.literal_eval(literal[1]))
        name = f"literal{len(weights)}"
        weights[name] = array.astype(_SUFFIXES.get(literal[2]) or (floats if array.dtype.kind == "f" else "int64"))
        return name

    body = re.sub(r"\([^()]*\)", lambda operands: _LITERAL.sub(constant, operands[0]), body)
    proto = support.build(f"g ({inputs}) => ({outputs}) {{ {body} }}", opset, weights)
    # As old as the opset allows, so that old releases would load it.
    proto.ir_version = max(4, onnx.helper.find_min_ir_version_for(proto.opset_import[:1]))
    return proto


def planned(proto, inputs=None, tolerance=1e-4, **target):
    """The Plan, after checking that it gives onnxruntime's numbers for the unoptimized model."""
    plan = support.plan_proto_checked(proto, inputs, tolerance, **target)
    assert plan.session_fails is None
    return plan


def op_set(plan):
    """The planned op types in alphabetical order, as one string."""
    return " ".join(sorted(support.ops(plan)))


def blocker(plan, rule):
    """The rule's one near miss."""
    (only,) = support.blockers(plan, rule)
    return only
