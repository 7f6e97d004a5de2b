"""Operators that move, cut or pick elements."""

import math

import numpy as np

from tests.random_nodes.draft import Data, Draft, Recipe

FAR_POSITIONS = [2**31 - 1, -(2**31), 2**63 - 1, -(2**63), 10**9]


def replaced(shape: list[int], axis: int, extent: int) -> list[int]:
    result = list(shape)
    result[axis] = extent
    return result


def some_axis(d: Draft, rank: int, default: int) -> int:
    d.give(axis=d.maybe(d.axis(rank), 0.8))
    return d.get("axis", default)


def shape_of(d: Draft) -> list:
    d.give(start=d.maybe(d.randint(-6, 6)), end=d.maybe(d.randint(-6, 6)))
    return [Data(d.shape())]


def reshape(d: Draft) -> list:
    shape = d.shape()
    cut = d.randint(0, len(shape))
    target = d.pick(d.sample(shape, len(shape)), [*shape[:cut], 1, math.prod(shape[cut:])])
    if not d.get("allowzero"):
        target = [
            0 if shape[i : i + 1] == [extent] and d.chance(0.3) else extent for i, extent in enumerate(target)
        ]
    if target and 0 not in shape and d.chance():
        target[d.randrange(len(target))] = -1
    return [Data(shape), target]


def flatten(d: Draft) -> list:
    shape = d.shape(1)
    d.give(axis=d.maybe(d.pick(d.axis(len(shape)), len(shape))))
    return [Data(shape)]


def squeeze(d: Draft) -> list:
    shape = d.shape(1)
    axes = d.axes(len(shape), 0)
    for axis in axes:
        shape[axis] = 1
    d.give(axes=d.maybe(axes, 0.8))
    return [Data(shape, is_static=not (d.get("axes") or d.named_inputs.get("axes")))]


def unsqueeze(d: Draft) -> list:
    rank = d.randint(1, 5)
    axes = d.axes(rank)
    d.give(axes=axes)
    return [Data(d.shape(rank - len(axes), rank - len(axes)))]


def transpose(d: Draft) -> list:
    shape = d.shape(1, 5)
    d.give(perm=d.maybe(d.sample(range(len(shape)), len(shape)), 0.8))
    return [Data(shape)]


def expand(d: Draft) -> list:
    shape = d.shape()
    return [Data(d.broadcast_from(shape)), d.broadcast_from(shape)]


def tile(d: Draft) -> list:
    shape = d.shape()
    return [Data(shape), d.several(len(shape), d.pick(0, 1, 1), 3)]


def blocks(d: Draft) -> list:
    block = d.randint(1, 3)
    d.give(blocksize=block)
    factors = [1, block**2, 1, 1] if d.schema.operator == "DepthToSpace" else [1, 1, block, block]
    return [Data([d.randint(1, 3) * factor for factor in factors])]


def concat(d: Draft) -> list:
    shape = d.shape(1)
    axis = d.axis(len(shape))
    d.give(axis=axis)
    return [Data(replaced(shape, axis, extent)) for extent in d.several(d.randint(1, 4), 0, 5)]


def split(d: Draft) -> list:
    shape = d.shape(1)
    axis = some_axis(d, len(shape), 0)
    d.output_count = d.randint(1, 4)
    lengths = d.several(d.output_count, 0, 4)
    if d.chance():
        d.give(split=lengths, num_outputs=None)
        return [Data(replaced(shape, axis, sum(lengths)))]
    d.give(split=None, num_outputs=d.output_count)
    extent = d.randint(1, 12) if d.has("num_outputs") else lengths[0] * d.output_count
    return [Data(replaced(shape, axis, extent))]


def cut(d: Draft) -> list:
    shape = d.shape(1)
    axes = d.maybe(d.axes(len(shape)))
    count = len(axes) if axes else d.randint(1, len(shape))
    far = FAR_POSITIONS[:2] if d.has("steps") and d.dtype(1) == np.int32 else FAR_POSITIONS
    starts, ends = (
        [d.choice(far) if d.chance(0.3) else d.randint(-6, 6) for _ in range(count)] for _ in "se"
    )
    steps = d.maybe([d.pick(1, 2, 3, -1, -1, -2, d.choice(far)) for _ in range(count)])
    d.give(starts=starts, ends=ends, axes=axes, steps=steps)
    return [Data(shape)]


def pad(d: Draft) -> list:
    shape = d.shape(1)
    axes = d.maybe(d.axes(len(shape))) if d.has("axes") else None
    d.give(
        mode=d.maybe(d.choice(["constant", "edge", "reflect"] + ["wrap"] * (d.opset >= 19)), 0.8),
        pads=[d.pick(0, 0, 0, 1, 1, 2, 6, -1, -2) for _ in range(2 * len(axes or shape))],
        axes=axes,
        value=d.maybe(1.5),
        constant_value=d.maybe(Data([])),
    )
    return [Data(shape)]


def center_crop_pad(d: Draft) -> list:
    shape = d.shape(1, least=1)
    d.give(axes=d.maybe(d.axes(len(shape))))
    return [Data(shape), d.several(len(d.get("axes", shape)), 1, 8)]


def gather(d: Draft) -> list:
    shape = d.shape(1, least=1)
    return [Data(shape), d.indices(d.shape(0, 2), shape[some_axis(d, len(shape), 0)])]


def reduction(d: Draft) -> None:
    names = ["none", "add", "mul"] + ["min", "max"] * (d.opset >= 18)
    d.give(reduction=d.maybe(d.choice(names)))


def by_elements(d: Draft) -> list:
    """Without a reduction, no two updates may meet."""
    shape = d.shape(1, least=1)
    axis = some_axis(d, len(shape), 0)
    picked = [d.randint(1, extent) for extent in shape]
    reduction(d)
    indices = d.indices(picked, shape[axis])
    if d.has("updates") and d.get("reduction", "none") == "none":
        indices = (np.indices(picked)[axis] + indices.take([0], axis)) % shape[axis] - d.pick(0, shape[axis])
    return [Data(shape), indices, Data(picked)]


def gather_nd(d: Draft) -> list:
    shape = d.shape(1, least=1)
    d.give(batch_dims=d.maybe(d.randrange(len(shape))))
    batch = d.get("batch_dims", 0)
    rows = shape[:batch] + d.shape(0, 2)
    extents = shape[batch : d.randint(batch + 1, len(shape))]
    return [Data(shape), np.stack([d.indices(rows, extent) for extent in extents], -1)]


def scatter_nd(d: Draft) -> list:
    shape = d.shape(1, least=1)
    depth = d.randint(1, len(shape))
    reduction(d)
    places = range(math.prod(shape[:depth]))
    draw = d.sample if d.get("reduction", "none") == "none" else d.choices
    chosen = draw(places, k=d.randint(1, min(len(places), 5)))
    indices = np.stack(np.unravel_index(chosen, shape[:depth]), -1) - d.pick(0, np.array(shape[:depth]))
    return [Data(shape), indices, Data([len(chosen), *shape[depth:]])]


def tensor_scatter(d: Draft) -> list:
    shape = d.shape(3, least=1)
    d.give(axis=d.maybe(d.either_end(d.randrange(1, len(shape)), len(shape))))
    axis = d.get("axis", -2)
    length = d.randint(1, shape[axis])
    starts = d.several(shape[0], 0, 9 if d.get("mode") == "circular" else shape[axis] - length)
    return [Data(shape), Data(replaced(shape, axis, length)), d.maybe(starts)]


def reverse_sequence(d: Draft) -> list:
    shape, time = d.shape(2), d.pick(0, 1)
    d.give(time_axis=time, batch_axis=1 - time)
    return [Data(shape), d.several(shape[1 - time], 0, shape[time])]


def compress(d: Draft) -> list:
    shape = d.shape(1)
    d.give(axis=d.maybe(d.axis(len(shape))))
    extent = math.prod(shape) if d.get("axis") is None else shape[d.get("axis")]
    return [Data(shape), Data([d.pick(extent, d.randint(0, extent))])]


def unique(d: Draft) -> list:
    shape = d.shape(1, 3)
    d.give(axis=None if 0 in shape else d.maybe(d.axis(len(shape))))  # ONNX Runtime aborts on empty rows.
    return [np.reshape(d.several(math.prod(shape), 0, d.pick(1, 5)), shape)]


def top_k(d: Draft) -> list:
    shape = d.shape(1)
    count = d.randint(0, shape[some_axis(d, len(shape), -1)])
    d.give(k=count, K=[count], sorted=d.maybe(1))  # Otherwise the order is undefined.
    return [Data(shape)]


def suppression(d: Draft) -> list:
    batch, classes, boxes = d.randint(1, 2), d.randint(1, 3), d.randint(0, 12)
    return [
        Data([batch, boxes, 4], 0.5, 2.4),
        Data([batch, classes, boxes]),
        d.maybe([d.pick(0, 2, 100)], 0.9),
        d.maybe([d.pick(0, 0.3, 1)]),
        d.maybe([d.pick(-1, 0, 1)]),
    ]


RECIPES: dict[str, Recipe] = {
    **dict.fromkeys(["GatherElements", "Scatter", "ScatterElements"], by_elements),
    "CenterCropPad": center_crop_pad,
    "Compress": compress,
    "Concat": concat,
    "DepthToSpace": blocks,
    "Expand": expand,
    "Flatten": flatten,
    "Gather": gather,
    "GatherND": gather_nd,
    "NonMaxSuppression": suppression,
    "Pad": pad,
    "Reshape": reshape,
    "ReverseSequence": reverse_sequence,
    "ScatterND": scatter_nd,
    "Shape": shape_of,
    "Slice": cut,
    "SpaceToDepth": blocks,
    "Split": split,
    "Squeeze": squeeze,
    "TensorScatter": tensor_scatter,
    "Tile": tile,
    "TopK": top_k,
    "Transpose": transpose,
    "Unique": unique,
    "Unsqueeze": unsqueeze,
}
