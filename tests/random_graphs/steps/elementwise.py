import ml_dtypes
import numpy as np
from onnx import helper

from tests.random_graphs.builder import I64, Builder, Tensor
from tests.random_graphs.oracle.estimate import F16, F32, FLOATS, require
from tests.random_graphs.steps.step import (
    BOOL,
    INTEGERS,
    Step,
    any_type,
    cast,
    companion,
    either_way,
    integer_tensor,
    narrower_shape,
    require_floats,
    uniform,
)

# By operator, the values that each attribute may have. All are exact in every float type.
ACTIVATIONS: dict[str, dict[str, list[object]]] = {
    "Celu": {"alpha": [0.5, 2.0]},
    "Elu": {"alpha": [0.5, 2.0]},
    "Gelu": {"approximate": ["tanh"]},
    "HardSigmoid": {"alpha": [0.25], "beta": [0.75]},
    "HardSwish": {},
    "LeakyRelu": {"alpha": [0.125, 1.5]},
    "Mish": {},
    "Relu": {},
    "Selu": {"alpha": [1.5], "gamma": [1.25]},
    "Shrink": {"bias": [0.25], "lambd": [1.0]},
    "Sigmoid": {},
    "Softplus": {},
    "Softsign": {},
    "Swish": {"alpha": [1.5]},
    "Tanh": {},
    "ThresholdedRelu": {"alpha": [0.5]},
}


def activation(g: Builder, x: Tensor) -> Tensor:
    require_floats(x)
    operator = "Relu" if g.dice.chance(0.25) else g.dice.choice(list(ACTIVATIONS))
    settings = {name: g.dice.maybe(g.dice.choice(values)) for name, values in ACTIVATIONS[operator].items()}
    return g.node(operator, x, **settings)


def unary(g: Builder, x: Tensor) -> Tensor:
    return g.node(
        g.dice.pick("Abs", "Neg", "Sign", "Relu", "Identity", "Floor", "Ceil", "Round", "Dropout"), x
    )


def function(g: Builder, x: Tensor) -> Tensor:
    """Usually within its domain."""
    require_floats(x)
    anywhere = ["Asinh", "Atan", "Cos", "Cosh", "Erf", "Exp", "Sin", "Sinh", "Tan"]
    small, large = ["Acos", "Asin", "Atanh"], ["Acosh", "Log", "Reciprocal", "Sqrt"]
    operator = g.dice.choice(anywhere + small + large)
    if operator in small and g.dice.chance(0.8):
        x = g.node("Softsign", x)
    if operator in large and g.dice.chance(0.8):
        x = g.node("Add", g.node("Abs", x), g.constant(1.25, x.dtype))
    return g.node(operator, x)


def binary(g: Builder, x: Tensor) -> Tensor:
    return either_way(g, g.dice.pick("Add", "Add", "Mul", "Mul", "Sub", "Max", "Min"), x, companion(g, x))


def variadic(g: Builder, x: Tensor) -> Tensor:
    operands = [x, *(companion(g, x) for _ in range(g.dice.randint(0, 3)))]
    return g.node(g.dice.pick("Sum", "Mean", "Max", "Min"), *g.dice.sample(operands, len(operands)))


def division(g: Builder, x: Tensor) -> Tensor:
    signs = [1] if x.dtype.kind == "u" else [1, -1]

    def nonzero(extents: list[int], _: int) -> object:
        return g.numbers.uniform(1, 9, extents) * g.numbers.choice(signs, extents)

    divisor = (
        companion(g, x) if g.dice.chance(0.2) else g.weight(x.dtype, narrower_shape(g, x.shape), nonzero)
    )
    if g.dice.chance(0.6):
        return g.node("Div", x, divisor)
    return g.node("Mod", x, divisor, fmod=int(x.dtype in FLOATS or g.dice.chance(0.5)))


def power(g: Builder, x: Tensor) -> Tensor:
    if x.dtype not in FLOATS:
        require(all((abs(run.value.astype(float)) < 100).all() for run in x.runs), "the power may overflow")
        return g.node("Pow", x, g.weight(x.dtype, narrower_shape(g, x.shape), uniform(g, 0, 5)))
    if g.dice.chance(0.6):
        exponent = np.full([1] * g.dice.pick(0, 0, 1, x.rank + 1), g.dice.pick(2, 2, 3, 1, 0, 0.5, 4))
        return g.node("Pow", x, g.constant(exponent, g.dice.pick(x.dtype, x.dtype, F32, I64)))
    return g.node(
        "Pow", g.node("Sigmoid", x), g.weight(x.dtype, narrower_shape(g, x.shape), uniform(g, -2, 2))
    )


def clip(g: Builder, x: Tensor) -> Tensor:
    low = g.weight(x.dtype, [], uniform(g, 0 if x.dtype.kind == "u" else -2, 1))
    return g.node(
        "Clip", x, g.dice.maybe(low, 0.8), g.dice.maybe(g.weight(x.dtype, [], uniform(g, 0, 6)), 0.8)
    )


def prelu(g: Builder, x: Tensor) -> Tensor:
    require_floats(x)
    return g.node("PRelu", x, g.weight(x.dtype, narrower_shape(g, x.shape)))


def comparison(g: Builder, x: Tensor) -> Tensor:
    if x.dtype == BOOL:
        operator = g.dice.pick("And", "Or", "Xor", "Equal", "Not")
        return g.node("Not", x) if operator == "Not" else either_way(g, operator, x, companion(g, x))
    if x.dtype in FLOATS and g.dice.chance(0.15):
        signs = {name: g.dice.maybe(0, 0.3) for name in ("detect_negative", "detect_positive")}
        return g.node("IsNaN", x) if g.dice.chance(0.5) else g.node("IsInf", x, **signs)
    operator = g.dice.pick("Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal")
    return either_way(g, operator, x, companion(g, x))


def where(g: Builder, x: Tensor) -> Tensor:
    condition = comparison(g, x) if g.dice.chance(0.6) else companion(g, x, BOOL)
    return g.node("Where", condition, *g.dice.sample([x, companion(g, x)], 2))


def bitwise(g: Builder, x: Tensor) -> Tensor:
    operator = g.dice.pick("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot", "BitShift")
    if operator == "BitShift":
        counts = g.weight(x.dtype, narrower_shape(g, x.shape), uniform(g, 0, 8 * x.dtype.itemsize))
        return g.node(operator, x, counts, direction=g.dice.pick("LEFT", "RIGHT"))
    return g.node(operator, x) if operator == "BitwiseNot" else either_way(g, operator, x, companion(g, x))


def conversion(g: Builder, x: Tensor) -> Tensor:
    converted = cast(g, x, any_type(g))
    return cast(g, converted, x.dtype) if g.dice.chance(0.3) else converted


def through_float8(g: Builder, x: Tensor) -> Tensor:
    require(x.dtype in (F32, F16), "other types may be rounded twice")
    return cast(g, cast(g, x, np.dtype(g.dice.pick(ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2))), F32)


def bit_cast(g: Builder, x: Tensor) -> Tensor:
    """Not of floats, whose zeros and NaNs may have either sign."""
    require(x.dtype in INTEGERS, "the step needs integers")
    dtype = g.dice.choice([dtype for dtype in INTEGERS if dtype.itemsize == x.dtype.itemsize])
    return g.node("BitCast", x, to=helper.np_dtype_to_tensor_dtype(dtype))


STEPS = [
    Step(activation, 7),
    Step(unary, 3),
    Step(function, 3),
    Step(binary, 10),
    Step(variadic, 1.5),
    Step(division, 2),
    Step(power, 1.5),
    Step(clip, 1.5),
    Step(prelu, 0.7),
    Step(comparison, 2),
    Step(where, 2),
    Step(bitwise, 2, integer_tensor),
    Step(conversion, 4),
    Step(through_float8, 0.5),
    Step(bit_cast, 0.5, integer_tensor),
]
