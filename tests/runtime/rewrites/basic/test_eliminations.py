import pytest

from tests.runtime.rewrites.support import ops, plan_checked, plan_text

CONSTANTS = """<float zero = {0}, float one = {1}, float two = {2}, float[1,1,1] cube = {0}, int64[1] i0 = {0},
    int64[1] i1 = {1}, int64[1] i3 = {3}, int64[1] end = {9223372036854775807}, int64[3] deeper = {1, 1, 1},
    bool yes = {1}>"""


def between(middle, rank=2):
    """Abs, the nodes under test from a to b, and Neg."""
    return f"g (float[2,3] x) => (float[{','.join('?' * rank)}] y) {CONSTANTS} {{ a = Abs(x) {middle} y = Neg(b) }}"


@pytest.mark.parametrize(
    ("middle", "rule"),
    [
        ("b = Identity(a)", "EliminateIdentity"),
        ("b = Dropout(a)", "EliminateDropout"),
        ("b = Slice(a, i0, end)", "EliminateSlice"),
        ("b = Expand(a, i3)", "ExpandElimination"),
        ("b = Cast<to=1>(a)", "CastElimination"),
        ("b = Add(zero, a)", "NoopElimination"),
        ("b = Sub(a, zero)", "NoopElimination"),
        ("b = Mul(a, one)", "NoopElimination"),
        ("b = Div(a, one)", "NoopElimination"),
    ],
)
def test_a_node_that_does_nothing_is_removed_and_the_rule_is_named(middle, rule):
    plan = plan_checked(between(middle))
    assert ops(plan) == ["Abs", "Neg"]
    assert [entry.by for entry in plan.removed] == [rule]
    assert len(plan_text(between(middle), disabled=[rule]).nodes) == 3


@pytest.mark.parametrize(
    ("middle", "rank"),
    [
        ("b = Slice(a, i0, i3)", 2),
        ("b = Slice(a, i1, end)", 2),
        ("b = Expand(a, deeper)", 3),
        ("b = Sub(zero, a)", 2),
        ("b = Mul(a, two)", 2),
        ("b = Add(a, cube)", 3),
    ],
)
def test_a_node_that_may_do_something_stays(middle, rank):
    assert len(plan_checked(between(middle, rank), level="basic").nodes) == 3


def test_the_feeder_of_a_final_identity_writes_the_output_itself():
    plan = plan_checked("g (float[2] x) => (float[2] y) { a = Abs(x) y = Identity(a) }")
    assert [(node.op, node.outputs) for node in plan.nodes] == [("Abs", ("y",))]


def test_an_identity_between_two_outputs_stays():
    plan = plan_checked("g (float[2] x) => (float[2] a, float[2] y) { a = Abs(x) y = Identity(a) }")
    assert ops(plan) == ["Abs", "Identity"]


def test_a_cast_that_only_a_shape_reads_is_removed():
    assert ops(plan_checked("g (float[N] x) => (int64[1] y) { a = Cast<to=6>(x) y = Shape(a) }")) == ["Shape"]


def test_an_unsqueezed_constant_is_a_constant():
    text = "g (float[1,2] x) => (float[1,2] y) <float[2] w = {1, 2}> { a = Unsqueeze<axes=[0]>(w) y = Add(x, a) }"
    assert [entry.by for entry in plan_checked(text, opset=11).removed] == ["UnsqueezeElimination"]


def test_removing_a_training_dropout_is_a_warning():
    plan = plan_text(between("b = Dropout(a, zero, yes)"))
    assert ops(plan) == ["Abs", "Neg"]
    assert "changes_results" in [finding.code for finding in plan.findings]


@pytest.mark.parametrize(("ort", "count"), [("1.24", 3), ("1.25", 2)])
def test_older_releases_overlook_newer_versions_of_an_op(ort, count):
    assert len(plan_text(between("b = Dropout(a)"), opset=22, ep="cpu", ort=ort).nodes) == count
