"""Convolutions, pools, resizing and sampling."""

import math

import numpy as np

from tests.random_nodes.draft import Data, Draft, Recipe

COORDINATES = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]


def window(d: Draft, count: int) -> tuple[list[int], list[int]]:
    """Gives the extents of a kernel, and of an image that it fits."""
    kernel = d.several(count, 1, 3)
    pads = [d.randrange(extent) for extent in kernel * 2]
    d.give(
        kernel_shape=kernel if d.schema.attributes.get("kernel_shape") else d.maybe(kernel),
        strides=d.maybe(d.several(count, 1, 3)),
        dilations=d.maybe(d.several(count, 1, 2), 0.4),
        pads=d.maybe(pads) if d.get("auto_pad", "") in ("", "NOTSET") else None,
    )
    dilations = d.get("dilations", [1] * count)
    return kernel, [(k - 1) * step + d.randint(1, 6) for k, step in zip(kernel, dilations, strict=True)]


def window_counts(d: Draft, kernel: list[int], image: list[int]) -> list[int]:
    count = len(kernel)
    padded = image + np.reshape(d.get("pads", [0] * 2 * count), [2, count]).sum(0)
    return ((padded - (np.array(kernel) - 1) * d.get("dilations", 1) - 1) // d.get("strides", 1) + 1).tolist()


def convolution_shapes(d: Draft, count: int = 0) -> list[list[int]]:
    kernel, image = window(d, count or d.pick(1, 2, 2, 3))
    d.give(group=d.maybe(d.randint(1, 3)))
    groups, depth = d.get("group", 1), d.pick(1, 2, 3, 8)
    outputs = groups * d.pick(1, 2, 5)
    return [[d.randint(1, 2), groups * depth, *image], [outputs, depth, *kernel], [outputs]]


def conv(d: Draft) -> list:
    image, weight, bias = convolution_shapes(d)
    return [Data(image), Data(weight, -1, 1, is_static=not d.get("kernel_shape")), d.maybe(Data(bias))]


def conv_transpose(d: Draft) -> list:
    image, weight, bias = convolution_shapes(d)
    strides = d.get("strides", [1] * len(image[2:]))
    full = (np.array(image[2:]) - 1) * strides + (np.array(weight[2:]) - 1) * d.get("dilations", 1) + 1
    d.give(
        output_padding=d.maybe([d.randrange(stride) for stride in strides], 0.4),
        output_shape=d.maybe([max(int(extent) + d.randint(-3, 1), 1) for extent in full], 0.3),
    )
    weight[:2] = image[1], weight[0] // d.get("group", 1)
    return [Data(image), Data(weight, -1, 1, is_static=True), d.maybe(Data(bias))]


def deform_conv(d: Draft) -> list:
    image, weight, bias = convolution_shapes(d, 2)
    d.give(offset_group=d.maybe(d.pick(1, image[1])))
    cells = d.get("offset_group", 1) * math.prod(weight[2:])
    counts = window_counts(d, weight[2:], image[2:])
    offsets, mask = Data([image[0], 2 * cells, *counts], -2, 2), Data([image[0], cells, *counts], 0, 1)
    return [Data(image), Data(weight, -1, 1, is_static=True), offsets, d.maybe(Data(bias)), d.maybe(mask)]


def causal_conv(d: Draft) -> list:
    batch, channels, length, width = d.several(4, 1, 4)
    past = Data([batch, channels, width - 1])
    weight = Data([channels, 1, width], is_static=True)
    return [Data([batch, channels, length], is_static=True), weight, d.maybe(Data([channels])), d.maybe(past)]


def col2im(d: Draft) -> list:
    kernel, image = window(d, d.randint(1, 3))
    blocks = math.prod(window_counts(d, kernel, image))
    return [Data([d.randint(1, 2), d.randint(1, 3) * math.prod(kernel), blocks]), image, kernel]


def pool(d: Draft) -> list:
    return [Data([d.randint(1, 2), d.pick(1, 3, 9), *window(d, d.pick(1, 2, 2, 3))[1]])]


def unpool(d: Draft) -> list:
    kernel, pooled = window(d, 2)
    d.give(pads=d.maybe([0] * 4))
    leading = d.several(2, 1, 2)
    extents = (np.array(pooled) - 1) * d.get("strides", 1) + kernel
    target = d.maybe([*leading, *(extents + d.several(2, 0, 2))])
    places = d.sample(range(math.prod(target or [*leading, *extents])), math.prod(leading + pooled))
    return [Data(leading + pooled), np.reshape(places, leading + pooled), target]


def some_scales(d: Draft, count: int, least: float = 0) -> list[float]:
    scales = [scale for scale in (0.3, 0.5, 0.6, 0.75, 1, 1.3, 1.5, 2, 2, 3) if scale >= least]
    return [float(d.choice(scales)) for _ in range(count)]


def upsample(d: Draft) -> list:
    d.give(mode=d.maybe(d.pick("nearest", "linear")))
    d.give(scales=[1.0, 1.0, *some_scales(d, 2, 1 if d.schema.operator == "Upsample" else 0)])
    return [Data(d.several(2, 1, 5) + d.several(2, 4, 9), 0, 100)]


def resize(d: Draft) -> list:
    if d.opset < 11:
        return upsample(d)
    shape = d.pick([], d.several(2, 1, 5), d.several(2, 1, 5))
    leading, count = len(shape), d.pick(2, 2, 2, 3)
    shape += d.several(count, d.pick(1, 4), 9)
    modes = (
        COORDINATES + ["tf_half_pixel_for_nn"] * (d.opset < 13) + ["half_pixel_symmetric"] * (d.opset >= 19)
    )
    d.give(
        mode=d.maybe(d.pick("nearest", "linear", "cubic"), 0.8),
        coordinate_transformation_mode=d.maybe(d.choice(modes), 0.9),
        axes=d.maybe(
            [d.either_end(axis, len(shape)) for axis in d.sample(range(leading, len(shape)), count)]
        ),
    )
    if d.get("mode", "nearest") == "nearest":
        d.give(antialias=d.maybe(0), exclude_outside=d.maybe(0))
    kept = [] if d.get("axes") else shape[:leading]
    starts, ends = ([d.choice(edges) for _ in range(count)] for edges in ([0, 0.25, -0.3], [1, 0.7, 1.25]))
    region = [0] * len(kept) + starts + [1] * len(kept) + ends
    absent = [] if d.opset < 13 else None
    if d.get("coordinate_transformation_mode") != "tf_crop_and_resize" and d.chance(0.8):
        region = absent
    if d.chance():
        d.give(keep_aspect_ratio_policy=d.maybe("stretch"))
        return [Data(shape, 0, 100), region, [1] * len(kept) + some_scales(d, count)]
    return [Data(shape, 0, 100), region, absent, kept + d.several(count, 1, 12)]


def grid_sample(d: Draft) -> list:
    count = 2 if d.opset < 20 else d.pick(2, 2, 3)
    prefix = "bi" if d.opset < 20 else ""
    d.give(mode=d.maybe(d.pick("nearest", prefix + "linear", prefix + "cubic"), 0.8))
    batch, reach = d.randint(1, 2), d.pick(1, 1.5, 4)
    grid = Data([batch, *d.several(count, 1, 4), count], -reach, reach)
    return [Data([batch, d.randint(1, 3), *d.several(count, 1, 6)]), grid]


def affine_grid(d: Draft) -> list:
    size = d.several(d.pick(4, 5), 1, 4)
    return [Data([size[0], len(size) - 2, len(size) - 1]), size]


def regions(d: Draft) -> list:
    image, count = d.several(2, 1, 3) + d.several(2, 3, 9), d.randint(1, 4)
    corners = np.sort(d.numbers(Data([count, 2, 2], -1, 9), np.dtype(np.float32)), 1).reshape(count, 4)
    batches = d.several(count, 0, image[0] - 1)
    d.give(pooled_shape=d.several(2, 1, 3))
    return [Data(image), np.column_stack([batches, corners]) if d.has("pooled_shape") else corners, batches]


RECIPES: dict[str, Recipe] = {
    **dict.fromkeys(["AveragePool", "LpPool", "MaxPool"], pool),
    **{f"Global{name}Pool": lambda d: [Data(d.shape(3, 5, least=1))] for name in ("Average", "Lp", "Max")},
    "AffineGrid": affine_grid,
    "CausalConvWithState": causal_conv,
    "Col2Im": col2im,
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "DeformConv": deform_conv,
    "GridSample": grid_sample,
    "MaxRoiPool": regions,
    "MaxUnpool": unpool,
    "Resize": resize,
    "RoiAlign": regions,
    "Upsample": upsample,
}
