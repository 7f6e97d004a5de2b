"""Steps that change shapes and move elements."""

import operator

import numpy as np
from onnx import numpy_helper

from tests.random_graphs.builder import I64, Builder, Shape, Size, Tensor, fixed, least, size_of, volume
from tests.random_graphs.oracle.estimate import require
from tests.random_graphs.steps import elementwise
from tests.random_graphs.steps.step import Step, any_type, cast, image, require_floats


def replaced(shape: Shape, axis: int, size: Size) -> list[Size]:
    result = list(shape)
    result[axis] = size
    return result


def shape_operand(g: Builder, shape: Shape, x: Tensor) -> Tensor:
    """Takes symbolic sizes from x's shape where it can, as exporters do."""

    def part(size: Size) -> Tensor:
        if isinstance(size, int):
            return g.constant([size])
        return g.node("Gather", g.node("Shape", x), g.constant([x.shape.index(size)]))

    symbolic = [size for size in shape if not isinstance(size, int)]
    if not symbolic or any(size not in x.shape for size in symbolic):
        return g.integers(shape)
    return g.node("Concat", *map(part, shape), axis=0)


def reshaped(g: Builder, x: Tensor, shape: Shape) -> Tensor:
    written = list(shape)
    allows_zero = g.opset >= 14 and g.dice.chance(0.2)
    for axis, size in enumerate(shape):
        if x.shape[axis : axis + 1] == [size] and not allows_zero and g.dice.chance(0.4):
            written[axis] = 0
    unknown = [axis for axis, size in enumerate(shape) if not isinstance(size, int) and size not in x.shape]
    if shape and least(volume(shape)) > 0 and (unknown or g.dice.chance(0.3)):
        written[g.dice.choice(unknown or range(len(shape)))] = -1
    result = g.node("Reshape", x, shape_operand(g, written, x), allowzero=1 if allows_zero else None)
    require(result.shape == list(shape), "a size of 0 was taken to mean a copy")
    return result


def reshape(g: Builder, x: Tensor) -> Tensor:
    """Joins neighbours, cuts dimensions in two, and adds ones of extent 1."""
    shape = x.shape
    for _ in range(g.dice.randint(1, 3)):
        start = g.dice.randint(0, len(shape))
        end = min(start + g.dice.randint(0, 2), len(shape))
        whole = volume(shape[start:end])
        factors = [n for n in range(2, 17) if size_of(operator.mod, whole, n) == 0]
        factor = g.dice.choice(factors) if factors and g.dice.chance(0.6) else None
        shape[start:end] = (
            g.dice.sample([size_of(operator.floordiv, whole, factor), factor], 2) if factor else [whole]
        )
    return reshaped(g, x, shape)


def transpose(g: Builder, x: Tensor) -> Tensor:
    require(x.rank > 0, "a scalar has no axes")
    return g.node("Transpose", x, perm=g.dice.maybe(g.dice.sample(range(x.rank), x.rank), 0.9))


def flatten(g: Builder, x: Tensor) -> Tensor:
    return g.node("Flatten", x, axis=g.dice.randint(-x.rank, x.rank))


def squeeze(g: Builder, x: Tensor) -> Tensor:
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    if ones and g.dice.chance(0.6):
        return g.node("Squeeze", x, axes=[g.dice.choice(ones) - g.dice.pick(0, x.rank)])
    return g.node("Unsqueeze", x, axes=[g.dice.axis(x.rank + 1)])


def slice_(g: Builder, x: Tensor) -> Tensor:
    axes = g.dice.axes(x.rank)
    starts, ends, steps = [], [], []
    for axis in axes:
        extent = least(x.shape[axis])
        step = g.dice.pick(1, 1, 1, 2, 3, -1, -2)
        low = g.dice.pick(0, g.dice.randint(0, extent // 2), -g.dice.randint(1, extent + 2), -(2**63))
        high = g.dice.pick(2**63 - 1, 2**63 - 1, -1, g.dice.randint(extent // 2, extent + 2))
        starts.append(low if step > 0 else high)
        ends.append(high if step > 0 else low)
        steps.append(step)
    return g.node("Slice", x, starts=starts, ends=ends, axes=axes, steps=steps if set(steps) != {1} else None)


def split(g: Builder, x: Tensor) -> Tensor:
    axis = g.dice.axis(x.rank)
    if g.dice.chance(0.5):
        count = g.dice.randint(2, 3)
        is_even = size_of(operator.mod, x.shape[axis], count) == 0
        require(is_even or (g.opset >= 18 and least(x.shape[axis]) > 4), "the parts are not defined")
        parts = g.outputs_of(count, "Split", x, axis=axis, num_outputs=count if g.opset >= 18 else None)
    else:
        first = g.dice.randint(0, least(x.shape[axis]))
        rest = size_of(operator.sub, x.shape[axis], first)
        parts = g.outputs_of(2, "Split", x, axis=axis, split=[first, rest if g.opset >= 13 else fixed(rest)])
    g.pool += parts
    return g.dice.choice(parts)


def concat(g: Builder, x: Tensor) -> Tensor:
    """Of values that are computed, given, or used twice. Only the first can be written in place."""
    axis = g.dice.axis(x.rank)
    parts = [x]
    for _ in range(g.dice.pick(0, 1, 1, 1, 2, 3)):
        others = replaced(x.shape, axis, 0)
        earlier = [
            y
            for y in g.pool
            if (y.dtype, y.rank) == (x.dtype, x.rank) and replaced(y.shape, axis, 0) == others
        ]
        is_new = not earlier or g.dice.chance(0.6)
        part = g.weight(x.dtype, replaced(x.shape, axis, g.size(0, 9))) if is_new else g.dice.choice(earlier)
        parts.append(elementwise.unary(g, part) if g.dice.chance(0.5) else part)
    return g.node("Concat", *g.dice.sample(parts, len(parts)), axis=axis)


def pad(g: Builder, x: Tensor) -> Tensor:
    require(x.rank > 0, "a scalar has no axes")
    mode = g.dice.pick("constant", "constant", "edge", "reflect", "wrap" if g.opset >= 19 else "edge")

    def amount(size: Size) -> int:
        if g.dice.chance(0.5):
            return 0
        return (
            g.dice.randint(-1, 3)
            if mode == "constant"
            else g.dice.randint(0, max(min(least(size) - 1, 3), 0))
        )

    fill = g.dice.maybe(g.weight(x.dtype, [])) if mode == "constant" else None
    return g.node("Pad", x, pads=[amount(size) for size in x.shape * 2], constant_value=fill, mode=mode)


def repeat(g: Builder, x: Tensor) -> Tensor:
    if x.rank > 0 and g.dice.chance(0.4):
        return g.node("Tile", x, repeats=[g.size(0, 3) if g.dice.chance(0.4) else 1 for _ in x.shape])
    shape = [
        g.size(0, 5) if size == 1 else g.dice.pick(1, size) for size in [1, *x.shape][g.dice.randint(0, 1) :]
    ]
    return g.node("Expand", x, shape_operand(g, shape, x))


def blocks(g: Builder, x: Tensor) -> Tensor:
    require(x.rank == 4, "the step needs an image")
    block = g.dice.pick(2, 2, 3)
    if size_of(operator.mod, x.shape[1], block * block) == 0:
        return g.node("DepthToSpace", x, blocksize=block, mode=g.dice.pick("DCR", "CRD"))
    return g.node("SpaceToDepth", x, blocksize=block)


def resize(g: Builder, x: Tensor) -> Tensor:
    """Where the nearest pixel is taken, the scales are such that no coordinate is rounded."""
    require_floats(x, 3)
    require(least(volume(x.shape)) > 0 and g.opset >= 13, "the step needs pixels, and optional inputs")
    mode = g.dice.pick("nearest", "linear", "cubic")
    scales = [1, 1, *(g.dice.pick(0.5, 1, 2, 4 if mode == "nearest" else 1.5) for _ in x.shape[2:])]
    return g.node(
        "Resize",
        x,
        scales=g.constant(scales, np.dtype(np.float32)),
        mode=mode,
        coordinate_transformation_mode=g.dice.pick("half_pixel", "asymmetric"),
        nearest_mode=g.dice.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    )


def crop_or_pad(g: Builder, x: Tensor) -> Tensor:
    axes = g.dice.axes(x.rank)
    return g.node("CenterCropPad", x, g.integers([g.size(1, 9) for _ in axes]), axes=axes)


def triangle(g: Builder, x: Tensor) -> Tensor:
    require(x.rank >= 2, "the step needs matrices")
    if x.rank == 2 and g.dice.chance(0.3):
        return g.node("EyeLike", x, k=g.dice.randint(-2, 2))
    return g.node(
        "Trilu", x, g.dice.maybe(g.weight(I64, [], lambda *_: g.dice.randint(-3, 3))), upper=g.dice.pick(0, 1)
    )


def from_shape(g: Builder, x: Tensor) -> Tensor:
    """Shape arithmetic, which the compiler does symbolically, and tensors made from its results."""
    if g.dice.chance(0.3):
        value = numpy_helper.from_array(np.array([g.dice.randint(0, 3)]).astype(x.dtype))
        return g.node("ConstantOfShape", g.node("Shape", x), value=value)
    size = (
        g.node("Size", x)
        if g.dice.chance(0.2)
        else g.node("Gather", g.node("Shape", x), g.constant(g.dice.axis(x.rank)))
    )
    for _ in range(g.dice.randint(0, 3)):
        operand = g.constant(g.dice.pick(-3, -1, 2, 3, 4, 7))
        size = g.node(g.dice.pick("Add", "Sub", "Mul", "Div", "Mod", "Max", "Min"), size, operand)
    if g.dice.chance(0.3):
        return g.node("Add", x, cast(g, size, x.dtype))
    require(all(abs(run.value) < 1000 for run in size.runs), "the range is too long")
    if x.rank > 0 and g.dice.chance(0.5):
        bound = g.node("Unsqueeze", size, axes=[0])
        bounds = [bound, g.constant([2**63 - 1])] if g.dice.chance(0.5) else [g.constant([0]), bound]
        return g.node("Slice", x, *bounds, g.constant([g.dice.axis(x.rank)]))
    return g.node("Range", g.constant(g.dice.randint(-2, 2)), size, g.constant(g.dice.pick(1, 1, 2, -1)))


def even_image(g: Builder) -> Tensor:
    extents = [size_of(lambda n: 6 * n, g.size(1, 2)) for _ in range(2)]
    return g.input(any_type(g), [g.size(0, 2), g.dice.pick(1, 3, 4, 8, 9, 36), *extents])


STEPS = [
    Step(reshape, 6),
    Step(transpose, 7),
    Step(flatten),
    Step(squeeze, 2),
    Step(slice_, 4),
    Step(split, 2),
    Step(concat, 4),
    Step(pad, 2.5),
    Step(repeat, 2.5),
    Step(blocks, 1, even_image),
    Step(resize, 1.5, image),
    Step(crop_or_pad, 0.5),
    Step(triangle),
    Step(from_shape, 2),
]
