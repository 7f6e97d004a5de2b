"""Steps whose positions or sizes come from data."""

import numpy as np

from tests.random_graphs.builder import I64, Builder, Tensor, least
from tests.random_graphs.oracle.estimate import FLOATS, require
from tests.random_graphs.steps.movement import replaced
from tests.random_graphs.steps.step import BOOL, I32, Step, float_type, indices_into, integer_tensor, uniform


def gather(g: Builder, x: Tensor) -> Tensor:
    axis = g.dice.axis(x.rank)
    shape = [g.size(0, 7) for _ in range(g.dice.pick(0, 1, 1, 2))]
    return g.node(
        "Gather", x, g.weight(g.dice.pick(I32, I64), shape, indices_into(g, x.shape[axis])), axis=axis
    )


def gather_elements(g: Builder, x: Tensor) -> Tensor:
    axis = g.dice.axis(x.rank)
    shape = replaced([size if g.dice.chance(0.8) else least(size) for size in x.shape], axis, g.size(0, 7))
    return g.node("GatherElements", x, g.weight(I64, shape, indices_into(g, x.shape[axis])), axis=axis)


def gather_nd(g: Builder, x: Tensor) -> Tensor:
    require(x.rank > 0, "a scalar has no axes")
    batch = g.dice.randrange(x.rank) if g.opset >= 12 else 0
    draws = [indices_into(g, size) for size in x.shape[batch : g.dice.randint(batch + 1, x.rank)]]
    shape = [*x.shape[:batch], g.size(1, 5), len(draws)]
    indices = g.weight(I64, shape, lambda extents, run: np.stack([d(extents[:-1], run) for d in draws], -1))
    return g.node("GatherND", x, indices, batch_dims=batch or None)


def scatter(g: Builder, x: Tensor) -> Tensor:
    """An index is repeated only where the updates are combined."""
    require(0 < x.rank <= 4 and x.dtype != BOOL and x.elements < 2000, "the reference is slow, and limited")
    reduction = g.dice.pick(None, None, "add", "mul", *(["max", "min"] if g.opset >= 18 else []))
    is_by_element = g.dice.chance(0.5)
    axis = g.dice.axis(x.rank) if is_by_element else 0
    extent = least(x.shape[axis])
    require(extent > 0, "there is nothing to index")
    count = g.dice.randint(1, min(extent, 3))

    def distinct(extents: list[int], _: int) -> object:
        keys = g.numbers.random([extent if i == axis % len(extents) else n for i, n in enumerate(extents)])
        return keys.argsort(axis).take(range(count), axis)

    shape = replaced(x.shape, axis, count)
    draw = indices_into(g, extent) if reduction else distinct
    updates = g.weight(x.dtype, shape)
    if is_by_element:
        return g.node(
            "ScatterElements", x, g.weight(I64, shape, draw), updates, axis=axis, reduction=reduction
        )
    return g.node("ScatterND", x, g.weight(I64, [count, 1], draw), updates, reduction=reduction)


def tensor_scatter(g: Builder, x: Tensor) -> Tensor:
    require(x.rank >= 3 and least(x.shape[-2]) > 0, "the step needs a cache")
    count = g.dice.randint(1, least(x.shape[-2]))
    starts = g.weight(I64, x.shape[:1], uniform(g, 0, least(x.shape[-2]) - count + 1))
    return g.node("TensorScatter", x, g.weight(x.dtype, replaced(x.shape, -2, count)), starts)


def reverse_sequence(g: Builder, x: Tensor) -> Tensor:
    require(x.rank >= 2, "the step needs a batch of sequences")
    batch, time = g.dice.sample([0, 1], 2)
    require(least(x.shape[time]) > 0, "the sequences are empty")
    lengths = g.weight(I64, [x.shape[batch]], uniform(g, 1, least(x.shape[time]) + 1))
    return g.node("ReverseSequence", x, lengths, batch_axis=batch, time_axis=time)


def one_hot(g: Builder, x: Tensor) -> Tensor:
    require(x.dtype.kind == "i" and x.rank > 0, "the step needs indices")
    depth = g.dice.randint(10, 17)
    # The reference wraps an index that is out of range, where the standard selects nothing.
    require(all(((-depth <= run.value) & (run.value < depth)).all() for run in x.runs), "it is out of range")
    return g.node(
        "OneHot", x, g.constant(depth), g.constant([-1, 2], float_type(g)), axis=g.dice.axis(x.rank + 1)
    )


def selection(g: Builder, x: Tensor) -> Tensor:
    """The size of the result depends on the data."""
    axis = g.dice.axis(x.rank)
    kind = g.dice.pick("Compress", "NonZero", "Unique")
    if kind == "Compress":
        return g.node(kind, x, g.weight(BOOL, [x.shape[axis]]), axis=g.dice.maybe(axis, 0.8))
    if kind == "NonZero":
        return g.node(kind, x)
    require(x.dtype not in FLOATS, "zeros of both signs are one element")
    return g.dice.choice(g.outputs_of(4, kind, x))


def extremes(g: Builder, x: Tensor) -> Tensor:
    axis = g.dice.axis(x.rank)
    require(least(x.shape[axis]) > 0, "there is no extreme")
    kind = g.dice.pick("ArgMax", "ArgMin", "Hardmax", "TopK", "TopK")
    if kind == "Hardmax":
        return g.node(kind, x, axis=axis)
    if kind == "TopK":
        count = g.dice.randint(1, least(x.shape[axis]))
        return g.dice.choice(g.outputs_of(2, kind, x, K=[count], axis=axis, largest=g.dice.pick(0, 1)))
    return g.node(kind, x, axis=axis, keepdims=g.dice.pick(0, 1), select_last_index=g.dice.maybe(1))


STEPS = [
    Step(gather, 3),
    Step(gather_elements),
    Step(gather_nd),
    Step(scatter, 1.5),
    Step(tensor_scatter, 0.7),
    Step(reverse_sequence, 0.5),
    Step(one_hot, 1, integer_tensor),
    Step(selection, 1.5),
    Step(extremes, 2.5),
]
