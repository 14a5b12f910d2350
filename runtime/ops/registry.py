"""Where ops register, and how a node is bound to one.

An op is one function: the array namespace (NumPy or CuPy), then the tensors, then the attributes as keywords with
the specification's defaults. It returns one value or a tuple, and never changes its inputs. A sequence is a list,
and an absent optional is None. An op that declares the keyword `output_count` is told how many outputs the node has.
"""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import onnx_ir as ir

Array: TypeAlias = Any
"""A NumPy or CuPy array."""
Namespace: TypeAlias = Any
"""The `numpy` or `cupy` module."""
Body: TypeAlias = Callable[..., Sequence[Any]]
"""A graph attribute, ready to call with the body's inputs. The engine supplies what it reads from outer scopes."""

MICROSOFT = "com.microsoft"

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class Op:
    function: Callable[..., Any]
    since: int
    host_inputs: frozenset[int]
    """Slots that steer the op (shapes, axes, counts). They always arrive as NumPy arrays."""
    host_only: bool
    """Written for NumPy alone: on a GPU the engine moves the inputs to the host and the results back."""
    random: bool
    """Results differ between runs, so they are never folded or cached."""

    def bind(
        self, node: ir.Node, xp: Namespace, compile_body: Callable[[ir.Graph], Body] | None = None
    ) -> Callable[..., Any]:
        """The function with everything but its tensors filled in."""
        keywords = {name: _attribute_value(attribute, compile_body) for name, attribute in node.attributes.items()}
        if "output_count" in _parameters(self.function):
            keywords["output_count"] = len(node.outputs)
        return functools.partial(self.function, xp, **keywords)


_OPS: dict[tuple[str, str], list[Op]] = {}


def op(
    name: str,
    *,
    since: int = 1,
    domain: str = "",
    host_inputs: Sequence[int] = (),
    host_only: bool = False,
    random: bool = False,
) -> Callable[[_Function], _Function]:
    """Register a function as the op from opset `since` until a later registration takes over."""

    def register(function: _Function) -> _Function:
        versions = _OPS.setdefault((domain, name), [])
        versions.append(Op(function, since, frozenset(host_inputs), host_only, random))
        versions.sort(key=lambda version: -version.since)
        return function

    return register


def find_op(node: ir.Node, opsets: Mapping[str, int]) -> Op | None:
    """The newest implementation not above the model's opset."""
    _import_families()
    opset = opsets.get(node.domain, 1)
    return next((version for version in _OPS.get((node.domain, node.op_type), ()) if version.since <= opset), None)


@functools.cache
def _import_families() -> None:
    package = importlib.import_module("workbench.runtime.ops")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)


@functools.cache
def _parameters(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


def _attribute_value(attribute: ir.Attr, compile_body: Callable[[ir.Graph], Body] | None) -> Any:
    if attribute.type == ir.AttributeType.TENSOR:
        return attribute.as_tensor().numpy()
    if attribute.type == ir.AttributeType.GRAPH and compile_body:
        return compile_body(attribute.as_graph())
    return attribute.value
