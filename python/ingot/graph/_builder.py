import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import EllipsisType
from typing import Any, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from ingot import _core, tir
from ingot._core import Error
from ingot._types import TensorLike
from ingot.graph._expression import (
    Arithmetic,
    Expr,
    Number,
    Scope,
    dtype_name,
    maximum,
    minimum,
    require_computable,
    to_expr,
    where,
    with_dtypes,
)

Size: TypeAlias = int | Expr
ValueLike: TypeAlias = "Value | TensorLike"


class Function:
    """A finished graph. `str` gives its text."""

    def __init__(self, native: _core.Function) -> None:
        self._native = native

    def __str__(self) -> str:
        return self._native.text()


class Value(Arithmetic):
    """A tensor in a graph. Its operators and methods mean what NumPy's do, and add nodes to its builder."""

    def __init__(self, builder: "Builder", native: _core.Value) -> None:
        require_computable(native.dtype)
        self._builder = builder
        self._native = native
        self._scopes = frozenset([builder._levels[-1][1]])

    @property
    def dtype(self) -> str:
        return self._native.dtype

    @property
    def shape(self) -> tuple[Size, ...]:
        return tuple(
            Expr(size, self._scopes) if size.value is None else size.value for size in self._native.shape
        )

    @property
    def ndim(self) -> int:
        return len(self._native.shape)

    def astype(self, dtype: npt.DTypeLike) -> "Value":
        return self._then(_core.Builder.cast, dtype_name(dtype))

    def reshape(self, shape: Sequence[Size]) -> "Value":
        """One size may be -1, for whatever is left."""
        given = [size for size in shape if isinstance(size, Expr) or size != -1]
        if len(given) == len(shape) - 1:
            whole, known = (math.prod(sizes, start=to_expr(1)) for sizes in (self.shape, given))
            shape = [size if isinstance(size, Expr) or size != -1 else whole // known for size in shape]
        return self._then(_core.Builder.reshape, self._builder._sizes(shape))

    def broadcast_to(self, shape: Sequence[Size]) -> "Value":
        return self._then(_core.Builder.broadcast_to, self._builder._sizes(shape))

    def transpose(self, permutation: Sequence[int] | None = None) -> "Value":
        axes = reversed(range(self.ndim)) if permutation is None else permutation
        return self._then(_core.Builder.transpose, [self._axis(axis) for axis in axes])

    def __matmul__(self, other: ValueLike) -> "Value":
        return self._then(_core.Builder.matmul, self._builder._value(other))

    def __rmatmul__(self, other: TensorLike) -> "Value":
        return self._builder.constant(other) @ self

    def __getitem__(
        self, key: Size | slice | EllipsisType | tuple[Size | slice | EllipsisType, ...]
    ) -> "Value":
        parts: list[Any] = list(key) if isinstance(key, tuple) else [key]
        if places := [place for place, part in enumerate(parts) if part is ...]:
            place = places[0]
            parts[place : place + 1] = [slice(None)] * (self.ndim - len(parts) + 1)
        result = self
        for axis, part in reversed(list(enumerate(parts))):  # From the back, since an index removes its axis.
            if isinstance(part, slice):
                bounds = _range_of(part, self.shape[self._axis(axis)])
                result = result._then(_core.Builder.slice, axis, _core.Range(*self._builder._sizes(bounds)))
            else:
                result = result._then(_core.Builder.gather, self._builder._value(to_expr(part)), axis)
        return result

    __iter__ = None  # Python would otherwise index until an IndexError, which comes only at run time.

    def __repr__(self) -> str:
        return f"<ingot.graph.Value {self._native.text()}>"

    def _axis(self, axis: int) -> int:
        if not -self.ndim <= axis < self.ndim:
            raise Error(f"axis {axis} is out of range for {self._native.text()}")
        return axis % self.ndim

    def _then(self, method: Callable[..., _core.Value], *arguments: object) -> "Value":
        """Adds a node whose first input is this."""
        builder = self._builder
        return Value(builder, method(builder._native, builder._value(self), *arguments))

    def _apply(self, operation: str, operands: Sequence[Any]) -> Self:
        builder = self._builder
        inputs = [builder._value(each, dtype) for each, dtype in with_dtypes(operation, operands)]
        return type(self)(builder, builder._native.apply(operation, inputs))


def _range_of(part: slice, extent: Size) -> list[Size]:
    """The start, length and step of a slice, by Python's rules."""
    step = operator.index(1 if part.step is None else part.step)
    if step == 0:
        raise Error("a slice's step cannot be zero")
    size = to_expr(extent)
    least, most = (to_expr(0), size) if step > 0 else (to_expr(-1), size - 1)

    def place(bound: Size | None, default: Expr) -> Expr:
        if bound is None:
            return default
        index = to_expr(bound)
        return minimum(maximum(where(index < 0, index + size, index), least), most)

    start, stop = (
        place(part.start, least if step > 0 else most),
        place(part.stop, most if step > 0 else least),
    )
    distance = stop - start if step > 0 else start - stop
    return [start, (maximum(distance, 0) + abs(step) - 1) // abs(step), step]


class Builder:
    """Builds a function node by node, and infers every type.

    `typical` gives usual values of symbolic sizes, which guide the choice of algorithms.
    """

    def __init__(self, name: str = "main", typical: Mapping[str, int] | None = None) -> None:
        self._typical = dict(typical or {})
        self._results: set[str] = set()
        # The function's own builder, then those of the bodies that are being built.
        self._levels = [(_core.Builder(name), Scope(self))]

    def parameter(self, name: str, dtype: npt.DTypeLike, shape: Sequence[int | str]) -> Value:
        """Adds an input. A string names a symbolic size, which `shape` of the result gives as an Expr."""
        native = self._outermost("an input")
        require_computable(dtype_name(dtype))
        sizes = [
            native.size(size, self._typical.get(size, 0))
            if isinstance(size, str)
            else to_expr(operator.index(size))._native
            for size in shape
        ]
        return Value(self, native.parameter(name, dtype_name(dtype), sizes))

    def constant(self, data: TensorLike) -> Value:
        """Copies the elements. Operators also take arrays and numbers directly."""
        return Value(self, _core.Value.constant(data))

    def result(self, name: str, value: ValueLike) -> None:
        if name in self._results:
            raise Error(f'there are two outputs named "{name}"')
        self._outermost("an output").result(name, self._value(value))
        self._results.add(name)

    def finish(self) -> Function:
        native = self._outermost("the end of the function")
        if not self._results:
            raise Error("the function has no outputs")
        self._levels[0][1].is_open = False
        return Function(native.finish())

    def map(self, function: Callable[..., Expr], *inputs: ValueLike, name: str = "map") -> Value:
        """Applies a function of one element of each input. It is called once, now, with an Expr for each."""
        elements = Scope(None)

        def body(natives: Sequence[_core.Expr]) -> _core.Expr:
            result = function(*(Expr(native, frozenset([elements])) for native in natives))
            if not isinstance(result, Expr):
                raise TypeError(f"the function must give an Expr, not {type(result).__name__}")
            self._require_open(result._scopes - {elements})
            return result._native

        return Value(self, self._native.map(name, [self._value(each) for each in inputs], body))

    def call(self, program: tir.Program | tir.Schedule, *inputs: ValueLike) -> list[Value]:
        """Calls a tensor program, and returns its outputs. The rules schedule a plain Program."""
        native = (program.program if isinstance(program, tir.Schedule) else program)._native
        values = [self._value(each) for each in inputs]
        return self._wrap(self._native.call(native, values, isinstance(program, tir.Schedule)))

    def read(self, value: Value) -> Expr:
        """The one element of an integer or bool tensor, as an int64 to use in shapes and conditions."""
        elements = self._native.elements(self._value(value), False)
        if len(elements) != 1:
            raise Error(f"{value._native.text()} does not have exactly one element")
        return Expr(elements[0], frozenset([self._levels[-1][1]]))

    def branch(
        self,
        condition: Value | Expr,
        then: Callable[[], Sequence[ValueLike]],
        otherwise: Callable[[], Sequence[ValueLike]],
    ) -> list[Value]:
        """Runs one of two bodies. Each is called once, now, and returns a list of results."""
        test = (self.read(condition) if isinstance(condition, Value) else condition).astype(bool)
        self._require_open(test._scopes)

        def build(inner: _core.Builder, body: Callable[[], Sequence[ValueLike]]) -> list[_core.Value]:
            with self._inside(inner):
                return [self._value(result) for result in body()]

        return self._wrap(
            self._native.branch(
                test._native, lambda inner: build(inner, then), lambda inner: build(inner, otherwise)
            )
        )

    def repeat(
        self, count: Size, initial: Sequence[ValueLike], body: Callable[..., Sequence[ValueLike]]
    ) -> list[Value]:
        """A loop. `body(index, *carried)` returns the next carried values, then any to stack on a new axis.

        Returns the last carried values, then the stacked ones. `body` is called again if it changes a size.
        """

        def build(
            inner: _core.Builder, index: _core.Expr, carried: Sequence[_core.Value]
        ) -> tuple[list[_core.Value], list[_core.Value]]:
            with self._inside(inner) as scope:
                results = [
                    self._value(each) for each in body(Expr(index, frozenset([scope])), *self._wrap(carried))
                ]
            return results[: len(carried)], results[len(carried) :]

        return self._wrap(
            self._native.repeat(self._sizes([count])[0], [self._value(each) for each in initial], build)
        )

    @property
    def _native(self) -> _core.Builder:
        native, scope = self._levels[-1]
        if not scope.is_open:
            raise Error("the builder has finished")
        return native

    def _outermost(self, what: str) -> _core.Builder:
        if len(self._levels) > 1:
            raise Error(f"{what} cannot be inside a branch or a loop")
        return self._native

    @contextmanager
    def _inside(self, inner: _core.Builder) -> Iterator[Scope]:
        scope = Scope(self)
        self._levels.append((inner, scope))
        try:
            yield scope
        finally:
            scope.is_open = False
            self._levels.pop()

    def _require_open(self, scopes: frozenset[Scope]) -> None:
        if not all(scope.owner is self and scope.is_open for scope in scopes):
            raise Error(
                "an operand belongs to another builder, or to a branch, loop or map that it is not inside"
            )

    def _wrap(self, natives: Sequence[_core.Value]) -> list[Value]:
        return [Value(self, native) for native in natives]

    def _value(self, operand: "ValueLike | Expr", dtype: str | None = None) -> _core.Value:
        """Numbers and sizes take `dtype`."""
        if dtype and isinstance(operand, Number) and not isinstance(operand, np.generic):
            operand = to_expr(operand, dtype)
        if isinstance(operand, Arithmetic):
            self._require_open(operand._scopes)
        if isinstance(operand, Expr):
            return self._native.scalar(operand.astype(dtype or operand.dtype)._native)
        return operand._native if isinstance(operand, Value) else _core.Value.constant(operand)

    def _sizes(self, sizes: Sequence[Size]) -> list[_core.Expr]:
        exprs = [to_expr(size) for size in sizes]
        for expr in exprs:
            self._require_open(expr._scopes)
            if expr.dtype != "int64":
                raise Error(f"a size must be int64, but {expr} is {expr.dtype}")
        return [expr._native for expr in exprs]
