import numpy as np
import pytest

from tests.runtime.rewrites.shorthand import blocker, model, op_set, planned
from tests.runtime.rewrites.support import ops

SILU = "s = Sigmoid(x) a = Mul(x, s) "


@pytest.mark.parametrize("body", ["s = Sigmoid(x) y = Mul(s, x)", "m = Mul(1.702, x) s = Sigmoid(m) y = Mul(x, s)"])
def test_quick_gelu(body):
    assert ops(planned(model("float[b, 8] x", body))) == ["QuickGelu"]


def test_a_sigmoid_that_gates_another_tensor_is_no_near_miss():
    plan = planned(model("float[b, 8] x, float[b, 8] z", "s = Sigmoid(z) y = Mul(x, s)"))
    assert (ops(plan), plan.near_misses) == (["Sigmoid", "Mul"], ())


def test_a_shared_sigmoid_blocks():
    assert "model output" in blocker(planned(model("float[b, 8] x", SILU, "a, s")), "QuickGeluFusion")


@pytest.mark.parametrize(
    ("target", "expected"),
    [({}, ["SwiGLU"]), ({"ep": "cpu"}, ["QuickGelu", "Mul"]), ({"ort": "1.31"}, ["QuickGelu", "Mul"])],
)
def test_swiglu_is_for_recent_cuda(target, expected):
    assert ops(planned(model("float[b, 8] x, float[b, 8] up", SILU + "y = Mul(up, a)"), **target)) == expected


def test_swiglu_keeps_the_gates_alpha():
    body = "m = Mul(1.702, x) s = Sigmoid(m) a = Mul(x, s) y = Mul(a, up)"
    assert ops(planned(model("float[b, 8] x, float[b, 8] up", body))) == ["SwiGLU"]


def test_swiglu_needs_shapes_that_are_provably_equal():
    inputs = {"x": np.ones((2, 8), "f"), "up": np.ones((2, 8), "f")}
    plan = planned(model("float[?, 8] x, float[?, 8] up", SILU + "y = Mul(a, up)"), inputs)
    assert "[?, 8] and [?, 8]" in blocker(plan, "SwiGluFusion")


@pytest.mark.parametrize(
    ("bias", "opset", "axis"),
    [("2, 3, 4, 5", 17, -1), ("1, 1, 4, 5", 17, 3), ("2, 1, 1, 5", 17, -1), ("4, 5", 17, -1), ("2, 1, 4, 5", 11, 2)],
)
def test_bias_softmax(bias, opset, axis):
    proto = model(f"float[2, 3, 4, 5] x, float[{bias}] m", f"s = Add(m, x) y = Softmax<axis={axis}>(s)", opset=opset)
    assert ops(planned(proto)) == ["BiasSoftmax"]
    assert ops(planned(proto, ep="cpu")) == ["Add", "Softmax"]


@pytest.mark.parametrize(("bias", "axis", "words"), [("2, 1, 4, 5", -1, "run of 1s"), ("4, 5", 2, "over axis 2")])
def test_bias_softmax_near_misses(bias, axis, words):
    plan = planned(model(f"float[2, 3, 4, 5] x, float[{bias}] m", f"s = Add(x, m) y = Softmax<axis={axis}>(s)"))
    assert words in blocker(plan, "BiasSoftmaxFusion")


def test_a_dropout_whose_mask_is_used_takes_its_bias_and_residual():
    body = "a = Add(x, bias) d, mask = Dropout(a) y = Add(d, x) z = Not(mask)"
    assert op_set(planned(model("float[b, 8] x", body, "y, z", bias=(8,)))) == "BiasDropout Not"


def test_squeeze_and_excitation_is_not_a_swiglu_near_miss():
    assert not planned(model("float[b, 8, 4] x, float[b, 8, 1] up", SILU + "y = Mul(a, up)")).near_misses
