import numpy as np
import pytest

from tests.runtime.rewrites.shorthand import blocker, model, op_set, planned
from tests.runtime.rewrites.support import blockers, ops

AB = "float[2, 3, 4] a, float[2, 4, 5] b"
IMAGE = "float[1, 2, 5, 5] x"
DYNAMIC = """
    q, scale, zero = DynamicQuantizeLinear(x)
    i = MatMulInteger(q, w, zero, 120u8) f = Cast<to=1>(i) s = Mul(scale, 0.01) p = Mul(f, s) y = Add(bias, p)
"""
BYTES = np.arange(100, 132, dtype=np.uint8).reshape(8, 4)


@pytest.mark.parametrize(
    "body",
    [
        "p = MatMul(a, b) y = Div(p, 8.0)",
        "l = Mul(a, 0.5) r = Mul([3.0], b) p = MatMul(l, r) y = Mul(p, 0.1)",
        "p = MatMul(a, b) q = Mul(p, 2.0) y = Div(q, 3.0)",
    ],
)
def test_scales_become_alpha(body):
    assert ops(planned(model(AB, body))) == ["FusedMatMul"]


def test_a_scaled_operand_that_others_read_stays_for_them():
    assert op_set(planned(model(AB, "l = Mul(a, 0.5) y = MatMul(l, b)", "y, l"))) == "FusedMatMul Mul"


def test_a_number_divided_by_the_product_is_not_a_scale():
    assert ops(planned(model(AB, "p = MatMul(a, b) y = Div(8.0, p)"), tolerance=1e-2)) == ["MatMul", "Div"]


@pytest.mark.parametrize(
    ("shape", "perm", "expected"),
    [
        ("2, 5, 4", "0, 2, 1", ["FusedMatMul"]),
        ("4, 2, 5", "1, 0, 2", ["FusedMatMul"]),
        ("5, 2, 4", "1, 2, 0", ["FusedMatMul"]),
        ("5, 4, 2", "2, 1, 0", ["Transpose", "MatMul"]),
    ],
)
def test_transposes_become_flags(shape, perm, expected):
    proto = model(f"float[2, 3, 4] a, float[{shape}] b", f"t = Transpose<perm=[{perm}]>(b) y = MatMul(a, t)")
    assert ops(planned(proto)) == expected


def test_transposes_and_a_scale_meet_in_one_node():
    body = "l = Transpose(a) r = Transpose(b) p = MatMul(l, r) y = Mul(p, 0.5)"
    (node,) = planned(model("float[4, 3] a, float[5, 4] b", body)).nodes
    assert (node.op, len(node.origin)) == ("FusedMatMul", 4)


def test_a_cast_does_not_hide_the_transpose():
    body = "t = Transpose<perm=[0, 2, 1]>(b) c = Cast<to=1>(t) y = MatMul(a, c)"
    assert ops(planned(model("float[2, 3, 4] a, float16[2, 5, 4] b", body))) == ["Cast", "FusedMatMul"]


def test_directml_also_takes_the_softmax():
    proto = model(AB, "p = MatMul(a, b) q = Div(p, 8.0) y = Softmax(q)")
    assert ops(planned(proto, ep="dml")) == ["FusedMatMulActivation"]


@pytest.mark.parametrize(
    "activation", ["Relu", "Tanh", "LeakyRelu", "LeakyRelu<alpha=0.3>", "HardSigmoid", "Elu", "Selu", "Softplus"]
)
def test_gemm_activation_is_for_the_cpu(activation):
    proto = model("float[3, 4] x", f"g = Gemm<transB=1>(x, w, c) y = {activation}(g)", w=(5, 4), c=(5,))
    assert ops(planned(proto, ep="cpu")) == ["FusedGemm"]
    assert len(planned(proto).nodes) == 2


@pytest.mark.parametrize(
    "activation",
    ["Relu(c)", "Sigmoid(c)", "LeakyRelu(c)", "HardSigmoid<alpha=0.4>(c)", "Clip(c, 0.0, 0.5)", "Clip(c, 0.0)"],
)
def test_conv_activation_is_for_the_cpu(activation):
    proto = model(IMAGE, f"c = Conv<pads=[1, 1, 1, 1]>(x, w) y = {activation}", w=(3, 2, 3, 3))
    assert ops(planned(proto, ep="cpu")) == ["FusedConv"]
    assert len(planned(proto).nodes) == 2


def test_conv_clip_needs_constant_bounds():
    proto = model(f"{IMAGE}, float low", "c = Conv(x, w) y = Clip(c, low)", w=(3, 2, 3, 3))
    assert "not constant" in blocker(planned(proto, ep="cpu"), "ConvActivationFusion")


@pytest.mark.parametrize("ending", ["y = Relu(c)", "a = Add(x, c) y = Relu(a)"])
def test_cuda_fused_convolutions_until_1_19(ending):
    proto = model(IMAGE, f"c = Conv(x, w, bias) {ending}", w=(2, 2, 1, 1), bias=(2,))
    assert ops(planned(proto, ort="1.19")) == ["FusedConv"]
    assert "Conv" in ops(planned(proto, ort="1.20"))


def test_a_dynamically_quantized_layer_becomes_one_node():
    assert ops(planned(model("float[b, 8] x", DYNAMIC, w=BYTES, bias=(4,)), ep="cpu")) == ["DynamicQuantizeMatMul"]


def test_a_shared_quantization_stays_apart():
    body = DYNAMIC + "j = MatMulInteger(q, w, zero) g = Cast<to=1>(j) t = Mul(scale, 0.02) z = Mul(g, t)"
    plan = planned(model("float[b, 8] x", body, "y, z", w=BYTES, bias=(4,)), ep="cpu")
    assert op_set(plan) == "DynamicQuantizeLinear MatMulIntegerToFloat MatMulIntegerToFloat"
    assert all("share" in text for text in blockers(plan, "DynamicQuantizeMatMulFusion")) and plan.near_misses


@pytest.mark.parametrize("ep", ["cpu", "cuda"])
def test_matmul_nbits_takes_its_bias(ep):
    body = "p = com.microsoft.MatMulNBits<K=16, N=4, bits=4, block_size=16>(x, w, scales) y = Add(bias, p)"
    proto = model("float[b, 16] x", body, w=BYTES.reshape(4, 1, 8), scales=(4,), bias=(4,))
    assert ops(planned(proto, ep=ep)) == ["MatMulNBits"]


@pytest.mark.parametrize(
    ("body", "opset", "rule"),
    [
        ("p = Conv(x, w) y = Relu(p)", 22, "ConvActivationFusion"),
        ("f = Flatten<axis=3>(x) p = Gemm(f, m) y = Elu(p)", 22, "GemmActivationFusion"),
        ("f = Flatten<axis=3>(x) p = Gemm(f, m) y = LeakyRelu(p)", 16, "GemmActivationFusion"),
    ],
)
def test_activation_fusions_lagged_behind_onnx_until_1_24(body, opset, rule):
    proto = model(IMAGE, body, opset=opset, w=(2, 2, 1, 1), m=(5, 2))
    assert "does not know" in blocker(planned(proto, ep="cpu", ort="1.24"), rule)
    assert not planned(proto, ep="cpu", ort="1.25").near_misses


def test_the_gate_of_a_silu_is_not_the_convolutions_activation():
    plan = planned(model(IMAGE, "c = Conv(x, w) s = HardSigmoid(c) y = Mul(c, s)", w=(2, 2, 1, 1)), ep="cpu")
    assert (ops(plan), plan.near_misses) == (["Conv", "HardSigmoid", "Mul"], ())
