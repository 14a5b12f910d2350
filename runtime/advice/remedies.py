"""What would bring a fallen node back onto the accelerator."""

from dataclasses import dataclass

from workbench.runtime.providers.lookup import Miss, closing_release, find_signature
from workbench.runtime.providers.operators import SlotTypes
from workbench.runtime.providers.releases import known_releases, release_for
from workbench.runtime.records.plan import Plan, PlannedNode
from workbench.runtime.records.target import PROVIDER_LABELS
from workbench.runtime.wording import listed

_LAST_INDEX = "Export with select_last_index=0, or search the reversed axis, as `workbench fix` does."
_FOR_DECLINED = {
    "ArgMax": _LAST_INDEX,
    "ArgMin": _LAST_INDEX,
    "Cast": "Convert to text outside the model.",
    "ConvTranspose": "Use equal, explicit pads and Slice the result to size, as `workbench fix` does.",
    "GRU": "Export with linear_before_reset=1 (PyTorch's form), the default activations and no clip.",
    "LSTM": "Export with the default activations, and no clip, peepholes or coupled gates.",
    "RNN": "Export with the default activations and no clip.",
}
_USUAL_TYPES = ("float32", "float16", "int32", "int64")


@dataclass(frozen=True, slots=True)
class Remedy:
    text: str
    fixed_in: str | None = None
    outlook: str = ""
    """Whether a later release helps, as a sentence."""


def remedy_for(plan: Plan, node: PlannedNode) -> Remedy:
    target, provider = plan.target, plan.target.ep[0]
    replace_it = f"Replace {node.op} with ops that {PROVIDER_LABELS[provider]} supports"
    if node.reason and node.reason.code == "declined":
        return Remedy(_FOR_DECLINED.get(node.op, f"{replace_it}."))
    release = release_for(target)
    opset = plan.model.opsets.get(node.domain) or release.opsets.get(node.domain, 1)
    signature = (node.domain, node.op, opset, *_offered_types(plan, node))
    miss = find_signature(release, provider, *signature) if provider != "qnn" else None
    if not isinstance(miss, Miss):
        return Remedy(f"{replace_it}, or move it to the start or the end of the model.")

    later = closing_release(target, provider, *signature)
    outlook = f"ORT {later} closes the gap." if later else f"No release up to {known_releases()[-1]} closes the gap."
    if miss.opsets:
        nearest = min(miss.opsets, key=lambda covered: (abs(covered - opset), covered))
        action = f"Convert the model to opset {nearest} (`workbench fix` finds the best opset for the whole model)"
    elif miss.code == "type_gap":
        usual = [name for name in _USUAL_TYPES if name in miss.types] or list(miss.types)
        action = f"Compute it in a type that the kernel takes ({listed(usual)}) instead of {miss.given}"
        action += " (`workbench fix` does so where that is exact)"
    else:
        action = f"{replace_it} (`workbench fix` does so where it knows an equal form)"
    return Remedy(f"{action}, or upgrade to ORT {later}." if later else f"{action}.", later, outlook)


def _offered_types(plan: Plan, node: PlannedNode) -> tuple[SlotTypes, SlotTypes]:
    """The input and output types that the accelerator saw, before any casts were put round the node."""
    casts = [other for other in plan.nodes if other.kind == "cast"]
    cast_from = {cast.outputs[0]: cast.input_types[0] for cast in casts}
    cast_to = {cast.inputs[0]: cast.output_types[0] for cast in casts}
    return (
        tuple(cast_from.get(name, own) for name, own in zip(node.inputs, node.input_types, strict=False)),
        tuple(cast_to.get(name, own) for name, own in zip(node.outputs, node.output_types, strict=False)),
    )
