"""Operators of the user's own. docs/custom-operators.md is the guide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy.typing as npt

from ingot import _core
from ingot._types import Array, TensorLike
from ingot.graph._builder import Builder, Size, Value, ValueLike
from ingot.graph._expression import dtype_name


@dataclass(frozen=True)
class CustomNode:
    """A node of a model. An input that is omitted is None, and `opset` is the version of its domain."""

    name: str
    opset: int
    inputs: list[Value | None]
    output_count: int
    attributes: dict[str, Any]


Converter: TypeAlias = Callable[[Builder, CustomNode], Sequence[ValueLike]]
ShapeRule: TypeAlias = Callable[[CustomNode], Sequence[tuple[npt.DTypeLike, Sequence[Size | None]]]]
HostFunction: TypeAlias = Callable[[list[Array], dict[str, Any]], Sequence[TensorLike]]


def register_operator(domain: str, name: str, converter: Converter | None) -> None:
    """Teaches all later compilations an operator. It replaces an earlier one, and None removes that.

    `converter(builder, node)` returns a list of the node's outputs. It may be called more than once.
    """

    def convert(native_builder: _core.Builder, native: _core.CustomNode) -> list[_core.Value]:
        assert converter is not None
        builder = Builder()
        with builder._inside(native_builder):
            outputs = converter(builder, _node_of(native, builder))
            return [builder._value(output) for output in _listed(outputs, "a converter")]

    _core.register_operator(domain, name, None if converter is None else convert)


def register_host_operator(domain: str, name: str, shapes: ShapeRule, function: HostFunction) -> None:
    """The same for an operator that calls `function`, which becomes the host function "domain.name".

    `shapes(node)` returns a dtype and a shape for each output, with None for a size that depends on data.
    """

    def infer(native: _core.CustomNode) -> list[tuple[str, list[_core.Expr | None]]]:
        builder = Builder()
        types = _listed(shapes(_node_of(native, builder)), "a shape rule")
        return [
            (dtype_name(dtype), [None if size is None else builder._sizes([size])[0] for size in shape])
            for dtype, shape in types
        ]

    _core.register_host_operator(domain, name, infer, _checked(function))


def register_host_function(name: str, function: HostFunction | None) -> None:
    """Supplies a function that artifacts need to all machines made from now on. None removes it.

    `function(inputs, attributes)` takes a list of arrays and a dict, and returns a list of arrays.
    """
    _core.register_host_function(name, None if function is None else _checked(function))


def _node_of(native: _core.CustomNode, builder: Builder) -> CustomNode:
    inputs = [None if each is None else Value(builder, each) for each in native.inputs]
    return CustomNode(native.name, native.opset, inputs, native.output_count, native.attributes)


def _listed(outputs: Sequence[Any], giver: str) -> Sequence[Any]:
    """A lone array would otherwise be taken for a list of its rows."""
    if not isinstance(outputs, list | tuple):
        raise _core.Error(f"{giver} must return a list of outputs, not {type(outputs).__name__}")
    return outputs


def _checked(function: HostFunction) -> HostFunction:
    return lambda inputs, attributes: _listed(function(inputs, attributes), "a host function")
