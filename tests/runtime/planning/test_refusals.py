import contextlib

import pytest

from tests.runtime.planning.damage import damage
from tests.runtime.planning.random_graphs import random_model
from tests.runtime.rewrites.support import build, ops, plan_checked, plan_text
from tests.support import plan_for
from workbench.runtime.errors import ModelError, WorkbenchError

RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"


def errors(plan):
    return [finding for finding in plan.findings if finding.severity == "error"]


def test_a_model_too_new_for_the_release_names_the_first_that_loads_it_and_still_runs():
    plan = plan_checked(RELU, opset=22, ort="1.20")
    assert plan.session_fails == "The model imports ai.onnx opset 22, and ORT 1.20.2 loads up to 21."
    assert [(finding.code, finding.fixed_in) for finding in errors(plan)] == [("opset_too_new", "1.21.1")]


def test_an_ir_version_too_new():
    assert [finding.code for finding in errors(plan_text(RELU, ort="1.17"))] == ["ir_too_new"]


def test_an_opset_newer_than_the_installed_onnx_is_planned_with_a_caveat():
    plan = plan_text(RELU, opset=999)
    assert ops(plan) == ["Relu"]
    assert "opset 999" in plan.session_fails
    assert any("installed onnx" in caveat for caveat in plan.caveats)


@pytest.mark.parametrize(
    ("nodes", "code", "words"),
    [
        ("d = Cast<to=11>(x) [n] h = Hardmax(d) y = Cast<to=1>(h)", "no_kernel_anywhere", "float64"),
        ("[n] y = acme.Sharpen(x)", "unknown_op", "acme.Sharpen"),
        ("[n] y = Mish(x)", "unknown_op", "at opset 17"),
        ("[n] y = Upsample(x, x)", "invalid_graph", "deprecated"),
        ("[n] y = Add(x, nowhere)", "invalid_graph", "nowhere"),
        ("[n] y = MatMul(x, x)", "invalid_graph", "ncompatible"),
        ("[n] y = Relu<slope=1>(x)", "invalid_graph", "slope"),
        ("[n] y = Less(x, x)", "invalid_graph", "it makes bool, and y is declared float32"),
        ("[n] y = com.microsoft.BiasGelu(x)", "invalid_graph", "input B is missing"),
        ("[n] y = RNN<hidden_size=3, layout=1>(x, x, x)", "kernel_fails", "layout=1"),
    ],
)
def test_a_faulty_node_is_a_finding_and_stays_in_the_plan(nodes, code, words):
    plan = plan_text(f"g (float[1,2,3] x) => (float[] y) {{ {nodes} }}")
    first = errors(plan)[0]
    assert (first.code, first.nodes, first.text) == (code, ("n",), plan.session_fails)
    assert words in first.text
    assert "n" in [node.name for node in plan.nodes]


def test_a_repeated_node_name():
    plan = plan_text("g (float[2] x) => (float[2] y) { [n] a = Abs(x) [n] y = Neg(a) }")
    assert [(finding.code, finding.nodes) for finding in errors(plan)] == [("duplicate_names", (plan.nodes[1].name,))]


def test_a_classifier_with_a_map_output_is_accepted():
    plan = plan_for(
        build("""<ir_version: 9, opset_import: ["": 17, "ai.onnx.ml": 3]>
        g (float[N,1] x) => (int64[N] label, seq(map(int64, float)) scores) {
            label, p = ai.onnx.ml.LinearClassifier<coefficients=[1.0,2.0], classlabels_ints=[0,1]>(x)
            scores = ai.onnx.ml.ZipMap<classlabels_int64s=[0,1]>(p) }""")
    )
    assert plan.session_fails is None
    assert [node.ep for node in plan.nodes] == ["cpu", "cpu"]


def test_a_mistyped_dim_lists_the_real_ones():
    with pytest.raises(WorkbenchError, match=r"no dim named 'bach'\. Its dims are batch and length"):
        plan_text("g (float[batch,length] x) => (y) { y = Relu(x) }", dims={"bach": 1})


def test_a_damaged_graph_never_crashes_the_planner():
    refused = 0
    for seed in range(300):
        proto = random_model(seed, steps=3)
        damage(proto, seed)
        with contextlib.suppress(ModelError):
            refused += plan_for(proto, ep=("cuda", "cpu")[seed % 2]).session_fails is not None
    assert refused > 100
