"""Refuses the calls whose results are undefined, or could jump in a way that no error bound would see."""

from collections.abc import Callable

import numpy as np
from onnx import helper

from tests.random_graphs.oracle import error_bounds
from tests.random_graphs.oracle.call import Call
from tests.random_graphs.oracle.estimate import F64, FLOATS, Estimate, UndecidedError, require

# For the others, the standard does not say what NaN and the infinities give.
TAKE_ANY_FLOAT = {
    *error_bounds.MONOTONE - {"GlobalMaxPool", "MaxPool", "ScatterElements", "ScatterND", "TopK"},
    *error_bounds.SELECTIONS - {"Mod", "ThresholdedRelu"},
    *error_bounds.ARITHMETIC - {"Shrink"},
    *error_bounds.FUNCTIONS,
    *("AveragePool", "Conv", "ConvTranspose", "CumSum", "Gemm", "GlobalAveragePool", "MatMul", "ReduceMean"),
    *("Constant", "ReduceSum", "Shape", "Sigmoid", "Size", "Softmax", "Sum"),
}


def is_finite(x: Estimate) -> bool:
    return x.dtype not in FLOATS or bool(np.isfinite(x.value).all())


def require_nonzero(x: Estimate) -> None:
    """Even in floats, since the sign of a zero is not always defined."""
    require(~(abs(x.value.astype(F64)) <= 2 * x.radius), "a divisor may be zero")


def exact(call: Call) -> None:
    require(call.is_exact, "it needs exact operands")


def zero_test(call: Call) -> None:
    require((call[0].radius == 0) | (abs(call[0].value) > call[0].radius), "an element may be zero")


def equality(call: Call) -> None:
    if not call.is_exact:
        radius = call[0].radius + call[1].radius
        require((radius == 0) | (abs(call[0].value - call[1].value) > radius), "two elements may be equal")


def ordering(call: Call) -> None:
    if call.is_exact:
        return
    require(call.opset >= 13 or call.operator != "Hardmax", "its rows span several axes")
    x, axis = call[0], call.attributes["axis"]
    order = np.argsort(x.value, axis)
    value, radius = (np.moveaxis(np.take_along_axis(a, order, axis), axis, 0) for a in (x.value, x.radius))
    gap = radius[1:] + radius[:-1]
    require((gap == 0) | (value[1:] - value[:-1] > gap), "two elements may change places")


def division(call: Call) -> None:
    require_nonzero(call[-1])
    if call[0].dtype.kind == "i":
        require(
            (call[0].value != np.iinfo(call[0].dtype).min) | (call[1].value != -1), "the quotient overflows"
        )
    if call.operator == "Mod":
        exact(call)


def power(call: Call) -> None:
    base, exponent = call[0], call[1]
    is_smooth = base.value > 2 * base.radius
    require(is_smooth | ((exponent.radius == 0) & (exponent.value >= 0)), "a power is near a singularity")
    require((base.value != -np.inf) | (exponent.value != 0.5), "NumPy takes a root, unlike C's pow")


def periodic(call: Call) -> None:
    require(call[0].radius < 0.05, "the phase is lost")
    if call.operator == "Tan":
        require(~(abs(np.cos(call[0].value)) < 4 * call[0].radius), "a tangent is near a pole")


def cast(call: Call) -> None:
    x, dtype = call[0], helper.tensor_dtype_to_np_dtype(call.attributes["to"])
    if x.dtype not in FLOATS or dtype in FLOATS:
        return
    if dtype.kind == "b":
        zero_test(call)
    elif dtype.kind in "iu":
        limits = np.iinfo(dtype)
        require((x.moved(-1) > limits.min - 1) & (x.moved(1) < limits.max), "a float is out of range")
    else:
        exact(call)


def shift(call: Call) -> None:
    require(call[1].value < 8 * call[1].dtype.itemsize, "the shift is too long")


def quantize(call: Call) -> None:
    require(abs(call[0].value) < 3e4 * call[1].value.min(initial=1), "the quotient may overflow")


def dynamic_quantize(call: Call) -> None:
    exact(call)
    require(call[0].value.any(), "the scale is 0 / 0")


def split(call: Call) -> None:
    extent = call[0].value.shape[call.attributes.get("axis", 0)]
    parts = call[1].value if len(call.given) > 1 else call.attributes.get("split", [extent])
    require(sum(parts) == extent, "the parts do not add up")


def convolution(call: Call) -> None:
    require(is_finite(call[1]), "padding may or may not be multiplied by a weight that is not finite")


def gemm(call: Call) -> None:
    require(call.attributes.get("beta") != 0 or is_finite(call.given[-1]), "zero times C may be left out")


def product(call: Call) -> None:
    if call[0].dtype in FLOATS:
        [largest] = call.run([np.maximum(abs(call[0].value), 1), *(x.value for x in call.given[1:])])
        require(largest < 1e30, "in some order, the factors so far overflow")


CHECKS: dict[str, Callable[[Call], None]] = {
    **dict.fromkeys(["ArgMax", "ArgMin", "Hardmax", "TopK"], ordering),
    **dict.fromkeys(["BitCast", "OneHot", "Range", "Unique"], exact),
    **dict.fromkeys(["Cos", "Sin", "Tan"], periodic),
    **dict.fromkeys(["Div", "Mod", "Reciprocal"], division),
    **dict.fromkeys(["Conv", "ConvTranspose"], convolution),
    "BitShift": shift,
    "Cast": cast,
    "DynamicQuantizeLinear": dynamic_quantize,
    "Equal": equality,
    "Gemm": gemm,
    "NonZero": zero_test,
    "Pow": power,
    "QuantizeLinear": quantize,
    "ReduceProd": product,
    "Split": split,
}


def check_operands(call: Call) -> None:
    if call.operator not in TAKE_ANY_FLOAT:
        require([is_finite(x) for x in call.given], "an operand is not finite")
    # Quantized numbers may be one step out. They can be moved and dequantized, but not computed with.
    if error_bounds.rule_for(call) is not error_bounds.monotone and call.operator != "DequantizeLinear":
        require([x.is_exact for x in call.given if x.dtype not in FLOATS], "an integer is uncertain")
    if call.operator not in CHECKS:
        return
    try:
        CHECKS[call.operator](call)
    except ValueError as error:  # A body that is built on its first trip may meet other sizes later.
        raise UndecidedError(f"the shapes do not fit: {error}") from error


def check_result(call: Call, result: Estimate) -> None:
    require(np.isfinite(result.radius), "an element may or may not be finite")
    if result.dtype in FLOATS:
        require(call.operator in TAKE_ANY_FLOAT or is_finite(result), "the result is not finite")
        largest = 1e15  # The product of two must not overflow inside an operator.
        require(~np.isfinite(result.value) | (abs(result.value) + result.radius < largest), "it may overflow")
    elif not result.is_exact:
        may_be_uncertain = call.operator in error_bounds.QUANTIZERS or call[0].dtype == result.dtype
        require(may_be_uncertain, "an integer is uncertain")
