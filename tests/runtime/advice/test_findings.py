from tests.support import plan_for
from workbench.sample_models.build import activation_gap, gelu_pattern

PAD = """g (float[4, 4] x) => (float[6, 6] y) <int64[4] pads = {1, 1, 1, 1}> {
    a = Relu (x) b = Pad (a, pads) y = Relu (b) }"""


def only(plan, code):
    (finding,) = [finding for finding in plan.findings if finding.code == code]
    return finding


def test_each_gap_has_its_copies_its_bytes_and_a_remedy():
    plan = plan_for(activation_gap(22), ort="1.32")
    gaps = [finding for finding in plan.findings if finding.code == "opset_gap"]
    assert [(gap.nodes, gap.copies, gap.bytes) for gap in gaps] == [
        ((name,), 2, 2 * 32 * 56 * 56 * 4) for name in ("elu", "selu", "threshold")
    ]
    assert all("opset 21" in gap.remedy and gap.severity == "warning" for gap in gaps)
    assert plan.verdict.startswith("3 nodes fall back to the CPU and add 6 copies (2.4 MB a run)")
    assert "6 copies" in only(plan, "cuda_graph_blocked").text


def test_a_clean_plan_has_no_warning():
    plan = plan_for(activation_gap(21))
    assert plan.verdict == "All 7 nodes run on CUDA."
    assert [finding.code for finding in plan.findings] == ["cuda_graph_allowed"]


def test_nodes_with_one_cause_make_one_finding():
    plan = plan_for("g (float[8] x) => (float[8] y) { [p] a = Elu (x) b = Relu (a) [q] y = Elu (b) }", 22, ort="1.32")
    assert only(plan, "opset_gap").nodes == ("p", "q")


def test_the_costlier_cause_comes_first():
    text = """g (float[8] x, float[800] z) => (float[8] y, float[800] w) {
        [small] a = Elu (x) y = Relu (a) [large] b = Selu (z) w = Relu (b) }"""
    assert [finding.nodes for finding in plan_for(text, 22, ort="1.32").findings[:2]] == [("large",), ("small",)]


def test_the_release_that_closes_a_gap_really_does():
    finding = only(plan_for(PAD, 19, ort="1.23"), "opset_gap")
    assert finding.fixed_in in finding.remedy
    assert plan_for(PAD, 19, ort=finding.fixed_in).copies == ()


def test_copies_round_float16_casts_are_charged_to_the_node_between_them():
    plan = plan_for("g (float16[8] x) => (float16[8] y) { a = Relu (x) [hard] b = Hardmax (a) y = Relu (b) }")
    finding = only(plan, "no_kernel")
    assert (finding.nodes, finding.copies, finding.bytes) == (("hard",), 2, 32)


def test_a_follower_is_a_knock_on_and_not_a_cause():
    text = """g (float[N, 4] x, float[2] z) => (float[2] y) {
        s = Shape (x) f = Cast <to = 1> (s) [hard] h = Hardmax (f) [follower] y = Mul (h, z) }"""
    finding = only(plan_for(text), "no_kernel")
    assert (finding.nodes, finding.knock_on) == (("hard",), ("follower",))


def test_shape_arithmetic_is_set_apart():
    text = """g (float[N, 4] x) => (float[N] y) <int64[1] first = {0}> {
        s = Shape (x) [pick] n = Gather (s, first) y = ConstantOfShape (n) }"""
    plan = plan_for(text)
    finding = only(plan, "shape_arithmetic")
    assert (finding.nodes, finding.harmless, finding.severity) == (("pick",), True, "info")
    assert plan.verdict.startswith("Nothing falls back")


def test_data_drawn_to_the_host_by_a_shape_is_harmful():
    text = """g (float[N, 1000] x) => (float[N, 1000] y) <int64 first = {0}> {
        s = Shape (x) n = Gather (s, first) f = Cast <to = 1> (n) [divide] d = Div (x, f) [raise] y = Exp (d) }"""
    finding = only(plan_for(text), "drawn_to_host")
    assert (finding.nodes, finding.knock_on, finding.severity) == (("divide",), ("raise",), "warning")


def test_a_copy_with_no_cpu_node_is_explained():
    text = "g (float[8] x, int64[2] s) => (float[?, ?] y) { t = Abs (s) [reshape] y = Reshape (x, t) }"
    finding = only(plan_for(text), "read_on_host")
    assert (finding.nodes, finding.copies, finding.bytes) == (("reshape",), 1, 16)


def test_control_flow_blocks_graph_capture():
    text = """g (bool c, float[2] x) => (float[2] y) { [choose] y = If (c) <
        then_branch = t () => (float[2] a) { a = Relu (x) }, else_branch = e () => (float[2] b) { b = Neg (x) }> }"""
    finding = only(plan_for(text), "cuda_graph_blocked")
    assert "control flow (If)" in finding.text and finding.nodes == ("choose",)


def test_a_refusal_names_the_first_release_that_loads_the_model():
    plan = plan_for(activation_gap(22), ort="1.20")
    finding = plan.findings[0]
    assert (finding.code, finding.severity, finding.fixed_in[:4]) == ("opset_too_new", "error", "1.21")
    assert plan.verdict.startswith("ORT 1.20.2 would refuse")


def test_a_near_miss_is_a_finding():
    finding = only(plan_for(gelu_pattern()), "not_fused")
    assert "/multiplied/Erf" in finding.nodes and "0.7071" in finding.text


def test_the_cpu_as_a_target_has_no_fallbacks():
    assert plan_for(activation_gap(22), ep="cpu").findings == ()
