import numpy as np
import pytest

from tests.runtime.rewrites.qdq.pairs import GRID, around, pair
from tests.runtime.rewrites.shorthand import model, op_set, planned
from tests.runtime.rewrites.support import ops

IMAGE = "float[1, 2, 4, 4] x"
PAIR = ["QuantizeLinear", "DequantizeLinear"]
POOL = "MaxPool<kernel_shape=[2, 2]>"


def at_basic(body, tolerance=1e-4, **options):
    return planned(model(IMAGE, body, **options), tolerance=tolerance, ep="cpu", level="basic")


def test_a_quantize_is_repeated_backwards_as_far_as_the_input():
    plan = at_basic(f"p = {POOL}(x) r = Reshape(p, [2, -1])" + pair("y", "r"))
    assert ops(plan) == [*PAIR, "MaxPool", *PAIR, "Reshape", *PAIR]


def test_a_dequantize_is_repeated_forwards_as_far_as_the_output():
    plan = at_basic(pair("a", "x") + f"p = {POOL}(a) y = Reshape(p, [2, -1])")
    assert ops(plan) == [*PAIR, "MaxPool", *PAIR, "Reshape", *PAIR]


def test_each_reader_gets_its_own_dequantize():
    plan = at_basic(pair("a", "x") + f"p = {POOL}(a) y = Neg(p) z = Abs(p)", outputs="y, z, p")
    assert (ops(plan).count("QuantizeLinear"), ops(plan).count("DequantizeLinear")) == (2, 4)


def test_propagation_stops_at_arithmetic_and_at_shared_tensors():
    body = f"n = Neg(x) p = {POOL}(n) z = Abs(n)" + pair("y", "p")
    assert op_set(at_basic(body, outputs="y, z")) == "Abs DequantizeLinear MaxPool Neg QuantizeLinear"


def test_a_repeated_int8_grid_without_a_zero_point_keeps_its_type():
    body = "a = DequantizeLinear(x, 0.5) r = Reshape(a, [-1]) y = Neg(r)"
    plan = planned(model("int8[2, 4] x", body, opset=21), {"x": np.arange(-4, 4, dtype=np.int8).reshape(2, 4)})
    assert [node.output_types for node in plan.nodes if node.op == "QuantizeLinear"] == [("int8",)]


def test_a_weights_dequantize_is_not_repeated():
    body = "a = DequantizeLinear([1, 2, 3, 4]u8, 0.5, 0u8) r = Reshape(a, [4, 1]) y = Add(x, r)"
    assert op_set(at_basic(body)) == "Add DequantizeLinear Reshape"


@pytest.mark.parametrize(("second", "tolerance"), [(GRID, 1e-6), ("0.02, 40u8", 0.04)])
def test_two_pairs_become_one(second, tolerance):
    assert ops(at_basic(pair("a", "x") + pair("y", "a", second), tolerance)) == PAIR


def test_pairs_of_different_types_both_stay():
    assert ops(at_basic(pair("a", "x") + pair("y", "a", "0.03125, 0i8"))) == PAIR * 2


@pytest.mark.parametrize(
    ("body", "expected"),
    [("y = QuantizeLinear(a, 0.5, 3u8)", ["Identity"]), ("y = QuantizeLinear(a, 0.25, 3u8)", PAIR[::-1])],
)
def test_a_dequantize_and_quantize_on_one_grid_cancel(body, expected):
    assert ops(planned(model("uint8[4] x", "a = DequantizeLinear(x, 0.5, 3u8) " + body), ep="cpu")) == expected


@pytest.mark.parametrize(
    ("weight", "options"),
    [
        ("", {"w": (3, 2, 1, 1)}),
        ("w = DequantizeLinear(stored, 0.01, 0i8)", {}),
        ("w = DequantizeLinear<axis=0>(stored, [0.01, 0.02, 0.03], [0, 0, 0]i8)", {}),
    ],
)
def test_float_weights_and_biases_are_quantized_so_that_the_conv_can_be(weight, options):
    stored = np.arange(-30, 30, 10, dtype=np.int8).reshape(3, 2, 1, 1)
    proto = model(IMAGE, around(f"{weight} r = Conv(a, w, bias)"), stored=stored, bias=(3,), **options)
    assert "QLinearConv" in ops(planned(proto, tolerance=0.04, ep="cpu"))
    assert "Conv" in ops(planned(proto, tolerance=0.04, ep="cpu", ort="1.20"))
