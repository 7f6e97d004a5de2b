"""Convolutions and pools, and the patterns around them."""

import math
from typing import Any

from tests.random_graphs.builder import Builder, Tensor, fixed, least, volume
from tests.random_graphs.oracle.estimate import F32, require
from tests.random_graphs.steps import elementwise, reductions
from tests.random_graphs.steps.products import scaled_and_shifted, weights
from tests.random_graphs.steps.step import Step, either_way, image, require_floats


def random_window(g: Builder, x: Tensor, is_pool: bool = False) -> dict[str, Any]:
    require(3 <= x.rank <= 5, "the step needs an image")
    sizes = x.shape[2:]
    if g.dice.chance(0.4):
        kernel = [g.dice.pick(1, 2, 3, 3, 3, 5 if len(sizes) < 3 else 1)] * len(sizes)
    else:
        kernel = [g.dice.randint(1, max(min(least(size), 4), 1)) for size in sizes]
    window: dict[str, Any] = {"kernel_shape": kernel}
    window["strides"] = g.dice.maybe([g.dice.pick(1, 2, 2, 3) for _ in sizes], 0.4)
    if g.dice.chance(0.15):
        return window | {"auto_pad": g.dice.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    window["dilations"] = g.dice.maybe([g.dice.pick(1, 2) for _ in sizes], 0.15)
    uneven = [g.dice.randint(0, n - 1 if is_pool else n) for n in kernel * 2]
    return window | {"pads": g.dice.pick(None, [n // 2 for n in kernel * 2], uneven)}


def random_channels(g: Builder, x: Tensor) -> tuple[int, int]:
    """The numbers of groups and of output channels."""
    inputs = fixed(x.shape[1])
    require(0 < inputs <= 100, "the channels do not suit")
    groups = g.dice.pick(1, 1, 1, inputs, g.dice.choice([n for n in range(1, 9) if inputs % n == 0]))
    return groups, g.dice.extent(1, 40) if groups == 1 else groups * g.dice.pick(
        1, 1, 2, 5 if groups < 9 else 1
    )


def convolved(g: Builder, x: Tensor, outputs: int, groups: int = 1, **window: Any) -> Tensor:
    shape = [outputs, fixed(x.shape[1]) // groups, *window["kernel_shape"]]
    bias = g.dice.maybe(g.weight(x.dtype, [outputs]), 0.6)
    return g.node("Conv", x, weights(g, x.dtype, shape, volume(shape[1:])), bias, group=groups, **window)


def conv(g: Builder, x: Tensor) -> Tensor:
    require_floats(x, 3)
    groups, outputs = random_channels(g, x)
    return convolved(g, x, outputs, groups, **random_window(g, x))


def conv_transpose(g: Builder, x: Tensor) -> Tensor:
    require_floats(x, 3)
    (groups, outputs), window = random_channels(g, x), random_window(g, x, is_pool=True)
    require("auto_pad" not in window, "opsets differ in where the padding goes")
    shape = [x.shape[1], outputs // groups, *window["kernel_shape"]]
    extra = window["strides"] and g.dice.maybe([g.dice.randrange(stride) for stride in window["strides"]])
    weight = weights(g, x.dtype, shape, fixed(x.shape[1]) // groups * math.prod(window["kernel_shape"]))
    bias = g.dice.maybe(g.weight(x.dtype, [outputs]))
    return g.node("ConvTranspose", x, weight, bias, group=groups, output_padding=extra, **window)


def pool(g: Builder, x: Tensor) -> Tensor:
    window = random_window(g, x, is_pool=True)
    if g.dice.chance(0.2):
        return g.node(g.dice.pick("GlobalAveragePool", "GlobalMaxPool"), x)
    window["ceil_mode"] = None if "auto_pad" in window else g.dice.maybe(1, 0.3)
    kind = g.dice.pick("MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool")
    own = {"AveragePool": {"count_include_pad": g.dice.maybe(1)}, "LpPool": {"p": g.dice.pick(1, 2, 3)}}
    return g.node(kind, x, **window, **own.get(kind, {}))


def padded_window(g: Builder, x: Tensor) -> Tensor:
    """A convolution can take over zeros around the image, but no other padding, and a pool cannot."""
    require_floats(x, 3)
    flaw = g.dice.maybe(g.dice.pick("channels", "batch", "crop", "fill", "mode", "pool"))
    pads = [
        g.dice.randint(-1 if flaw == "crop" else 0, 2) if axis >= 2 else 0 for axis in [*range(x.rank)] * 2
    ]
    if flaw in ("batch", "channels"):
        pads[(flaw == "channels") + g.dice.pick(0, x.rank)] = 1
    fill = g.constant(0.5, x.dtype) if flaw == "fill" else g.dice.maybe(g.constant(0, x.dtype))
    padded = g.node("Pad", x, pads=pads, constant_value=fill, mode="edge" if flaw == "mode" else None)
    g.pool.append(padded)
    return pool(g, padded) if flaw == "pool" else conv(g, padded)


def layer(g: Builder, x: Tensor) -> Tensor:
    """A convolution with what follows one in a network."""
    y = conv(g, x)
    g.pool.append(y)
    y = reductions.batch_norm(g, y) if g.dice.chance(0.6) else scaled_and_shifted(g, y, channels=1)
    if y.shape == x.shape:
        y = either_way(g, "Add", x, y)
    return elementwise.activation(g, y) if g.dice.chance(0.6) else y


def branches(g: Builder, x: Tensor) -> Tensor:
    """Their results can be written straight into a concatenation."""
    require_floats(x, 3)
    parts = []
    for extent in g.dice.choices([1, 3], k=g.dice.randint(2, 3)):
        window = {"kernel_shape": [extent] * (x.rank - 2), "pads": [extent // 2] * 2 * (x.rank - 2)}
        is_pool = g.dice.chance(0.2)
        parts.append(
            g.node("MaxPool", x, **window) if is_pool else convolved(g, x, g.dice.extent(1, 20), **window)
        )
    return g.node("Concat", *parts, *[x] * g.dice.chance(0.2), axis=1)


def channels_last(g: Builder, x: Tensor) -> Tensor:
    """Transposes that cancel those of a convolution, with work between them."""
    y = conv(g, x)
    y = g.node("Transpose", y, perm=[0, *range(2, y.rank), 1])
    y = g.dice.pick(reductions.layer_norm, reductions.spelt_out_norm, reductions.softmax, elementwise.binary)(
        g, y
    )
    return g.node("Transpose", y, perm=[0, y.rank - 1, *range(1, y.rank - 1)])


def winograd(g: Builder, x: Tensor) -> Tensor:
    """3x3 with enough channels for the transforms to pay; or a stride or dilation, which rules it out."""
    require(x.rank == 4 and x.dtype == F32 and 16 <= fixed(x.shape[1]) <= 70, "the step needs a deep image")
    flaw = g.dice.maybe(g.dice.pick("strides", "dilations"), 0.15)
    pads = g.dice.pick([1] * 4, [g.dice.randint(0, 2) for _ in range(4)])
    settings = {flaw: g.dice.sample([1, 2], 2)} if flaw else {}
    return convolved(g, x, g.dice.extent(16, 65), kernel_shape=[3, 3], pads=pads, **settings)


def inverted_residual(g: Builder, x: Tensor) -> Tensor:
    """A pointwise convolution whose result would leave the cache is computed inside the depthwise one."""
    require(x.rank == 4 and x.dtype == F32 and fixed(x.shape[1]) <= 8, "the step needs a shallow image")
    channels = g.dice.pick(72, 80, 83)
    y = convolved(g, x, channels, kernel_shape=[1, 1])
    y = g.dice.pick(elementwise.clip, elementwise.clip, elementwise.unary, elementwise.binary)(g, y)
    strides = g.dice.pick([2, 2], [2, 2], [1, 1], [1, 2])
    pads = g.dice.pick([1, 1, 1, 1], [0, 0, 1, 1])
    y = convolved(g, y, channels, channels, kernel_shape=[3, 3], strides=strides, pads=pads)
    return convolved(g, y, g.dice.randint(1, 4), kernel_shape=[1, 1])


def deep_image(g: Builder) -> Tensor:
    return g.input(F32, [g.size(1, 2), g.dice.extent(16, 48), g.size(3, 17), g.size(3, 17)])


def large_image(g: Builder) -> Tensor:
    return g.input(F32, [1, g.dice.randint(1, 8), g.dice.randint(58, 64), g.dice.randint(58, 64)])


STEPS = [
    Step(conv, 5, image),
    Step(conv_transpose, 1.2, image),
    Step(pool, 4, image),
    Step(padded_window, 2, image),
    Step(layer, 3, image),
    Step(branches, 1.2, image),
    Step(channels_last, 1.5, image),
    Step(winograd, 1.5, deep_image),
    Step(inverted_residual, 0.2, large_image),
]
