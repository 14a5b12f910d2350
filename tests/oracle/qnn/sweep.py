"""One-node models: each op by element type and rank, then by attribute. The node reads and writes the model's edges."""

import numpy as np
import onnx
from onnx import helper

_TYPES = {
    name: helper.np_dtype_to_tensor_dtype(np.dtype(name))
    for name in ("float32", "float16", "float64", "int8", "uint8", "int32", "uint32", "int64", "uint64", "bool")
}
_RANKS = [
    *((dtype, 3) for dtype in _TYPES),
    *(("float32", rank) for rank in (0, 1, 4, 5, 6)),
    ("int64", 0),
    ("int64", 5),
    ("bool", 5),
]
_UNARY = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Hardmax"
    " Identity IsInf IsNaN LeakyRelu Log LogSoftmax LpNormalization Mish Neg Not Reciprocal Relu Round Selu Shape"
    " Sigmoid Sign Sin Sinh Size Softmax Softplus Softsign Sqrt Tan Tanh ThresholdedRelu Transpose Flatten Trilu ArgMax"
    " ArgMin BitwiseNot RandomNormalLike RandomUniformLike Dropout Clip"
)
_BINARY = (
    "Add Sub Mul Div Pow Mod Max Min Sum Mean PRelu Equal Greater GreaterOrEqual Less LessOrEqual And Or Xor BitwiseAnd"
    " MatMul"
)
_REDUCTIONS = "Max Min Mean Sum Prod L1 L2 LogSum LogSumExp SumSquare"


def sweep():
    cases = (*_by_type_and_rank(), *_windows(), *_resizes(), *_attributes())
    return ((name, proto) for name, proto in cases if proto is not None)


def _case(label, op, *inputs, results=1, opset=21, shape=None, **attributes):
    """An input is a type and shape for a model input, an array for a constant, or None. ONNX may reject the case."""
    names = ["" if given is None else f"i{slot}" for slot, given in enumerate(inputs)]
    named = dict(zip(names, inputs, strict=True))
    node = helper.make_node(op, names, [f"o{slot}" for slot in range(results)], "n", **attributes)
    fed = [helper.make_tensor_value_info(name, _TYPES[v[0]], v[1]) for name, v in named.items() if type(v) is tuple]
    constants = [onnx.numpy_helper.from_array(v, name) for name, v in named.items() if type(v) is np.ndarray]
    graph = helper.make_graph([node], "g", fed, [], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    try:
        inferred = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except onnx.shape_inference.InferenceError:
        return f"{op} {label}", None
    model.graph.output.extend(inferred.graph.value_info)
    if shape:
        first = model.graph.output[0]
        first.CopyFrom(helper.make_tensor_value_info("o0", first.type.tensor_type.elem_type, shape))
    return f"{op} {label}", model


def _ints(*values):
    return np.array(values, np.int64)


def _ones(*shape):
    return np.ones(shape, np.float32)


def _floats(*shape):
    return "float32", list(shape)


def _indices(*shape):
    return "int64", list(shape)


def _by_type_and_rank():
    for dtype, rank in _RANKS:
        shape = [2] * rank
        x, label = (dtype, shape), f"{dtype} rank {rank}"
        yield from (_case(label, op, x) for op in _UNARY.split())
        yield from (_case(label, op, x, x) for op in _BINARY.split())
        yield _case(label, "Where", ("bool", shape), x, x)
        yield _case(label, "Reshape", x, _ints(-1))
        yield _case(label, "Unsqueeze", x, _ints(0))
        yield _case(label, "Expand", (dtype, [1] * rank), _ints(*(shape or [2])))
        if rank == 3:
            yield from (_case(f"{dtype} to {to}", "Cast", x, to=code) for to, code in _TYPES.items())
        if rank:
            yield from _along_an_axis(label, dtype, shape)


def _along_an_axis(label, dtype, shape):
    x = dtype, shape
    yield from (_case(label, f"Reduce{kind}", x, _ints(-1)) for kind in _REDUCTIONS.split())
    yield _case(label, "Squeeze", (dtype, [1, *shape[1:]]), _ints(0))
    yield _case(label, "Concat", x, x, axis=0)
    yield _case(label, "Split", x, _ints(1, 1), results=2)
    yield _case(label, "Slice", x, _ints(0), _ints(1), _ints(0))
    yield _case(label, "Tile", x, _ints(*shape))
    yield _case(label, "Pad", x, _ints(*[1] * 2 * len(shape)))
    yield _case(label, "CumSum", x, np.array(0))
    yield _case(label, "TopK", x, _ints(1), results=2)
    yield _case(label, "Gather", x, _indices(2))
    yield _case(label, "GatherElements", x, _indices(*shape))
    yield _case(label, "GatherND", x, _indices(2, 1))
    yield _case(label, "ScatterElements", x, _indices(*shape), x)
    yield _case(label, "ScatterND", x, _indices(2, 1), x)
    yield _case(label, "LayerNormalization", x, np.ones(2, dtype), np.ones(2, dtype))


def _windows():
    for axes in (1, 2, 3):
        x, kernel, twos, label = _floats(1, 4, *[8] * axes), [3] * axes, [2] * axes, f"{axes}d"
        for op in ("Conv", "ConvTranspose"):
            yield _case(label, op, x, _ones(4, 4, *kernel))
            yield _case(f"{label} dilated", op, x, _ones(4, 4, *kernel), dilations=twos)
            yield _case(f"{label} grouped", op, x, _ones(4, 2, *kernel), group=2)
            yield _case(f"{label} depthwise", op, x, _ones(4, 1, *kernel), group=4)
            yield _case(f"{label} runtime weight", op, x, _floats(4, 4, *kernel))
        for op in ("MaxPool", "AveragePool", "LpPool"):
            yield _case(label, op, x, kernel_shape=kernel)
            yield _case(f"{label} dilated", op, x, kernel_shape=kernel, dilations=twos)
            yield _case(f"{label} ceil", op, x, kernel_shape=kernel, strides=twos, ceil_mode=1)
        yield _case(f"{label} indices", "MaxPool", x, kernel_shape=kernel, results=2)
        yield _case(label, "GlobalAveragePool", x)
        yield _case(label, "GlobalMaxPool", x)
        yield _case(label, "BatchNormalization", x, *[_ones(4)] * 4)
        yield _case(f"{label} runtime stats", "BatchNormalization", x, *[_floats(4)] * 4)
        yield _case(label, "InstanceNormalization", x, _ones(4), _ones(4))
        yield _case(label, "GroupNormalization", x, _ones(4), _ones(4), num_groups=2)
        yield _case(label, "LRN", x, size=3)
        yield _case(f"{label} linear", "Resize", x, None, np.float32([1, 1, *twos]), mode="linear")


def _resizes():
    inputs = _floats(1, 4, 8, 8), None, np.float32([1, 1, 2, 2])
    for grid in ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "half_pixel_symmetric"):
        for mode in ("linear", "cubic"):
            yield _case(f"{mode} {grid}", "Resize", *inputs, mode=mode, coordinate_transformation_mode=grid)
        for rounding in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"):
            label = f"nearest {grid} {rounding}"
            yield _case(label, "Resize", *inputs, nearest_mode=rounding, coordinate_transformation_mode=grid)
    yield _case("channels", "Resize", *inputs[:2], np.float32([1, 2, 1, 1]))
    yield _case("antialias", "Resize", *inputs, mode="linear", antialias=1)


def _attributes():
    x, factors = _floats(1, 4, 8, 8), (_floats(4, 4), _ones(4, 5))
    yield _case("no bias", "Gemm", *factors)
    for label, bias in {"bias[N]": (5,), "bias[1,N]": (1, 5), "bias[M,N]": (4, 5), "bias scalar": ()}.items():
        yield _case(label, "Gemm", *factors, _ones(*bias))
    for label, given in {"alpha": 2.0, "beta .5": 0.5, "beta 0": 0.0, "transA": 1}.items():
        yield _case(label, "Gemm", *factors, _ones(5), **{label.split()[0]: given})
    yield _case("const 2d weight", "MatMul", _floats(1, 4, 4), _ones(4, 5))
    yield _case("runtime bounds", "Clip", x, _floats(), _floats())
    yield _case("const bounds", "Clip", x, _ones(), _ones())
    yield _case("runtime starts", "Slice", x, _indices(1), _ints(2), _ints(1), shape=[1, 2, 8, 8])
    yield _case("negative step", "Slice", x, _ints(-1), _ints(-99), _ints(1), _ints(-1))
    yield _case("empty result", "Slice", x, _ints(0), _ints(0), _ints(1))
    yield _case("runtime shape", "Reshape", x, _indices(2), shape=[4, 64])
    yield _case("allowzero", "Reshape", x, _ints(4, 64), allowzero=1)
    yield _case("runtime shape", "Expand", _floats(1, 4), _indices(2), shape=[4, 4])
    yield _case("runtime pads", "Pad", x, _indices(8), shape=[1, 4, 9, 9])
    yield _case("axes", "Pad", x, _ints(1, 1), None, _ints(2))
    yield _case("negative", "Pad", x, _ints(0, 0, -1, 0, 0, 0, 0, 0))
    yield from (_case(mode, "Pad", x, _ints(0, 0, 1, 1, 0, 0, 1, 1), mode=mode) for mode in ("reflect", "edge", "wrap"))
    yield _case("runtime axes", "ReduceSum", x, _indices(1), shape=[1, 1, 8, 8])
    yield _case("noop", "ReduceSum", x, noop_with_empty_axes=1)
    yield _case("const negative index", "Gather", x, np.array(-1), axis=1)
    yield _case("scalar index", "Gather", x, np.array(1), axis=1)
    yield _case("axis 1", "Softmax", x, axis=1)
    yield _case("opset 11 axis 1", "Softmax", x, axis=1, opset=11)
    yield _case("axis -2", "LayerNormalization", x, _ones(8, 8), axis=-2)
    yield _case("no bias", "LayerNormalization", x, _ones(8))
    yield _case("last index", "ArgMax", x, select_last_index=1)
    yield _case("smallest", "TopK", x, _ints(2), results=2, largest=0)
    yield _case("axis 1", "TopK", x, _ints(2), results=2, axis=1)
    yield _case("reverse", "CumSum", x, np.array(1), reverse=1)
    yield _case("exclusive", "CumSum", x, np.array(1), exclusive=1)
    yield from (_case("3 inputs", op, x, x, x) for op in ("Sum", "Max", "Min", "Mean"))
    yield _case("const exponent", "Pow", x, np.array(2, np.float32))
    yield _case("int exponent", "Pow", x, np.array(2))
    yield _case("fmod", "Mod", x, x, fmod=1)
    yield _case("zero-size", "Add", _floats(0, 4), _floats(0, 4))
    yield _case("zero-size part", "Concat", _floats(0, 4), _floats(2, 4), axis=0)
    yield _case("tanh", "Gelu", x, approximate="tanh")
    yield _case("const", "Range", np.array(0), np.array(4), np.array(1))
    yield _case("const", "ConstantOfShape", _ints(2, 2))
    yield _case("dynamic input", "Shape", _floats("n", 4))
    yield _case("static output", "NonZero", _floats(2, 2), shape=[2, 4])
    yield _case("const depth", "OneHot", _indices(3), np.array(4), np.float32([0, 1]))
    yield from (_case("float32", op, x, blocksize=2) for op in ("DepthToSpace", "SpaceToDepth"))
    yield _case("float32", "GridSample", x, _floats(1, 2, 2, 2))
    yield _case("float32", "DynamicQuantizeLinear", x, results=3)
    yield _case("float32", "CastLike", x, ("float16", [1]))
    for equation, shape in {"ij,jk->ik": (4, 4), "bhqd,bhkd->bhqk": (1, 2, 4, 4), "i,j->ij": (4,)}.items():
        yield _case(equation, "Einsum", _floats(*shape), _floats(*shape), equation=equation)
    for op, rows in {"LSTM": 8, "GRU": 6, "RNN": 2}.items():
        for direction, count in {"forward": 1, "bidirectional": 2}.items():
            weights = _ones(count, rows, 4), _ones(count, rows, 2)
            yield _case(direction, op, _floats(3, 1, 4), *weights, hidden_size=2, direction=direction)
    yield _case("4d", "Attention", x, x, x, opset=23)
    yield _case("float32", "RMSNormalization", x, _ones(8), opset=23)
    yield _case("4d", "RotaryEmbedding", x, _floats(1, 8, 4), _floats(1, 8, 4), opset=23)
