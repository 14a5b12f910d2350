import numpy as np
import pytest

from tests.runtime.rewrites.support import fusions, ops, plan_checked, plan_text

MATRICES = {"w": (3, 3), "w2": (3, 3), "w3": (3, 3), "b": (3,)}


@pytest.mark.parametrize(
    ("nodes", "rule", "expected"),
    [
        ("e = Exp(v) r = Div(one, e) y = Mul(x, r)", "DivMulFusion", ["Exp", "Div"]),
        ("r = Relu(x) y = Clip(r, low, one)", "FuseReluClip", ["Clip"]),
        ('r = Relu(x) y = Clip(r, "", one)', "FuseReluClip", ["Clip"]),
        ("c = Less(x, v) n = Not(c) y = Where(n, x, v)", "NotWhereFusion", ["Less", "Where"]),
        ("p = Gemm<alpha=2.0, beta=3.0>(x, w) y = Sum(v, p)", "GemmSumFusion", ["Gemm"]),
        ("t = Transpose(x) y = Gemm<transB=1>(t, w, b)", "GemmTransposeFusion", ["Gemm"]),
        ("p = Gemm<transA=1>(x, w) y = Transpose(p)", "GemmTransposeFusion", ["Gemm"]),
        ("p = MatMul(x, w) y = Add(b, p)", "MatMulAddFusion", ["Gemm"]),
    ],
)
def test_a_pair_of_nodes_becomes_one(nodes, rule, expected):
    text = f"g (float[3,3] x, float[3] v) => (float[3,3] y) <float one = {{1}}, float low = {{-1}}> {{ {nodes} }}"
    plan = plan_checked(text, weights=MATRICES)
    assert ops(plan) == expected
    assert fusions(plan) == {rule: 1}
    assert plan.tensors["y"].shape == (3, 3)


LINEAR = "g (float[batch,5,3] x) => (float[batch,5,3] y) { p = MatMul(x, w) y = Add(p, b) }"


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ({}, ["MatMul", "Add"]),
        ({"dims": {"batch": 2}}, ["Reshape", "Gemm", "Reshape"]),
        ({"dims": {"batch": 2}, "ort": "1.20"}, ["MatMul", "Add"]),
    ],
)
def test_a_batched_matmul_becomes_a_gemm_only_when_its_shape_is_static(target, expected):
    assert ops(plan_checked(LINEAR, weights=MATRICES, **target)) == expected


@pytest.mark.parametrize(("level", "gemms"), [("basic", 0), ("extended", 4)])
def test_attention_projections_wait_for_the_extended_level(level, gemms):
    text = """g (float[1,5,3] x) => (float[1,5,3] y) {
        n = LayerNormalization(x, b, b)
        q = MatMul(n, w) k = MatMul(n, w2) v = MatMul(n, w3) qb = Add(q, b) kb = Add(k, b) vb = Add(v, b)
        mixed = Sum(qb, kb, vb) o = MatMul(mixed, w) ob = Add(o, b) y = Add(ob, n) }"""
    assert ops(plan_checked(text, weights=MATRICES, level=level)).count("Gemm") == gemms


@pytest.mark.parametrize(
    ("order", "expected"), [("a, b, c, d", ["SpaceToDepth"]), ("a, c, b, d", ["SpaceToDepth", "Gather"])]
)
def test_four_strided_slices_are_space_to_depth(order, expected):
    text = f"""g (float[1,3,4,4] x) => (float[1,12,2,2] y)
        <int64[2] s0 = {{0,0}}, int64[2] s1 = {{0,1}}, int64[2] s2 = {{1,0}}, int64[2] s3 = {{1,1}},
         int64[2] e = {{4,4}}, int64[2] axes = {{2,3}}, int64[2] by = {{2,2}}> {{
        a = Slice(x, s0, e, axes, by) b = Slice(x, s1, e, axes, by)
        c = Slice(x, s2, e, axes, by) d = Slice(x, s3, e, axes, by) y = Concat<axis=1>({order}) }}"""
    assert ops(plan_checked(text)) == expected


def test_two_label_encoders_are_one():
    plan = plan_text("""<ir_version: 10, opset_import: ["": 17, "ai.onnx.ml": 4]> g (int64[3] x) => (int64[3] y) {
        a = ai.onnx.ml.LabelEncoder<keys_int64s=[1,2], values_strings=["a","b"], default_string="c">(x)
        y = ai.onnx.ml.LabelEncoder<keys_strings=["a","c"], values_int64s=[7,8], default_int64=9>(a) }""")
    assert [node.attributes for node in plan.nodes] == [
        {"keys_int64s": "[1, 2]", "values_int64s": "[7, 9]", "default_int64": "8"}
    ]


def test_each_reader_gets_its_own_dequantize_even_with_optimization_off():
    text = "g (uint8[2] x) => (float[2] y) { [dq] d = DequantizeLinear(x, s) a = Abs(d) b = Neg(d) y = Add(a, b) }"
    plan = plan_checked(text, weights={"s": np.float32(2)}, level="disable")
    assert [node.origin for node in plan.nodes if node.op == "DequantizeLinear"] == [("dq",), ("dq",)]
