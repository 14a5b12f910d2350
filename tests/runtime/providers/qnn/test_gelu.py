import math

import numpy as np
import pytest

from tests.runtime.providers.qnn.running import errors, run
from tests.runtime.rewrites.support import blockers, ops, plan_checked, plan_text

ENDINGS = {
    "half first": "p = Add(e, one)  m = Mul(x, half)  y = Mul(m, p)",
    "half last": "p = Add(one, e)  m = Mul(p, x)  y = Mul(m, half)",
    "half in the middle": "p = Add(e, one)  m = Mul(half, p)  y = Mul(x, m)",
    "half distributed": "p = Mul(e, half)  m = Add(p, half)  y = Mul(x, m)",
}


def gelu(ending=ENDINGS["half last"], scaling="Div(x, root)", half=0.5, one=1, root=2**0.5, results="float[4] y"):
    return f"""
        g (float[4] x, float[4] other) => ({results})
        <float half = {{{half}}}, float one = {{{one}}}, float root = {{{root}}}>
        {{ a = {scaling}  [erf] e = Erf(a)  {ending} }}"""


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(("scaling", "root"), [("Div(x, root)", 2**0.5), ("Mul(x, root)", 0.5**0.5)])
def test_every_arrangement_is_one_gelu(ending, scaling, root):
    plan = plan_checked(gelu(ENDINGS[ending], scaling, root=root), ep="qnn")

    (node,) = plan.nodes
    assert (node.op, node.ep, len(node.origin)) == ("Gelu", "qnn", 5)
    assert plan.findings == ()


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"half": 0.25}, "0.25 where Gelu has 0.5"),
        ({"one": 2}, "2 where Gelu has 1"),
        ({"root": 2}, "2 where Gelu has 1.4142"),
    ],
)
def test_wrong_constants_are_an_error_and_the_engine_computes_what_qnn_would(wrong, words):
    plan, results, _ = run(gelu(**wrong), x=np.full(4, 3, np.float32))

    (error,) = errors(plan)
    assert error.code == "wrong_gelu"
    assert words in error.text
    assert "would not run correctly" in plan.verdict
    np.testing.assert_allclose(results["y"], 1.5 * (1 + math.erf(3 / 2**0.5)), rtol=1e-5)


def test_a_rounded_root_is_right():
    assert errors(plan_text(gelu(root=1.414), ep="qnn")) == []


def test_a_gate_in_the_place_of_the_half_is_an_error():
    (error,) = errors(plan_text(gelu("p = Add(e, one)  m = Mul(x, p)  y = Mul(m, other)"), ep="qnn"))

    assert "not one constant" in error.text


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (gelu(results="float[4] y, float[4] e"), "Erf's result is also a model output."),
        (gelu("p = Add(e, one)  y = Mul(x, p)"), "It lacks the multiplication by 0.5."),
        (gelu("p = Add(e, one)  m = Mul(other, p)  y = Mul(m, half)"), "by another tensor"),
        (gelu(scaling="Mul(root, x)", root=0.5**0.5), "has the constant first"),
    ],
)
def test_a_near_miss_says_why_erf_fell_to_the_cpu(text, why):
    plan = plan_checked(text, ep="qnn")

    (erf,) = (node for node in plan.nodes if node.op == "Erf")
    assert erf.ep == "cpu"
    assert why in erf.reason.text
    assert why in blockers(plan, "QnnGeluFusion")[0]
    assert plan.findings[0].nodes == ("erf",)


def test_the_tanh_form_fuses_and_keeps_its_results():
    text = """
        g (float[2, 8] x) => (float[2, 8] y)
        <float k = {0.044715}, float c = {0.7978846}, float one = {1}, float half = {0.5}> {
            x2 = Mul(x, x)  x3 = Mul(x2, x)  a = Mul(x3, k)  b = Add(x, a)  d = Mul(b, c)
            t = Tanh(d)  u = Add(t, one)  v = Mul(x, u)  y = Mul(v, half)
        }"""

    assert ops(plan_checked(text, ep="qnn")) == ["Gelu"]
