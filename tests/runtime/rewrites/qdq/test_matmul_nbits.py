import ml_dtypes
import numpy as np
import pytest

from tests.runtime.rewrites.shorthand import blocker, model, planned
from tests.runtime.rewrites.support import ops

X = "float[3, 40] x"
RULE = "QDQSelectorActionTransformer"


def weight_only(dtype, attributes, scales, product="MatMul(x, w)", zero_point=True):
    random, limits = np.random.default_rng(3), ml_dtypes.iinfo(dtype)
    stored, zeros = (random.integers(limits.min, limits.max + 1, shape).astype(dtype) for shape in ((40, 5), scales))
    body = f"w = DequantizeLinear{attributes}(stored, scales{', zeros' if zero_point else ''}) y = {product}"
    steps = random.uniform(0.01, 0.02, scales).astype(np.float32)
    return model(X, body, opset=21, stored=stored, scales=steps, zeros=zeros, bias=(5,))


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8])
@pytest.mark.parametrize("zero_point", [True, False])
@pytest.mark.parametrize(("attributes", "scales"), [("<axis=0, block_size=16>", (3, 5)), ("", (5,)), ("", ())])
def test_weights_are_repacked(dtype, zero_point, attributes, scales):
    assert ops(planned(weight_only(dtype, attributes, scales, zero_point=zero_point), ep="cpu")) == ["MatMulNBits"]


def test_gemm_keeps_its_bias():
    assert ops(planned(weight_only(np.int8, "", (5,), "Gemm(x, w, bias)"), ep="cpu")) == ["MatMulNBits"]


@pytest.mark.parametrize(
    ("proto", "ort", "words"),
    [
        (weight_only(np.int8, "", (5,)), "1.24", "Before 1.25"),
        (weight_only(np.int8, "<axis=0>", (40,)), "1.32", "a scale for each row"),
        (weight_only(np.int8, "<axis=0, block_size=8>", (5, 5)), "1.32", "from 16 to 256"),
        (weight_only(np.int8, "", (5,), "Gemm<alpha=2.0>(x, w)"), "1.32", "scales its operands"),
    ],
    ids=["release", "axis", "block", "alpha"],
)
def test_near_misses(proto, ort, words):
    assert words in blocker(planned(proto, ep="cpu", ort=ort), RULE)
