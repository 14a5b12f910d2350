"""The module path of a node, from the exporter's metadata or from its name."""

import functools
import re

import onnx_ir as ir

_TORCH_SCOPES = "pkg.torch.onnx.name_scopes"


def scope_of(node: ir.Node) -> tuple[str, ...]:
    if listing := node.metadata_props.get(_TORCH_SCOPES):
        return _from_module_names(listing.rpartition(",")[0])
    return _from_path((node.name or "").rpartition("/")[0])


@functools.lru_cache(maxsize=4096)
def _from_module_names(listing: str) -> tuple[str, ...]:
    """PyTorch lists each enclosing module by its full name: '', 'layer1', 'layer1.0', 'layer1.0.conv1'."""
    names = list(dict.fromkeys(filter(None, re.findall(r"'([^']*)'", listing))))
    return tuple(name.removeprefix(f"{outer}.") for outer, name in zip(["", *names], names, strict=False))


@functools.lru_cache(maxsize=4096)
def _from_path(path: str) -> tuple[str, ...]:
    return tuple(filter(None, path.split("/")))
