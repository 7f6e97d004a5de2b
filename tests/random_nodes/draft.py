"""Draws a node. A recipe picks what must fit together, and the schema says what else there is to draw."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from onnx import helper

from tests.random_nodes.attributes import choices_for
from tests.random_nodes.node import Node, Operand
from tests.random_nodes.schemas import Schema


@dataclass
class Data:
    """A tensor of random numbers, of whichever type its place in the schema gets."""

    shape: Sequence[int]
    low: float = -4
    high: float = 4
    is_static: bool = False
    """For an operand whose shape Ingot must know at compile time."""
    has_specials: bool = False
    """Whether it may hold NaN, infinities and the ends of an integer type."""


def positive(shape: Sequence[int]) -> Data:
    return Data(shape, 0.25, 3)


class Draft(random.Random):
    def __init__(self, number: int, seed: int, schema: Schema, opset: int) -> None:
        super().__init__(seed)
        self.number = number
        self.schema = schema
        self.opset = opset
        self.attributes: dict[str, Any] = {}
        self.named_inputs: dict[str, Any] = {}
        self.output_count = self.choice(schema.output_counts)
        self.types = {name: self.some_dtype(dtypes) for name, dtypes in schema.dtypes.items() if dtypes}

    def some_dtype(self, dtypes: list[np.dtype]) -> np.dtype:
        return self.choices(dtypes, [len(dtypes) if each == np.float32 else 1 for each in dtypes])[0]

    def dtype(self, position: int) -> np.dtype:
        names = list(self.schema.inputs.values())
        return self.types[names[min(position, len(names) - 1)]]

    def chance(self, probability: float = 0.5) -> bool:
        return self.random() < probability

    def pick(self, *choices: Any) -> Any:
        return self.choice(choices)

    def maybe(self, value: Any, probability: float = 0.6) -> Any:
        return value if self.chance(probability) else None

    def several(self, count: int, low: int, high: int) -> list[int]:
        return [self.randint(low, high) for _ in range(count)]

    def shape(self, least_rank: int = 0, most_rank: int = 4, least: int = 0) -> list[int]:
        extents = self.several(self.randint(least_rank, most_rank), 1, 5)
        if extents and self.chance(0.2):
            extents[self.randrange(len(extents))] = self.pick(least, 9, 17, 35)
        return extents

    def broadcast_from(self, shape: Sequence[int]) -> list[int]:
        """A shape that broadcasts to this one."""
        kept = shape[self.pick(0, self.randint(0, len(shape))) :]
        return [1 if self.chance(0.3) else extent for extent in kept]

    def either_end(self, axis: int, rank: int) -> int:
        return axis - rank if self.opset >= 11 and self.chance() else axis

    def axis(self, rank: int) -> int:
        return self.either_end(self.randrange(rank), rank)

    def axes(self, rank: int, least: int = 1) -> list[int]:
        return [self.either_end(axis, rank) for axis in self.sample(range(rank), self.randint(least, rank))]

    def indices(self, shape: Sequence[int], extent: int) -> np.ndarray:
        low = -extent if self.opset >= 11 else 0
        return np.reshape(self.several(int(np.prod(shape)), low, extent - 1), shape)

    def has(self, name: str) -> bool:
        return name in self.schema.attributes or name in self.schema.inputs

    def give(self, **values: Any) -> None:
        """Sets attributes or inputs, whichever the opset has of each name. None leaves one out."""
        for name, value in values.items():
            if name in self.schema.attributes:
                self.attributes[name] = value
            elif name in self.schema.inputs:
                self.named_inputs[name] = value

    def get(self, name: str, default: Any = None) -> Any:
        """Draws an attribute now, for a recipe whose operands depend on it."""
        if name in self.schema.attributes and name not in self.attributes:
            value = self.choice(choices_for(self.schema.operator, name))
            self.attributes[name] = value if self.schema.attributes[name] else self.maybe(value)
        return default if self.attributes.get(name) is None else self.attributes[name]

    def element_type(self, name: str) -> int:
        return helper.np_dtype_to_tensor_dtype(self.types[name])

    def numbers(self, data: Data, dtype: np.dtype) -> np.ndarray:
        generator = np.random.default_rng(self.getrandbits(32))
        if dtype.kind == "b":
            return np.asarray(generator.random(data.shape) < 0.5)
        if dtype.kind == "f":
            values = generator.uniform(data.low, data.high, data.shape)
            # Quarters give ties, and arguments that lie on a function's steps.
            values = np.round(values * 4) / 4 if self.chance(0.4) and data.high - data.low > 2 else values
            specials = [np.nan, np.inf, -np.inf, 0, -0.0, 100, -100]
        else:
            limits = np.iinfo(dtype)
            low, high = max(int(np.ceil(data.low)), limits.min), min(int(data.high), limits.max)
            values = generator.integers(low, high, data.shape, endpoint=True)
            specials = [limits.min, limits.max, 0]
        values = np.array(values, dtype)
        if data.has_specials and self.chance(0.3):
            others = generator.choice(np.array(specials, dtype), data.shape)
            values = np.where(generator.random(data.shape) < 0.3, others, values)
        return values

    def operand(self, position: int, item: Any, is_symbolic: bool) -> Operand:
        dtype = self.dtype(position)
        value = self.numbers(item, dtype) if isinstance(item, Data) else np.asarray(item).astype(dtype)
        if self.chance(0.1 if position == 0 else 0.5):
            return Operand(value, None)
        if not (is_symbolic and isinstance(item, Data)) or item.is_static:
            return Operand(value, list(value.shape))
        # Equal extents may share a symbol or have two.
        symbols = [f"n{self.number}_{extent}{self.pick('a', 'a', 'b')}" for extent in value.shape]
        return Operand(value, [self.pick(*pair) for pair in zip(value.shape, symbols, strict=True)])

    def finish(self, recipe: "Recipe") -> Node:
        items = list(recipe(self))
        if not self.schema.is_variadic:
            names = list(self.schema.inputs)
            items = [self.named_inputs.get(name, (items[i:] or [None])[0]) for i, name in enumerate(names)]
        while items and items[-1] is None:
            items.pop()
        attributes = {name: self.get(name) for name in self.schema.attributes}
        is_symbolic = self.chance()
        return Node(
            self.number,
            self.schema.domain,
            self.schema.operator,
            self.opset,
            {name: value for name, value in attributes.items() if value is not None},
            [None if item is None else self.operand(i, item, is_symbolic) for i, item in enumerate(items)],
            self.output_count,
        )


Recipe: TypeAlias = Callable[[Draft], Sequence[Any]]
"""Gives a node's inputs in order: each is Data, numbers or None. Those that the opset lacks are dropped."""
