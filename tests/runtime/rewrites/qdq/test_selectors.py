import numpy as np
import pytest

from tests.runtime.rewrites.qdq.pairs import around, pair
from tests.runtime.rewrites.shorthand import blocker, model, op_set, planned
from tests.runtime.rewrites.support import ops

RULE = "QDQSelectorActionTransformer"
IMAGE = "float[1, 2, 4, 4] x"
STEP = 0.04
WEIGHT = np.arange(-16, 16, dtype=np.int8)
DEQUANTIZED = "w = DequantizeLinear(stored, 0.015625, 0i8) "
BIAS = "c = DequantizeLinear([40, -70]i32, 0.00048828125) "
CONV = DEQUANTIZED + BIAS + "r = Conv(a, w, c)"
KERNEL = WEIGHT[::8].reshape(2, 2, 1, 1)


def on_cpu(body, inputs=IMAGE, ort=None, **options):
    return planned(model(inputs, body, **options), tolerance=STEP, ep="cpu", ort=ort)


def inner(plan):
    """What is left between the first Q and the last DQ."""
    assert (ops(plan)[0], ops(plan)[-1]) == ("QuantizeLinear", "DequantizeLinear")
    return " ".join(ops(plan)[1:-1])


@pytest.mark.parametrize(
    "node",
    [
        "Reshape(a, [2, -1])",
        "Transpose<perm=[0, 2, 3, 1]>(a)",
        "Flatten(a)",
        "Gather<axis=1>(a, [1, 0])",
        "Slice(a, [1], [3], [2])",
        "Tile(a, [1, 1, 2, 1])",
        "Expand(a, [2, 2, 4, 4])",
        "Unsqueeze(a, [0])",
        "MaxPool<kernel_shape=[2, 2]>(a)",
        "ReduceMax<axes=[1]>(a)",
        'Resize(a, "", [1.0, 1.0, 2.0, 2.0])',
    ],
)
def test_ops_that_move_data_run_on_the_integers(node):
    plan = on_cpu(around(f"r = {node}"))
    assert inner(plan) == node.replace("<", "(").partition("(")[0]
    assert plan.nodes[1].output_types == ("uint8",)


def test_split_and_depth_to_space_run_on_the_integers():
    body = pair("a", "x") + "l, r = Split<axis=2>(a)" + pair("y", "l") + pair("z", "r")
    assert op_set(on_cpu(body, outputs="y, z")) == "DequantizeLinear DequantizeLinear QuantizeLinear Split"
    assert inner(on_cpu(around("r = DepthToSpace<blocksize=2>(a)"), "float[1, 4, 2, 2] x")) == "DepthToSpace"


def test_arg_max_needs_no_dequantizing():
    assert ops(on_cpu(pair("a", "x") + "y = ArgMax<axis=2>(a)")) == ["QuantizeLinear", "ArgMax"]


@pytest.mark.parametrize(
    "node",
    [
        "Sigmoid(a)",
        "LeakyRelu<alpha=0.2>(a)",
        "Softmax(a)",
        "GlobalAveragePool(a)",
        "AveragePool<kernel_shape=[2, 2]>(a)",
        "Add(a, a)",
        "Mul(a, a)",
        "Concat<axis=1>(a, a, a)",
    ],
)
def test_qlinear_ops(node):
    plan = on_cpu(around(f"r = {node}", after="0.02, 100u8"))
    assert inner(plan) == "QLinear" + node.replace("<", "(").partition("(")[0]


@pytest.mark.parametrize("number", ["-2.5", "0.0", "1.5"])
def test_where_has_its_number_quantized_first(number):
    assert inner(on_cpu(around(f"r = Where(c, a, {number})"), f"{IMAGE}, bool[4] c")) == "QLinearWhere"


def test_conv():
    plan = on_cpu(around(CONV), stored=KERNEL)
    assert inner(plan) == "QLinearConv"
    assert len(plan.nodes[1].origin) == 5


def test_nothing_is_selected_on_cuda():
    assert "Conv" in ops(planned(model(IMAGE, around(CONV), stored=KERNEL), tolerance=STEP))


def test_int8_pairs_become_uint8_first():
    plan = on_cpu(around(CONV, "0.03125, -5i8"), stored=KERNEL)
    assert inner(plan) == "QLinearConv"
    assert plan.nodes[0].output_types == ("uint8",)


@pytest.mark.parametrize("clamp", ["Relu(p)", "Clip(p, 0.0, 6.0)"])
def test_a_clamp_that_the_quantization_implies_is_dropped(clamp):
    body = around(CONV.replace("r =", "p =") + f" r = {clamp}", after="0.02, 0u8")
    assert inner(on_cpu(body, stored=KERNEL)) == "QLinearConv"


def test_a_clamp_that_matters_is_kept():
    plan = on_cpu(around("r = Relu(a)"))
    assert "covers -4 to 3.96875" in blocker(plan, "ReluQuantRewrite")


@pytest.mark.parametrize(
    ("product", "quantized", "floating"),
    [("MatMul(a, w)", "QLinearMatMul", "MatMulIntegerToFloat"), ("Gemm(a, w, c)", "QGemm", "QGemm")],
)
def test_products_with_quantized_and_float_results(product, quantized, floating):
    options = {"inputs": "float[3, 16] x", "stored": WEIGHT.reshape(16, 2)}
    operands = DEQUANTIZED + (BIAS if "c" in product else "")
    assert inner(on_cpu(around(f"{operands} r = {product}"), **options)) == quantized
    assert ops(on_cpu(pair("a", "x") + f"{operands} y = {product}", **options)) == ["QuantizeLinear", floating]


@pytest.mark.parametrize(
    ("body", "options", "words"),
    [
        (around("r = Flatten(a)", after="0.02, 100u8"), {}, "is not the constant one before it"),
        (around('r = Resize<mode="linear">(a, "", [1.0, 1.0, 2.0, 2.0])'), {}, "makes new values"),
        (around("r = Add(a, x)"), {}, "input 1 is not quantized"),
        (around("r = Sigmoid(a)"), {"outputs": "y, r"}, "more than its one QuantizeLinear"),
        (around("r = Sigmoid(a)", "0.001, 30000u16"), {"opset": 21}, "no quantized Sigmoid for uint16"),
        (around("r = Sigmoid(a)", after="0.001, 30000u16"), {"opset": 21}, "stored as uint8 and uint16"),
        (around(CONV.replace("0.00048828125", "0.001")), {}, "bias's scale is not"),
        (pair("a", "x") + CONV.replace("r =", "y ="), {}, "No QuantizeLinear follows"),
        (around(CONV, "0.03125, 0i8") + "z = Neg(a)", {"outputs": "y, z"}, "Its input is int8"),
        (around("p = Add(a, a) r = Relu(p)"), {}, "Relu follows Add"),
    ],
)
def test_near_misses(body, options, words):
    assert words in blocker(on_cpu(body, stored=KERNEL, **options), RULE)
