"""Scalar expressions, and the arithmetic that they share with tensors."""

import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt

from ingot import _core
from ingot._core import Error

Number: TypeAlias = bool | int | float


class Scope:
    """A stretch of building, such as a loop's body. What is made in it means nothing once it has closed."""

    def __init__(self, owner: object) -> None:
        self.owner = owner
        self.is_open = True


def dtype_name(dtype: npt.DTypeLike) -> str:
    """Strings are objects, as in the arrays that a run gives."""
    try:
        return "object" if np.dtype(dtype).kind in "UST" else np.dtype(dtype).name
    except TypeError:
        if isinstance(dtype, str):  # NumPy knows such names as "bfloat16" only once ml_dtypes is imported.
            return dtype
        raise


def require_computable(dtype: str) -> None:
    """The types of quantization are only bytes to the core operators, which would compute on their bits."""
    if re.fullmatch(r"u?int[24]|float[48]_.*", dtype):
        raise Error(f"a hand-written graph cannot hold {dtype}, or any other narrow type")


class Arithmetic(ABC):
    """Python's operators, element by element. Operands must have one dtype, which plain numbers take on."""

    __array_ufunc__ = None  # So that `array + self` comes here.
    _scopes: frozenset[Scope]

    @property
    @abstractmethod
    def dtype(self) -> str: ...

    @abstractmethod
    def _apply(self, operation: str, operands: Sequence[Any]) -> Self: ...

    def _binary(self, operation: str, left: Any, right: Any) -> Self:
        if isinstance(self, Expr) and any(
            isinstance(each, Arithmetic) and not isinstance(each, Expr) for each in (left, right)
        ):
            return NotImplemented  # type: ignore[no-any-return]
        result = self._apply(operation, [left, right])
        if operation == "div" and "int" in result.dtype:
            raise Error("integers are divided with //")
        return result

    # fmt: off
    def __add__(self, other: Any) -> Self: return self._binary("add", self, other)
    def __radd__(self, other: Any) -> Self: return self._binary("add", other, self)
    def __sub__(self, other: Any) -> Self: return self._binary("sub", self, other)
    def __rsub__(self, other: Any) -> Self: return self._binary("sub", other, self)
    def __mul__(self, other: Any) -> Self: return self._binary("mul", self, other)
    def __rmul__(self, other: Any) -> Self: return self._binary("mul", other, self)
    def __truediv__(self, other: Any) -> Self: return self._binary("div", self, other)
    def __rtruediv__(self, other: Any) -> Self: return self._binary("div", other, self)
    def __floordiv__(self, other: Any) -> Self: return self._binary("floor_div", self, other)
    def __rfloordiv__(self, other: Any) -> Self: return self._binary("floor_div", other, self)
    def __mod__(self, other: Any) -> Self: return self._binary("floor_mod", self, other)
    def __rmod__(self, other: Any) -> Self: return self._binary("floor_mod", other, self)
    def __pow__(self, other: Any) -> Self: return self._binary("pow", self, other)
    def __rpow__(self, other: Any) -> Self: return self._binary("pow", other, self)
    def __and__(self, other: Any) -> Self: return self._binary("and", self, other)
    def __rand__(self, other: Any) -> Self: return self._binary("and", other, self)
    def __or__(self, other: Any) -> Self: return self._binary("or", self, other)
    def __ror__(self, other: Any) -> Self: return self._binary("or", other, self)
    def __xor__(self, other: Any) -> Self: return self._binary("xor", self, other)
    def __rxor__(self, other: Any) -> Self: return self._binary("xor", other, self)
    def __lt__(self, other: Any) -> Self: return self._binary("less", self, other)
    def __le__(self, other: Any) -> Self: return self._binary("less_equal", self, other)
    def __gt__(self, other: Any) -> Self: return self._binary("less", other, self)
    def __ge__(self, other: Any) -> Self: return self._binary("less_equal", other, self)
    def __eq__(self, other: Any) -> Self: return self._binary("equal", self, other)  # type: ignore[override]
    def __ne__(self, other: Any) -> Self: return self._binary("not_equal", self, other)  # type: ignore[override]
    def __neg__(self) -> Self: return self._apply("neg", [self])
    def __abs__(self) -> Self: return self._apply("abs", [self])
    def __invert__(self) -> Self: return self._apply("not", [self])
    # fmt: on

    def __bool__(self) -> bool:
        raise TypeError("this is known only when the model runs: use graph.where or Builder.branch")


class Expr(Arithmetic):
    """A symbolic size, or an element inside `Builder.map`."""

    def __init__(self, native: _core.Expr, scopes: frozenset[Scope] = frozenset()) -> None:
        require_computable(native.dtype)
        self._native = native
        self._scopes = scopes

    @property
    def dtype(self) -> str:
        return self._native.dtype

    def astype(self, dtype: npt.DTypeLike) -> "Expr":
        return Expr(self._native.cast(dtype_name(dtype)), self._scopes)

    def _apply(self, operation: str, operands: Sequence[Any]) -> Self:
        terms = [to_expr(operand, dtype) for operand, dtype in with_dtypes(operation, operands)]
        scopes = frozenset[Scope]().union(*(term._scopes for term in terms))
        return type(self)(_core.Expr.apply(operation, [term._native for term in terms]), scopes)

    def __bool__(self) -> bool:
        value = self._native.simplified().value
        return super().__bool__() if value is None else value != 0

    def __repr__(self) -> str:
        return self._native.text()


def with_dtypes(operation: str, operands: Sequence[Any]) -> list[tuple[Any, str]]:
    """Pairs each operand with the dtype that it takes if it has none: that of a tensor or else an Expr."""
    conditions = 1 if operation in ("select", "if_else") else 0
    values = operands[conditions:]
    typed = sorted(
        (each for each in values if hasattr(each, "dtype")), key=lambda each: isinstance(each, Expr)
    )
    plain = "float32" if any(isinstance(each, float) for each in values) else "int64"
    dtype = dtype_name(typed[0].dtype) if typed else plain
    return [(each, "bool") for each in operands[:conditions]] + [(each, dtype) for each in values]


def to_expr(operand: Expr | Number, dtype: str = "int64") -> Expr:
    if isinstance(operand, Expr):
        return operand
    if "float" in dtype:
        return Expr(_core.Expr.number(dtype, float(operand)))
    try:
        number = operator.index(operand)  # type: ignore[arg-type]
    except TypeError:
        raise Error(f"{operand!r} is not a value of {dtype}") from None
    # The native side takes the bits of a large uint64 as a negative number.
    native = _core.Expr.integer(dtype, (number + 2**63) % 2**64 - 2**63)
    if native.value != (number - 2**64 if dtype == "uint64" and 2**63 <= number < 2**64 else number):
        raise Error(f"{number} is out of range for {dtype}")
    return Expr(native)


Operand = TypeVar("Operand", bound=Arithmetic)


def apply(operation: str, *operands: Operand | npt.ArrayLike) -> Operand:
    """Any scalar operation of docs/internals/tir.md, such as "exp" or "tanh", on Values or on Exprs."""
    symbolic: list[Any] = [each for each in operands if isinstance(each, Arithmetic)]
    if not symbolic:
        raise TypeError(f"{operation} needs a Value or an Expr among its operands")
    leader: Operand = min(symbolic, key=lambda each: isinstance(each, Expr))
    return leader._apply(operation, operands)


def maximum(left: Operand | npt.ArrayLike, right: Operand | npt.ArrayLike) -> Operand:
    return apply("max", left, right)


def minimum(left: Operand | npt.ArrayLike, right: Operand | npt.ArrayLike) -> Operand:
    return apply("min", left, right)


def where(
    condition: Operand | npt.ArrayLike, then: Operand | npt.ArrayLike, otherwise: Operand | npt.ArrayLike
) -> Operand:
    return apply("select", condition, then, otherwise)
