"""A Pad of zeros joins the pads of the Conv or pool after it. A Cast may lie between."""

import onnx_ir as ir

from workbench.runtime.rewrites.matching import attribute, is_op, only_reader, operand
from workbench.runtime.rewrites.rules import rule
from workbench.runtime.rewrites.working_graph import WorkingGraph
from workbench.runtime.shapes.values import integers, scalar


@rule("Pad_Fusion", level="basic", order=10, ops=("Pad",), since=(1, 17))
def fuse_pad(graph: WorkingGraph, pad: ir.Node) -> None:
    reader = only_reader(pad)
    window = only_reader(reader) if is_op(reader, "Cast") else reader
    added = _spatial_zeros(graph, pad)
    if reader is None or window is None or added is None or reader.inputs[0] is not pad.outputs[0]:
        return
    own = attribute(window, "pads") or [0] * len(added)
    if not _takes_padding(window, own) or len(own) != len(added):
        return
    # As in ORT, a MaxPool then ignores the border where it saw zeros. That shows if a window there is all negative.
    graph.set_attribute(window, "pads", [first + second for first, second in zip(own, added, strict=True)])
    if window.op_type == "AveragePool":
        graph.set_attribute(window, "count_include_pad", 1)
    graph.set_input(reader, 0, pad.inputs[0])
    if reader is not window and pad.inputs[0] is not None:
        reader.outputs[0].shape = pad.inputs[0].shape
    graph.absorb(window, [pad])


def _spatial_zeros(graph: WorkingGraph, pad: ir.Node) -> list[int] | None:
    """The begin and end pads of the spatial axes, if the Pad only adds zeros, and only there."""
    if len(pad.inputs) > 3 or attribute(pad, "mode", "constant") != "constant":
        return None
    if graph.opset < 11:
        pads, fill = attribute(pad, "pads"), attribute(pad, "value", 0)
    else:
        pads, fill = integers(operand(pad, 1)), scalar(pad.inputs[2]) if len(pad.inputs) == 3 else 0
    if not pads or len(pads) < 6 or fill != 0 or min(pads) < 0:
        return None
    begins, ends = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    return None if any(begins[:2] + ends[:2]) else [*begins[2:], *ends[2:]]


def _takes_padding(window: ir.Node, own: list[int]) -> bool:
    if not is_op(window, "Conv", "MaxPool", "AveragePool") or len(window.outputs) > 1:
        return False
    if window.op_type == "AveragePool" and any(own) and not attribute(window, "count_include_pad", 0):
        return False
    return bool(attribute(window, "auto_pad", "NOTSET") == "NOTSET")
