import numpy as np
import pytest

from tests.runtime.rewrites.support import ops, plan_checked, plan_text


def on_cpu(plan):
    return [node.op for node in plan.nodes if node.ep == "cpu"]


ACTIVATIONS = """g (float[2,4] x) => (float[2,4] y) {
    a = Neg(x) b = Elu(a) c = Abs(b) d = Selu(c) e = Neg(d) f = ThresholdedRelu(e) y = Abs(f) }"""


def test_an_open_ended_kernel_stops_at_the_next_schema_version():
    assert not on_cpu(plan_checked(ACTIVATIONS, opset=21))
    plan = plan_checked(ACTIVATIONS, opset=22)
    assert on_cpu(plan) == ["Elu", "Selu", "ThresholdedRelu"]
    assert [(copy.tensor, copy.to_host, copy.bytes) for copy in plan.copies] == [
        (name, name in "ace", 32) for name in "abcdef"
    ]
    reason = plan.nodes[2].reason
    assert reason.code == "opset_gap"
    assert reason.text == "On the CPU: opset gap. The CUDA Elu kernel covers opsets 6-21; this model uses opset 22."


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("y = ArgMax<select_last_index=1>(x)", "select_last_index"),
        ("y = ConvTranspose<pads=[0,1]>(x, x)", "unequal"),
        ('y = ConvTranspose<auto_pad="SAME_UPPER">(x, x)', "SAME_UPPER"),
        ("y = GRU<hidden_size=1>(x, x, x)", "linear_before_reset"),
        ("y = RNN<hidden_size=1, clip=1.0>(x, x, x)", "clip"),
        ('y = RNN<hidden_size=1, activations=["Relu"]>(x, x, x)', "relu"),
        ('y = LSTM<hidden_size=1>(x, x, x, "", "", "", "", x)', "peephole"),
    ],
)
def test_cuda_declines_some_attributes(node, words):
    (planned,) = plan_text(f"g (float[A,B,C] x) => (y) {{ {node} }}").nodes
    assert (planned.ep, planned.reason.code) == ("cpu", "declined")
    assert words in planned.reason.text


def test_shape_arithmetic_stays_on_the_host_and_names_its_seed():
    plan = plan_checked("""g (float[N,4] x) => (float[N,4] y) <int64 first = {0}> {
        a = Abs(x) [measure] s = Shape(a) n = Gather(s, first) f = Cast<to=1>(n) y = Mul(a, f) }""")
    assert on_cpu(plan) == ["Gather", "Cast"]
    assert [node.op for node in plan.nodes if node.shape_arithmetic and node.kind == "kept"] == [
        "Shape",
        "Gather",
        "Cast",
    ]
    cast = next(node for node in plan.nodes if node.op == "Cast")
    assert cast.reason.code == "host_preferred"
    assert "its input n is already on the host: it goes back to the Shape node measure" in cast.reason.text


def test_a_model_input_of_any_size_is_drawn_along_and_is_not_shape_arithmetic():
    plan = plan_checked("g (float[N] x) => (float[N] y) { s = Shape(x) f = Cast<to=1>(s) d = Div(x, f) y = Exp(d) }")
    assert [node.op for node in plan.nodes if node.ep == "cpu" and not node.shape_arithmetic] == ["Div", "Exp"]


@pytest.mark.parametrize(("size", "expected"), [(100, ["Gather"]), (101, [])])
def test_only_a_small_table_follows_a_shape_to_the_host(size, expected):
    text = "g (float[N] x) => (float[1] y) { s = Shape(x) y = Gather(table, s) }"
    assert on_cpu(plan_text(text, weights={"table": (size,)})) == expected


def test_an_ordinary_fallback_does_not_pull_its_readers_along():
    assert on_cpu(plan_text("g (float[2] x) => (float[2] y) { a = Hardmax(x) y = Neg(a) }")) == ["Hardmax"]


@pytest.mark.parametrize(
    ("outputs", "nodes", "copies"),
    [
        ("float[2] y", "y = Hardmax(x)", []),
        ("float[2] y, float[2] z", "y = Hardmax(x) z = Neg(x)", [("x", False)]),
        ("float[2] y, float[2] z", "a = Hardmax(x) y = Neg(a) z = Abs(a)", [("a", False)]),
        ("float[2] y, float[2] z, float[2] a", "a = Abs(x) y = Hardmax(a) z = Neg(a)", [("a", True)]),
        ("float[?] y", "size = Abs(n) y = Reshape(x, size)", [("size", True)]),
    ],
)
def test_a_tensor_is_copied_once_where_it_changes_sides(outputs, nodes, copies):
    plan = plan_checked(f"g (float[2] x, int64[1] n) => ({outputs}) {{ {nodes} }}", inputs={"n": np.array([2])})
    assert [(copy.tensor, copy.to_host) for copy in plan.copies] == copies


def test_a_body_gets_its_own_copy_of_what_it_reads_on_both_sides():
    plan = plan_checked("""g (float[2] x, bool c) => (float[2] y) { [choice] y = If(c) <
        then_branch = t () => (float[2] a) { h = Hardmax(x) a = Add(h, x) },
        else_branch = e () => (float[2] b) { b = Hardmax(x) }> }""")
    assert [(node.inputs, node.body) for node in plan.nodes if node.kind == "copy"] == [
        (("h",), "then_branch"),
        (("x",), "then_branch"),
    ]


def test_a_function_is_expanded_only_when_no_provider_has_a_kernel():
    plan = plan_checked("g (float[2] x) => (float[2] y) { [mish] a = Mish(x) y = Celu(a) }", opset=18)
    expanded = [(node.op, node.ep, node.origin) for node in plan.nodes if node.kind == "expanded"]
    assert expanded == [(op, "cuda", ("mish",)) for op in ("Softplus", "Tanh", "Mul")]
    assert on_cpu(plan) == ["Celu"]


def test_local_functions_are_inlined_with_their_attributes_and_defaults():
    plan = plan_checked("""<ir_version: 10, opset_import: ["": 18, "local": 1]>
        g (float[2] x) => (float[2] y) { [first] a = local.twice<slope=0.5>(x) [second] y = local.twice(a) }
        <domain: "local", opset_import: ["": 18, "local": 1]>
        twice <slope: float = 0.25> (p) => (q) { r = local.leak<slope: float = @slope>(p) q = Neg(r) }
        <domain: "local", opset_import: ["": 18]>
        leak <slope> (p) => (q) { q = LeakyRelu<alpha: float = @slope>(p) }""")
    leaks = [(node.origin, node.attributes["alpha"]) for node in plan.nodes if node.op == "LeakyRelu"]
    assert leaks == [(("first",), "0.5"), (("second",), "0.25")]
    assert plan.source.tensors["a"].shape == (2,)


def test_providers_are_asked_in_order_and_each_gives_its_reason():
    text = "g (float[1,1,4] x) => (float[1,1,4] y) { a = Conv(x, w) y = Elu(a) }"
    plan = plan_text(text, opset=22, weights={"w": (1, 1, 1)}, ep="dml,cuda")
    conv, elu = (node for node in plan.nodes if node.kind == "kept")
    assert (conv.ep, elu.ep) == ("cuda", "cpu")
    assert conv.reason.text.startswith("On CUDA: opset gap. The DirectML Conv")
    assert "DirectML Elu" in elu.reason.text
    assert "CUDA Elu" in elu.reason.text
    assert any("not checked against a real run" in caveat for caveat in plan.caveats)


def test_a_cpu_target_needs_no_reasons_or_copies():
    plan = plan_text(ACTIVATIONS, opset=22, ep="cpu")
    assert on_cpu(plan) == ops(plan)
    assert not any(node.reason for node in plan.nodes)
