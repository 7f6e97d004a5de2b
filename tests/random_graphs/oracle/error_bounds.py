"""How far each operator's result may lie from the reference's, which is computed in float64.

A radius has two parts: how far the operands' own radii can move the result, and the operator's rounding.
So cancellation widens an interval and a step function widens it only beside a step, while an element that no
rounding can touch must be exactly right.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.random_graphs.oracle import windows
from tests.random_graphs.oracle.call import Call
from tests.random_graphs.oracle.estimate import (
    F32,
    F64,
    FLOATS,
    SHORT_FLOATS,
    Array,
    DType,
    Estimate,
    distance,
)

# No element of a result falls when an element of an operand rises, and none is rounded.
MONOTONE = {
    *("CenterCropPad", "Compress", "Concat", "DepthToSpace", "Dropout", "Expand", "Flatten", "Gather"),
    *("GatherElements", "GatherND", "GlobalMaxPool", "Identity", "MaxPool", "Pad", "ReduceMax", "ReduceMin"),
    *("Reshape", "ReverseSequence", "ScatterElements", "ScatterND", "Slice", "SpaceToDepth", "Split"),
    *("Squeeze", "TensorScatter", "Tile", "TopK", "Transpose", "Trilu", "Unsqueeze"),
}
# Elementwise, and not rounded.
SELECTIONS = {
    *("Abs", "Ceil", "Clip", "Equal", "Floor", "Greater", "GreaterOrEqual", "IsInf", "IsNaN", "Less"),
    *("LessOrEqual", "Max", "Min", "Mod", "Neg", "Relu", "Round", "Sign", "ThresholdedRelu", "Where"),
}
# Elementwise, and rounded once.
ARITHMETIC = {
    *("Add", "Cast", "DequantizeLinear", "Div", "LeakyRelu", "Mul", "PRelu", "Reciprocal", "Shrink"),
    *("Sqrt", "Sub"),
}
# Elementwise, with a small relative error.
FUNCTIONS = {
    *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Erf", "Exp", "Log", "Pow", "Sin"),
    *("Sinh", "Tan", "Tanh"),
}
# Elementwise formulas in which terms may cancel, as in exp(x) - 1.
ACTIVATIONS = {
    *("Celu", "Elu", "Gelu", "HardSigmoid", "HardSwish", "Mish", "Selu", "Sigmoid", "Softplus", "Softsign"),
    "Swish",
}
# Sums of products of the operands' elements, with positive coefficients.
POLYNOMIALS = {
    *("AveragePool", "Conv", "ConvTranspose", "CumProd", "CumSum", "Einsum", "Gemm", "GlobalAveragePool"),
    *("MatMul", "Mean", "ReduceL1", "ReduceMean", "ReduceProd", "ReduceSum", "ReduceSumSquare", "Sum"),
}
# By operator, the operand that is the scale of its result.
QUANTIZERS = {"QuantizeLinear": 1, "QLinearConv": 6, "QLinearMatMul": 6}
# These depend on no element of a float operand, or on nothing that `doubts.py` lets be uncertain.
CERTAIN = {
    *("ArgMax", "ArgMin", "BitCast", "Constant", "ConstantOfShape", "DynamicQuantizeLinear", "EyeLike"),
    *("Hardmax", "NonZero", "OneHot", "Range", "Shape", "Size", "Unique"),
}


# A sum is taken in runs of at most so many terms, and the runs are added up with no further error.
LONGEST_RUN = 256
LONGEST_RUN_OF_PRODUCTS = 4096
# How much the windows in one of Winograd's tiles may differ in their largest element.
MOST_CONTRAST = 16


def held_as(dtype: DType) -> DType:
    return F32 if dtype in SHORT_FLOATS else dtype


def unit(dtype: DType) -> float:
    """The largest relative error of one rounding. In float64, the reference makes as large a one."""
    return float(np.finfo(held_as(dtype)).eps) * (2 if dtype == F64 else 0.5)


# exp gives zero below 2e-38.
UNDERFLOW = 3e-38


def reach(call: Call, probes: Iterable[Sequence[Array | int]]) -> list[Array]:
    """How far each result moves. A probe has a direction for each operand, in which it goes to the limit."""
    radii = [np.zeros(result.shape) for result in call.results]
    for directions in () if call.is_exact else probes:
        moved = call.run([x.moved(direction) for x, direction in zip(call.given, directions, strict=True)])
        radii = list(map(np.maximum, radii, map(distance, moved, call.results)))
    return radii


def reach_of_corners(call: Call) -> Array:
    return reach(call, itertools.product(*([1] if x.is_exact else [1, -1] for x in call.given)))[0]


def blurred(operand: Estimate, relative_error: float) -> Estimate:
    return replace(operand, radius=operand.radius + relative_error * abs(operand.value))


def certain(call: Call, dtype: DType) -> list[Array]:
    return reach(call, [])


def monotone(call: Call, dtype: DType) -> list[Array]:
    return reach(call, ([direction] * len(call.given) for direction in (1, -1)))


def selection(call: Call, dtype: DType) -> list[Array]:
    return [reach_of_corners(call)]


def arithmetic(call: Call, dtype: DType) -> list[Array]:
    radius, [result] = reach_of_corners(call), call.results
    if dtype not in FLOATS:
        return [radius]
    # Fusing or reordering may move a rounding, so only a result that needs none is exact.
    needs_none = call.is_exact & (result.astype(F32).astype(F64) == result)
    rounding = 2 * unit(dtype) * (abs(result) + radius) + UNDERFLOW
    return [radius + np.where(needs_none, 0, rounding)]


def function(call: Call, dtype: DType) -> list[Array]:
    radius = reach_of_corners(call)
    size = abs(call.results[0]) + radius
    return [radius + 17 * unit(dtype) * size + UNDERFLOW]


def activation(call: Call, dtype: DType) -> list[Array]:
    # ONNX states their constants in float32, whatever the type.
    return [function(call, dtype)[0] + 16 * unit(F32) * (1 + abs(call[0].value))]


def polynomial(call: Call, dtype: DType) -> list[Array]:
    """A sum of n terms in any order is within about n/2 roundings of the sum of their magnitudes."""

    def run_on(change: Callable[[Estimate], Array]) -> Array:
        return call.run([np.asarray(change(x)) if x.dtype in FLOATS else x.value for x in call.given])[0]

    size = run_on(lambda x: abs(x.value))
    largest = size if call.is_exact else run_on(lambda x: abs(x.value) + x.radius)
    if call.operator == "Conv":
        terms = call[1].value[0].size
    else:
        terms = max(
            run_on(lambda x: np.ones(x.value.shape)).max(initial=1), call[0].value.size / max(size.size, 1)
        )
    if call.operator in ("Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"):
        terms = min(terms, LONGEST_RUN_OF_PRODUCTS)
    elif call.operator not in ("CumProd", "ReduceProd", "ScatterElements", "ScatterND"):
        terms = min(terms, LONGEST_RUN)
    rounding = (len(call.given) + 8 + terms / 2) * unit(dtype) * largest
    if may_be_winograd(call, dtype):
        rounding = rounding + 128 * unit(F32) * reach_of_winograd(call, largest)
    return [largest - size + rounding + UNDERFLOW]


def may_be_winograd(call: Call, dtype: DType) -> bool:
    if call.operator != "Conv" or dtype != F32 or call[1].value.shape[2:] != (3, 3):
        return False
    steps = [step for name in ("strides", "dilations") for step in call.attributes.get(name, [])]
    is_plain = {call.attributes.get("group", 1), *steps} == {1}
    return is_plain and bool((call[1].value % 0.5).any())


def reach_of_winograd(call: Call, largest: Array) -> Array:
    """Its transforms magnify errors, and mix those of neighbours. But only of such as are like its own window."""
    around = np.pad(np.nan_to_num(largest, posinf=0), [(0, 0), (0, 0), (3, 3), (3, 3)])
    of_neighbours = sliding_window_view(around, (7, 7), axis=(2, 3)).max(axis=(4, 5), initial=0)
    pixels = (abs(call[0].value) + call[0].radius).max(axis=1, keepdims=True, initial=0)
    peaks = windows.Window(call.attributes, (3, 3)).gather(pixels, 0).max(axis=2)
    weights = abs(call[1].value).sum(axis=(1, 2, 3)).reshape(-1, 1, 1)
    return np.asarray(np.minimum(of_neighbours, MOST_CONTRAST * weights * peaks))


def softmax(call: Call, dtype: DType) -> list[Array]:
    x, axes, [result] = call[0], call.softmax_axes(), call.results
    is_log = call.operator == "LogSoftmax"
    shares = np.exp(result) if is_log else result
    terms = min(np.prod([x.value.shape[axis] for axis in axes]), LONGEST_RUN)
    # The logarithm of each term is this uncertain, since the row's largest element is subtracted.
    spread = x.value.max(axis=axes, keepdims=True, initial=-np.inf) - x.value
    doubt = x.radius + (16 + terms / 2 + 2 * np.nan_to_num(spread, posinf=0)) * unit(dtype)
    growth = np.exp(np.minimum(doubt, 700))
    radius = doubt + np.log((shares * growth).sum(axis=axes, keepdims=True))
    if not is_log:
        radius = shares * np.expm1(np.minimum(radius, 700))
    return [radius + 2 * unit(dtype) * (abs(result) + radius) + UNDERFLOW]


def quantizer(call: Call, dtype: DType) -> list[Array]:
    """Rounding errors before the last step are the same as a slightly different scale."""
    position = QUANTIZERS[call.operator]
    scale = call[position]
    operands = list(call.operands)
    if call.operator != "QuantizeLinear" or not (np.frexp(scale.value)[0] == 0.5).all():
        # ONNX has it divide in the type of its scale.
        operands[position] = blurred(scale, float(ml_dtypes.finfo(scale.dtype).eps) / 2 + 4 * unit(F32))
    return [reach_of_corners(replace(call, operands=operands))]


def smooth(call: Call, dtype: DType) -> list[Array]:
    """For norms, recurrent layers and the like: a multiple of the most that any element is seen to move.

    A stable algorithm gives the exact result for slightly different operands, so those are moved too.
    """
    relative_error = unit(dtype) + 16 * unit(F32)
    operands = [blurred(x, relative_error) if x and x.dtype in FLOATS else x for x in call.operands]
    if call.operator == "Resize":
        operands[1:] = call.operands[1:]  # The scales decide the shape.
    generator = np.random.default_rng(0)
    probes: list[list[Array | int]] = [[1] * len(call.given)]
    probes += [[generator.integers(0, 2, x.value.shape) * 2 - 1 for x in call.given] for _ in range(4)]
    radii = []
    for result, seen in zip(call.results, reach(replace(call, operands=operands), probes), strict=True):
        radius = 4 * seen.max(initial=0) + 2 * relative_error * abs(result).max(initial=0) + 4 * unit(F32)
        radii.append(np.full(result.shape, radius + UNDERFLOW))
    return radii


Rule = Callable[[Call, DType], list[Array]]

RULES: dict[str, Rule] = {
    **dict.fromkeys(CERTAIN, certain),
    **dict.fromkeys(MONOTONE, monotone),
    **dict.fromkeys(SELECTIONS, selection),
    **dict.fromkeys(ARITHMETIC, arithmetic),
    **dict.fromkeys(FUNCTIONS, function),
    **dict.fromkeys(ACTIVATIONS, activation),
    **dict.fromkeys(POLYNOMIALS, polynomial),
    **dict.fromkeys(QUANTIZERS, quantizer),
    "LogSoftmax": softmax,
    "Softmax": softmax,
}


def rule_for(call: Call) -> Rule:
    if call.attributes.get("reduction") in ("add", "mul"):
        return polynomial
    if call.operator == "Resize" and call.attributes.get("mode", "nearest") == "nearest":
        return monotone
    return RULES.get(call.operator, smooth)
