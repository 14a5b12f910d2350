"""A small plan and profile written out by hand, so that tests of drawing do not follow the planner's wording.

The times are invented: they stand for a saved GPU profile.
"""

from dataclasses import fields

from workbench.runtime.records.graph import Graph, ModelInfo, Node, Tensor
from workbench.runtime.records.plan import Cast, Copy, Finding, Fusion, NearMiss, Plan, PlannedNode, Reason, Removed
from workbench.runtime.records.profile import KernelTime, Latency, Profile, StepTime
from workbench.runtime.records.target import Target


def node(name, op, inputs, output, **more):
    scope = tuple(name.split("/")[:-1])
    return Node(name=name, op=op, inputs=tuple(inputs.split()), outputs=(output,), scope=scope, **more)


SOURCE = {
    each.name: each
    for each in (
        node("half", "Constant", "", "half"),
        node("stem/conv", "Conv", "x w", "a", attributes={"strides": "[2, 2]"}),
        node("stem/relu", "Relu", "a", "b"),
        node("block/act/erf", "Erf", "b", "c"),
        node("block/act/mul", "Mul", "c half", "d"),
        node("block/pool", "MaxPool", "d", "e"),
        node("block/add", "Add", "e b", "f"),
        node("head/shape", "Shape", "f", "dims"),
        node("head/slice", "Slice", "dims", "rows"),
        node("head/reshape", "Reshape", "f rows", "g"),
        node("head/cast", "Cast", "g", "h"),
        node("choose", "If", "flag", "y"),
        node("negate", "Neg", "h", "i", parent="choose", body="then_branch"),
        node("magnitude", "Abs", "h", "j", parent="choose", body="else_branch"),
    )
}
GAP = Reason("opset_gap", "The CUDA kernel covers opsets 12-21; this model uses 22.")


def planned(source, ep="cuda", **changes):
    copied = {field.name: getattr(source, field.name) for field in fields(Node)}
    return PlannedNode(**{**copied, "ep": ep, "origin": (source.name,), **changes})


def kept(name, **changes):
    return planned(SOURCE[name], **changes)


NODES = (
    kept("stem/conv"),
    kept("stem/relu"),
    planned(node("block/act/gelu", "Gelu", "b", "d"), kind="fused", origin=("block/act/erf", "block/act/mul")),
    planned(node("block/down", "MemcpyToHost", "d", "d_host"), kind="copy", origin=()),
    kept("block/pool", ep="cpu", inputs=("d_host",), reason=GAP),
    planned(node("block/up", "MemcpyFromHost", "e", "e_device"), kind="copy", origin=()),
    kept("block/add", inputs=("e_device", "b")),
    kept("head/shape", shape_arithmetic=True),
    kept("head/slice", ep="cpu", shape_arithmetic=True, reason=Reason("host_preferred", "It works on shapes.")),
    *map(kept, ("head/reshape", "head/cast", "choose", "negate", "magnitude")),
)
TENSORS = {
    **dict.fromkeys(["x", *"abcdef", "d_host", "e_device"], Tensor("float32", (1, 8, 16, 16), bytes=8192)),
    **dict.fromkeys("hijy", Tensor("float16", ("batch", 2048))),
    **dict.fromkeys(["dims", "rows"], Tensor("int64", (4,), bytes=32)),
    "g": Tensor("float32", ("batch", 2048)),
    "w": Tensor("float32", (8, 8, 3, 3), constant=True, bytes=2304),
    "half": Tensor("float32", (), constant=True, bytes=4, value="0.5"),
    "flag": Tensor("bool", (), bytes=1),
}
PLAN = Plan(
    target=Target(("cuda", "cpu"), "1.24.4"),
    model=ModelInfo("fixed.onnx", 10, {"": 22}, "by hand", len(SOURCE), 577, 2308, False),
    session_fails=None,
    verdict="1 node falls back to the CPU and adds 2 copies.",
    findings=(
        Finding(
            code="opset_gap",
            severity="warning",
            nodes=("block/pool",),
            text="MaxPool falls back to the CPU.",
            remedy="Convert to opset 21.",
            copies=2,
            bytes=16384,
        ),
        Finding(code="overflow", severity="warning", nodes=("magnitude",), text="Abs may overflow."),
        Finding(code="host_preferred", severity="info", nodes=("head/slice",), text="Shapes stay.", harmless=True),
    ),
    nodes=NODES,
    tensors=TENSORS,
    removed=(Removed("half", "ConstantToInitializer"),),
    fusions=(Fusion("GeluFusion", ("block/act/erf", "block/act/mul"), ("block/act/gelu",)),),
    near_misses=(NearMiss("ConvActivation", ("stem/conv", "stem/relu"), "It is not done on CUDA."),),
    casts=(Cast("head/cast", False, "float32", "float16", None, True, "The file asks for it."),),
    copies=(Copy("block/down", "d", True, 8192), Copy("block/up", "e", False, 8192)),
    source=Graph(tuple(SOURCE.values()), TENSORS, ("x", "flag"), ("y",)),
)


def step(nodes, op, start_ms, median_ms, device="cuda", **more):
    return StepTime(nodes=tuple(nodes.split()), op=op, start_ms=start_ms, median_ms=median_ms, device=device, **more)


CONV_KERNELS = (
    KernelTime(name="im2col", median_us=500, grid=(64, 1, 1), block=(256, 1, 1), registers=32),
    KernelTime(name="gemm", median_us=1500),
)
PROFILE = Profile(
    device="cuda",
    engine="CuPy, Test Card",
    input_shapes={"x": (1, 8, 16, 16), "flag": ()},
    runs=20,
    first_run_ms=30.0,
    latency_ms=Latency(9.5, 10.0, 11.0),
    steps=(
        step("", "Upload", 0.0, 0.5),
        step("stem/conv stem/relu", "Conv+Relu", 0.5, 2.0, kernels=CONV_KERNELS, flops=4_000_000),
        step("block/act/gelu", "Gelu", 2.5, 0.25),
        step("block/down", "MemcpyToHost", 2.75, 1.0),
        step("block/pool", "MaxPool", 3.75, 4.0, "cpu"),
        step("block/up", "MemcpyFromHost", 7.75, 1.0),
        step("block/add", "Add", 8.75, 0.75),
        step("choose", "If", 9.5, 0.5),
    ),
    plan=PLAN,
)
