"""Builds a graph and evaluates it as it grows, in two runs of different sizes.

So the steps need no shape inference: a size is the pair of its values, and symbolic if they differ.
"""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.random_graphs.case import DeclaredShape, declare_like
from tests.random_graphs.oracle.estimate import FLOATS, Array, DType, Estimate, UndecidedError, require
from tests.random_graphs.oracle.evaluator import STRUCTURAL, Evaluator, Values

RUNS = (0, 1)
Size: TypeAlias = int | tuple[int, int]
Shape: TypeAlias = Sequence[Size]
Draw: TypeAlias = Callable[[list[int], int], Any]
"""Gives the elements of a tensor from its extents and the number of the run."""

I64 = np.dtype(np.int64)
SCHEMA_NAMES = {
    "float32": "float",
    "float64": "double",
    "float8_e4m3fn": "float8e4m3fn",
    "float8_e5m2": "float8e5m2",
}


def in_run(size: Size, run: int) -> int:
    return size if isinstance(size, int) else size[run]


def size_of(function: Callable[..., int], *sizes: Size) -> Size:
    first, second = (function(*(in_run(size, run) for size in sizes)) for run in RUNS)
    return first if first == second else (first, second)


def least(size: Size) -> int:
    return min(in_run(size, run) for run in RUNS)


def volume(shape: Shape) -> Size:
    return size_of(lambda *extents: math.prod(extents), *shape)


def fixed(size: Size) -> int:
    if not isinstance(size, int):
        raise UndecidedError("the size must be the same in both runs")
    return size


@dataclass(frozen=True)
class Tensor:
    name: str
    runs: Sequence[Any]
    """An Estimate for each run; or for a sequence, a list of them."""

    @property
    def dtype(self) -> DType:
        dtype: DType = self.runs[0].dtype
        return dtype

    @property
    def shape(self) -> list[Size]:
        return [a if a == b else (a, b) for a, b in zip(*(run.value.shape for run in self.runs), strict=True)]

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def elements(self) -> int:
        return max(int(run.value.size) for run in self.runs)

    def declaration(self) -> onnx.ValueInfoProto:
        return declare_like(self.name, self.runs[0])


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def maybe(self, value: Any, probability: float = 0.5) -> Any:
        return value if self.chance(probability) else None

    def pick(self, *options: Any) -> Any:
        return self.choice(options)

    def axis(self, rank: int) -> int:
        """Counted from either end."""
        require(rank > 0, "a scalar has no axis")
        return self.randrange(-rank, rank)

    def axes(self, rank: int) -> list[int]:
        require(rank > 0, "a scalar has no axis")
        return [axis - self.pick(0, rank) for axis in self.sample(range(rank), self.randint(1, min(rank, 3)))]

    def extent(self, low: int, high: int) -> int:
        """Favours the widths of vectors and tiles, and their neighbours."""
        notable = [n for n in (1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 48, 64, 65) if low <= n <= high]
        return self.choice(notable) if notable and self.chance(0.5) else self.randint(low, high)


class Builder:
    def __init__(self, seed: int) -> None:
        self.dice = Dice(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.dice.choice([11, 12, 13, 14, 16, 17, 18, 19, 20, 21, 21, 22, 23, 24, 25, 26])
        self.symbolic_share = self.dice.pick(0, 0.3, 0.6)
        self.empty_share = self.dice.pick(0, 0, 0, 0.2)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, Array] = {}
        self.inputs: dict[str, DeclaredShape] = {}
        self.feeds: list[dict[str, Array]] = [{}, {}]
        self.values: list[Values] = [{}, {}]
        self.pool: list[Tensor] = []
        """What later steps may take."""
        self.outputs: list[str] = []
        """Those that steps ask for. Others are chosen in the end."""
        self.depth = 0
        self.ranks_may_differ = False

    def size(self, low: int, high: int) -> Size:
        """Where `low` is 0, the size is so only in some graphs, and then rarely."""

        def extent() -> int:
            return (
                0 if low == 0 and self.dice.chance(self.empty_share) else self.dice.extent(max(low, 1), high)
            )

        if not self.dice.chance(self.symbolic_share):
            return extent()
        return size_of(lambda extent: extent, (extent(), extent()))

    def parameter(self, stem: str, runs: Sequence[Any]) -> Tensor:
        """Names a value that no node gives."""
        tensor = Tensor(f"{stem}{len(self.values[0])}", runs)
        for values, run in zip(self.values, runs, strict=True):
            values[tensor.name] = run
        return tensor

    def random_elements(self, dtype: DType, scale: float = 1) -> Draw:
        if dtype.kind == "b":
            return lambda extents, _: self.numbers.random(extents) < 0.6
        if dtype in FLOATS and self.dice.chance(0.15):  # These make ties, zeros and exact arithmetic.
            return lambda extents, _: self.numbers.integers(-4, 5, extents) * scale / 2
        if dtype in FLOATS:
            return lambda extents, _: self.numbers.standard_normal(extents) * scale
        low, high = ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max
        if self.dice.chance(0.2 if dtype.itemsize == 1 else 0.8):
            low, high = max(low, -9), min(high, 9)
        wide = np.uint64 if low == 0 else np.int64
        return lambda extents, _: self.numbers.integers(low, high, extents, wide, endpoint=True)

    def field_elements(self, dtype: DType) -> Draw:
        """Mostly `random_elements`, but floats may also be as measurements are: off centre, or with gaps."""
        ordinary = self.random_elements(dtype)
        if dtype not in FLOATS or self.dice.chance(0.7):
            return ordinary
        kind = self.dice.pick("zero region", "flat region", "sentinels", "not finite", "large mean")
        filler = {
            "zero region": 0,
            "flat region": self.dice.pick(0.1, 0.7, 255),
            "sentinels": self.dice.pick(-9999, -6e4 if dtype.itemsize == 2 else -1e6),
            "not finite": self.dice.pick(np.nan, np.inf, -np.inf),
            "large mean": self.dice.pick(30, 300, -3000),
        }[kind]

        def draw(extents: list[int], run: int) -> Array:
            array = np.array(ordinary(extents, run), float)
            if kind == "large mean" or array.size == 0 or not extents:
                return array + filler
            if kind.endswith("region"):
                cut = self.numbers.integers(0, extents[-1] // 2 + 1)
                array[..., cut:] = filler
            else:
                array.flat[self.numbers.integers(0, array.size, self.numbers.integers(1, 4))] = filler
            return array

        return draw

    def input(self, dtype: DType, shape: Shape, draw: Draw | None = None) -> Tensor:
        require(max(in_run(volume(shape), run) for run in RUNS) < 200_000, "the tensor is too large")
        draw = draw or self.field_elements(dtype)
        arrays = [np.array(draw([in_run(size, run) for size in shape], run)).astype(dtype) for run in RUNS]
        tensor = self.parameter("x", [Estimate.exactly(array) for array in arrays])
        # Equal sizes usually share a name, but a model need not say that they are equal.
        self.inputs[tensor.name] = [
            size if isinstance(size, int) else self.dice.maybe(f"n{size[0]}_{size[1]}", 0.9) for size in shape
        ]
        for feed, array in zip(self.feeds, arrays, strict=True):
            feed[tensor.name] = array
        return tensor

    def constant(self, elements: Any, dtype: DType = I64) -> Tensor:
        array = np.array(elements).astype(dtype)
        if self.dice.chance(0.05) and array.size < 16:
            return self.node("Constant", value=numpy_helper.from_array(array))
        tensor = self.parameter("c", [Estimate.exactly(array)] * 2)
        self.constants[tensor.name] = array
        return tensor

    def weight(self, dtype: DType, shape: Shape, draw: Draw | None = None) -> Tensor:
        """Mostly a constant, if its shape allows."""
        if not all(isinstance(size, int) for size in shape) or self.dice.chance(0.15):
            return self.input(dtype, shape, draw)
        require(fixed(volume(shape)) < 200_000, "the tensor is too large")
        return self.constant((draw or self.random_elements(dtype))(list(map(fixed, shape)), 0), dtype)

    def integers(self, sizes: Shape) -> Tensor:
        """Mostly a constant, if both runs agree."""
        if all(isinstance(size, int) for size in sizes) and self.dice.chance(0.92):
            return self.constant(sizes)
        return self.input(I64, [len(sizes)], lambda _, run: [in_run(size, run) for size in sizes])

    def node(self, operator: str, *operands: Tensor | None, **settings: Any) -> Tensor:
        return self.outputs_of(1, operator, *operands, **settings)[0]

    def outputs_of(self, count: int, operator: str, *given: Tensor | None, **settings: Any) -> list[Tensor]:
        """A setting becomes an attribute or an input, whichever this opset has. None is left out."""
        require(onnx.defs.has(operator, self.opset), "the opset lacks the operator")
        schema = onnx.defs.get_schema(operator, self.opset)
        settings = {name: value for name, value in settings.items() if value is not None}
        operands = list(given)
        for position, formal in enumerate(schema.inputs):
            if (value := settings.pop(formal.name, None)) is not None:
                operands += [None] * (position - len(operands))
                operands.append(value if isinstance(value, Tensor) else self.integers(value))
        while operands and operands[-1] is None:
            operands.pop()
        require(set(settings) <= set(schema.attributes), "the opset lacks an attribute")
        if operator not in STRUCTURAL:
            require_types(schema, schema.inputs, operands)

        names = [f"{operator.lower()}{len(self.values[0]) + i}" for i in range(count)]
        node = helper.make_node(operator, [x.name if x else "" for x in operands], names, **settings)
        for values in self.values:
            values.update(
                dict.fromkeys(names)
            )  # So that both runs count these names, whatever comes of them.
        for values in self.values:
            Evaluator(self.opset, values).run([node])
        results = [Tensor(name, [values[name] for values in self.values]) for name in names]
        if operator not in STRUCTURAL:
            require_types(schema, schema.outputs, results)
            ranks = [{run.value.ndim for run in result.runs} for result in results]
            require(self.ranks_may_differ or all(len(each) == 1 for each in ranks), "the runs differ in rank")
        self.nodes.append(node)
        return results

    def attempt(self, build: Callable[[], Tensor]) -> Tensor | None:
        """Takes back the nodes of a step that turns out not to suit. Its inputs are pruned in the end."""
        nodes, pool = len(self.nodes), len(self.pool)
        try:
            return build()
        except UndecidedError:
            del self.nodes[nodes:], self.pool[pool:]
            return None

    @contextmanager
    def open_ranks(self, is_allowed: bool = True) -> Iterator[None]:
        """Lets nodes give each run another rank. Such a tensor has no `shape`, which most steps need."""
        before, self.ranks_may_differ = self.ranks_may_differ, is_allowed
        try:
            yield
        finally:
            self.ranks_may_differ = before

    @contextmanager
    def body(self) -> Iterator[list[onnx.NodeProto]]:
        """Collects the nodes that are built meanwhile. They can read the outer values."""
        outer = self.nodes, self.pool, self.depth
        self.nodes, self.pool, self.depth = [], list(self.pool), self.depth + 1
        try:
            yield self.nodes
        finally:
            self.nodes, self.pool, self.depth = outer


def require_types(
    schema: onnx.defs.OpSchema, formals: Sequence[Any], tensors: Sequence[Tensor | None]
) -> None:
    bound: dict[str, DType] = {}
    for position, tensor in enumerate(tensors):
        if tensor is None:
            continue
        require(
            position < len(formals) or formals[-1].option.name == "Variadic", "the opset lacks an operand"
        )
        formal = formals[min(position, len(formals) - 1)]
        name = SCHEMA_NAMES.get(tensor.dtype.name, tensor.dtype.name)
        require(f"tensor({name})" in formal.types, f"{schema.name} does not take {name}")
        require(bound.setdefault(formal.type_str, tensor.dtype) == tensor.dtype, "the types differ")
        require(all(run.value.ndim <= 6 for run in tensor.runs), "the rank is unfit")
