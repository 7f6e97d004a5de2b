"""Models of one node, typed by the arrays that they are run on, and their comparison with ONNX Runtime."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.frontend.text_models import run_onnxruntime

RANDOM = np.random.default_rng(0)


def floats(*shape, scale=1.0):
    return np.array(RANDOM.standard_normal(shape) * scale, np.float32)


def integers(dtype, low, high, *shape):
    return np.array(RANDOM.integers(low, high, shape), dtype)


@dataclass
class Weight:
    """An operand that is an initializer."""

    array: np.ndarray


class Node:
    """An operand is an array, a Weight, or None if it is omitted."""

    def __init__(self, op_type, *operands, outputs=1, opset=21, **attributes):
        self.name = " ".join([op_type, *(f"{name}={value}" for name, value in attributes.items())])
        names = ["" if operand is None else f"x{index}" for index, operand in enumerate(operands)]
        named = dict(zip(names, operands, strict=True))
        self.inputs = {name: each for name, each in named.items() if isinstance(each, np.ndarray)}
        domain, _, op_type = op_type.rpartition(".")
        results = [f"y{index}" for index in range(outputs)]
        graph = helper.make_graph(
            [helper.make_node(op_type, names, results, domain=domain, **attributes)],
            "single",
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(each.dtype), each.shape)
                for name, each in self.inputs.items()
            ],
            # ONNX Runtime cannot infer the type of an attention's scores.
            [helper.make_empty_tensor_value_info(name) for name in results[:3]]
            + [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in results[3:]],
            [
                numpy_helper.from_array(each.array, name)
                for name, each in named.items()
                if isinstance(each, Weight)
            ],
        )
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        self.model = helper.make_model(graph, ir_version=10, opset_imports=opsets)

    def __str__(self):
        return self.name

    def results(self, compiled):
        """Pairs of Ingot's output and ONNX Runtime's, which have one type."""
        pairs = list(
            zip(compiled(self.model)(**self.inputs), run_onnxruntime(self.model, self.inputs), strict=True)
        )
        for actual, expected in pairs:
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        return pairs

    def check(self, compiled):
        for actual, expected in self.results(compiled):
            if actual.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, 1e-4, 2e-5)
            else:
                np.testing.assert_array_equal(actual, expected)


def microsoft(op_type, *operands, **options):
    return Node(f"com.microsoft.{op_type}", *operands, **options)
