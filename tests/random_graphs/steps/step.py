"""A step adds an operator or a pattern to a graph. Where it does not suit, it raises UndecidedError."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import helper

from tests.random_graphs.builder import Builder, Draw, Shape, Size, Tensor, least
from tests.random_graphs.oracle.estimate import BF16, F16, F32, F64, FLOATS, DType, require

BOOL, I8, U8, I32 = map(np.dtype, ("bool", "int8", "uint8", "int32"))
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]


def float_type(g: Builder) -> DType:
    return g.dice.choices([F32, F16, F64, BF16], [16, 2, 1, 1])[0]


def any_type(g: Builder) -> DType:
    return float_type(g) if g.dice.chance(0.65) else g.dice.choice([BOOL, I32, np.dtype(np.int64), *INTEGERS])


def random_shape(g: Builder, rank: int) -> list[Size]:
    longest = [0, 150, 40, 12, 6, 4][rank]
    shape = [g.size(0, longest) for _ in range(rank)]
    return [*shape[:-1], g.size(0, 40)] if rank > 2 and g.dice.chance(0.5) else shape


def any_tensor(g: Builder) -> Tensor:
    dtype, shape = any_type(g), random_shape(g, g.dice.pick(0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5))
    if dtype in FLOATS and g.dice.chance(0.1):
        unusual = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 30.0, -100.0]
        return g.input(dtype, shape, lambda extents, _: g.numbers.choice(unusual, extents))
    return g.weight(dtype, shape) if g.dice.chance(0.08) else g.input(dtype, shape)


def integer_tensor(g: Builder) -> Tensor:
    return g.input(g.dice.choice(INTEGERS), random_shape(g, g.dice.randint(0, 4)))


def rows(g: Builder) -> Tensor:
    batch = [g.size(0, 3) for _ in range(g.dice.pick(0, 0, 1, 1, 2))]
    depth = g.size(0, 70) if g.dice.chance(0.25) else g.dice.extent(1, 70)
    return g.input(float_type(g), [*batch, g.size(0, 33), depth])


def image(g: Builder) -> Tensor:
    rank = g.dice.pick(1, 2, 2, 2, 2, 2, 3)
    extents = [g.size(2, [0, 40, 15, 5][rank]) for _ in range(rank)]
    return g.input(float_type(g), [g.size(0, 2), g.dice.extent(1, 33), *extents])


@dataclass(frozen=True)
class Step:
    build: Callable[[Builder, Tensor], Tensor]
    weight: float = 1
    """How often it is tried."""
    start: Callable[[Builder], Tensor] = any_tensor
    """Makes an input that is likely to suit it."""


def require_floats(x: Tensor, least_rank: int = 0) -> None:
    require(x.dtype in FLOATS and x.rank >= least_rank, "the step needs other floats")


def uniform(g: Builder, low: float, high: float) -> Draw:
    return lambda extents, _: g.numbers.uniform(low, high, extents)


def indices_into(g: Builder, size: Size) -> Draw:
    require(least(size) > 0, "there is nothing to index")
    return lambda extents, _: g.numbers.integers(-least(size), least(size), extents)


def broadcasts(first: Shape, second: Shape) -> bool:
    return all(a == b or 1 in (a, b) for a, b in zip(first[::-1], second[::-1], strict=False))


def narrower_shape(g: Builder, shape: Shape) -> list[Size]:
    """It broadcasts to the shape. Some extents are 1 in only one run."""

    def narrowed(size: Size) -> Any:
        if not isinstance(size, int) and g.dice.chance(0.1):
            return 1 if size[0] == 1 else (size[0], 1)
        return size if g.dice.chance(0.6 if isinstance(size, int) else 0.4) else 1

    if g.dice.chance(0.2):
        return list(shape)
    return [narrowed(size) for size in shape[g.dice.randint(0, len(shape)) :]]


def companion(g: Builder, x: Tensor, dtype: DType | None = None) -> Tensor:
    """An earlier value or a new one, that broadcasts with x."""
    dtype = x.dtype if dtype is None else dtype
    earlier = [
        y for y in g.pool if y.dtype == dtype and y.elements <= x.elements and broadcasts(x.shape, y.shape)
    ]
    if earlier and g.dice.chance(0.4):
        return g.dice.choice(earlier)
    if g.dice.chance(0.15):  # Numbers that tempt a simplifier.
        return g.constant(np.full([1] * g.dice.pick(0, 0, 1, x.rank + 1), g.dice.pick(0, 1, 1, -1, 2)), dtype)
    shape = narrower_shape(g, x.shape)
    if g.dice.chance(0.15):
        shape = [g.size(0, 4) if size == 1 else size for size in [1, *x.shape][g.dice.randint(0, 1) :]]
    return g.weight(dtype, shape)


def either_way(g: Builder, operator: str, first: Tensor, second: Tensor) -> Tensor:
    return g.node(operator, *g.dice.sample([first, second], 2))


def cast(g: Builder, x: Tensor, dtype: DType) -> Tensor:
    return g.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))
