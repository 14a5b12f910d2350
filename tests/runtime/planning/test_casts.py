import pytest

from tests.runtime.rewrites.support import ops, plan_checked, plan_text


def half(nodes, outputs="float16[2,2] y"):
    return f"g (float16[2,2] x) => ({outputs}) {{ {nodes} }}"


def test_a_run_of_nodes_without_float16_kernels_is_cast_once_inside_the_copies():
    plan = plan_checked(half("a = Neg(x) [h] b = Hardmax(a) c = Hardmax(b) y = Neg(c)"))
    assert ops(plan) == ["Neg", "MemcpyToHost", "Cast", "Hardmax", "Hardmax", "Cast", "MemcpyFromHost", "Neg"]
    assert plan.nodes[3].input_types == plan.nodes[3].output_types == ("float32",)
    assert [(cast.added, cast.target_type, cast.lossy) for cast in plan.casts] == [
        (True, "float32", False),
        (True, "float16", True),
    ]
    assert plan.casts[0].cause == "Hardmax h runs in float32 on the CPU, where it has no float16 kernel."


def test_a_widened_result_that_is_also_an_output_keeps_its_type():
    plan = plan_checked(half("a = Hardmax(x) y = Hardmax(a)", "float16[2,2] a, float16[2,2] y"))
    assert ops(plan) == ["Cast", "Hardmax", "Hardmax", "Cast", "Cast"]


def test_a_lone_float16_kernel_between_widened_nodes_is_widened_too():
    plan = plan_checked(half("a = Hardmax(x) b = Transpose(a) y = Hardmax(b)"), ep="cpu", level="disable")
    assert [node.input_types for node in plan.nodes if node.op == "Transpose"] == [("float32",)]


@pytest.mark.parametrize(("level", "casts"), [("extended", 3), ("all", 2)])
def test_level_all_stores_a_widened_weight(level, casts):
    text = "g (float16[2] x) => (float16[2] y) <float16[2] w = {15360, 16384}> { y = Pow(x, w) }"
    assert len(plan_checked(text, ep="cpu", level=level, tolerance=1e-2).casts) == casts


@pytest.mark.parametrize("call", ["Gelu(x)", "FastGelu(x)", "QuickGelu<alpha=1.5>(x)"])
def test_orts_own_activations_are_expanded_in_float16_on_the_cpu(call):
    plan = plan_checked(half(f"y = com.microsoft.{call}"), ep="cpu", level="disable", tolerance=5e-3)
    assert {node.kind for node in plan.nodes} == {"expanded", "cast"}


@pytest.mark.parametrize(
    ("source", "middle", "result", "ort", "left"),
    [
        ("float", 11, 1, "1.32", 0),
        ("float", 10, 1, "1.32", 2),
        ("float", 10, 1, "1.16", 0),
        ("int32", 7, 1, "1.32", 1),
        ("float", 6, 9, "1.32", 2),
        ("float", 6, 9, "1.25", 1),
    ],
)
def test_the_models_own_casts_are_merged_when_ort_thinks_it_safe(source, middle, result, ort, left):
    text = f"g ({source}[2] x) => (y) {{ a = Cast<to={middle}>(x) b = Cast<to={result}>(a) y = Equal(b, b) }}"
    plan = plan_text(text, ep="cpu", level="disable", ort=ort)
    assert ops(plan).count("Cast") == left
    assert sum(cast.removed for cast in plan.casts) == 2 - left
