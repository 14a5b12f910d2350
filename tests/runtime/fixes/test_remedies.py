import numpy as np
import onnx
import pytest

from tests.runtime.fixes.support import assert_equal_in_ort, cured, fix_file, ops, saved
from tests.support import parse_proto, plan_for

POOL = "g (float[1,2,8,8] x) => (float[1,2,7,7] y) { r = Relu(x)  p = MaxPool <kernel_shape = [2, 2]> (r)  y = Neg(p) }"


def between(body, dtype="float", shape="4,8", constants=""):
    """`body` makes b of a, with nodes on either side, so that a fallback costs copies."""
    return f"g ({dtype}[{shape}] x) => ({dtype}[{shape}] y) {constants} {{ a = Abs(x)\n{body}\ny = Neg(b) }}"


def remedies(fix):
    return [step.remedy for step in fix.applied]


def planned_ops(model, **target):
    return [node.op for node in plan_for(model, **target).nodes]


def test_an_opset_gap_is_closed_at_the_nearest_opset(tmp_path):
    fix, written = cured(tmp_path, POOL, 22)
    assert (fix.before.copies, fix.after.opset, ops(written)) == (2, 21, ["Relu", "MaxPool", "Neg"])


def test_an_opset_gap_is_closed_upwards(tmp_path):
    assert cured(tmp_path, between("b = Sign(a)"), 11)[0].after.opset == 13


def test_closing_one_gap_does_not_open_another(tmp_path):
    """On 1.20 Reshape wants 20 or less, ReduceMax 19 or less, and Pad 18 or less."""
    constants = "<int64[2] s = {4, 8}, int64[4] p = {0, 0, 0, 7}, int64[1] k = {1}>"
    text = between("r = Reshape(a, s)\nm = ReduceMax(r, k)\nb = Pad(m, p)", constants=constants)
    assert cured(tmp_path, text, 21, ort="1.20", level="disable")[0].after.opset == 18


def test_a_model_too_new_for_the_release_is_made_to_load(tmp_path):
    fix, written = cured(tmp_path, between("b = Gelu(a)"), 22, ort="1.12")
    assert fix.before.session_fails
    assert (written.opset_import[0].version, written.ir_version) == (17, 8)


def test_an_ir_version_alone_is_lowered(tmp_path):
    fix, _ = cured(tmp_path, between("b = Relu(a)"), 17, ort="1.15")
    assert [step.text for step in fix.applied] == ["Moved from IR version 10 to 9."]


@pytest.mark.parametrize("body", ["b = Hardmax(a)", "b = Atan(a)", "b = Mean(a, x)"])
def test_an_op_without_a_kernel_is_decomposed(tmp_path, body):
    assert remedies(cured(tmp_path, between(body))[0]) == ["decompose"]


def test_a_decomposition_is_decomposed_in_its_turn(tmp_path):
    path = saved(tmp_path, between("b = Mish(a)"), 22)
    fix = fix_file(path, ep="dml", only=["decompose"])
    assert (fix.before.fallbacks, fix.after.fallbacks) == (1, 0)
    assert "Softplus" not in ops(onnx.load(fix.written[0]))


def test_a_new_op_is_decomposed_at_an_opset_where_its_parts_have_kernels(tmp_path):
    text = "g (float[1,2,3,4] x) => (float[1,2,3,4] y) { y = Attention(x, x, x) }"
    assert cured(tmp_path, text, 23, ep="dml")[0].after.opset < 23


def test_a_declined_attribute_is_written_another_way(tmp_path):
    text = """g (float[1,1,3,3] x, float[1,1,2,2] w) => (float[1,1,5,5] y) {
        r = Relu(x)  c = ConvTranspose <strides = [2, 2], pads = [0, 0, 1, 1]> (r, w)  y = Neg(c) }"""
    assert ops(cured(tmp_path, text)[1]) == ["Relu", "ConvTranspose", "Slice", "Neg"]


def test_a_quantized_bias_is_added_where_ort_does_not_quantize_it_again(tmp_path):
    text = """g (float[1,1,3,3] x) => (float[1,1,3,3] y)
        <float s = {0.1}, float t = {0.01}, int8 z = {0}, int8[1,1,1,1] k = {10}, int32[1] c = {43}> {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  w = DequantizeLinear(k, s, z)
        b = DequantizeLinear(c, t)  r = Conv(d, w, b)  p = QuantizeLinear(r, s, z)  y = DequantizeLinear(p, s, z) }"""
    assert ops(cured(tmp_path, text)[1]).count("DequantizeLinear") == 3


def test_a_batch_first_layer_that_stops_the_session_is_turned_round(tmp_path):
    text = """g (float[2,S,5] x, float[1,3,5] w, float[1,3,3] r) => (float[2,S,1,3] y) {
        y = RNN <hidden_size = 3, layout = 1> (x, w, r) }"""
    fix = fix_file(saved(tmp_path, text))
    assert fix.before.session_fails and not fix.after.session_fails
    assert ops(onnx.load(fix.written[0])) == ["Transpose", "RNN", "Transpose"]


def test_a_far_older_opset_is_not_the_cure_for_one_node(tmp_path):
    text = """g (float[2,3,4] x) => (int64[2,3,1] y) {
        a = Softmax <axis = 1> (x)  i = ArgMax <axis = 2> (a)  y = Neg(i) }"""
    fix, _ = cured(tmp_path, text, ort="1.20")
    assert (remedies(fix), fix.after.opset) == (["decompose"], 17)


def test_a_type_gap_is_closed_by_exact_casts(tmp_path):
    _, written = cured(tmp_path, between("b = Max(a, x)", "int8"), ort="1.20")
    assert ops(written) == ["Abs", "Cast", "Cast", "Max", "Cast", "Neg"]


@pytest.mark.parametrize(("source", "outcome"), [("uint8", "fixed"), ("uint32", "nothing_helps")])
def test_int64_is_narrowed_only_where_it_provably_fits(tmp_path, source, outcome):
    text = f"g ({source}[4] x) => (int64[1] y) {{ a = Cast <to = 7> (x)  b = Mul(a, a)  y = ReduceL1(b) }}"
    assert fix_file(saved(tmp_path, text), only=["narrow"]).outcome == outcome


NUMBERS = """<float half = {0.5}, float one = {1}, float two = {2}, float r = {0.70710678}, float e = {1e-5},
    float k = {0.044715}, float c = {0.79788456}, float minus = {-0.5}, float[8] s = {1, 2, 3, 4, 5, 6, 7, 8}>"""
ERF = "u = Mul(a, r)\nf = Erf(u)\n"
MEAN = "ReduceMean <axes = [-1]>"
VARIANCE = f"m = {MEAN} (a)\nd = Sub(a, m)\nq = Mul(d, d)\nv = {MEAN} (q)\nw = Add(v, e)\nt = Sqrt(w)\n"
SPELLINGS = [
    ("Gelu", ERF + "g = Add(f, one)\nh = Mul(g, half)\nb = Mul(a, h)"),
    ("Gelu", ERF + "g = Mul(f, a)\nh = Add(g, a)\nb = Div(h, two)"),
    (
        "FastGelu",
        "q = Mul(a, a)\nu = Mul(q, a)\nv = Mul(u, k)\nw = Add(a, v)\nz = Mul(w, c)\nt = Tanh(z)\ng = Add(t, one)\n"
        "h = Mul(a, g)\nb = Mul(h, half)",
    ),
    ("QuickGelu", "n = Neg(a)\np = Exp(n)\nd = Add(p, one)\nb = Div(a, d)"),
    ("LayerNormalization", VARIANCE + "b = Div(d, t)"),
    (
        "LayerNormalization",
        VARIANCE + "i = Reciprocal(t)\ng = Mul(i, s)\nh = Mul(a, g)\nn = Mul(m, g)\no = Sub(s, n)\nb = Add(h, o)",
    ),
    (
        "SimplifiedLayerNormalization",
        f"q = Mul(a, a)\nv = {MEAN} (q)\nw = Add(v, e)\ni = Pow(w, minus)\nn = Mul(a, i)\nb = Mul(s, n)",
    ),
]


@pytest.mark.parametrize("opset", [13, 17])
@pytest.mark.parametrize(("fused", "body"), SPELLINGS)
def test_a_pattern_is_respelled_so_that_it_fuses(tmp_path, fused, body, opset):
    _, written = cured(tmp_path, between(body, constants=NUMBERS), opset)
    assert planned_ops(written) == ["Abs", fused, "Neg"]
    assert {node.domain for node in written.graph.node} == {""}


def test_a_lookalike_is_not_respelled(tmp_path):
    body = "u = Mul(a, c)\nf = Erf(u)\ng = Add(f, one)\nh = Mul(g, half)\nb = Mul(a, h)"
    assert fix_file(saved(tmp_path, between(body, constants=NUMBERS))).outcome == "nothing_to_fix"


def test_what_qnn_would_take_for_a_gelu_is_respelled(tmp_path):
    body = ERF + "g = Add(f, one)\nh = Mul(g, two)\nb = Mul(a, h)"
    fix, written = cured(tmp_path, between(body, constants=NUMBERS), ep="qnn")
    assert planned_ops(written, ep="qnn") == ["Abs", "Gelu", "Mul", "Neg"]
    assert not fix.remaining


def test_ops_that_qnn_lacks_end_in_one_partition(tmp_path):
    text = between("s = Softsign(a)\nn = Neg(s)\nb = Sinh(n)", shape="N,8")
    assert cured(tmp_path, text, ep="qnn", dims={"N": 2})[0].after.partitions == 1


def test_dims_are_pinned_and_their_arithmetic_folded(tmp_path):
    text = """g (float[N,2,3] x) => (float[?,6] y) <int64[1] rest = {-1}> {
        n = Shape <end = 1> (x)  s = Concat <axis = 0> (n, rest)  y = Reshape(x, s) }"""
    _, written = cured(tmp_path, text, dims={"N": 4})
    assert ops(written) == ["Reshape"]
    assert [dim.dim_value for dim in written.graph.output[0].type.tensor_type.shape.dim] == [4, 6]


@pytest.mark.parametrize(("middle", "left"), [(7, ["Abs", "Cast", "Neg"]), (3, None)])
def test_only_casts_that_lose_nothing_are_dropped(tmp_path, middle, left):
    text = f"""g (int32[4] x) => (float[4] y) {{
        a = Abs(x)  w = Cast <to = {middle}> (a)  b = Cast <to = 1> (w)  y = Neg(b) }}"""
    fix = fix_file(saved(tmp_path, text), ep="qnn", only=["casts"])
    assert (ops(onnx.load(fix.written[0])) if fix.written else None) == left


def test_repeated_names_are_made_unique(tmp_path):
    model = parse_proto(between("b = Relu(a)"))
    for node in model.graph.node:
        node.name = "same"
    fix = fix_file(saved(tmp_path, model))
    assert [node.name for node in onnx.load(fix.written[0]).graph.node] == ["same", "same_2", "same_3"]


def test_a_layer_norm_with_a_tiny_epsilon_still_fuses_in_float16(tmp_path):
    body = VARIANCE.replace("Mul(d, d)", "Pow(d, two)") + "n = Div(d, t)\ng = Mul(n, s)\nb = Add(g, s)"
    fix = fix_file(saved(tmp_path, between(body, constants=NUMBERS.replace("1e-5", "1e-12"))), dtype="float16")
    assert [step.remedy for step in fix.applied] == ["dtype"]
    assert planned_ops(onnx.load(fix.written[0])) == ["Cast", "Abs", "LayerNormalization", "Neg", "Cast"]


def test_float16_keeps_the_harmful_nodes_and_the_interface(tmp_path):
    body = f"q = Mul(a, a)\nv = {MEAN} (q)\nt = Sqrt(v)\nb = Div(a, t)"
    path, feed = saved(tmp_path, between(body)), {"x": np.linspace(200, 400, 32, dtype=np.float32).reshape(4, 8)}
    assert fix_file(path).outcome == "nothing_to_fix"
    fix = fix_file(path, dtype="float16", given=feed)
    assert "for accuracy" in fix.applied[0].text
    written = onnx.shape_inference.infer_shapes(onnx.load(fix.written[0]))
    types = {value.name: value.type.tensor_type.elem_type for value in written.graph.value_info}
    assert (types["q"], types["a"]) == (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)
    assert_equal_in_ort(path, written, feed, tolerance=1e-2)
