"""com.microsoft ops against ONNX Runtime's CPU kernels, or against their definition where it has none."""

import ml_dtypes
import numpy as np
import pytest

from tests.runtime.ops.support import case, each, f32, floats, i32, i64, integers, positive

TOKENS = floats(2, 5, 16)
IMAGE = floats(2, 4, 7, 6)
BYTES = integers(2, 4, 7, 6)
IN = np.float32(0.03), np.uint8(120)
OUT = np.float32(0.05), np.uint8(100)
ANGLES = floats(16, 8)
TURNS = np.cos(ANGLES), np.sin(ANGLES)


def ms(text, *inputs, **options):
    return case(text.replace(" = ", " = com.microsoft.", 1), *inputs, **options)


FUSED = [
    ms("y = Gelu", TOKENS),
    ms("y = BiasGelu", TOKENS, floats(16)),
    ms("y = FastGelu", TOKENS, floats(16)),
    ms("y = QuickGelu", TOKENS),
    ms("y = FusedMatMul<alpha=0.5, transB=1>", TOKENS, floats(3, 16)),
    ms("y = FusedMatMul<transA=1, transBatchA=1, transBatchB=1>", floats(5, 2, 3, 4), floats(5, 2, 3, 6)),
    ms('y = FusedGemm<transB=1, activation="LeakyRelu", activation_alpha=0.2>', floats(3, 4), floats(5, 4), floats(5)),
    ms('y = FusedConv<activation="Clip", activation_params=[-0.5, 1.0]>', IMAGE, floats(3, 4, 2, 2), floats(3)),
    ms('y = FusedConv<activation="Relu">', IMAGE, floats(4, 4, 1, 1), floats(4), IMAGE),
    ms('y, "", "", total = SkipLayerNormalization', TOKENS, floats(2, 5, 16), floats(16), floats(16), floats(16)),
    ms('y, "", "", total = SkipSimplifiedLayerNormalization', TOKENS, floats(5, 16), floats(16)),
    ms(
        "y, lengths, total = EmbedLayerNormalization",
        integers(2, 3, dtype=np.int32, below=9),
        integers(2, 3, dtype=np.int32, below=2),
        floats(9, 8),
        floats(6, 8),
        floats(2, 8),
        floats(8),
        floats(8),
        i32(1, 1, 0, 1, 1, 1).reshape(2, 3),
    ),
    ms("y = NhwcMaxPool<kernel_shape=[2, 2]>", BYTES),
    ms("y = ExpandDims", TOKENS, np.int32(-1)),
    ms("y = Inverse", floats(2, 3, 3), tolerance=1e-3),
]

QKV = floats(16, 48) / 4, floats(48)
MASKS = [
    None,
    i32(3, 5),
    i32(4, 5, 1, 2),
    (np.arange(5) < i32(2, 4)[:, None]).astype(np.int32),
    np.tril(np.ones((2, 5, 5), np.int32)),
]


def grouped(attributes, tokens, past, last, *extra):
    """Four query heads on two key heads of 16, with `last` the final position of each item."""
    new = [floats(len(last), tokens, size) for size in (64, 32, 32)]
    cache = [floats(len(last), 2, past, 16) for _ in "kv"]
    text = f"GroupQueryAttention<num_heads=4, kv_num_heads=2{attributes}>"
    return ms(f"y, k, v = {text}", *new, *cache, i32(*last), np.int32(max(last) + 1), *extra)


ATTENTION = [
    *(ms("y = Attention<num_heads=2>", TOKENS, *QKV, mask) for mask in MASKS),
    ms("y, present = Attention<num_heads=2, unidirectional=1>", TOKENS, *QKV, None, floats(2, 2, 2, 3, 8)),
    ms(
        "y = Attention<num_heads=2, qkv_hidden_sizes=[12, 12, 24], scale=0.2>",
        TOKENS,
        *QKV,
        None,
        None,
        floats(1, 2, 5, 5),
    ),
    ms(
        "y = QAttention<num_heads=2>",
        integers(2, 5, 16),
        integers(16, 48),
        floats(48),
        IN[0],
        np.float32(0.002),
        MASKS[3],
        IN[1],
        np.uint8(128),
        tolerance=1e-4,
    ),
    ms("y = MultiHeadAttention<num_heads=2>", TOKENS, floats(2, 5, 16), floats(2, 5, 8), floats(40), MASKS[3]),
    ms("y = MultiHeadAttention<num_heads=2>", TOKENS, floats(2, 2, 7, 8), floats(2, 2, 7, 8), floats(48)),
    ms(
        "y, k, v = MultiHeadAttention<num_heads=2, unidirectional=1>",
        *floats(3, 2, 5, 16),
        None,
        None,
        floats(2, 1, 5, 8),
        *floats(2, 2, 2, 3, 8),
    ),
    grouped("", 5, 0, [4, 4]),
    grouped(", softcap=2.0, scale=0.4", 1, 6, [6, 6]),
    grouped(", local_window_size=3", 4, 3, [6]),
    grouped(", smooth_softmax=1", 1, 3, [3]),
    grouped(", do_rotary=1", 4, 3, [6], *TURNS),
    grouped(", do_rotary=1, rotary_interleaved=1", 1, 3, [3], *TURNS, i64(9)[None], floats(1, 1, 1, 4), floats(4)),
    ms(
        "y, k, v = GroupQueryAttention<num_heads=4, kv_num_heads=2>",
        floats(1, 3, 128),
        None,
        None,
        None,
        None,
        i32(2),
        np.int32(3),
    ),
    ms("y = RotaryEmbedding", floats(2, 5, 32), i64(3), *TURNS),
    ms(
        "y = RotaryEmbedding<interleaved=1, rotary_embedding_dim=16, num_heads=2>",
        floats(2, 2, 3, 24),
        integers(2, 3, dtype=np.int64, below=16),
        *TURNS,
    ),
]


def nbits(bits, *extra):
    """K is 72, so the last of three blocks is part full."""
    return ms(
        f"y = MatMulNBits<K=72, N=6, bits={bits}, block_size=32>",
        floats(2, 3, 72),
        integers(6, 3, 4 * bits),
        positive(6, 3),
        *extra,
        tolerance=1e-4,
    )


QUANTIZED = [
    *(nbits(bits) for bits in (2, 4, 8)),
    nbits(4, integers(6, 2), None, floats(6)),
    nbits(4, 8 + floats(6, 3)),
    *(
        ms(f"y = MatMulBnb4<K=32, N=4, block_size=16, quant_type={kind}>", floats(3, 32), integers(64), floats(8))
        for kind in (0, 1)
    ),
    ms("y = GatherBlockQuantized<block_size=16>", integers(5, 24), i64(4, -1, 0, 9).reshape(2, 2), positive(5, 3)),
    ms("y = GatherBlockQuantized<block_size=16>", integers(5, 24), i64(1, 3), positive(5, 3), integers(5, 2)),
    ms("y = GatherBlockQuantized<block_size=16, bits=8>", integers(5, 32), i64(1, 3), positive(5, 2), integers(5, 2)),
    ms("y = DynamicQuantizeMatMul", TOKENS, integers(16, 6), positive(6), integers(6), floats(6)),
    ms(
        "y = MatMulIntegerToFloat",
        integers(2, 5, 16),
        integers(16, 6),
        IN[0],
        positive(6),
        IN[1],
        integers(6),
        floats(6),
    ),
    ms(
        "y = QGemm<transB=1, alpha=0.5>",
        integers(3, 16),
        *IN,
        integers(6, 16),
        positive(6),
        integers(6),
        i32(*range(6)),
    ),
    ms(
        "y, h, c = DynamicQuantizeLSTM<hidden_size=4>",
        floats(3, 1, 8),
        integers(1, 8, 16),
        integers(1, 4, 16),
        floats(1, 32),
        *[None] * 4,
        f32(0.004),
        integers(1),
        f32(0.004),
        integers(1),
        tolerance=1e-4,
    ),
    ms("y = QuantizeLinear", TOKENS, np.float32(0.001), np.int16(5)),
    ms("y = DequantizeLinear", BYTES, positive(4), integers(4)),
]

# ONNX Runtime's fixed-point kernels may round the other way.
REQUANTIZED = [
    ms(text, *inputs, tolerance=1)
    for text, *inputs in [
        ("y = QGemm", integers(3, 16), *IN, integers(16, 6), np.float32(0.003), np.uint8(128), i32(*range(6)), *OUT),
        ("y = QLinearAdd", BYTES, *IN, integers(6), *OUT, *OUT),
        ("y = QLinearMul", BYTES, *IN, integers(6), *OUT, *OUT),
        ("y = QLinearSigmoid", BYTES, *IN, np.float32(1 / 256), np.uint8(0)),
        ("y = QLinearLeakyRelu<alpha=0.2>", BYTES, *IN, *OUT),
        ("y = QLinearSoftmax<opset=13, axis=1>", BYTES, *IN, np.float32(1 / 256), np.uint8(0)),
        ("y = QLinearSoftmax<opset=11, axis=2>", BYTES, *IN, np.float32(1 / 256), np.uint8(0)),
        ("y = QLinearGlobalAveragePool<channels_last=1>", BYTES, *IN, *OUT),
        ("y = QLinearAveragePool<kernel_shape=[2, 3], pads=[1, 1, 0, 0], channels_last=1>", BYTES, *IN, *OUT),
        ("y = QLinearConcat<axis=1>", np.array(OUT[0]), OUT[1], BYTES, *IN, BYTES, *OUT),
        ("y = QLinearWhere", IMAGE > 0, BYTES, *IN, integers(6), *OUT, *OUT),
        (
            "y = QLinearConv<channels_last=1>",
            BYTES,
            *IN,
            integers(3, 6, 2, 2),
            positive(3) / 20,
            np.uint8(128),
            *OUT,
            i32(5, -900, 70),
        ),
    ]
]


@each(FUSED + ATTENTION + QUANTIZED + REQUANTIZED)
def test_matches_onnxruntime(case):
    case.assert_matches_onnxruntime()


def test_grouped_attention_writes_each_item_at_its_own_place_in_a_longer_cache():
    step = grouped(", do_rotary=1", 1, 9, [2, 6], *TURNS)
    output, keys, _ = step.run()

    changed = (keys != step.inputs[3]).any((1, 3))
    assert np.argwhere(changed).tolist() == [[0, 2], [1, 6]]
    np.testing.assert_allclose(output, step.onnxruntime_outputs()[0], atol=1e-5)


@pytest.mark.parametrize(("inner", "shape"), [(1, (2, 1, 7, 6)), (0, (1, 4, 7, 6)), (0, (6,))])
def test_bias_softmax_is_softmax_of_the_sum(inner, shape):
    bias = floats(*shape)
    axis = 3 if len(shape) == 1 else 2
    fused = ms(f"y = BiasSoftmax<axis={axis}, is_inner_broadcast={inner}>", IMAGE, bias)

    np.testing.assert_allclose(fused.run(), case(f"y = Softmax<axis={axis}>", IMAGE + bias, opset=11).run(), 1e-6)


def test_swiglu_follows_its_formula():
    gate, up = np.minimum(TOKENS[..., :8], 0.8), np.clip(TOKENS[..., 8:], -0.8, 0.8)
    (result,) = ms("y = SwiGLU<activation_alpha=1.7, activation_beta=1.0, limit=0.8>", TOKENS).run()
    np.testing.assert_allclose(result, gate / (1 + np.exp(-1.7 * gate)) * (up + 1), 1e-5)


def test_nbits_group_index_picks_the_scale_of_each_row():
    groups, scales = integers(32, dtype=np.int32, below=2), positive(3, 2)
    nines = np.full((3, 2, 8), 0x99, np.uint8)
    identity = np.eye(32, dtype=np.float32)
    (weight,) = ms("y = MatMulNBits<K=32, N=3, block_size=16>", identity, nines, scales, None, groups).run()
    np.testing.assert_array_equal(weight, scales.T[groups])


def test_chains_without_a_cpu_kernel_equal_their_parts():
    weight, bias, kernel = floats(16, 4), floats(4), floats(3, 2, 2, 6)
    shifted = TOKENS + TOKENS[0, 0]
    first = [np.moveaxis(tensor, -1, 1) for tensor in (IMAGE, kernel)]
    pairs = [
        (ms("y = BiasAdd", TOKENS, TOKENS[0, 0], TOKENS), shifted + TOKENS),
        (ms("y = BiasDropout", TOKENS, TOKENS[0, 0], TOKENS), shifted + TOKENS),
        (ms("y = BiasSplitGelu", TOKENS, TOKENS[0, 0]), shifted[..., :8] * ms("y = Gelu", shifted[..., 8:]).run()[0]),
        (ms("y = GemmFastGelu", TOKENS, weight, bias), ms("y = FastGelu", TOKENS @ weight, bias).run()[0]),
        (
            ms('y = FusedMatMulActivation<activation="Softmax">', TOKENS, weight),
            case("y = Softmax", TOKENS @ weight).run()[0],
        ),
        (ms("y = NhwcConv", IMAGE, kernel), np.moveaxis(case("y = Conv", *first).run()[0], 1, -1)),
    ]
    for fused, expected in pairs:
        np.testing.assert_allclose(fused.run()[0], expected, atol=1e-5, err_msg=fused.text)


def test_skip_group_norm_is_its_parts():
    skip, scale, shift = floats(2, 6), floats(6), floats(6)
    total = IMAGE + skip[:, None, None]
    (normal,) = case("y = GroupNormalization<num_groups=2>", np.moveaxis(total, -1, 1), scale, shift).run()

    results = ms("y, total = SkipGroupNorm<groups=2, activation=1>", IMAGE, scale, shift, skip).run()

    np.testing.assert_allclose(results, [np.moveaxis(normal / (1 + np.exp(-normal)), 1, -1), total], atol=1e-5)


def test_gather_block_quantized_is_dequantize_then_gather():
    data, scales = (integers(32, 3, dtype=np.int8) >> 4).astype(ml_dtypes.int4), positive(2, 3)
    (table,) = case("y = DequantizeLinear<axis=0, block_size=16>", data, scales).run()

    (rows,) = ms("y = GatherBlockQuantized<block_size=16, quantize_axis=0>", data, i64(20, 3), scales).run()

    np.testing.assert_array_equal(rows, table[[20, 3]])
