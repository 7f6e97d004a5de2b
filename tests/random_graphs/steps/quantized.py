"""Quantized products in each of their forms, and narrow weights beside float activations."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from tests.random_graphs.builder import I64, Builder, Shape, Tensor, fixed, least, volume
from tests.random_graphs.oracle.estimate import BF16, F16, F32, DType, require
from tests.random_graphs.steps import elementwise
from tests.random_graphs.steps.convolutions import random_channels, random_window
from tests.random_graphs.steps.step import I8, I32, U8, Step, cast, image, indices_into, rows, uniform

NIBBLES = [np.dtype(ml_dtypes.int4), np.dtype(ml_dtypes.uint4)]


@dataclass
class Format:
    scale: Tensor
    zero_point: Tensor | None
    settings: dict[str, Any]

    def quantize(self, g: Builder, x: Tensor) -> Tensor:
        return g.node("QuantizeLinear", x, self.scale, self.zero_point, **self.settings)

    def dequantize(self, g: Builder, x: Tensor) -> Tensor:
        return g.node("DequantizeLinear", x, self.scale, self.zero_point, **self.settings)


def random_format(g: Builder, dtype: DType, largest: float, shape: Shape = (), **settings: Any) -> Format:
    """For numbers up to about `largest`. With a power of two as the scale, ties are exact."""
    limits = ml_dtypes.iinfo(dtype)
    step, middle = 2 * largest / (limits.max - limits.min), (limits.max + limits.min + 1) // 2
    is_power = g.dice.chance(0.3)
    scale = g.weight(
        F32,
        shape,
        lambda extents, _: (
            np.full(extents, 2 ** np.round(np.log2(step)))
            if is_power
            else g.numbers.uniform(step / 2, step * 2, extents)
        ),
    )
    draw = g.dice.pick(uniform(g, middle, middle), uniform(g, limits.min, limits.max + 1), uniform(g, 0, 3))
    return Format(
        scale, g.weight(dtype, shape, lambda extents, run: np.floor(draw(extents, run)).astype(int)), settings
    )


def format_for(g: Builder, shape: Shape, dtype: DType, largest: float, axis: int | None) -> Format:
    if axis is None or g.opset < 13:
        return random_format(g, dtype, largest)
    return random_format(g, dtype, largest, [shape[axis]], axis=axis)


def byte_type(g: Builder) -> DType:
    return g.dice.choice([U8, I8])


def byte_weights(g: Builder, shape: Shape) -> Tensor:
    """Those of seven bits have an instruction of their own."""
    return g.weight(I8, shape, uniform(g, -64, 65)) if g.dice.chance(0.3) else g.weight(byte_type(g), shape)


def rounded(g: Builder, x: Tensor) -> Tensor:
    """Quantizes and dequantizes."""
    require(x.dtype == F32, "the step needs float32")
    dtype = (
        byte_type(g) if g.dice.chance(0.9) else g.dice.pick(np.dtype(np.int16), np.dtype(np.uint16), *NIBBLES)
    )
    numbers = format_for(g, x.shape, dtype, 4, g.dice.maybe(g.dice.axis(x.rank), 0.15) if x.rank else None)
    quantized = numbers.quantize(g, x)
    if quantized.dtype in (U8, I8):
        g.pool.append(quantized)
    return numbers.dequantize(g, quantized)


def dequantized_weights(g: Builder, shape: Shape, channels: int, terms: int) -> Tensor:
    """Scales along any axis but the output channels cannot be taken out of the sum."""
    data = byte_weights(g, shape)
    axis = g.dice.pick(None, None, channels, channels, channels, g.dice.axis(len(shape)))
    numbers = format_for(g, shape, data.dtype, max(terms, 1) ** -0.5, axis)
    numbers.zero_point = g.dice.maybe(numbers.zero_point, 0.8)
    return numbers.dequantize(g, data)


def finished(g: Builder, y: Tensor) -> Tensor:
    if g.dice.chance(0.5):
        y = g.dice.pick(elementwise.activation, elementwise.clip, elementwise.binary)(g, y)
    return rounded(g, y) if g.dice.chance(0.6) else y


def qdq_matmul(g: Builder, x: Tensor) -> Tensor:
    require(x.rank > 0, "a scalar is no matrix")
    x, shape = rounded(g, x), [x.shape[-1], g.dice.extent(1, 40)]
    if x.rank == 2 and g.dice.chance(0.4):
        weight = dequantized_weights(g, shape[::-1], 0, least(shape[0]))
        return finished(g, g.node("Gemm", x, weight, g.dice.maybe(g.weight(F32, shape[1:])), transB=1))
    return finished(g, g.node("MatMul", x, dequantized_weights(g, shape, 1, least(shape[0]))))


def kernel_for(g: Builder, x: Tensor) -> tuple[list[int], dict[str, Any]]:
    window = random_window(g, x)
    groups, outputs = random_channels(g, x)
    return [outputs, fixed(x.shape[1]) // groups, *window["kernel_shape"]], window | {"group": groups}


def qdq_conv(g: Builder, x: Tensor) -> Tensor:
    shape, settings = kernel_for(g, x)
    weight = dequantized_weights(g, shape, 0, fixed(volume(shape[1:])))
    bias = g.node("DequantizeLinear", g.weight(I32, shape[:1], uniform(g, -999, 999)), g.constant(1e-3, F32))
    return finished(g, g.node("Conv", rounded(g, x), weight, bias, **settings))


def qdq_pool(g: Builder, x: Tensor) -> Tensor:
    """The largest integer is the largest number only if the scale is positive."""
    require(x.dtype == F32, "the step needs float32")
    numbers = random_format(g, byte_type(g), 4)
    data = numbers.quantize(g, x)
    if g.dice.chance(0.2):
        numbers.scale = g.constant(-0.03, F32)
    return finished(g, g.node("MaxPool", numbers.dequantize(g, data), **random_window(g, x, is_pool=True)))


def integer_product(g: Builder, x: Tensor) -> Tensor:
    require(x.rank >= 2, "the step needs a matrix or an image")
    source = random_format(g, x.dtype if x.dtype in (U8, I8) else byte_type(g), 4)
    if x.dtype == F32 and g.dice.chance(0.3):
        x, source.scale, source.zero_point = g.outputs_of(3, "DynamicQuantizeLinear", x)
    elif x.dtype not in (U8, I8):
        x = source.quantize(g, x)
    is_conv = x.rank > 2 and g.dice.chance(0.7)
    shape, settings = kernel_for(g, x) if is_conv else ([fixed(x.shape[-1]), g.dice.extent(1, 40)], {})
    outputs = shape[0] if is_conv else shape[1]
    weight = byte_weights(g, shape)
    largest = max(fixed(volume(shape)) // outputs, 1) ** -0.5
    own = random_format(g, weight.dtype, largest, g.dice.pick([], [outputs]))
    if g.dice.chance(0.5):
        zero_points = g.dice.maybe(source.zero_point, 0.8), g.dice.maybe(own.zero_point, 0.6)
        sums = g.node("ConvInteger" if is_conv else "MatMulInteger", x, weight, *zero_points, **settings)
        return g.node("Mul", cast(g, sums, F32), g.constant(1e-4, F32)) if g.dice.chance(0.6) else sums
    result = random_format(g, x.dtype, 4)
    operands = [
        x,
        source.scale,
        source.zero_point,
        weight,
        own.scale,
        own.zero_point,
        result.scale,
        result.zero_point,
    ]
    bias = g.dice.maybe(g.weight(I32, [outputs], uniform(g, -999, 999))) if is_conv else None
    y = g.node("QLinearConv" if is_conv else "QLinearMatMul", *operands, bias, **settings)
    return result.dequantize(g, y) if g.dice.chance(0.5) else y


def narrow_matrix(g: Builder, shape: list[int], summed_axis: int) -> Tensor:
    """Float32 that is widened from 16-bit floats, or from integers with a scale for each block."""
    largest = max(shape[summed_axis], 1) ** -0.5
    if g.dice.chance(0.3):
        return cast(g, g.weight(g.dice.pick(F16, BF16), shape, uniform(g, -largest, largest)), F32)
    data = g.weight(g.dice.pick(U8, I8, *NIBBLES), shape)
    axis = summed_axis if g.dice.chance(0.85) else 1 - summed_axis
    if g.opset < 21 or g.dice.chance(0.3):
        numbers = format_for(g, shape, data.dtype, largest, g.dice.maybe(1 - axis, 0.8))
    else:
        block = g.dice.pick(8, 16, 32, 32, 6)
        blocks = [-(-extent // block) if i == axis else extent for i, extent in enumerate(shape)]
        numbers = random_format(g, data.dtype, largest, blocks, axis=axis, block_size=block)
    numbers.zero_point = g.dice.maybe(numbers.zero_point, 0.6)
    return numbers.dequantize(g, data)


def narrow_product(g: Builder, x: Tensor) -> Tensor:
    require(x.rank > 0 and x.dtype == F32, "the step needs float32")
    shape = [fixed(x.shape[-1]), g.dice.extent(1, 70)]
    if g.dice.chance(0.25):
        return g.node("MatMul", x, g.node("Transpose", narrow_matrix(g, shape[::-1], 1)))
    return g.node("MatMul", x, narrow_matrix(g, shape, 0))


def narrow_lookup(g: Builder) -> Tensor:
    shape, axis = [g.dice.extent(1, 20), g.dice.extent(1, 70)], g.dice.pick(0, 0, 0, 1)
    indices = g.input(I64, [g.size(0, 9) for _ in range(g.dice.randint(0, 2))], indices_into(g, shape[axis]))
    return g.node("Gather", narrow_matrix(g, shape, 1), indices, axis=axis)


STEPS = [
    Step(rounded, 1),
    Step(qdq_matmul, 2, rows),
    Step(qdq_conv, 2, image),
    Step(qdq_pool, 0.7, image),
    Step(integer_product, 1.5, rows),
    Step(integer_product, 1.5, image),
    Step(narrow_product, 2, rows),
    Step(narrow_product, 0.7, narrow_lookup),
]
