import pytest

from tests.runtime.rewrites.support import blockers, fusions, ops, plan_checked, plan_text

WEIGHTS = {
    "w": (4, 4, 3, 3),
    "bias": (4,),
    "column": (4, 1, 1),
    "row": (6,),
    "s": (4,),
    "o": (4,),
    "m": (4,),
    "v": (4,),
}
NORM = "BatchNormalization<epsilon=0.1>"


def image_model(nodes, outputs="float[1,?,?,?] y"):
    constants = "<float two = {2}, int64[8] ring = {0,0,1,1,0,0,1,1}, int64[8] channels = {0,1,0,0,0,0,0,0}>"
    return f"g (float[1,4,8,8] x) => ({outputs}) {constants} {{ {nodes} }}"


def basic(nodes, **target):
    return plan_checked(image_model(nodes), weights=WEIGHTS, level="basic", **target)


@pytest.mark.parametrize("conv", ["Conv(x, w)", "Conv(x, w, bias)"])
@pytest.mark.parametrize(
    ("follower", "rule"),
    [
        ("Add(c, column)", "ConvAddFusion"),
        ("Mul(c, column)", "ConvMulFusion"),
        ("Mul(c, two)", "ConvMulFusion"),
        (f"{NORM}(c, s, o, m, v)", "ConvBNFusion"),
    ],
)
def test_a_conv_takes_in_what_follows_it(conv, follower, rule):
    plan = basic(f"[conv] c = {conv} [next] y = {follower}")
    assert [(node.name, node.kind, node.origin) for node in plan.nodes] == [("conv", "fused", ("conv", "next"))]
    assert fusions(plan) == {rule: 1}


@pytest.mark.parametrize("follower", ["Add(c, row)", "Add(column, c)", "Add(c, two)"])
def test_only_a_second_operand_with_one_value_a_channel_is_a_bias(follower):
    assert ops(basic(f"c = Conv(x, w) y = {follower}")) == ["Conv", "Add"]


@pytest.mark.parametrize(
    ("ort", "expected"), [("1.30", ["ConvTranspose", "BatchNormalization"]), ("1.31", ["ConvTranspose"])]
)
def test_a_grouped_conv_transpose_takes_in_its_batch_norm(ort, expected):
    text = image_model(f"c = ConvTranspose<group=2>(x, w, bias) y = {NORM}(c, s, o, m, v)")
    assert ops(plan_checked(text, weights=WEIGHTS | {"w": (4, 2, 3, 3)}, ort=ort)) == expected


def test_a_batch_norm_that_cannot_fold_says_why():
    text = image_model(f"c = Conv(x, w) y = {NORM}(c, s, o, m, v)", "float[1,4,6,6] y, float[1,4,6,6] c")
    assert blockers(plan_text(text, weights=WEIGHTS), "ConvBNFusion") == ["Conv's result is also a model output."]


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("p = Pad(x, ring) y = Conv<pads=[1,0,0,2]>(p, w)", ["Conv"]),
        ("p = Pad(x, ring) y = AveragePool<kernel_shape=[3,3]>(p)", ["AveragePool"]),
        ("p = Pad(x, ring) y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(p)", ["Pad", "AveragePool"]),
        ("p = Pad(x, ring) y = MaxPool<kernel_shape=[2,2]>(p)", ["Pad", "MaxPool"]),
        ("p = Pad(x, ring, two) y = Conv(p, w)", ["Pad", "Conv"]),
        ('p = Pad<mode="reflect">(x, ring) y = Conv(p, w)', ["Pad", "Conv"]),
        ("p = Pad(x, channels) y = AveragePool<kernel_shape=[3,3]>(p)", ["Pad", "AveragePool"]),
    ],
)
def test_a_ring_of_zeros_joins_the_window_after_it(nodes, expected):
    assert ops(basic(nodes)) == expected


def test_padding_a_max_pool_as_older_releases_do_is_a_warning():
    plan = plan_text(image_model("[pad] p = Pad(x, ring) [pool] y = MaxPool<kernel_shape=[2,2]>(p)"), ort="1.31")
    assert ops(plan) == ["MaxPool"]
    assert [finding.nodes for finding in plan.findings if finding.code == "changes_results"] == [("pad", "pool")]


@pytest.mark.parametrize(
    ("middle", "expected"),
    [
        ("b = Reshape(a, columns)", ["Gemm", "Reshape"]),
        ("r = Reshape(a, points) b = Transpose<perm=[0,2,1]>(r)", ["Gemm", "Reshape", "Transpose"]),
        (
            "r = Reshape(a, columns) b = Transpose<perm=[1,0,2]>(r)",
            ["MatMul", "Reshape", "Transpose", "BatchNormalization"],
        ),
    ],
)
def test_a_matmul_takes_in_a_batch_norm_of_its_columns(middle, expected):
    text = f"""g (float[4,5] x) => (float[?,?,?] y) <int64[3] columns = {{4,4,1}}, int64[3] points = {{2,2,4}}>
        {{ a = MatMul(x, w) {middle} y = {NORM}(b, s, o, m, v) }}"""
    assert ops(plan_checked(text, weights=WEIGHTS | {"w": (5, 4)}, disabled=["TransposeOptimizer"])) == expected
