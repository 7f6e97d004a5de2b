"""Attention as exporters spell it out, with its projections, masks and caches; and the operator."""

import operator

import numpy as np

from tests.random_graphs.builder import Builder, Shape, Tensor, fixed, size_of
from tests.random_graphs.oracle.estimate import F32, FLOATS, require
from tests.random_graphs.steps.movement import replaced, reshaped, shape_operand
from tests.random_graphs.steps.products import dense, heads
from tests.random_graphs.steps.step import (
    BOOL,
    Step,
    cast,
    either_way,
    float_type,
    narrower_shape,
    require_floats,
)


def swapped(g: Builder, x: Tensor) -> Tensor:
    return g.node("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])


def mask_for(g: Builder, shape: Shape) -> Tensor:
    """The first key is always seen, so that no row is hidden whole."""
    return g.weight(
        BOOL, shape, lambda extents, _: (g.numbers.random(extents) < 0.7) | (np.indices(extents)[-1] == 0)
    )


def adjusted(g: Builder, scores: Tensor) -> Tensor:
    kind = g.dice.pick("scale", "scale", "bias", "mask", "mask", "cap", "cast", "widen")
    if kind == "scale":
        return g.node(g.dice.pick("Mul", "Div"), scores, g.constant(g.dice.pick(0.35, 2), scores.dtype))
    if kind == "bias":
        return either_way(g, "Add", scores, g.weight(scores.dtype, narrower_shape(g, scores.shape)))
    if kind == "mask":
        mask = mask_for(g, [*narrower_shape(g, scores.shape[:-1]), scores.shape[-1]])
        return g.node("Where", mask, scores, g.constant(g.dice.pick(-np.inf, -1e4), scores.dtype))
    if kind == "cap":
        return g.node("Mul", g.node("Tanh", scores), g.dice.pick(scores, g.constant(3, scores.dtype)))
    if kind == "cast":
        return cast(g, scores, F32)
    return g.node("Add", scores, g.weight(scores.dtype, [2, *[1] * scores.rank]))


def attend(g: Builder, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    key = swapped(g, key)
    if g.dice.chance(0.5):
        scale = g.constant(fixed(query.shape[-1]) ** -0.25, query.dtype)
        query, key = g.node("Mul", query, scale), g.node("Mul", key, scale)
    scores = g.node("MatMul", query, key)
    for _ in range(g.dice.pick(0, 1, 1, 2, 2, 3, 7)):
        scores = adjusted(g, scores)
    shares = g.node(
        "LogSoftmax" if g.dice.chance(0.05) else "Softmax", scores, axis=-2 if g.dice.chance(0.07) else -1
    )
    g.pool.append(shares)
    if g.dice.chance(0.2):
        shares = either_way(g, "Mul", shares, g.weight(shares.dtype, narrower_shape(g, shares.shape)))
    if shares.dtype != value.dtype:
        shares = cast(g, shares, value.dtype)
    return g.node("MatMul", shares, value)


def cross_attention(g: Builder, query: Tensor) -> Tensor:
    """The keys and values may be shared along any of the batch's axes."""
    require_floats(query, 2)
    require(query.shape[-1] != 0, "the heads are empty")
    length = g.size(0, 33)
    key, value = (
        g.weight(
            query.dtype, [*g.dice.pick(query.shape[:-2], narrower_shape(g, query.shape[:-2])), length, width]
        )
        for width in (query.shape[-1], g.size(1, 33))
    )
    return attend(g, query, key, value)


def with_heads_repeated(g: Builder, x: Tensor, times: int) -> Tensor:
    """Each beside itself, as a cached attention can read them; or now and then in another order."""
    if times == 1:
        return x
    if g.dice.chance(0.15):
        return g.node("Tile", x, repeats=[1, times, 1, 1])
    axis = g.dice.pick(2, 2, 2, 2, 1)
    spread = g.node("Unsqueeze", x, axes=[axis])
    spread = g.node("Expand", spread, shape_operand(g, replaced(spread.shape, axis, times), x))
    return reshaped(g, spread, replaced(x.shape, 1, fixed(x.shape[1]) * times))


def self_attention(g: Builder, x: Tensor) -> Tensor:
    """Three projections that can be merged, and perhaps a cache that the new keys and values extend."""
    require(x.rank == 3 and x.dtype in FLOATS and x.elements < 3000, "the step needs tokens")
    shared_heads, times, width = g.dice.pick(1, 2, 3), g.dice.pick(1, 1, 2), g.dice.extent(1, 17)

    def projected(count: int) -> Tensor:
        product = dense(g, x, count * width)
        if g.dice.chance(0.1):
            product = either_way(g, "Add", product, g.weight(x.dtype, narrower_shape(g, product.shape)))
        return g.node("Transpose", reshaped(g, product, [*x.shape[:2], count, width]), perm=[0, 2, 1, 3])

    query, key, value = projected(shared_heads * times), projected(shared_heads), projected(shared_heads)
    if g.dice.chance(0.5):
        past = replaced(key.shape, 2, (g.dice.pick(0, 1, 8), g.dice.randint(9, 35)))
        order = g.dice.choices([1, -1], [9, 1])[0]
        key, value = (
            g.node("Concat", *[g.input(x.dtype, past), new][::order], axis=2) for new in (key, value)
        )
        g.outputs += [key.name, value.name] if g.depth == 0 and g.dice.chance(0.7) else []
    result = attend(g, query, with_heads_repeated(g, key, times), with_heads_repeated(g, value, times))
    if result.rank != 4 or g.dice.chance(0.3):
        return result
    result = g.node("Transpose", result, perm=[0, 2, 1, 3])
    result = reshaped(g, result, [*x.shape[:2], shared_heads * times * width])
    return dense(g, result, x.shape[2]) if g.dice.chance(0.5) else result


def attention_operator(g: Builder, query: Tensor) -> Tensor:
    require(query.rank == 4 and query.dtype in FLOATS, "the step needs heads")
    batch, count, queries, width = query.shape
    count = g.dice.choice([n for n in (1, 2, fixed(count)) if n and fixed(count) % n == 0])
    new, past = g.size(1, 20), g.dice.maybe(g.size(0, 20))
    key, value = (g.input(query.dtype, [batch, count, new, width]) for _ in range(2))
    caches = [] if past is None else [g.input(query.dtype, [batch, count, past, width]) for _ in range(2)]
    is_causal = g.dice.maybe(1)
    # With both, the reference multiplies the zeros of the mask by infinity.
    mask = None if is_causal else g.dice.maybe(mask_for(g, [queries, size_of(operator.add, new, past or 0)]))
    settings = {"is_causal": is_causal, "scale": g.dice.maybe(0.25), "softcap": g.dice.maybe(2.0, 0.2)}
    return g.outputs_of(3 if caches else 1, "Attention", query, key, value, mask, *caches, **settings)[0]


def tokens(g: Builder) -> Tensor:
    return g.input(float_type(g), [g.size(1, 2), g.size(1, g.dice.pick(3, 20)), g.dice.extent(1, 33)])


STEPS = [
    Step(cross_attention, 2.5, heads),
    Step(self_attention, 3, tokens),
    Step(attention_operator, 1.5, heads),
]
