"""Convolutions: plain, transposed, deformable and quantized, and between other operators."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from models.inputs import Array
from models.sweep.builder import Builder, Recipe, Shape, Type, image, on_inputs, sizes_of


def convolution(
    shape: Shape,
    filters: int,
    kernel: Sequence[int],
    *,
    operator: str = "Conv",
    group: int = 1,
    dtype: Type = np.float32,
    **attributes: Any,
) -> Callable[[Builder], str]:
    """It has a bias. Unless `pads` is given, the padding is half of the kernel's reach."""
    channels = sizes_of(shape)[1]
    dilations = attributes.get("dilations", [1] * len(kernel))
    attributes.setdefault(
        "pads", [step * (size - 1) // 2 for size, step in zip(kernel, dilations, strict=True)] * 2
    )
    leading = (filters, channels // group) if operator == "Conv" else (channels, filters // group)

    def build(graph: Builder) -> str:
        weights = graph.weights(*leading, *kernel, dtype=dtype)
        data = graph.input(*shape, dtype=dtype)
        return graph.node(
            operator, data, weights, graph.weights(filters, dtype=dtype), group=group, **attributes
        )

    return build


transposed = partial(convolution, operator="ConvTranspose")


def depthwise(channels: int, side: int, kernel: int, **attributes: Any) -> Recipe:
    return convolution(image(channels, side), channels, [kernel, kernel], group=channels, **attributes)


def deformable(graph: Builder) -> str:
    data, weights = graph.input(*image(64, 64)), graph.weights(64, 64, 3, 3)
    return graph.node("DeformConv", data, weights, graph.input(*image(18, 64)), pads=[1] * 4)


def integer_convolution(channels: int, **attributes: int) -> Recipe:
    def build(graph: Builder) -> str:
        data = graph.integers(*image(channels, 56), dtype=np.uint8)
        sizes = (channels, channels // attributes.get("group", 1), 3, 3)
        weights = graph.constant(graph.generator.integers(0, 100, sizes, np.uint8), np.uint8)
        zero_points = graph.input_of([], 7, np.uint8), graph.constant(50, np.uint8)
        return graph.node("ConvInteger", data, weights, *zero_points, pads=[1] * 4, **attributes)

    return build


def quantized_convolution(channels: int, side: int, kernel: int, *, group: int = 1) -> Recipe:
    """DequantizeLinear, Conv and QuantizeLinear, with a scale for each filter, as quantizers write them.

    There is one right answer: scales that are powers of two round nothing before the last step, and weights
    of seven bits do not saturate ONNX Runtime's sums on a processor without VNNI.
    """

    def build(graph: Builder) -> str:
        def dequantized(values: str, scales: Array, dtype: Type) -> str:
            zeros = graph.constant(np.zeros(channels), dtype)
            return graph.node("DequantizeLinear", values, graph.floats(scales), zeros, axis=0)

        data_scale, zero_point = 2.0**-6, graph.constant(128, np.uint8)
        data = graph.integers(*image(channels, side), dtype=np.uint8, high=256)
        data = graph.node("DequantizeLinear", data, graph.floats(data_scale), zero_point)
        scales = 2.0 ** graph.generator.integers(-10, -8, channels)
        steps = graph.generator.integers(-63, 64, (channels, channels // group, kernel, kernel))
        weights = dequantized(graph.constant(steps, np.int8), scales, np.int8)
        steps = graph.generator.integers(-1000, 1000, channels)
        bias = dequantized(graph.constant(steps, np.int32), scales * data_scale, np.int32)
        result = graph.node("Conv", data, weights, bias, group=group, pads=[kernel // 2] * 4)
        return graph.node("QuantizeLinear", result, graph.floats(2.0**-4), zero_point)

    return build


def around_instance_normalization(graph: Builder) -> str:
    data = convolution(image(32, 256), 32, [1, 1])(graph)
    data = graph.node("InstanceNormalization", data, graph.weights(32), graph.weights(32))
    return graph.node("Conv", graph.node("Relu", data), graph.weights(32, 32, 1, 1))


def around_resize(graph: Builder) -> str:
    data = convolution(image(64, 128), 64, [1, 1])(graph)
    data = graph.node("Resize", data, "", graph.floats([1, 1, 2, 2]), mode="nearest")
    return graph.node("Conv", data, graph.weights(64, 64, 1, 1))


CASES: dict[str, Recipe] = {
    "conv1d_256_k3": convolution(["N=1", 256, "L=4000"], 256, [3]),
    "conv1d_1to512_k10_s5": convolution(["N=1", 1, "L=80000"], 512, [10], strides=[5]),
    "conv1d_32_k11_d5": convolution(["N=1", 32, "L=50000"], 32, [11], dilations=[5]),
    "conv1d_fir_1to1_k255": convolution(["N=1", 1, "L=160000"], 1, [255]),
    "conv1d_stft_k1024_s256": convolution(["N=1", 1, "L=160000"], 1026, [1024], strides=[256]),
    "conv1d_dw512_k31": convolution(["N=1", 512, "L=1000"], 512, [31], group=512),
    "conv1d_short_batch512": convolution(["N=512", 128, "L=3"], 128, [3]),
    "conv2d_64_k3_128": convolution(image(64, 128), 64, [3, 3]),
    "conv2d_256_d12": convolution(image(256, 64), 256, [3, 3], dilations=[12, 12]),
    "conv2d_256_d2_14": convolution(image(256, 14), 256, [3, 3], dilations=[2, 2]),
    "conv2d_128_d4_28": convolution(image(128, 28), 128, [3, 3], dilations=[4, 4]),
    "conv2d_256_d12_16": convolution(image(256, 16), 256, [3, 3], dilations=[12, 12]),
    "conv2d_g32_128_56": convolution(image(128, 56), 128, [3, 3], group=32),
    "conv2d_dw_k31": depthwise(128, 56, 31),
    "conv2d_dw576_k3_d2_14": depthwise(576, 14, 3, dilations=[2, 2]),
    "conv2d_dw960_k5_d2_16": depthwise(960, 16, 5, dilations=[2, 2]),
    "conv2d_dw256_k3_d12_33": depthwise(256, 33, 3, dilations=[12, 12]),
    "conv2d_1to1_k3_1024": convolution(image(1, 1024), 1, [3, 3]),
    "conv2d_3to32_k3_1024": convolution(image(3, 1024), 32, [3, 3]),
    "conv2d_16_k3_1024": convolution(image(16, 1024), 16, [3, 3]),
    "conv2d_64to3_k3_512": convolution(image(64, 512), 3, [3, 3]),
    "conv2d_patch16": convolution(image(3, 512), 768, [16, 16], strides=[16, 16], pads=[0] * 4),
    "conv2d_64_k3_float16": convolution(image(64, 128), 64, [3, 3], dtype=np.float16),
    "conv2d_weights_input": on_inputs("Conv", image(256, 32), [256, 256, 3, 3], pads=[1] * 4),
    "conv2d_batch256_4x4": convolution(image(256, 4, batch=256), 256, [3, 3]),
    "conv2d_512_k3_7": convolution(image(512, 7), 512, [3, 3]),
    "conv3d_32_k3": convolution(["N=1", 32, "D=16", "H=48", "W=48"], 32, [3, 3, 3]),
    "convT1d_k16_s8": transposed(["N=1", 256, "L=800"], 128, [16], strides=[8], pads=[4, 4]),
    "convT1d_istft_k1024_s256": transposed(["N=1", 1026, "L=200"], 1, [1024], strides=[256], pads=[0, 0]),
    "convT2d_k2_s2": transposed(image(128, 64), 64, [2, 2], strides=[2, 2], pads=[0] * 4),
    "convT2d_k4_s2": transposed(image(128, 64), 64, [4, 4], strides=[2, 2], pads=[1] * 4),
    "convT2d_21_k16_s8": transposed(image(21, 64), 21, [16, 16], strides=[8, 8], pads=[4] * 4),
    "deformconv": deformable,
    "convinteger_64_k3": integer_convolution(64),
    "convinteger_dw": integer_convolution(128, group=128),
    "qdq_conv_64_k3": quantized_convolution(64, 56, 3),
    "qdq_conv_256_k1": quantized_convolution(256, 28, 1),
    "qdq_conv_dw128_k3": quantized_convolution(128, 56, 3, group=128),
    "conv_instancenorm_conv": around_instance_normalization,
    "conv_resize_concat_conv": around_resize,
}
