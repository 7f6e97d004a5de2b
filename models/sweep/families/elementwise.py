"""Functions of single elements, arithmetic in each type, and casts."""

import numpy as np
from onnx import TensorProto

from models.sweep.builder import Builder, Recipe, Type, on_inputs

SQUARE = ("A=1024", "B=1024")
FUNCTIONS = (
    "Exp",
    "Log",
    "Sin",
    "Cos",
    "Tanh",
    "Sigmoid",
    "Softplus",
    "Mish",
    "Atan",
    "Round",
    "Erf",
    "Sqrt",
)


def of_positives(operator: str, dtype: Type = np.float32) -> Recipe:
    return lambda graph: graph.node(operator, graph.input(*SQUARE, dtype=dtype, low=0.01, high=6))


def power(exponent: float, *, low: float = -1) -> Recipe:
    return lambda graph: graph.node("Pow", graph.input(*SQUARE, low=low), graph.floats(exponent))


def multiply_add(dtype: Type) -> Recipe:
    def build(graph: Builder) -> str:
        first, second = (graph.input("A=1024", 1024, dtype=dtype) for _ in range(2))
        return graph.node("Add", graph.node("Mul", first, second), first)

    return build


def divide_integers(graph: Builder) -> str:
    return graph.node("Div", graph.integers("A=1000000", high=10**9), graph.integers("A=1000000", low=1))


def cast(element_type: int, *, low: float, high: float) -> Recipe:
    return lambda graph: graph.node("Cast", graph.input("A=2000000", low=low, high=high), to=element_type)


def normalize_pixels(graph: Builder) -> str:
    pixels = graph.node("Cast", graph.integers("H=1024", "W=1024", 3, dtype=np.uint8), to=TensorProto.FLOAT)
    return graph.node("Div", graph.node("Sub", pixels, graph.weights(3)), graph.floats([2, 3, 4]))


def add_noise(graph: Builder) -> str:
    """The noise is scaled by an input that is fed 0: it must be drawn, and yet the sums can be compared."""
    data = graph.input("A=1024", 1024)
    noise = graph.node("Mul", graph.node("RandomNormalLike", data), graph.input_of([1], [0]))
    return graph.node("Add", data, noise)


CASES: dict[str, Recipe] = {
    **{operator.lower(): of_positives(operator) for operator in FUNCTIONS},
    "exp_float64": of_positives("Exp", np.float64),
    "log_float64": of_positives("Log", np.float64),
    "tanh_float16": on_inputs("Tanh", ["A=1024", 1024], dtype=np.float16),
    "tanh_float64": on_inputs("Tanh", ["A=1024", 1024], dtype=np.float64),
    "gelu": on_inputs("Gelu", SQUARE),
    "pow_3": power(3),
    "pow_fraction": power(1 / 2.2, low=0.01),
    "add_two_symbols": on_inputs("Add", SQUARE, ["C=1024", "D=1024"]),
    **{f"muladd_{dtype.__name__}": multiply_add(dtype) for dtype in (np.float16, np.float64, np.int64)},
    "div_int64": divide_integers,
    "mod_int64": lambda graph: graph.node("Mod", graph.integers("A=1000000", high=10**9), graph.constant(80)),
    "where": lambda graph: graph.node(
        "Where", graph.mask("A=2048", "B=1024"), graph.input("A=2048", "B=1024"), graph.floats(0)
    ),
    "cast_float_int64": cast(TensorProto.INT64, low=-1, high=1000),
    "cast_float_uint8": cast(TensorProto.UINT8, low=0, high=255),
    "dynamicquantize": lambda graph: graph.node_with_outputs(
        3, "DynamicQuantizeLinear", graph.input("A=2048", 768)
    ),
    "normalize_hwc": normalize_pixels,
    "random_normal": add_noise,
}
