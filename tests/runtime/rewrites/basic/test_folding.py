import tracemalloc

import onnx
import pytest

from tests.runtime.rewrites.support import build, ops, plan_checked, plan_text
from tests.support import plan_for


def test_shapes_that_folding_reveals_let_more_fold():
    text = """g (float[N,6] x) => (float[?,?] y) <int64[1] two = {2}, int64[2] scale = {2,1}, int64[2] parts = {1,2}> {
        s = Shape(x) more = Mul(s, scale) target = Div(more, parts) r = Reshape(x, target)
        t = Shape(r) ones = ConstantOfShape<value=float[1] {1}>(t) y = Max(r, ones) }"""
    assert len(plan_checked(text).nodes) > 2
    pinned = plan_checked(text, dims={"N": 4})
    assert ops(pinned) == ["Reshape", "Max"]
    assert pinned.tensors["y"].shape == pinned.source.tensors["r"].shape == (8, 3)


def test_large_results_are_right_when_the_engine_asks_for_them():
    text = "g (float[80,90] x) => (float[80,90] y) { t = Transpose(w) a, b = Split(t) d = Sub(a, b) y = Add(x, d) }"
    assert ops(plan_checked(text, weights={"w": (90, 160)})) == ["Add"]


@pytest.mark.parametrize(("side", "expected"), [(16_000, ["Add"]), (1_000_000, ["ConstantOfShape", "Neg", "Add"])])
def test_a_huge_constant_is_never_built(side, expected):
    text = f"""g (float x) => (float[?,?] y) <int64[2] size = {{{side},{side}}}>
        {{ c = ConstantOfShape(size) n = Neg(c) y = Add(x, n) }}"""
    plan_text(text)
    tracemalloc.start()
    plan = plan_text(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ops(plan) == expected
    assert peak < 10_000_000


def test_absent_weights_fold_all_the_same():
    proto = build("g (float[2,3] x) => (float[2,2] y) { t = Transpose(w) y = MatMul(x, t) }", weights={"w": (2, 3)})
    onnx.external_data_helper.set_external_data(proto.graph.initializer[0], "missing.bin")
    proto.graph.initializer[0].ClearField("raw_data")
    plan = plan_for(proto)
    assert ops(plan) == ["MatMul"]
    assert (plan.tensors["t"].shape, plan.tensors["t"].value, plan.model.weights_absent) == ((3, 2), None, True)


@pytest.mark.parametrize(
    "node",
    ["c = RandomUniformLike(w)", "c = DequantizeLinear(q, s)", "c = Gather(w, beyond)", "c = Neg(overridable)"],
)
def test_what_ort_leaves_for_run_time(node):
    text = f"""g (float[2] x, float[2] overridable = {{1,2}}) => (float[2] y)
        <float[2] w = {{1,2}}, uint8[2] q = {{1,2}}, float s = {{2}}, int64[2] beyond = {{5,6}}>
        {{ {node} y = Add(x, c) }}"""
    assert len(plan_text(text).nodes) == 2


def test_before_ir_version_4_a_weight_listed_as_an_input_is_constant():
    plan = plan_checked("""<ir_version: 3, opset_import: ["": 9]>
        g (float[2] x, float[2] w = {1,2}) => (float[2] y) { c = Neg(w) y = Add(x, c) }""")
    assert ops(plan) == ["Add"]
    assert plan.source.inputs == ("x",)


def test_an_if_on_a_constant_becomes_its_branch():
    plan = plan_checked("""g (float[2] x) => (float[2] y, float[2] k) <bool no = {0}> {
        [choice] y, k = If(no) <
            then_branch = t () => (float[2] a, float[2] a2) { [relu] a = Relu(x) [abs] a2 = Abs(x) },
            else_branch = e () => (float[2] b, float[2] c)
                { [neg] b = Neg(x) [two] c = Constant<value=float[2] {2,2}>() }> }""")
    assert [(node.name, node.parent, node.outputs) for node in plan.nodes] == [("neg", None, ("y",))]
    assert {entry.name for entry in plan.removed if entry.by == "ConstantFolding"} == {"choice", "relu", "abs"}


def test_duplicates_that_differ_only_in_spelling_are_merged():
    plan = plan_checked("""g (float[2] x) => (float[2] y) <float p = {2}, float q = {2}> {
        [a] a = Mul(x, p) [b] b = Mul(x, q) [c] c = Softmax(a) [d] d = Softmax<axis=-1>(b) [y] y = Add(c, d) }""")
    assert [sorted(node.origin) for node in plan.nodes] == [["a", "b"], ["c", "d"], ["y"]]
    assert not plan.removed


@pytest.mark.parametrize(
    "pair", ["a = Elu(x) b = Elu<alpha=2.0>(x)", "a = RandomNormalLike(x) b = RandomNormalLike(x)"]
)
def test_nodes_that_may_differ_are_not_merged(pair):
    assert len(plan_text(f"g (float[2] x) => (float[2] y) {{ {pair} y = Add(a, b) }}").nodes) == 3
