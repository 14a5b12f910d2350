"""Check a node against the release's schema. ONNX's own rules do this only for the standard ops that they infer."""

import onnx_ir as ir

from workbench.runtime.providers.operators import Schema


def schema_fault(node: ir.Node, schema: Schema) -> str | None:
    inputs, outputs = [value is not None for value in node.inputs], [bool(value.name) for value in node.outputs]
    for side, parameters, present in (("input", schema.inputs, inputs), ("output", schema.outputs, outputs)):
        if len(present) > len(parameters) and not (parameters and parameters[-1].option == "variadic"):
            return f"it has {len(present)} {side}s, and takes at most {len(parameters)}"
        for slot, parameter in enumerate(parameters):
            if parameter.option == "single" and not any(present[slot : slot + 1]):
                return f"its {side} {parameter.name} is missing"
    for name, (kind, required) in schema.attributes.items():
        given = node.attributes.get(name)
        if given is None and required:
            return f"its attribute {name} is missing"
        if given is not None and given.type.name != kind:
            return f"its attribute {name} is {given.type.name}, and must be {kind}"
    return None
