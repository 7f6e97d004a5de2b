"""Reductions and norms, as operators and as exporters spell them out."""

from tests.random_graphs.builder import RUNS, Builder, Tensor, fixed, in_run, least, volume
from tests.random_graphs.oracle.estimate import FLOATS, require
from tests.random_graphs.steps.step import (
    BOOL,
    Step,
    companion,
    either_way,
    float_type,
    image,
    require_floats,
    rows,
    uniform,
)


def reduce(g: Builder, x: Tensor) -> Tensor:
    kinds = ["Sum", "Sum", "Max", "Min", "Prod", "L1"]
    if x.dtype in FLOATS:
        kinds += ["Mean", "Mean", "Mean", "SumSquare", "L2", "LogSum", "LogSumExp"]
    require(
        x.dtype != BOOL or least(volume(x.shape)) > 0, "the reference takes the largest of no bools as true"
    )
    kind = g.dice.choice(kinds)
    if kind == "LogSum":
        x = g.node("Sigmoid", x)
    axes = g.dice.maybe(g.dice.axes(x.rank), 0.9) if x.rank else None
    does_nothing = g.dice.maybe(1, 0.3) if axes is None and g.opset >= 18 else None
    return g.node(
        f"Reduce{kind}", x, axes=axes, keepdims=g.dice.pick(0, 1), noop_with_empty_axes=does_nothing
    )


def cumulative(g: Builder, x: Tensor) -> Tensor:
    settings = {name: g.dice.maybe(1, 0.3) for name in ("exclusive", "reverse")}
    return g.node(g.dice.pick("CumSum", "CumProd"), x, g.constant(g.dice.axis(x.rank)), **settings)


def softmax(g: Builder, x: Tensor) -> Tensor:
    return g.node(
        g.dice.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=g.dice.pick(-1, g.dice.axis(x.rank))
    )


def layer_norm(g: Builder, x: Tensor) -> Tensor:
    require_floats(x, 1)
    axis = g.dice.pick(-1, -1, g.dice.axis(x.rank))
    scale, epsilon = g.weight(x.dtype, x.shape[axis:]), g.dice.pick(None, 1e-3, 0.25)
    if g.opset >= 23 and g.dice.chance(0.4):
        return g.node("RMSNormalization", x, scale, axis=axis, epsilon=epsilon)
    shift = g.dice.maybe(g.weight(x.dtype, x.shape[axis:]), 0.7)
    return g.node("LayerNormalization", x, scale, shift, axis=axis, epsilon=epsilon)


def batch_norm(g: Builder, x: Tensor) -> Tensor:
    require_floats(x, 2)
    scale, shift, mean = (g.weight(x.dtype, x.shape[1:2]) for _ in range(3))
    variance = g.weight(x.dtype, x.shape[1:2], uniform(g, 0.5, 2))
    return g.node("BatchNormalization", x, scale, shift, mean, variance, epsilon=g.dice.maybe(0.25))


def image_norm(g: Builder, x: Tensor) -> Tensor:
    require_floats(x, 3)
    scale, shift = (g.weight(x.dtype, x.shape[1:2]) for _ in range(2))
    kind = g.dice.pick("InstanceNormalization", "GroupNormalization", "LpNormalization", "LRN")
    if kind == "InstanceNormalization":
        return g.node(kind, x, scale, shift, epsilon=g.dice.maybe(0.25))
    if kind == "GroupNormalization":
        require(g.opset >= 21, "the older form is deprecated")
        groups = g.dice.choice([n for n in range(1, 9) if fixed(x.shape[1]) % n == 0])
        return g.node(kind, x, scale, shift, num_groups=groups)
    if kind == "LRN":
        return g.node(
            kind, x, size=g.dice.randint(1, 5), alpha=0.5, beta=g.dice.maybe(0.5), bias=g.dice.maybe(2.0)
        )
    return g.node(kind, x, axis=g.dice.axis(x.rank), p=g.dice.pick(1, 2))


def spelt_out_norm(g: Builder, x: Tensor) -> Tensor:
    """c / sqrt(mean(c * c) + epsilon), where c is x or x - mean(x). Half have one thing changed."""
    require_floats(x, 1)
    flaws = ["mean's axis", "variance's axis", "sum", "other mean", "other factor", "other numerator", "cube"]
    flaw = g.dice.maybe(
        g.dice.choice([*flaws, "epsilons", "wide epsilon", "reversed", "no root", "two", "rank"])
    )

    def mean(value: Tensor, is_astray: bool, operator: str = "ReduceMean") -> Tensor:
        axes = g.dice.axes(x.rank) if is_astray else [g.dice.pick(-1, x.rank - 1)]
        return g.node(operator, value, axes=axes, keepdims=int(not (flaw == "rank" and g.dice.chance(0.5))))

    centred = x
    if g.dice.chance(0.7):
        centre = mean(g.node("Neg", x) if flaw == "other mean" else x, flaw == "mean's axis")
        centred = g.node("Sub", centre, x) if flaw == "reversed" else g.node("Sub", x, centre)
    if flaw == "cube":
        squares = g.node("Pow", g.node("Abs", centred), g.constant(3, x.dtype))
    elif g.dice.chance(0.5) and flaw != "other factor":
        squares = g.node("Pow", centred, g.constant(2, x.dtype))
    else:
        squares = g.node("Mul", centred, x if flaw == "other factor" else centred)
    variance = mean(squares, flaw == "variance's axis", "ReduceSum" if flaw == "sum" else "ReduceMean")
    shape = {"epsilons": x.shape[-1:], "wide epsilon": [1] * (x.rank + 1)}.get(
        flaw, [1] * g.dice.randint(0, 1)
    )
    deviation = either_way(g, "Add", variance, g.weight(x.dtype, shape, uniform(g, 1e-3, 0.5)))
    if flaw != "no root":
        deviation = g.node("Sqrt", deviation)
    g.pool += g.dice.sample([centred, variance, deviation], 1)

    numerator = x if flaw == "other numerator" else centred
    if g.dice.chance(0.5):
        result = g.node("Div", numerator, deviation)
    elif g.dice.chance(0.5):
        result = either_way(g, "Mul", numerator, g.node("Reciprocal", deviation))
    else:
        one = g.constant(2 if flaw == "two" else g.dice.pick(1, [1], [[[[1]]]]), x.dtype)
        result = either_way(g, "Mul", numerator, g.node("Div", one, deviation))
    return either_way(g, "Mul", result, companion(g, result)) if g.dice.chance(0.5) else result


def long_sum(g: Builder, x: Tensor) -> Tensor:
    """Along the longest axis, so that little is left of it."""
    require(x.dtype in FLOATS and x.elements > 10_000, "the step needs many floats")
    axis = max(range(x.rank), key=lambda axis: least(x.shape[axis]))
    if g.dice.chance(0.7):
        kind = g.dice.pick("Sum", "Mean", "Mean", "L1", "L2", "SumSquare", "LogSumExp")
        return g.node(f"Reduce{kind}", x, axes=g.dice.maybe([axis], 0.8), keepdims=g.dice.pick(0, 1))
    other = [g.dice.extent(1, 3), x.shape[axis]]
    if axis == x.rank - 1:
        return g.node("MatMul", x, g.weight(x.dtype, other[::-1], uniform(g, 0.1, g.dice.pick(0.1, 1))))
    require(axis == x.rank - 2, "the long axis is no depth")
    return g.node("MatMul", g.weight(x.dtype, other, uniform(g, 0.1, g.dice.pick(0.1, 1))), x)


def long_tensor(g: Builder) -> Tensor:
    shape = [g.size(1, 3) for _ in range(g.dice.randint(0, 1))]
    most = 190_000 // max(in_run(volume(shape), run) for run in RUNS)
    shape.insert(g.dice.randint(0, len(shape)), g.size(most // 4, most))
    return g.input(float_type(g), shape, g.dice.pick(None, uniform(g, 0, 1), uniform(g, 0.1, 0.1)))


STEPS = [
    Step(long_sum, 1.5, long_tensor),
    Step(reduce, 7),
    Step(cumulative, 1.2),
    Step(softmax, 3, rows),
    Step(layer_norm, 2.5, rows),
    Step(batch_norm, 1, image),
    Step(image_norm, 2, image),
    Step(spelt_out_norm, 4, rows),
]
