import numpy as np
import pytest

from tests.runtime.rewrites.qdq.pairs import pair
from tests.runtime.rewrites.shorthand import model, op_set, planned
from tests.runtime.rewrites.support import build, ops

X = "float[2, 3, 4, 5] x"
THERE, BACK = "Transpose<perm=[0, 2, 3, 1]>", "Transpose<perm=[0, 3, 1, 2]>"


def at_basic(body, inputs=X, ort=None, **options):
    return planned(model(inputs, body, **options), level="basic", ep="cpu", ort=ort)


def sandwich(node, last=BACK):
    return f"t = {THERE}(x) {node} y = {last}(r)"


@pytest.mark.parametrize(
    ("node", "opset"),
    [
        ("Relu(t)", 17),
        ("Gelu(t)", 20),
        ("Clip(t, 0.0, 0.5)", 17),
        ("Add(t, [1.0, 2.0, 3.0])", 17),
        ("Mul(t, 2.0)", 17),
        ("Mul(t, t)", 17),
        ("Sub(table, t)", 17),
        ("Concat<axis=-1>(t, t)", 17),
        ("Softmax(t)", 17),
        ("Softmax(t)", 11),
        ("ReduceMean<axes=[1, -2]>(t)", 17),
        ("ReduceSum(t, [-1])", 17),
        ("ArgMax<axis=3>(t)", 17),
        ("Pad(t, [0, 1, 2, 0, 0, 0, 1, 3])", 17),
        ("Pad<pads=[0, 1, 2, 0, 0, 0, 1, 3]>(t)", 10),
        ("Slice(t, [1, 0], [3, 2], [1, -1])", 17),
        ("Slice(t, [0, 1], [1, 3])", 17),
        ("Slice<starts=[1], ends=[3], axes=[2]>(t)", 9),
        ("Tile(t, [1, 2, 1, 3])", 17),
    ],
)
def test_a_transpose_passes_through_and_cancels(node, opset):
    plan = at_basic(sandwich(f"r = {node}"), opset=opset, table=(4, 5, 3))
    assert len(plan.nodes) == 1
    assert {removed.by for removed in plan.removed} == {"TransposeOptimizer"}


@pytest.mark.parametrize(
    ("node", "last"),
    [
        ("ReduceMax<axes=[1], keepdims=0>(t)", "0, 2, 1"),
        ("ArgMin<axis=1, keepdims=0>(t)", "0, 2, 1"),
        ("Gather<axis=2>(t, 1)", "0, 2, 1"),
        ("Unsqueeze(t, [1])", "0, 1, 4, 2, 3"),
    ],
)
def test_ops_that_change_the_rank(node, last):
    assert len(at_basic(sandwich(f"r = {node}", f"Transpose<perm=[{last}]>")).nodes) == 1


def test_squeeze_and_split():
    assert ops(at_basic(sandwich("r = Squeeze(t, [1])", "Transpose<perm=[0, 2, 1]>"), "float[2, 3, 1, 5] x")) == [
        "Squeeze"
    ]
    assert ops(at_basic(sandwich(f"r, s = Split<axis=1>(t) z = {BACK}(s)"), outputs="y, z")) == ["Split"]


def test_two_transposes_merge_and_both_are_remembered():
    (node,) = at_basic(f"t = {THERE}(x) y = {THERE}(t)").nodes
    assert len(node.origin) == 2


def test_cancelling_between_an_input_and_an_output_leaves_an_identity():
    assert ops(at_basic(f"t = {THERE}(x) y = {BACK}(t)")) == ["Identity"]


def test_nothing_moves_without_a_gain():
    assert ops(at_basic(f"t = {THERE}(x) y = Relu(t)")) == ["Transpose", "Relu"]
    assert ops(at_basic(sandwich("r = Add(t, z)"), f"{X}, float[2, 4, 5, 3] z")) == ["Transpose", "Add", "Transpose"]


def test_two_transposed_operands_leave_one_transpose():
    assert ops(at_basic(f"a = {THERE}(x) b = {THERE}(z) y = Add(a, b)", f"{X}, float[2, 3, 4, 5] z")) == [
        "Add",
        "Transpose",
    ]


def test_a_small_operand_is_worth_transposing():
    assert op_set(at_basic(sandwich("r = Add(t, z)"), f"{X}, float[3] z")) == "Add Transpose Unsqueeze"
    plan = at_basic(sandwich("s = Transpose<perm=[1, 0]>(z) r = Add(t, s)"), f"{X}, float[3, 5] z")
    assert op_set(plan) == "Add Transpose Unsqueeze"


def test_a_shared_constant_is_unchanged_for_its_other_reader():
    plan = at_basic(sandwich("r = Add(t, row) z = Mul(w, row)"), f"{X}, float[2, 3] w", outputs="y, z", row=(3,))
    assert op_set(plan) == "Add Mul"


def test_pads_that_are_not_constant_are_gathered():
    proto = model(f"{X}, int64[8] pads", sandwich("r = Pad(t, pads)"))
    assert ops(planned(proto, {"pads": np.array([0, 1, 2, 0, 0, 0, 1, 3])}, ep="cpu")) == ["Gather", "Pad"]


@pytest.mark.parametrize("attributes", ["", "<start=1, end=-1>"])
def test_the_shape_of_a_transpose_is_a_gather(attributes):
    assert ops(at_basic(f"t = {THERE}(x) y = Shape{attributes}(t)", "float[a, b, c, 5] x")) == ["Shape", "Gather"]


@pytest.mark.parametrize(("shape", "expected"), [("2, 3, 4, 1", ["Neg"]), ("1, 2, 3, 4", ["Neg", "Transpose"])])
def test_a_reshape_that_only_moves_ones_is_a_transpose(shape, expected):
    body = f"n = Neg(x) t = Transpose<perm=[0, 3, 1, 2]>(n) y = Reshape(t, [{shape}])"
    assert ops(at_basic(body, "float[2, 3, 4, 1] x")) == expected


def test_a_reshape_that_splits_axes_lets_it_through_in_recent_releases():
    body = sandwich("r = Reshape(t, [2, 2, 2, 5, 3])", "Transpose<perm=[0, 4, 1, 2, 3]>")
    assert ops(at_basic(body)) == ["Reshape"]
    assert len(at_basic(body, ort="1.24").nodes) == 3


def test_resize_lets_it_through_once_it_is_known_to_be_on_the_cpu():
    proto = model(X, sandwich('r = Resize(t, "", [1.0, 2.0, 2.0, 1.0])'))
    assert ops(planned(proto, ep="cpu")) == ["Resize"]
    assert len(planned(proto, ep="cuda").nodes) == 3


def test_bodies_are_optimized_too():
    branch = (
        f"g () => (float[2, 3, 4, 5] y{{0}}) {{{{ t{{0}} = {THERE}(x) r{{0}} = Neg(t{{0}}) y{{0}} = {BACK}(r{{0}}) }}}}"
    )
    text = f"g ({X}, bool c) => (y) {{ y = If<then_branch = {branch.format(1)}, else_branch = {branch.format(2)}>(c) }}"
    assert op_set(planned(build(text), ep="cpu")) == "If Neg Neg"


def test_quantized_units_stay_whole():
    body = pair("a", "x") + f"t = {THERE}(a)" + pair("b", "t") + "s = Sigmoid(b)" + pair("c", "s") + f"r = {BACK}(c)"
    plan = planned(model(X, body + pair("y", "r")), tolerance=0.04, ep="cpu")
    assert ops(plan) == ["QuantizeLinear", "QLinearSigmoid", "DequantizeLinear"]


def test_a_per_axis_weight_is_permuted_with_its_axis():
    body = sandwich("w = DequantizeLinear<axis=-1>(stored, [0.1, 0.2, 0.3]) r = Mul(t, w)")
    assert ops(at_basic(body, stored=np.arange(15, dtype=np.uint8).reshape(5, 3))) == ["DequantizeLinear", "Mul"]


def test_a_transpose_added_after_a_dequantize_becomes_a_unit():
    body = sandwich("w = DequantizeLinear(z, 0.5, 1u8) r = Mul(t, w)")
    plan = at_basic(body, f"{X}, uint8[1, 1, 5, 3] z")
    assert ops(plan) == ["DequantizeLinear", "Transpose", "QuantizeLinear", "DequantizeLinear", "Mul"]


def test_quantized_pooling_switches_layout_instead():
    pool = "r = com.microsoft.QLinearGlobalAveragePool(t, 0.5, 3u8, 0.5, 3u8)"
    assert ops(at_basic(f"t = {BACK}(x) {pool} y = {THERE}(r)", "uint8[1, 4, 5, 3] x")) == ["QLinearGlobalAveragePool"]


@pytest.mark.parametrize(
    ("later", "ort", "first"),
    [(THERE, "1.30", "Relu"), (THERE, "1.31", "Transpose"), (BACK, "1.31", "Relu")],
)
def test_recent_releases_push_into_a_fork_only_towards_a_transpose_that_cancels(later, ort, first):
    assert ops(at_basic(sandwich("r = Relu(t) z = Erf(r)", later), outputs="y, z", ort=ort))[0] == first


def test_the_cpu_pools_bytes_with_channels_last():
    proto = model("uint8[1, 4, 6, 3] x", f"t = {BACK}(x) y = MaxPool<kernel_shape=[2, 2]>(t)")
    assert ops(planned(proto, ep="cpu")) == ["NhwcMaxPool", "Transpose"]
