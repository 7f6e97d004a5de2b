"""The operators that are not methods of Value. An axis may be negative."""

import enum
from collections.abc import Sequence
from typing import Literal, TypeAlias, TypeVar

from ingot import _core
from ingot._core import Error
from ingot.graph._builder import Size, Value, ValueLike
from ingot.graph._expression import Number

PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | Sequence[tuple[Size, Size]]
Choice = TypeVar("Choice", bound=enum.Enum)


def concat(inputs: Sequence[ValueLike], axis: int = 0) -> Value:
    leader = next((each for each in inputs if isinstance(each, Value)), None)
    if leader is None:
        raise TypeError("concat needs a Value among its inputs")
    builder = leader._builder
    return Value(
        builder, builder._native.concat([builder._value(each) for each in inputs], leader._axis(axis))
    )


def gather(data: Value, indices: ValueLike, axis: int = 0) -> Value:
    """NumPy's `take`. An index that is out of range fails the run."""
    return data._then(_core.Builder.gather, data._builder._value(indices), data._axis(axis))


def pad(
    data: Value,
    padding: Padding,
    mode: Literal["constant", "edge", "reflect", "wrap"] = "constant",
    fill: Number = 0,
) -> Value:
    """`padding` is one amount for all sides, or (before, after) for each axis. It may be negative."""
    before, after = _sides(data, padding, data.ndim)
    return data._then(
        _core.Builder.pad, before, after, _choose(_core.PadMode, mode), data._builder._value(fill, data.dtype)
    )


def reduce(
    data: Value,
    kind: Literal["sum", "mean", "product", "min", "max"],
    axes: PerAxis | None = None,
    *,
    keep_dims: bool = False,
) -> Value:
    chosen = range(data.ndim) if axes is None else axes if isinstance(axes, Sequence) else [axes]
    return data._then(
        _core.Builder.reduce, _choose(_core.Reduction, kind), [data._axis(axis) for axis in chosen], keep_dims
    )


def softmax(data: Value, axis: int = -1, *, log: bool = False) -> Value:
    return data._then(_core.Builder.softmax, data._axis(axis), log)


def normalize(data: Value, first_axis: int = -1, epsilon: float = 1e-5, *, centered: bool = True) -> Value:
    """A layer norm over the axes from `first_axis` on, with no scale or bias. Not centered, an RMS norm."""
    return data._then(_core.Builder.normalize, data._axis(first_axis), epsilon, centered)


def conv(
    data: Value,
    weight: ValueLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Value:
    """`data` is [N, C, spatial...], and `weight` is [output channels, C / groups, kernel...]."""
    weights = data._builder._value(weight)
    kernel = [size.value for size in weights.shape[2:] if size.value is not None]
    if len(kernel) != data.ndim - 2:
        raise Error(
            f"the weight needs rank {data.ndim} and a kernel of constant size, but is {weights.text()}"
        )
    return data._then(_core.Builder.conv, weights, _window(data, kernel, stride, padding, dilation), groups)


def pool(
    data: Value,
    kind: Literal["max", "sum", "average", "average_with_padding"],
    kernel: PerAxis,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    *,
    round_up: bool = False,
) -> Value:
    """`data` is [N, C, spatial...]."""
    return data._then(
        _core.Builder.pool,
        _choose(_core.Pooling, kind),
        _window(data, kernel, stride, padding, dilation),
        round_up,
    )


def _choose(choices: type[Choice], name: str) -> Choice:
    if name not in choices.__members__:
        raise Error(f'"{name}" is not one of {", ".join(choices.__members__)}')
    return choices[name]


def _sides(data: Value, padding: Padding, count: int) -> tuple[list[_core.Expr], list[_core.Expr]]:
    pairs = padding if isinstance(padding, Sequence) else [(padding, padding)] * count
    sizes = data._builder._sizes
    return sizes([before for before, _ in pairs]), sizes([after for _, after in pairs])


def _window(
    data: Value, kernel: PerAxis, stride: PerAxis, padding: Padding, dilation: PerAxis
) -> list[_core.WindowAxis]:
    count = data.ndim - 2
    if count < 1:
        raise Error(f"a window slides over [N, C, spatial...], not over {data._native.text()}")
    kernels, strides, dilations = (
        each if isinstance(each, Sequence) else [each] * count for each in (kernel, stride, dilation)
    )
    before, after = _sides(data, padding, count)
    if {len(kernels), len(strides), len(dilations), len(before)} != {count}:
        raise Error(
            f"the kernel, stride, padding and dilation must each be a number, or have {count} entries"
        )
    return [_core.WindowAxis(*axis) for axis in zip(kernels, strides, dilations, before, after, strict=True)]
