"""Builds a small ONNX graph together with the arrays to feed it."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper

from models.inputs import Array

# "H=256" is the symbol H in the symbolic variant of a graph, and 256 in the static one. Both are fed 256.
Size = int | str
Shape = Sequence[Size]
Type = type[np.generic]
# Adds a case's nodes to an empty graph, and returns the name of its output, or of each.
Recipe = Callable[["Builder"], str | list[str]]

IR_VERSION = 10


def sizes_of(shape: Shape) -> list[int]:
    return [int(size.split("=")[1]) if isinstance(size, str) else size for size in shape]


def image(channels: int, side: int, batch: int = 1) -> Shape:
    return [f"N={batch}", channels, f"H={side}", f"W={side}"]


class Builder:
    """Values are known by name. Their contents depend on the seed, and on the order of the calls."""

    def __init__(self, seed: int, *, symbolic: bool) -> None:
        self.generator = np.random.default_rng(seed)
        self.feed: dict[str, Array] = {}
        self.opset = 21
        self.has_symbols = False
        # Set by a recipe whose outputs are drawn by chance, so that only their shapes can be compared.
        self.has_random_outputs = False
        self._symbolic = symbolic
        self._names = (f"v{number}" for number in itertools.count(1))
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._constants: list[onnx.TensorProto] = []

    def uniform(self, sizes: Sequence[int], low: float = -1, high: float = 1) -> Array:
        unit = self.generator.random(sizes, np.float32)
        return np.asarray(unit * np.float32(high - low) + np.float32(low))

    def input_of(self, shape: Shape, value: npt.ArrayLike, dtype: Type = np.float32) -> str:
        """An input that is fed the given value."""
        self.has_symbols |= any(isinstance(size, str) for size in shape)
        symbols = [size.split("=")[0] if isinstance(size, str) else size for size in shape]
        declared = symbols if self._symbolic else sizes_of(shape)
        name = next(self._names)
        self.feed[name] = np.asarray(value, dtype)
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, element_type, declared))
        return name

    def input(self, *shape: Size, dtype: Type = np.float32, low: float = -1, high: float = 1) -> str:
        """An input of random numbers. Those of an integer type are the default ones of `integers`."""
        if np.issubdtype(dtype, np.integer):
            return self.integers(*shape, dtype=dtype)
        return self.input_of(shape, self.uniform(sizes_of(shape), low, high), dtype)

    def integers(self, *shape: Size, dtype: type[Any] = np.int64, low: int = 0, high: int = 100) -> str:
        return self.input_of(shape, self.generator.integers(low, high, sizes_of(shape), dtype), dtype)

    def mask(self, *shape: Size, share_true: float = 0.5) -> str:
        return self.input_of(shape, self.generator.random(sizes_of(shape), np.float32) < share_true, np.bool_)

    def distinct(self, *shape: Size) -> str:
        """An input without ties, which each runtime may break in its own way."""
        sizes = sizes_of(shape)
        return self.input_of(shape, self.generator.permutation(math.prod(sizes)).reshape(sizes))

    def constant(self, value: npt.ArrayLike, dtype: Type = np.int64) -> str:
        name = next(self._names)
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def floats(self, value: npt.ArrayLike) -> str:
        return self.constant(value, np.float32)

    def weights(self, *sizes: int, dtype: Type = np.float32, scale: float | None = None) -> str:
        """A random constant. The default scale keeps a sum over all axes but the first near 1."""
        scale = scale or 1 / math.sqrt(math.prod(sizes[1:]))
        return self.constant(self.uniform(sizes) * scale, dtype)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.node_with_outputs(1, operator, *inputs, **attributes)[0]

    def node_with_outputs(self, count: int, operator: str, *inputs: str, **attributes: Any) -> list[str]:
        outputs = list(itertools.islice(self._names, count))
        self._nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def model(self, outputs: str | Sequence[str]) -> onnx.ModelProto:
        names = [outputs] if isinstance(outputs, str) else outputs
        declared = [helper.make_empty_tensor_value_info(name) for name in names]
        graph = helper.make_graph(self._nodes, "sweep", self._inputs, declared, self._constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def on_inputs(operator: str, *shapes: Shape, dtype: Type = np.float32, **attributes: Any) -> Recipe:
    """One node, with a random input of each shape."""
    return lambda graph: graph.node(
        operator, *(graph.input(*shape, dtype=dtype) for shape in shapes), **attributes
    )


def with_constants(operator: str, shape: Shape, *constants: npt.ArrayLike, **attributes: Any) -> Recipe:
    """One node, with a random input and then constant integers, such as axes."""
    return lambda graph: graph.node(
        operator, graph.input(*shape), *map(graph.constant, constants), **attributes
    )
