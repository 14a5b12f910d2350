"""What ONNX Runtime's CPU provider cannot judge."""

import math

import ml_dtypes
import numpy as np
import pytest

from tests.runtime.ops.support import case, each, f32, floats, i64, integers

GGUF = {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36, "iq4_nl": 18, "mxfp4": 17}
GGUF |= {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210}


@each(
    [
        case(
            f'y = DequantizePacked<format="gguf:{name}", shape=[3, {256 if "_k" in name else 32}]>',
            integers(3 * size) & 0xFB,
            opset=29,
        )
        for name, size in GGUF.items()
    ]
)
def test_gguf_blocks_decode_as_in_onnx(case):
    with np.errstate(over="ignore"):
        case.assert_matches_reference()


@pytest.mark.parametrize(("left", "right"), [(255, 127), (255, -128)])
def test_byte_products_do_not_saturate_or_round(left, right):
    a, b = np.full((1, 5001), left, np.uint8), np.full((5001, 1), right, np.int8)
    assert case("y = MatMulInteger", a, b).run()[0].item() == 5001 * left * right


def test_erf_is_exact_in_float64():
    x = np.linspace(-7, 7, 1001)
    np.testing.assert_allclose(case("y = Erf", x).run()[0], [math.erf(value) for value in x], rtol=1e-14)


def test_before_opset_7_an_operand_is_aligned_with_axis():
    x, bias = floats(2, 3, 3), floats(3)
    np.testing.assert_array_equal(case("y = Add<broadcast=1, axis=1>", x, bias, opset=6).run()[0], x + bias[:, None])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (case("y = Reshape<shape=[2, -1], consumed_inputs=[0]>", f32(1, 2), opset=1), f32(1, 2).reshape(2, 1)),
        (case('y = Cast<to="INT64">', f32(1.5, -2.5), opset=1), i64(1, -2)),
        (case("y = Pad<paddings=[1, 0], value=3.0>", f32(1), opset=1), f32(3, 1)),
        (case("y = Tile", f32(1, 2), f32(2), f32(0), opset=1), f32(1, 2, 1, 2)),
        (case("y = PRelu", -np.ones((1, 2, 2), np.float32), f32(1, 2), opset=6), f32(-1, -1, -2, -2).reshape(1, 2, 2)),
    ],
)
def test_first_opsets(old, new):
    np.testing.assert_array_equal(old.run()[0], new, strict=True)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize(
    "text", ["y = ReduceMean", "y = Softmax", "y = Gelu", "y = Sqrt", "y = GlobalAveragePool", "y = Relu", "y = Elu"]
)
def test_half_types_are_computed_in_float32_and_rounded_once(text, dtype):
    x = (np.abs(floats(1, 2, 4096)) + 40).astype(dtype)
    expected = case(text, x.astype(np.float32)).run()[0].astype(dtype)
    np.testing.assert_array_equal(case(text, x).run()[0], expected, strict=True)


def test_float16_overflow_is_not_hidden():
    x = np.full((1, 2), 300, np.float16)
    assert np.isinf(case("y = MatMul", x, x.T).run()[0]).all()


def test_random_ops_follow_their_distributions_and_seeds():
    x = np.full(20_000, 0.25, np.float32)
    normal = case("y = RandomNormalLike<mean=3.0, scale=2.0, seed=1.0>", x)
    (drawn,) = normal.run()
    (uniform,) = case("y = RandomUniformLike<low=2.0, high=4.0, seed=1.0>", x).run()
    (flips,) = case("y = Bernoulli<seed=1.0>", x).run()
    (classes,) = case("y = Multinomial<sample_size=20000, seed=1.0>", np.log(f32(0.2, 0.8))[None]).run()

    assert [drawn.mean(), drawn.std(), uniform.mean(), flips.mean(), classes.mean()] == pytest.approx(
        [3, 2, 3, 0.25, 0.8], rel=0.03
    )
    np.testing.assert_array_equal(normal.run()[0], drawn, strict=True)
