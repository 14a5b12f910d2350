"""Write a graph as code, with node names scoped as PyTorch's exporter scopes them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper


class Builder:
    def __init__(self, name: str, opset: int, dtype: npt.DTypeLike = np.float32) -> None:
        self.opset = opset
        self.dtype = np.dtype(dtype)
        self.model = helper.make_model(
            helper.make_graph([], name, [], []),
            opset_imports=[helper.make_opsetid("", opset)],
            ir_version=10 if opset > 20 else 8,
            producer_name="onnx-workbench",
        )
        self._random = np.random.RandomState(0)  # the one generator whose stream NumPy keeps across releases
        self._scope = "/"
        self._uses: Counter[str] = Counter()

    @contextmanager
    def scope(self, name: str) -> Iterator[None]:
        outer, self._scope = self._scope, f"{self._scope}{name}/"
        yield
        self._scope = outer

    def input(self, name: str, shape: Sequence[int | str], dtype: npt.DTypeLike | None = None) -> str:
        self.model.graph.input.append(self._value_info(name, shape, dtype))
        return name

    def output(self, name: str, shape: Sequence[int | str]) -> None:
        """Make the last node's result a model output."""
        self.model.graph.node[-1].output[0] = name
        self.model.graph.output.append(self._value_info(name, shape, None))

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = self._name(op)
        self.model.graph.node.append(helper.make_node(op, inputs, [f"{name}_output"], name, **attributes))
        return f"{name}_output"

    def weight(self, name: str, shape: Sequence[int], spread: float, mean: float = 0.0) -> str:
        """Seeded values, uniform about `mean` with `spread` as their standard deviation."""
        reach = spread * np.sqrt(3)
        return self._initializer(name, self._random.uniform(mean - reach, mean + reach, shape).astype(self.dtype))

    def scalar(self, value: float) -> str:
        return self._initializer("scalar", np.array(value, self.dtype))

    def integers(self, values: int | Sequence[int]) -> str:
        return self._initializer("integers", np.array(values, np.int64))

    def _initializer(self, name: str, values: npt.NDArray[Any]) -> str:
        name = self._name(name)
        self.model.graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def _name(self, base: str) -> str:
        name = self._scope + base
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}_{self._uses[name] - 1}"

    def _value_info(self, name: str, shape: Sequence[int | str], dtype: npt.DTypeLike | None) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(self.dtype if dtype is None else np.dtype(dtype))
        return helper.make_tensor_value_info(name, element, shape)
