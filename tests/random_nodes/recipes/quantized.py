"""Operators on quantized numbers.

Scales are powers of two, so that both runtimes round the same number. Weights have seven bits, since
ONNX Runtime's products saturate with eight on a processor without VNNI.
"""

import numpy as np

from tests.random_nodes.draft import Data, Draft, Recipe
from tests.random_nodes.recipes.images import convolution_shapes, pool
from tests.random_nodes.recipes.movement import replaced, some_axis
from tests.random_nodes.recipes.reductions import gemm_shapes, matrices


def codes(shape: list[int], **settings) -> Data:
    return Data(shape, -60, 60, **settings)


def scales(d: Draft, shape: list[int], least: int = -5, most: int = -2) -> np.ndarray:
    return 2.0 ** np.reshape(d.several(int(np.prod(shape)), least, most), shape)


def parameters(d: Draft, shape: list[int] | None = None, **exponents) -> list:
    """A scale and a zero point."""
    return [scales(d, shape or [], **exponents), codes(shape or [], is_static=True)]


def odd_parameters(d: Draft) -> list:
    """For a result of ONNX Runtime's own operators, which break ties in other ways than QuantizeLinear."""
    return [d.uniform(0.03, 0.3), codes([])]


def linear(d: Draft) -> list:
    shape = d.shape(2, least=1)
    axis = some_axis(d, len(shape), 1)
    d.give(block_size=d.maybe(d.pick(0, 2, 3), 0.4), precision=d.maybe(0))
    if block := d.get("block_size"):
        each = replaced(shape, axis, -(-shape[axis] // block))
    else:
        each = d.pick([], [shape[axis]]) if d.has("axis") else []
    scale, zero_point = parameters(d, each)
    if d.schema.operator == "DequantizeLinear":
        d.give(output_dtype=d.maybe(d.element_type("T2")) if d.has("output_dtype") else None)
        return [codes(shape), scale, None if d.dtype(0) == np.int32 else d.maybe(zero_point)]
    d.give(output_dtype=d.maybe(d.element_type(d.schema.inputs["y_zero_point"])))
    return [Data(shape, -9, 9), scale, d.maybe(zero_point)]


def matmul_integer(d: Draft) -> list:
    left, right = matrices(d)
    by_column = right[-1:] if len(right) == 2 else []
    return [
        codes(left),
        codes(right),
        d.maybe(codes([])),
        d.maybe(codes(d.pick([], by_column), is_static=True)),
    ]


def qlinear_matmul(d: Draft) -> list:
    left, right = matrices(d)
    by_column = d.pick([], right[-1:] if len(right) == 2 else [])
    return [codes(left), *parameters(d), codes(right), *parameters(d, by_column), *parameters(d, most=0)]


def conv_integer(d: Draft) -> list:
    image, weight, _ = convolution_shapes(d)
    return [codes(image), codes(weight, is_static=True), d.maybe(codes([])), d.maybe(codes([]))]


def qlinear_conv(d: Draft) -> list:
    image, weight, bias = convolution_shapes(d)
    weights = [codes(weight, is_static=True), scales(d, d.pick([], bias)), codes([])]
    return [codes(image), *parameters(d), *weights, *parameters(d, most=0), d.maybe(codes(bias))]


def qgemm(d: Draft) -> list:
    left, right, addend = gemm_shapes(d)
    d.give(alpha=d.maybe(0.5))
    result = parameters(d, most=0) if d.chance() else []
    return [codes(left), *parameters(d), codes(right), *parameters(d), d.maybe(codes(addend)), *result]


def to_floats(d: Draft) -> list:
    left, right, _ = gemm_shapes(d)
    each = d.pick([], right[-1:])
    (scale, zero_point), bias = parameters(d, each), d.maybe(Data(right[-1:]))
    if d.schema.operator == "DynamicQuantizeMatMul":
        return [Data(left, -1, 1), codes(right), scale, d.maybe(zero_point), bias]
    return [codes(left), codes(right), scales(d, []), scale, d.maybe(codes([])), d.maybe(zero_point), bias]


def matmul_nbits(d: Draft) -> list:
    depth, columns, block, bits = d.pick(16, 40, 64), d.randint(1, 9), d.pick(16, 32), d.pick(2, 4, 4, 8)
    blocks = -(-depth // block)
    d.give(K=depth, N=columns, block_size=block, bits=bits, weight_prepacked=d.maybe(0))
    d.types["T3"] = np.dtype(np.uint8)
    return [
        Data([*d.shape(1, 2), depth], -1, 1),
        Data([columns, blocks, block * bits // 8], 0, 255, is_static=True),
        scales(d, [columns, blocks]),
        d.maybe(Data([columns, -(-blocks * bits // 8)], 0, 255, is_static=True)),
        None,
        d.maybe(Data([columns])),
    ]


def unary(d: Draft) -> list:
    return [codes(d.shape()), *parameters(d), *odd_parameters(d)]


def binary(d: Draft) -> list:
    shape = d.shape()
    left, right = (codes(d.broadcast_from(shape)) for _ in range(2))
    return [left, *parameters(d), right, *parameters(d), *odd_parameters(d)]


def softmax(d: Draft) -> list:
    shape = d.shape(1, least=1)
    some_axis(d, len(shape), -1)
    return [codes(shape), *parameters(d), 1 / 256, np.iinfo(d.dtype(0)).min]


def average_pool(d: Draft) -> list:
    batch, channels, *image = pool(d)[0].shape
    shape = [batch, *image, channels] if d.get("channels_last") else [batch, channels, *image]
    return [codes(shape), *parameters(d), *odd_parameters(d)]


RECIPES: dict[str, Recipe] = {
    "ConvInteger": conv_integer,
    "DequantizeLinear": linear,
    "DynamicQuantizeLinear": lambda d: [Data(d.shape(least=1), d.pick(-1, 0), d.pick(0, 0.9))],
    "MatMulInteger": matmul_integer,
    "QLinearConv": qlinear_conv,
    "QLinearMatMul": qlinear_matmul,
    "QuantizeLinear": linear,
    "com.microsoft.DynamicQuantizeMatMul": to_floats,
    "com.microsoft.MatMulIntegerToFloat": to_floats,
    "com.microsoft.MatMulNBits": matmul_nbits,
    "com.microsoft.QGemm": qgemm,
    "com.microsoft.QLinearAdd": binary,
    "com.microsoft.QLinearAveragePool": average_pool,
    "com.microsoft.QLinearGlobalAveragePool": average_pool,
    "com.microsoft.QLinearLeakyRelu": unary,
    "com.microsoft.QLinearMul": binary,
    "com.microsoft.QLinearSigmoid": unary,
    "com.microsoft.QLinearSoftmax": softmax,
}
