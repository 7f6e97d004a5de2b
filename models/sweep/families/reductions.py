"""Operators that look along an axis: sums, softmax, normalization, running sums and ranking."""

from typing import Any

import numpy as np

from models.sweep.builder import Builder, Recipe, Shape, Type, image, on_inputs, with_constants


def top(shape: Shape, count: int, **attributes: int) -> Recipe:
    return lambda graph: graph.node_with_outputs(
        2, "TopK", graph.distinct(*shape), graph.constant([count]), **attributes
    )


def normalization(
    operator: str, shape: Shape, channels: int, dtype: Type = np.float32, **attributes: Any
) -> Recipe:
    def build(graph: Builder) -> str:
        data = graph.input(*shape, dtype=dtype)
        scale, bias = (graph.weights(channels, dtype=dtype) for _ in range(2))
        return graph.node(operator, data, scale, bias, **attributes)

    return build


def batch_normalization(graph: Builder) -> str:
    data = graph.input(*image(64, 256))
    scale, bias, mean = (graph.weights(64) for _ in range(3))
    return graph.node("BatchNormalization", data, scale, bias, mean, graph.floats(np.ones(64)))


def pairwise_distance(graph: Builder) -> str:
    differences = graph.node("Sub", graph.input("A=1024", 1, 3), graph.input(1, "B=1024", 3))
    return graph.node("ReduceSumSquare", differences, graph.constant([2]))


def unique(graph: Builder) -> list[str]:
    return graph.node_with_outputs(4, "Unique", graph.integers("A=100000", high=20000))


def multinomial(shape: Shape, samples: int) -> Recipe:
    def build(graph: Builder) -> str:
        graph.has_random_outputs = True
        return graph.node("Multinomial", graph.input(*shape, low=-8, high=8), sample_size=samples)

    return build


CASES: dict[str, Recipe] = {
    **{
        f"{operator.lower()}_axes{axes}": with_constants(
            operator, ["A=64", "B=256", "C=256"], list(map(int, axes))
        )
        for operator in ("ReduceSum", "ReduceMax")
        for axes in ("0", "1", "2", "02", "012")
    },
    "reducesum_last3": with_constants("ReduceSum", ["A=1000000", 3], [1]),
    "reducemean_first_1Mx3": with_constants("ReduceMean", ["A=1000000", 3], [0]),
    "reducelogsumexp": with_constants("ReduceLogSumExp", ["A=512", "B=4096"], [1]),
    "pairwise_distance": pairwise_distance,
    "softmax_channels_21x256x256": on_inputs("Softmax", image(21, 256), axis=1),
    "softmax_axis0_1024x2048": on_inputs("Softmax", ["A=1024", "B=2048"], axis=0),
    "softmax_last2": on_inputs("Softmax", ["A=500000", 2], axis=1),
    "softmax_float16": on_inputs("Softmax", ["A=1024", 1024], dtype=np.float16),
    "softmax_float64": on_inputs("Softmax", ["A=1024", 1024], dtype=np.float64),
    "logsoftmax_16x128k": on_inputs("LogSoftmax", ["A=16", "B=128000"], axis=1),
    "instancenorm": normalization("InstanceNormalization", image(64, 256), 64),
    "groupnorm": normalization("GroupNormalization", image(320, 64), 320, num_groups=32),
    "layernorm_768": normalization("LayerNormalization", ["A=4096", 768], 768),
    "layernorm_float16": normalization("LayerNormalization", ["A=4096", 768], 768, np.float16),
    "batchnorm": batch_normalization,
    "lpnorm_channels": on_inputs("LpNormalization", image(256, 64), axis=1),
    "cumsum_last": with_constants("CumSum", ["A=64", "B=32768"], 1),
    "cumsum_first": with_constants("CumSum", ["A=2048", "B=1024"], 0),
    "cumsum_first_200kx8": with_constants("CumSum", ["A=200000", 8], 0),
    "argmax_last_32x128k": on_inputs("ArgMax", ["B=32", "V=128000"], axis=1),
    "argmax_channels_21x512x512": on_inputs("ArgMax", image(21, 512), axis=1),
    "argmax_int64_last4": on_inputs("ArgMax", ["A=500000", 4], dtype=np.int64, axis=1),
    "topk_1x150k_k50": top(["B=1", "V=150000"], 50),
    "topk_4096x64_k2": top(["B=4096", 64], 2),
    "topk_sort_50k": top(["B=1", 50000], 50000),
    "topk_first_8400x80_k10": top(["A=8400", "B=80"], 10, axis=0),
    "unique_100k": unique,
    "multinomial_8x50k": multinomial(["B=8", "V=50000"], 1),
    "multinomial_64x1000_draw1000": multinomial(["B=64", "V=1000"], 1000),
}
