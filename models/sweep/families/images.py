"""Resizing, sampling, pooling and the operators of object detectors."""

from typing import Any

import numpy as np

from models.inputs import Array
from models.sweep.builder import Builder, Recipe, Shape, image, on_inputs


def resize(shape: Shape, scale: float, mode: str, **attributes: Any) -> Recipe:
    return lambda graph: graph.node(
        "Resize", graph.input(*shape), "", graph.floats([1, 1, scale, scale]), mode=mode, **attributes
    )


def pool(operator: str, shape: Shape, window: int, *, stride: int = 1, outputs: int = 1) -> Recipe:
    attributes = {"kernel_shape": [window] * 2, "strides": [stride] * 2, "pads": [(window - 1) // 2] * 4}
    return lambda graph: graph.node_with_outputs(outputs, operator, graph.input(*shape), **attributes)


def random_boxes(graph: Builder, count: int, *, image_side: int, longest_side: int) -> Array:
    corners = graph.uniform((count, 2), 0, image_side - longest_side)
    sides = graph.uniform((count, 2), longest_side / 8, longest_side)
    return np.concatenate([corners, corners + sides], axis=1)


def roi_align(graph: Builder) -> str:
    data = graph.input(*image(256, 64))
    boxes = graph.input_of(["R=300", 4], random_boxes(graph, 300, image_side=64, longest_side=24))
    images = graph.input_of(["R=300"], np.zeros(300), np.int64)
    return graph.node("RoiAlign", data, boxes, images, output_height=7, output_width=7, sampling_ratio=2)


def suppression(count: int, classes: int, *, most_kept: int, least_score: float) -> Recipe:
    def build(graph: Builder) -> str:
        corners = random_boxes(graph, count, image_side=640, longest_side=100)
        boxes = graph.input_of([1, f"n={count}", 4], corners[None])
        ranks = graph.generator.permutation(classes * count).reshape(1, classes, count)
        scores = graph.input_of([1, classes, f"n={count}"], ranks / ranks.size)
        limits = graph.constant([most_kept]), graph.floats([0.5]), graph.floats([least_score])
        return graph.node("NonMaxSuppression", boxes, scores, *limits)

    return build


MODES = ("nearest", "linear", "cubic")

CASES: dict[str, Recipe] = {
    "resize_nearest_64x128_up2": resize(
        image(64, 128), 2, "nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    ),
    "resize_linear_64x128_up2": resize(image(64, 128), 2, "linear"),
    "resize_cubic_64x128_up2": resize(image(64, 128), 2, "cubic"),
    **{f"resize_{mode}_3x1024_down": resize(image(3, 1024), 0.375, mode) for mode in MODES},
    "resize_linear_antialias": resize(image(3, 1024), 0.25, "linear", antialias=1),
    **{
        f"gridsample_{mode}": on_inputs("GridSample", image(32, 128), ["N=1", "P=128", "Q=128", 2], mode=mode)
        for mode in MODES
    },
    "maxpool_k3_s2": pool("MaxPool", image(64, 256), 3, stride=2),
    "maxpool_1ch_k9_1024": pool("MaxPool", image(1, 1024), 9),
    "maxpool_512ch_k5_20": pool("MaxPool", image(512, 20), 5),
    "maxpool_512ch_k13_20": pool("MaxPool", image(512, 20), 13),
    "maxpool_indices": pool("MaxPool", image(64, 128), 2, stride=2, outputs=2),
    "avgpool_k3_s1": pool("AveragePool", image(192, 64), 3),
    "avgpool_512ch_k17_s8": pool("AveragePool", image(512, 32), 17, stride=8),
    "avgpool_2048ch_k30_s30": on_inputs(
        "AveragePool", image(2048, 60), kernel_shape=[30, 30], strides=[30, 30]
    ),
    "globalavgpool": on_inputs("GlobalAveragePool", image(256, 128)),
    "roialign": roi_align,
    "nms_8400x80_sparse": suppression(8400, 80, most_kept=100, least_score=0.999),
    "nms_8400x80_dense": suppression(8400, 80, most_kept=100, least_score=0.05),
    "nms_5000x1_all": suppression(5000, 1, most_kept=2**31, least_score=0),
}
