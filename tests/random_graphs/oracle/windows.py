"""Convolutions and pools, in place of the reference evaluator's.

Most of those take a Python step for each element, which is too slow. Its Conv also works out `auto_pad` from
the wrong axes, its ConvTranspose mixes up groups, and its pools put the padding of `ceil_mode` on both sides.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tests.random_graphs.oracle.estimate import F64, Array, require


class Window:
    def __init__(self, attributes: dict[str, Any], kernel: tuple[int, ...]) -> None:
        rank = len(kernel)
        self.attributes = attributes
        self.kernel = kernel
        self.strides = np.array(attributes.get("strides", [1] * rank))
        self.dilations = np.array(attributes.get("dilations", [1] * rank))
        self.span = (np.array(kernel) - 1) * self.dilations + 1
        self.before, self.after = np.reshape(attributes.get("pads", [0] * 2 * rank), (2, rank))

    def place_on(self, image: Array) -> None:
        """Settles the padding, and `counts`, the number of positions along each axis."""
        extents = np.array(image.shape[2:])
        mode = self.attributes.get("auto_pad", "")
        if mode.startswith("SAME"):
            total = (-(-extents // self.strides) - 1) * self.strides + self.span - extents
            require(total >= 0, "auto_pad asks for negative padding")
            self.before = (total + (mode == "SAME_LOWER")) // 2
            self.after = total - self.before
        room = extents + self.before + self.after - self.span
        require((room >= 0) & (extents > 0), "the window does not fit")
        self.counts = 1 + (
            -(-room // self.strides) if self.attributes.get("ceil_mode") else room // self.strides
        )
        if self.attributes.get("ceil_mode"):
            # Opsets differ in whether such a window counts.
            require(
                (self.counts - 1) * self.strides < extents + self.before, "a window starts in the padding"
            )

    def padded(self, image: Array, fill: Any, overhang_fill: Any) -> Array:
        padded = np.pad(
            image, [(0, 0), (0, 0), *zip(self.before, self.after, strict=True)], constant_values=fill
        )
        if not self.attributes.get("ceil_mode"):
            return padded
        return np.pad(
            padded, [(0, 0), (0, 0), *((0, s) for s in self.strides)], constant_values=overhang_fill
        )

    def cells(self, counts: Any) -> Iterator[tuple[Any, Any]]:
        """For each cell of the kernel, its index and the slice of a padded image that it meets."""
        for cell in np.ndindex(self.kernel):
            starts = self.dilations * cell
            yield (
                (..., *cell),
                (..., *map(slice, starts, starts + (counts - 1) * self.strides + 1, self.strides)),
            )

    def gather(self, image: Array, fill: Any, overhang_fill: Any = 0) -> Array:
        """[batch, channel, cell, positions...]"""
        self.place_on(image)
        padded = self.padded(image, fill, overhang_fill)
        return np.stack([padded[met] for _, met in self.cells(self.counts)], axis=2)


def with_bias(image: Array, bias: Array | None) -> Array:
    return image if bias is None else image + bias.reshape(-1, *[1] * (image.ndim - 2))


def conv(
    image: Array, weight: Array, bias: Array | None = None, *, group: int = 1, **attributes: Any
) -> Array:
    require(image.shape[1] == weight.shape[1] * group, "the channels do not match")
    window = Window(attributes, weight.shape[2:])
    cells = window.gather(image, 0)
    rows = weight.reshape(group, len(weight) // group, -1)
    sums = rows @ cells.reshape(len(image), group, rows.shape[2], window.counts.prod())
    return with_bias(sums.reshape(len(image), len(weight), *window.counts), bias)


def conv_transpose(
    image: Array, weight: Array, bias: Array | None = None, *, group: int = 1, **attributes: Any
) -> Array:
    window = Window(attributes, weight.shape[2:])
    counts = np.array(image.shape[2:])
    extents = (counts - 1) * window.strides + window.span + attributes.get("output_padding", 0)
    require((counts > 0) & (extents > window.before + window.after), "the image has no pixels")
    result = np.zeros((len(image), weight.shape[1] * group, *extents))
    pixels = image.reshape(len(image), group, len(weight) // group, counts.prod())
    for cell, met in window.cells(counts):
        rows = weight[cell].reshape(group, -1, weight.shape[1]).transpose(0, 2, 1)
        result[met] += (rows @ pixels).reshape(result[met].shape)
    return with_bias(result[(..., *map(slice, window.before, extents - window.after))], bias)


def conv_integer(
    image: Array, weight: Array, image_zero: Any = None, weight_zero: Any = None, **attributes: Any
) -> Array:
    def centred(data: Array, zero: Any) -> Array:
        return data.astype(F64) - np.reshape(0 if zero is None else zero, (-1, *[1] * (data.ndim - 1)))

    return conv(centred(image, image_zero), centred(weight, weight_zero), **attributes).astype(np.int32)


def qlinear_conv(*operands: Array, **attributes: Any) -> Array:
    image, image_scale, image_zero, weight, weight_scale, weight_zero, scale, zero, *bias = operands
    sums = with_bias(conv_integer(image, weight, image_zero, weight_zero, **attributes), *bias or [None])
    factor = np.reshape(image_scale * weight_scale / scale, (-1, *[1] * (image.ndim - 2)))
    limits = np.iinfo(zero.dtype)
    return np.asarray(np.clip(np.rint(sums * factor) + zero, limits.min, limits.max), zero.dtype)


def pool_window(attributes: dict[str, Any]) -> Window:
    return Window(attributes, tuple(attributes["kernel_shape"]))


def count_cells(image: Array, attributes: dict[str, Any], counts_padding: int = 0) -> Array:
    window = pool_window(attributes)
    counts_overhang = counts_padding and max(window.dilations) > 1
    counts = window.gather(np.ones((1, 1, *image.shape[2:])), counts_padding, counts_overhang).sum(axis=2)
    require(counts > 0, "a window holds only padding")
    return np.asarray(counts)


def max_pool(image: Array, **attributes: Any) -> Array:
    count_cells(image, attributes)
    cells = pool_window(attributes).gather(image.astype(F64), -np.inf, -np.inf)
    return np.asarray(cells.max(axis=2), image.dtype)


def average_pool(image: Array, *, count_include_pad: int = 0, **attributes: Any) -> Array:
    sums = pool_window(attributes).gather(image, 0).sum(axis=2)
    return np.asarray(sums / count_cells(image, attributes, count_include_pad))


def lp_pool(image: Array, *, p: int = 2, **attributes: Any) -> Array:
    return np.asarray(pool_window(attributes).gather(abs(image) ** p, 0).sum(axis=2) ** (1 / p))
