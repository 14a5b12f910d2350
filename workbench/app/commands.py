"""The help page and the command palette, both read from the key bindings: a binding with a tooltip is in each."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from textual.app import SystemCommand
from textual.binding import Binding
from textual.dom import DOMNode
from textual.screen import Screen


def described_bindings(node: DOMNode) -> list[Binding]:
    ours = (kind for kind in type(node).__mro__ if kind.__module__.startswith("workbench."))
    declared = (binding for kind in ours for binding in vars(kind).get("BINDINGS", ()))
    return [binding for binding in declared if isinstance(binding, Binding) and binding.tooltip]


def key_text(node: DOMNode, binding: Binding) -> str:
    return binding.key_display or node.app.get_key_display(binding.with_key(binding.key.split(",")[0]))


def palette_commands(screen: Screen[Any]) -> Iterator[SystemCommand]:
    for node in (screen.focused or screen).ancestors_with_self:
        for binding in described_bindings(node):
            run = partial(screen.app.run_action, binding.action, node)
            if binding.action != "command_palette":
                yield SystemCommand(binding.tooltip, key_text(node, binding), run)
