"""Operators on single elements, and those that make tensors from positions."""

import numpy as np
from onnx import numpy_helper

from tests.random_nodes.draft import Data, Draft, Recipe

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu
    HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Log Mish Neg NonZero Not Reciprocal Relu Round Selu
    Shrink Sigmoid Sign Sin Sinh Size Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu
    com.microsoft.Gelu com.microsoft.QuickGelu"""
BINARY = (
    "Add And BitwiseAnd BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less LessOrEqual Mul Or Sub Xor"
)


def broadcast(d: Draft, count: int, **settings) -> list[Data]:
    shape = d.shape()
    return [Data(d.broadcast_from(shape), **settings) for _ in range(count)]


def variadic(d: Draft) -> list[Data]:
    count = d.randint(1, 4)
    return broadcast(d, count, has_specials=True) if d.opset >= 8 else [Data(d.shape())] * count


def division(d: Draft) -> list[Data]:
    if d.dtype(0).kind == "f":
        d.give(fmod=1 if d.opset < 28 else d.pick(0, 1))
        return broadcast(d, 2, has_specials=True)
    dividend, divisor = broadcast(d, 2, low=-100, high=100)
    divisor.low, divisor.high = (-7, -1) if d.dtype(0).kind == "i" and d.chance() else (1, 7)
    return [dividend, divisor]


def power(d: Draft) -> list:
    base, exponent = broadcast(d, 2, low=-3, high=3)
    if d.dtype(0).kind != "f":
        base.low, exponent.low = (0 if d.dtype(1).kind == "f" else -3), 0
    return [base, d.pick(exponent, exponent, d.pick(0, 0.5, 1, 2, 3))]


def shift(d: Draft) -> list[Data]:
    value, count = broadcast(d, 2, low=-100, high=100)
    count.low, count.high = 0, d.pick(7, 70)
    return [value, count]


def prelu(d: Draft) -> list[Data]:
    shape = d.shape()
    return [Data(shape), Data(d.broadcast_from(shape))]


def clip(d: Draft) -> list[Data]:
    d.give(min=d.maybe(d.pick(0.0, 1.0, 2.5)), max=d.maybe(d.pick(0.0, 2.0, 3.0)))
    return [Data(d.shape(), has_specials=True)]


def cast(d: Draft) -> list[Data]:
    """Converting a float that an integer type cannot hold is undefined."""
    d.give(to=d.element_type("T2"))
    is_defined = d.dtype(0).kind != "f" or d.types["T2"].kind in "fb"
    low = -100 if is_defined or d.types["T2"].kind == "i" else 0
    return [Data(d.shape(), low, 100, has_specials=is_defined), Data(d.shape())]


def bit_cast(d: Draft) -> list[Data]:
    d.types["T2"] = np.dtype(d.pick("i", "u") + str(d.dtype(0).itemsize))
    d.give(to=d.element_type("T2"))
    return [Data(d.shape())]


def dropout(d: Draft) -> list[Data]:
    d.give(ratio=d.maybe(0.25), training_mode=d.maybe(False))
    return [Data(d.shape())]


def biased_gelu(d: Draft) -> list:
    shape = d.shape(1)
    return [Data(shape), d.maybe(Data(shape[-1:]))]


def steps(d: Draft) -> list:
    unit = d.pick(1, 0.25, 0.1, 0.3) if d.dtype(0).kind == "f" else 1
    return [d.randint(-9, 9) * unit, d.randint(-20, 20) * unit, d.pick(-3, -1, 1, 1, 2, 7) * unit]


def constant_of_shape(d: Draft) -> list:
    d.give(value=d.maybe(numpy_helper.from_array(d.numbers(Data([1]), d.types["T2"]))))
    return [d.shape()]


def eye_like(d: Draft) -> list[Data]:
    d.give(dtype=d.maybe(d.element_type("T2")))
    return [Data(d.shape(2, 2))]


def one_hot(d: Draft) -> list:
    shape, depth = d.shape(1, 3), d.randint(1, 6)
    d.give(axis=d.maybe(d.axis(len(shape) + 1)))
    return [d.indices(shape, depth + 2), d.pick(depth, [depth]), Data([2], is_static=True)]


RECIPES: dict[str, Recipe] = {
    **dict.fromkeys(UNARY.split(), lambda d: [Data(d.shape(), has_specials=True)]),
    **dict.fromkeys(BINARY.split(), lambda d: broadcast(d, 2, has_specials=True)),
    **dict.fromkeys(["Max", "Mean", "Min", "Sum"], variadic),
    **dict.fromkeys(["BlackmanWindow", "HammingWindow", "HannWindow"], lambda d: [d.randint(2, 20)]),
    **dict.fromkeys(["com.microsoft.BiasGelu", "com.microsoft.FastGelu"], biased_gelu),
    "BitCast": bit_cast,
    "BitShift": shift,
    "Cast": cast,
    "CastLike": cast,
    "Clip": clip,
    "ConstantOfShape": constant_of_shape,
    "Div": division,
    "Dropout": dropout,
    "EyeLike": eye_like,
    "Mod": division,
    "OneHot": one_hot,
    "PRelu": prelu,
    "Pow": power,
    "Range": steps,
    "Trilu": lambda d: [Data(d.shape(2)), d.maybe(d.randint(-6, 6))],
    "Where": lambda d: broadcast(d, 3),
    "com.microsoft.ScaledSiLU": lambda d: [Data(d.shape(), has_specials=True), d.maybe(Data([]))],
}
