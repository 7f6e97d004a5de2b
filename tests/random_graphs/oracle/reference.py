"""Runs one node with ONNX's reference evaluator, corrected where that departs from the standard."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

from tests.random_graphs.oracle import windows
from tests.random_graphs.oracle.estimate import F64, FLOATS, Array, UndecidedError, require

Kernel: TypeAlias = Callable[[Sequence[Array | None]], list[Array]]


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    values = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    return {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}


def erf(x: Array) -> Array:
    """The reference rounds to float32."""
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), F64)


def flatten(x: Array, *, axis: int = 1) -> Array:
    """The reference fails on empty tensors."""
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def gather(data: Array, indices: Array, *, axis: int = 0) -> Array:
    """For no indices, the reference gives a vector whatever the rank."""
    require(data.shape[axis] > 0 or indices.size == 0, "there is nothing to index")
    require((-data.shape[axis] <= indices) & (indices < data.shape[axis]), "an index is out of range")
    return np.asarray(np.take(data, indices, axis))


def gather_elements(data: Array, indices: Array, *, axis: int = 0) -> Array:
    """As for Gather. The reference also fails on long axes, and on fewer indices than data."""
    at = list(np.indices(indices.shape))
    at[axis] = indices
    return np.asarray(data[tuple(at)])


def global_max_pool(x: Array) -> Array:
    """The reference takes the right axes only of 2-D images."""
    return np.asarray(x.max(axis=tuple(range(2, x.ndim)), keepdims=True))


def lp_normalization(x: Array, *, axis: int = -1, p: int = 2) -> Array:
    """The reference sums the elements, not their magnitudes."""
    norm = np.linalg.norm(x, p, axis, keepdims=True)
    return np.where(norm == 0, 0, x / norm)


def lrn(x: Array, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1) -> Array:
    """The reference counts the channels along the batch's axis."""
    channels = np.arange(x.shape[1])
    offsets = channels - channels[:, None]
    is_near = (-((size - 1) // 2) <= offsets) & (offsets <= size // 2)
    return np.asarray(x / (bias + alpha / size * np.einsum("cd,nd...->nc...", is_near, x * x)) ** beta)


def mean(*terms: Array) -> Array:
    """The reference does not broadcast the first."""
    return np.asarray(sum(terms) / len(terms))


def scatter_nd(data: Array, indices: Array, updates: Array, *, reduction: str = "none") -> Array:
    """With "max" and "min", the reference reads the wrong elements."""
    combiners: dict[str, Any] = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
    result = data.copy()
    at = tuple(np.moveaxis(indices, -1, 0))
    if reduction == "none":
        result[at] = updates
    else:
        combiners[reduction].at(result, at, updates)
    return result


CORRECTIONS: dict[str, Callable[..., Array]] = {
    "AveragePool": windows.average_pool,
    "Conv": windows.conv,
    "ConvInteger": windows.conv_integer,
    "ConvTranspose": windows.conv_transpose,
    "Erf": erf,
    "Flatten": flatten,
    "Gather": gather,
    "GatherElements": gather_elements,
    "GlobalMaxPool": global_max_pool,
    "LRN": lrn,
    "LpNormalization": lp_normalization,
    "LpPool": windows.lp_pool,
    "MaxPool": windows.max_pool,
    "Mean": mean,
    "QLinearConv": windows.qlinear_conv,
    "ScatterND": scatter_nd,
}

# The reference lacks the older forms of these, runs the older BatchNormalization as if in training, and takes
# the older recurrent layers to have the batch first.
LEAST_OPSETS = {"BatchNormalization": 14, "DequantizeLinear": 19, "GRU": 14, "RNN": 14}


def from_reference(node: onnx.NodeProto, opset: int, examples: Sequence[Array | None]) -> Kernel:
    # Each operand gets a name of its own, so that two uses of one value can be given different numbers.
    names = ["" if example is None else f"x{i}" for i, example in enumerate(examples)]
    renamed = helper.make_node(node.op_type, names, node.output)
    renamed.attribute.extend(node.attribute)
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(example.dtype), example.shape)
        for name, example in zip(names, examples, strict=True)
        if example is not None
    ]
    graph = helper.make_graph([renamed], "node", inputs, [onnx.ValueInfoProto(name=n) for n in node.output])
    evaluator = ReferenceEvaluator(graph, opsets={"": max(opset, LEAST_OPSETS.get(node.op_type, 0))})
    return lambda operands: list(evaluator.run(None, dict(zip(names, operands, strict=True))))


def on_rows(kernel: Kernel, axis: int, operands: Sequence[Any]) -> list[Array]:
    """Before opset 13, Softmax and its like take all axes from `axis` on as one. The reference does not."""
    [x] = operands
    return [kernel([x.reshape(*x.shape[:axis], math.prod(x.shape[axis:]))])[0].reshape(x.shape)]


def with_starts_clamped(kernel: Kernel, operands: Sequence[Any]) -> list[Array]:
    """A backward Slice from before the first element takes that element. The reference takes nothing."""
    data, starts, ends, *rest = operands
    axes = rest[0] if rest and rest[0] is not None else np.arange(len(starts))
    return kernel([data, np.maximum(starts, -np.array(data.shape)[axes]), ends, *rest])


def with_cropping(kernel: Kernel, operands: Sequence[Any]) -> list[Array]:
    """The reference fails on negative pads."""
    data, pads, *rest = operands
    if (pads >= 0).all():
        return kernel(operands)
    before, after = np.maximum(-pads, 0).reshape(2, data.ndim)
    require(before + after <= data.shape, "more is cropped than there is")
    return kernel([data[tuple(map(slice, before, data.shape - after))], np.maximum(pads, 0), *rest])


def corrected(node: onnx.NodeProto, opset: int, examples: Sequence[Any]) -> Kernel:
    attributes = attributes_of(node)
    if node.op_type in CORRECTIONS:
        return lambda operands: [CORRECTIONS[node.op_type](*operands, **attributes)]
    if node.op_type == "Cast" and helper.tensor_dtype_to_np_dtype(attributes["to"]) in FLOATS:
        return lambda operands: [np.asarray(operands[0]).astype(F64)]  # Rounding is left to the error bounds.
    if node.op_type in ("Softmax", "LogSoftmax", "Hardmax") and opset < 13:
        last_axis = helper.make_node(node.op_type, node.input, node.output, axis=-1)
        return partial(on_rows, from_reference(last_axis, 13, examples), attributes.get("axis", 1))
    kernel = from_reference(node, opset, examples)
    adapter = {"Slice": with_starts_clamped, "Pad": with_cropping}.get(node.op_type)
    return partial(adapter, kernel) if adapter else kernel


def kernel_of(node: onnx.NodeProto, opset: int, examples: Sequence[Array | None]) -> Kernel:
    """The node as a function of operands that have the examples' types and shapes."""
    kernel = corrected(node, opset, examples)

    def run(operands: Sequence[Array | None]) -> list[Array]:
        try:
            return [np.asarray(result) for result in kernel(operands)]
        except (ArithmeticError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise UndecidedError(f"the reference fails: {error}") from error

    return run
