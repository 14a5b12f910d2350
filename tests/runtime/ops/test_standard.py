"""ai.onnx ops against ONNX Runtime, in the forms and old opsets that ONNX's node cases leave out."""

import itertools

import numpy as np

from tests.runtime.ops.support import case, each, f32, floats, i32, i64, integers, positive

IMAGE = floats(2, 4, 7, 9)
CUBE = floats(3, 4, 5)
SMALL = integers(3, 4, dtype=np.int32, below=20) - 10
LARGEST = np.iinfo(np.int64).max

SHAPES = [
    case("y = Squeeze<axes=[1]>", floats(3, 1, 1), opset=11),
    case("y = Unsqueeze<axes=[-1, 0]>", CUBE, opset=11),
    case("y = Reshape", floats(0, 4), i64(-1, 2, 2)),
    case("y = Expand", floats(3, 1), i64(2, 1, 4)),
    case("y = Shape<start=-9, end=-1>", CUBE),
    case("y = Tile", floats(), i64()),
    case("y = Concat<axis=-1>", floats(2, 0), floats(2, 0)),
    case("a, b = Split<axis=1, split=[1, 3]>", CUBE, opset=11),
    case("a, b, c = Split<axis=2, num_outputs=3>", CUBE),
    case("y = Slice<starts=[1], ends=[-1], axes=[2]>", CUBE, opset=9),
    *(
        case("y = Slice", CUBE, i64(start), i64(end), i64(2), i64(step))
        for start, end, step in [(-1, -LARGEST, -1), (-9, -LARGEST, -1), (9, 0, -2), (0, LARGEST, LARGEST), (3, 1, 1)]
    ),
    case('y = Pad<pads=[0, 1, 2, 0, 2, 1], mode="reflect">', CUBE, opset=10),
    case("y = Pad", CUBE, i64(-1, 2, 0, 1, -2, -1), np.float32(7)),
    case('y = Pad<mode="edge">', CUBE, i64(-1, 2, 0, 1, -2, 3)),
    case("y = Gather", i64(4, 5, 6), np.int64(-1)),
    case("y = Gather<axis=1>", CUBE, i32()),
    case("y = GatherElements<axis=1>", CUBE, integers(2, 6, 3, dtype=np.int64, below=4)),
    case("y = GatherND", CUBE, i64(2, -1, 0)),
    case("y = GatherND<batch_dims=2>", CUBE, integers(3, 4, 2, 1, dtype=np.int64, below=5)),
    case("y = ScatterND", CUBE, i64(1, 2), floats(5)),
    case("y = NonZero", SMALL > 0),
    case("y = OneHot<axis=0>", i64(0, -1, 7), np.int64(3), f32(-1, 2)),
    case("y = Range", np.array(10), np.int64(-3), np.int64(-4)),
    case("y = Range", np.array(0.1, np.float32), np.float32(1), np.float32(0.2)),
    case("y = Cast<to=8>", f32(1.5, 1e-9, np.nan, -np.inf, 3)),
    case("y = Cast<to=7>", np.array(["9007199254740993", "-4"], object)),
]

ARITHMETIC = [
    case("y = Div", SMALL, i32(3, -3, 7, -1)),
    case("y = Mod", SMALL, i32(3, -3, 7, -1)),
    case("y = Pow", SMALL, i64(0, 1, 2, 3)),
    case("y = Pow", CUBE, f32(3).reshape(1, 1, 1, 1)),
    case("y = Pow", CUBE, np.int64(3)),
    case("y = Clip<min=-0.5>", CUBE, opset=10),
    case("y = Erf", np.linspace(-6, 6, 4001, dtype=np.float32), tolerance=3e-7),
    *(case(f"y = {name}", floats()) for name in ("Erf", "Gelu", "Sigmoid", "Softplus", "Relu", "Elu", "ReduceSum")),
    *(case(f"y = {name}", f32(-1e4, -90, 0, 90, 1e4)) for name in ("Sigmoid", "Softplus", "Gelu", "Mish", "Softmax")),
    *(case(f"y = {name}", CUBE, opset=11) for name in ("Softmax", "LogSoftmax", "Hardmax")),
    *(
        case(f"y = {name}<alpha=0.5, beta=2.0>", CUBE, opset=9)
        for name in ("Affine", "ScaledTanh", "ParametricSoftplus")
    ),
    *(
        case(f"y = Reduce{name}<axes=[-1], keepdims=0>", SMALL, opset=11)
        for name in ("Sum", "Mean", "Max", "Prod", "L1", "L2")
    ),
    case("y = CumSum<exclusive=1, reverse=1>", SMALL, np.int64(1)),
    case("v, i = TopK<k=2>", CUBE, opset=9),
    case("y = MatMul", SMALL, SMALL.T),
    case("y = MatMul", i64(2**40 + 1, 1)[None], i64(2**20 + 1, 1)[:, None]),
    case("y = MatMul", floats(2, 3, 0), floats(0, 4)),
    case("y = MatMul", floats(2, 3, 64, dtype=np.float16), floats(64, 5, dtype=np.float16), tolerance=2e-3),
    case("y = MatMulInteger", np.full((2, 3000), 255, np.uint8), np.full((3000, 3), 253, np.uint8)),
    case(
        "y = MatMulInteger",
        integers(2, 3, 700),
        integers(700, 5),
        np.uint8(3),
        integers(5),
    ),
    case("y, scale, zero = DynamicQuantizeLinear", np.zeros(4, np.float32)),
    case('y = Einsum<equation="bij,bkj->bik">', CUBE, CUBE),
]

LAYERS = [
    case(
        "y = Conv<group=2, strides=[2, 1], dilations=[1, 2], pads=[1, 0, 2, 3]>", IMAGE, floats(6, 2, 3, 2), floats(6)
    ),
    case('y = Conv<group=4, auto_pad="SAME_LOWER", strides=[2, 2]>', IMAGE, floats(8, 1, 4, 4)),
    case("y = Conv<pads=[5, 5]>", floats(1, 32, 9000), floats(2, 32, 11), tolerance=1e-4),
    case("y = Conv", floats(1, 2, 4, 5, 6), floats(3, 2, 2, 3, 1)),
    case("y = Conv", floats(0, 2, 4), floats(3, 2, 2)),
    case(
        "y = ConvTranspose<group=2, strides=[2, 3], pads=[1, 0, 0, 2], output_padding=[1, 2]>",
        IMAGE,
        floats(4, 3, 3, 4),
        floats(6),
    ),
    case('y = ConvTranspose<auto_pad="SAME_LOWER", strides=[2, 2]>', IMAGE, floats(4, 1, 3, 3)),
    case("y = ConvTranspose<output_shape=[14, 18], strides=[2, 2]>", IMAGE, floats(4, 1, 3, 3)),
    case(
        "y = ConvInteger<pads=[1, 1, 1, 1]>", integers(1, 64, 5, 5), integers(3, 64, 3, 3), np.uint8(9), np.uint8(130)
    ),
    case("y, i = MaxPool<kernel_shape=[3, 2], strides=[2, 2], pads=[1, 1, 1, 0], ceil_mode=1>", IMAGE),
    case("y, i = MaxPool<kernel_shape=[2, 2], storage_order=1>", IMAGE),
    case("y = MaxPool<kernel_shape=[3], pads=[1, 1]>", integers(1, 2, 9, dtype=np.int8)),
    case(
        "y = AveragePool<kernel_shape=[3, 3], strides=[3, 3], dilations=[2, 2], ceil_mode=1, count_include_pad=1>",
        IMAGE,
    ),
    case(
        "y = AveragePool<kernel_shape=[3, 3], strides=[4, 2], pads=[1, 1, 1, 1], ceil_mode=1, count_include_pad=1>",
        IMAGE,
        opset=11,
    ),
    case("y = ImageScaler<scale=0.5, bias=[1.0, 2.0, 3.0, 4.0]>", IMAGE, opset=8),
    case("y = Crop<border=[1, 2, 3, 1]>", IMAGE, opset=8),
    case("y = GlobalLpPool<p=3>", IMAGE),
    case("y = BatchNormalization<spatial=0>", CUBE, floats(4, 5), floats(4, 5), floats(4, 5), positive(4, 5), opset=7),
    case("y = SimplifiedLayerNormalization<axis=1>", CUBE, floats(4, 5)),
    case("y = LayerNormalization", (CUBE * 300).astype(np.float16), floats(5, dtype=np.float16), tolerance=2e-3),
    case(
        "y = MaxRoiPool<pooled_shape=[2, 3], spatial_scale=0.5>",
        IMAGE,
        f32(1, 2, 1, 15, 12, 0, -4, 3, 30, 5).reshape(2, 5),
    ),
    *(
        case(
            f'y = RoiAlign<output_height=2, output_width=3, mode="{mode}">',
            IMAGE,
            f32(1, 1, 8, 6, -3, 2, 12, 2.5).reshape(2, 4),
            i64(1, 0),
            opset=opset,
        )
        for mode, opset in [("avg", 10), ("avg", 16), ("max", 16)]
    ),
    case("y = STFT", floats(2, 50), np.int64(5), floats(16), np.int64(16)),
]

RESAMPLING = [
    *(
        case(f'y = Resize<mode="{mode}", coordinate_transformation_mode="{mapping}">', IMAGE, None, f32(1, 1, 0.6, 2.5))
        for mode in ("nearest", "linear", "cubic")
        for mapping in ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")
    ),
    *(
        case(f'y = Resize<mode="{mode}", antialias=1>', IMAGE, None, None, i64(2, 4, 3, 4))
        for mode in ("linear", "cubic")
    ),
    case('y = Resize<mode="linear">', floats(1, 2, 900), None, f32(1, 1, 1 / 300)),
    case("y = Resize", IMAGE, f32(1, 1, 0.6, 2.5), opset=10),
    case('y = Upsample<mode="linear">', IMAGE, f32(1, 1, 2, 3), opset=9),
    case("y = Upsample<scales=[1.0, 1.0, 2.0, 1.5]>", IMAGE, opset=7),
    *(
        case(
            f'y = GridSample<mode="{mode}", padding_mode="{padding}", align_corners={corners}>',
            IMAGE,
            2 * floats(2, 5, 6, 2),
            tolerance=1e-4,
        )
        for mode, padding, corners in itertools.product(
            ("nearest", "linear", "cubic"), ("zeros", "border", "reflection"), (0, 1)
        )
    ),
]


def recurrent(text, gates, *extra):
    weights = floats(2, 3 * gates, 4), floats(2, 3 * gates, 3), floats(2, 6 * gates)
    text = text.replace("<", '<hidden_size=3, direction="bidirectional", ')
    return case(text, floats(5, 3, 4), *weights, i32(5, 2, 0), floats(2, 3, 3), *extra)


RECURRENT = [
    recurrent(
        'y, h = RNN<activations=["LeakyRelu", "HardSigmoid"], activation_alpha=[0.1, 0.3], activation_beta=[0.4]>', 1
    ),
    recurrent("y, h = GRU<linear_before_reset=1>", 3),
    recurrent("y, h = GRU<clip=0.8>", 3),
    recurrent("y, h, c = LSTM<clip=0.8>", 4, floats(2, 3, 3), floats(2, 9)),
    recurrent("y, h, c = LSTM<input_forget=1>", 4, floats(2, 3, 3)),
]


@each(SHAPES + ARITHMETIC + LAYERS + RESAMPLING + RECURRENT)
def test_matches_onnxruntime(case):
    case.assert_matches_onnxruntime()
