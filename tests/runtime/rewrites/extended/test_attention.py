import numpy as np
import pytest

from tests.runtime.rewrites.shorthand import blocker, model, op_set, planned
from tests.runtime.rewrites.support import ops

IDS = {"ids": np.array([[1, 4, 2], [3, 0, 5]]), "mask": np.array([[1, 1, 0], [1, 1, 1]])}
TOKENS = "int64[b, s] ids, int64[b, s] mask"
SQUARES = dict.fromkeys(("wq", "wk", "wv", "wo"), (8, 8))
ROWS = dict.fromkeys(("bq", "bk", "bv", "bo", "scale", "bias"), (8,))
TABLES = {"words": (6, 8), "places": (4, 8), "kinds": (2, 8)}

PLACES = """
    size = Shape(ids) length = Gather<axis=0>(size, 1) count = Range(0, length, 1) row = Unsqueeze<axes=[0]>(count)
    positions = Expand(row, size) place = Gather(places, positions)
"""
EMBEDDINGS = f"""
    word = Gather(words, ids) {PLACES} placed = Add(word, place) kind = Gather(kinds, mask) sum = Add(placed, kind)
    x = LayerNormalization(sum, scale, bias)
"""
PADDING = """
    m1 = Unsqueeze<axes=[1]>(mask) m2 = Unsqueeze<axes=[2]>(m1) m3 = Cast<to=1>(m2) m4 = Sub(1.0, m3)
    padding = Mul(m4, -10000.0)
"""
JOIN = "weights = Softmax<axis=3>(masked) mixed = MatMul(weights, v) turned = Transpose<perm=[0, 2, 1, 3]>(mixed)"
RESIDUAL = "o1 = MatMul(joined, wo) o2 = Add(o1, bo) y = Add(o2, x)"


def heads(name, source, perm="0, 2, 1, 3", shape="0, 0, 2, 4"):
    return f"{name}_split = Reshape({source}, [{shape}]) {name} = Transpose<perm=[{perm}]>({name}_split) "


def projections(shape):
    return "".join(
        f"{name}1 = MatMul(x, w{name}) {name}2 = Add({name}1, b{name}) " + heads(name, f"{name}2", perm, shape)
        for name, perm in (("q", "0, 2, 1, 3"), ("k", "0, 2, 3, 1"), ("v", "0, 2, 1, 3"))
    )


def lengths(source):
    return f"""
        {source}_shape = Shape({source})
        {source}_b0 = Gather<axis=0>({source}_shape, 0) {source}_b = Unsqueeze<axes=[0]>({source}_b0)
        {source}_s0 = Gather<axis=0>({source}_shape, 1) {source}_s = Unsqueeze<axes=[0]>({source}_s0)
    """


def from_end(name, source, start, end=9223372036854775807):
    return f"""
        {name}0 = Shape({source}) {name}1 = Slice({name}0, [{start}], [{end}], [0]) {name} = Squeeze<axes=[0]>({name}1)
    """


def conv1d(name, source, width):
    return f"""
        {lengths(source)} {from_end(f"{name}_w", source, -1)} {name}_w2 = Unsqueeze<axes=[0]>({name}_w)
        {name}_flat = Concat<axis=0>([-1], {name}_w2) {name}_rows = Reshape({source}, {name}_flat)
        {name}_gemm = Gemm({name}_rows, w{name}, b{name})
        {name}_full = Concat<axis=0>({source}_b, {source}_s, [{width}]) {name} = Reshape({name}_gemm, {name}_full)
    """


BERT = f"""
    {PADDING} {projections("0, 0, 2, 4")} scores = MatMul(q, k) scaled = Div(scores, 2.0) masked = Add(scaled, padding)
    {JOIN} joined = Reshape(turned, [0, 0, 8]) {RESIDUAL}
"""
DISTILBERT = f"""
    word = Gather(words, ids) {PLACES} sum = Add(word, place) x = LayerNormalization(sum, scale, bias)
    {projections("0, -1, 2, 4")} scaled = Div(q, 2.0) scores = MatMul(scaled, k) {lengths("x")}
    mask_shape = Concat<axis=0>(x_b, [1], [1], x_s) padded = Equal(mask, 0.0) shaped = Reshape(padded, mask_shape)
    scores_shape = Shape(scores) spread = Expand(shaped, scores_shape) masked = Where(spread, -1e999, scores)
    {JOIN} joined_shape = Concat<axis=0>(x_b, [-1], [8]) joined = Reshape(turned, joined_shape) {RESIDUAL}
"""
CACHE = f"""
    {heads("new_k", "k0")} old_k = Gather<axis=0>(past, 0) all_k = Concat<axis=-2>(old_k, new_k)
    k = Transpose<perm=[0, 1, 3, 2]>(all_k)
    {heads("new_v", "v0")} old_v = Gather<axis=0>(past, 1) v = Concat<axis=-2>(old_v, new_v)
    k_row = Unsqueeze<axes=[0]>(all_k) v_row = Unsqueeze<axes=[0]>(v) present = Concat<axis=0>(k_row, v_row)
"""


def gpt2(inputs, keys_and_values, outputs="y"):
    body = f"""
        h = Add(first, second) x = LayerNormalization(h, scale, bias) {conv1d("qkv", "x", 24)}
        q0, k0, v0 = Split<axis=2, split=[8, 8, 8]>(qkv) {heads("q", "q0")} {keys_and_values}
        scores = MatMul(q, k) scaled = Div(scores, 2.0) {from_end("total", "scaled", -1)}
        {from_end("new", "scaled", -2, -1)} old = Sub(total, new) start = Unsqueeze<axes=[0]>(old)
        end = Unsqueeze<axes=[0]>(total) rows = Slice(triangle, start, end, [2], [1])
        block = Slice(rows, [0], end, [3], [1]) visible = Cast<to=9>(block) causal = Where(visible, scaled, -10000.0)
        {PADDING} masked = Add(causal, padding) {JOIN} joined = Reshape(turned, [0, 0, 8]) {conv1d("o", "joined", 8)}
        y = Add(h, o)
    """.replace("2, 4]", "2, -1]").replace("0, 0, 8]", "0, 0, -1]")
    weights = {**ROWS, "wo": (8, 8), "wqkv": (8, 24), "bqkv": (24,), "triangle": np.tri(6, dtype=np.uint8)[None, None]}
    return model(f"float[b, s, 8] first, float[b, s, 8] second, {inputs}", body, outputs, opset=11, **weights)


def encoder(body, inputs=TOKENS, **options):
    return model(inputs, body, **{"opset": 11, **SQUARES, **ROWS, **TABLES, **options})


def test_bert():
    plan = planned(encoder(EMBEDDINGS + BERT), IDS, ep="cpu")
    assert op_set(plan) == "Add Add Attention Cast Cast Cast EmbedLayerNormalization MatMul"
    assert [cast.added for cast in plan.casts if not cast.removed] == [True] * 3


def test_bert_whose_positions_were_folded():
    plan = planned(encoder(EMBEDDINGS + BERT, "int64[2, 3] ids, int64[2, 3] mask"), IDS, ep="cpu")
    assert {"Attention", "EmbedLayerNormalization"} <= set(ops(plan))


def test_distilbert():
    proto = encoder(DISTILBERT, "int64[b, s] ids, float[b, s] mask")
    plan = planned(proto, {**IDS, "mask": IDS["mask"].astype("f")}, ep="cpu")
    assert op_set(plan) == "Add Add Attention Cast Cast EmbedLayerNormalization MatMul"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("Add(q1, bq)", "Add(bq, q1)", "with biases added last"),
        ("Softmax<axis=3>", "Softmax<axis=-1>", "axis given as 3"),
        ("Div(scores, 2.0)", "Div(scores, 3.0)", "root of the head size"),
        ("Add(o2, x)", "Add(x, o2)", "Add of the block's input"),
    ],
)
def test_bert_near_misses(old, new, words):
    plan = planned(encoder(EMBEDDINGS + BERT.replace(old, new)), IDS, ep="cpu")
    assert words in blocker(plan, "AttentionFusion")
    assert "EmbedLayerNormalization" not in ops(plan)


def test_attention_weights_that_are_an_output_block_the_fusion():
    plan = planned(encoder(EMBEDDINGS + BERT, outputs="y, weights"), IDS, ep="cpu")
    assert "Softmax's result is also used outside" in blocker(plan, "AttentionFusion")


@pytest.mark.parametrize("cached", [False, True])
def test_gpt2(cached):
    hidden = np.random.default_rng(0).normal(size=(2, 3, 8)).astype("f")
    inputs = {"first": hidden, "second": hidden[::-1], "mask": np.ones((2, 5 if cached else 3), np.int64)}
    if cached:
        inputs["past"] = np.linspace(-1, 1, 64, dtype="f").reshape(2, 2, 2, 2, 4)
        proto = gpt2("int64[b, t] mask, float[2, b, 2, p, 4] past", CACHE, "y, present")
    else:
        proto = gpt2("int64[b, s] mask", heads("k", "k0", "0, 2, 3, 1") + heads("v", "v0"))
    plan = planned(proto, inputs, ep="cpu")
    assert "Attention" in ops(plan)
    assert not {"Softmax", "Split", "Transpose", "Where"} & set(ops(plan))


def test_one_projection_over_an_image():
    body = f"""
        flat = Reshape(image, [1, 8, 6]) x = Transpose<perm=[0, 2, 1]>(flat) packed = MatMul(x, w)
        parts = Reshape(packed, [1, 6, 3, 2, 4]) first = Transpose<perm=[2, 0, 3, 1, 4]>(parts)
        q0, k0, v0 = Split<axis=0>(first, [1, 1, 1]) q = Squeeze(q0, [0]) k1 = Squeeze(k0, [0]) v = Squeeze(v0, [0])
        k = Transpose<perm=[0, 1, 3, 2]>(k1) scaled = Mul(q, 0.5) masked = MatMul(scaled, k) {JOIN.replace("=3", "=-1")}
        joined = Reshape(turned, [1, 6, 8]) o1 = MatMul(joined, wo) o2 = Add(o1, bo) y = Neg(o2)
    """
    proto = model("float[1, 8, 2, 3] image", body, w=(8, 24), wo=(8, 8), bo=(8,))
    assert "MultiHeadAttention" in ops(planned(proto, ep="cpu"))
    assert "MultiHeadAttention" not in ops(planned(proto, ep="cpu", ort="1.24"))
