import pytest

from tests.runtime.rewrites.support import ops, plan_checked


def split_heads(measured="x", axes="01", reshape="Reshape"):
    return f"""g (float[N,M,6] x, float[N,M] mask) => (float[?,?,2,3] y)
        <int64 i0 = {{0}}, int64 i1 = {{1}}, int64[1] front = {{0}}, int64[2] heads = {{2,3}}> {{
        s = Shape({measured}) g0 = Gather(s, i{axes[0]}) u0 = Unsqueeze(g0, front)
        g1 = Gather(s, i{axes[1]}) u1 = Unsqueeze(g1, front)
        target = Concat<axis=0>(u0, u1, heads) y = {reshape}(x, target) }}"""


@pytest.mark.parametrize(("text", "target"), [(split_heads(), "[0, 0, 2, 3]"), (split_heads("mask"), "[0, 0, 2, 3]")])
def test_a_target_built_from_the_same_dims_becomes_a_constant(text, target):
    plan = plan_checked(text)
    assert ops(plan) == ["Reshape"]
    assert plan.tensors["target"].value == target
    assert {entry.by for entry in plan.removed} == {"ReshapeFusion"}


def test_one_unknown_size_becomes_minus_one():
    text = """g (float[N,6] x) => (float[?,3] y) <int64[1] two = {2}, int64[1] three = {3}> {
        s = Shape<end=1>(x) rows = Mul(s, two) target = Concat<axis=0>(rows, three) y = Reshape(x, target) }"""
    assert plan_checked(text).tensors["target"].value == "[-1, 3]"


@pytest.mark.parametrize(
    ("text", "target"),
    [
        (split_heads(axes="10"), {}),
        (split_heads(reshape="Reshape<allowzero=1>"), {}),
        (split_heads("mask"), {"ort": "1.28"}),
        (split_heads(), {"ort": "1.24", "opset": 19}),
    ],
)
def test_other_targets_stay_computed(text, target):
    assert "Concat" in ops(plan_checked(text, **target))


@pytest.mark.parametrize(("size", "expected"), [("12", ["Reshape"]), ("N", ["Reshape", "Unsqueeze"])])
def test_reshapes_of_static_size_in_a_row_are_one(size, expected):
    text = f"""g (float[{size}] x) => (float[1,?,?] y) <int64[2] rows = {{1,-1}}, int64[1] front = {{0}}>
        {{ a = Reshape(x, rows) y = Unsqueeze(a, front) }}"""
    assert ops(plan_checked(text)) == expected
