"""Operators that move elements: transposes, gathers, scatters, padding, joining and selecting."""

import numpy as np

from models.sweep.builder import Builder, Recipe, image, on_inputs, with_constants


def gather_rows(graph: Builder) -> str:
    return graph.node("Gather", graph.weights(30000, 384), graph.integers("B=8", "S=512", high=30000))


def gather_columns(graph: Builder) -> str:
    return graph.node("Gather", graph.input("A=512", "B=4096"), graph.integers("n=2048", high=4096), axis=1)


def gather_elements(graph: Builder) -> str:
    shape = ["A=1024", "B=1024"]
    return graph.node("GatherElements", graph.input(*shape), graph.integers(*shape, high=1024), axis=1)


def power_then_gather(graph: Builder) -> str:
    table = graph.node("Pow", graph.input("S=256", 64, low=0.1), graph.floats(2.2))
    return graph.node("Gather", table, graph.integers("n=30000", high=256))


def gather_then_mean(graph: Builder) -> str:
    rows = graph.node("Gather", graph.weights(50000, 128), graph.integers("B=256", "S=100", high=50000))
    return graph.node("ReduceMean", rows, graph.constant([1]))


def scatter_rows(graph: Builder) -> str:
    data = graph.input("A=30000", 64)
    rows = graph.input_of(["n=10000", 1], graph.generator.permutation(30000)[:10000, None], np.int64)
    return graph.node("ScatterND", data, rows, graph.input("n=10000", 64))


def scatter_one_row(graph: Builder) -> str:
    return graph.node("ScatterND", graph.input("A=4096", 1024), graph.integers(1, 1), graph.input(1, 1024))


def scatter_sums(graph: Builder) -> str:
    data, rows = graph.input("A=10000", 64), graph.integers("n=30000", 64, high=10000)
    return graph.node("ScatterElements", data, rows, graph.input("n=30000", 64), reduction="add")


def compress(graph: Builder) -> str:
    return graph.node("Compress", graph.input("A=25200", 85), graph.mask("A=25200", share_true=0.1), axis=0)


def one_hot(graph: Builder) -> str:
    return graph.node(
        "OneHot", graph.integers("A=2048", high=1000), graph.constant(1000), graph.floats([0, 1])
    )


def split(graph: Builder) -> list[str]:
    return graph.node_with_outputs(3, "Split", graph.input("A=25200", 85), graph.constant([4, 1, 80]), axis=1)


def reverse_sequences(graph: Builder) -> str:
    data = graph.input("T=200", "B=32", 256)
    return graph.node("ReverseSequence", data, graph.integers("B=32", low=1, high=200))


CASES: dict[str, Recipe] = {
    "transpose_2048": on_inputs("Transpose", ["A=2048", "B=2048"], perm=[1, 0]),
    "transpose_hwc_chw_uint8": on_inputs(
        "Transpose", ["H=1080", "W=1920", 3], dtype=np.uint8, perm=[2, 0, 1]
    ),
    "transpose_6d_windows": on_inputs(
        "Transpose", ["N=1", "A=16", 8, "B=16", 8, 96], perm=[0, 1, 3, 2, 4, 5]
    ),
    "depthtospace_crd": on_inputs("DepthToSpace", image(48, 256), blocksize=4, mode="CRD"),
    "col2im": with_constants("Col2Im", ["N=1", 32 * 9, 128 * 128], [128, 128], [3, 3], pads=[1] * 4),
    "slice_step2": with_constants("Slice", image(3, 1024), [0, 1], [2**31] * 2, [2, 3], [2, 2]),
    "reversesequence": reverse_sequences,
    "gather_rows": gather_rows,
    "gather_last": gather_columns,
    "gatherelements": gather_elements,
    "pow_then_gather": power_then_gather,
    "gather_then_mean": gather_then_mean,
    "scatternd_rows": scatter_rows,
    "scatter_one_row": scatter_one_row,
    "scatterelements_add": scatter_sums,
    "nonzero": lambda graph: graph.node("NonZero", graph.mask("A=1024", "B=1024", share_true=0.05)),
    "compress": compress,
    "onehot": one_hot,
    "trilu": on_inputs("Trilu", ["A=2048", "A=2048"]),
    **{
        f"pad_{mode}": with_constants("Pad", image(32, 256), [0, 0, 3, 3] * 2, mode=mode)
        for mode in ("constant", "reflect", "edge")
    },
    "concat_64_inputs": on_inputs("Concat", *[["A=256", "B=100"]] * 64, axis=1),
    "concat_channels": on_inputs("Concat", image(128, 80), image(64, 80), image(64, 80), axis=1),
    "concat_channels_last": on_inputs("Concat", ["H=512", "W=512", 3], ["H=512", "W=512", 1], axis=2),
    "split_last": split,
    "tile": with_constants("Tile", ["A=256", "B=250"], [4, 8]),
    "expand": with_constants("Expand", [4, 1, "S=1024", 64], [1, 8, 1, 1]),
}
