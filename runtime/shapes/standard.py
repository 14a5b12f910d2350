"""The installed onnx's schemas, which carry the shape rules, attribute defaults and function bodies."""

import functools

import onnx
import onnx_ir as ir


@functools.cache
def onnx_schema(domain: str, op: str, opset: int) -> onnx.defs.OpSchema | None:
    """The schema in force. For an opset newer than the installed onnx, that is its newest."""
    try:
        return onnx.defs.get_schema(op, max(min(opset, 2**31 - 1), 0), domain)
    except onnx.defs.SchemaError:
        return None


@functools.cache
def default_attributes(domain: str, op: str, opset: int) -> dict[str, ir.Attr]:
    """The attributes that ORT fills in when a node leaves them out."""
    schema = onnx_schema(domain, op, opset)
    defaults = (attribute.default_value for attribute in schema.attributes.values()) if schema else ()
    return {default.name: ir.serde.deserialize_attribute(default) for default in defaults if default.name}
