"""Small models with seeded random weights, for when nothing can be downloaded."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET = 17
IR_VERSION = 8


class ModelBuilder:
    """Collects an ONNX graph. Values are their names."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self._graph = onnx.GraphProto(name="generated")

    def input(self, name: str, element_type: int, shape: Sequence[int | str]) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def constant(self, value: npt.ArrayLike, dtype: npt.DTypeLike = np.float32) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def weight(self, *shape: int, mean: float = 0, deviation: float = 0.1) -> str:
        return self.constant(self.random.normal(mean, deviation, shape))

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [f"{name}_output"], name, **attributes))
        return f"{name}_output"

    @property
    def last_node(self) -> onnx.NodeProto:
        node: onnx.NodeProto = self._graph.node[-1]
        return node

    def finish(self, output: str, shape: Sequence[int | str]) -> onnx.ModelProto:
        self._graph.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, shape))
        return helper.make_model(
            self._graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)]
        )


def small_encoder(vocabulary: int, width: int = 128, heads: int = 4, layers: int = 2) -> onnx.ModelProto:
    """A transformer that gives a vector for each token, at any batch size and length."""
    builder = ModelBuilder()
    node, constant = builder.node, builder.constant

    def linear(x: str, inputs: int, outputs: int) -> str:
        product = node("MatMul", x, builder.weight(inputs, outputs, deviation=0.5 / math.sqrt(inputs)))
        return node("Add", product, builder.weight(outputs, deviation=0.02))

    def normalise(x: str) -> str:
        return node(
            "LayerNormalization", x, builder.weight(width, mean=1), builder.weight(width, deviation=0.02)
        )

    def project_to_heads(x: str, order: list[int]) -> str:
        split = node("Reshape", linear(x, width, width), constant([0, 0, heads, width // heads], np.int64))
        return node("Transpose", split, perm=order)

    def attend(x: str, penalty: str) -> str:
        scores = node("MatMul", project_to_heads(x, [0, 2, 1, 3]), project_to_heads(x, [0, 2, 3, 1]))
        scores = node("Add", node("Div", scores, constant(math.sqrt(width // heads))), penalty)
        mixed = node("MatMul", node("Softmax", scores, axis=-1), project_to_heads(x, [0, 2, 1, 3]))
        joined = node(
            "Reshape", node("Transpose", mixed, perm=[0, 2, 1, 3]), constant([0, 0, width], np.int64)
        )
        return linear(joined, width, width)

    def gelu(x: str) -> str:
        gate = node("Add", node("Erf", node("Div", x, constant(math.sqrt(2)))), constant(1))
        return node("Mul", node("Mul", x, gate), constant(0.5))

    tokens = builder.input("input_ids", TensorProto.INT64, ["batch", "sequence"])
    mask = builder.input("attention_mask", TensorProto.INT64, ["batch", "sequence"])
    visible = node("Cast", node("Unsqueeze", mask, constant([1, 2], np.int64)), to=TensorProto.FLOAT)
    penalty = node("Mul", node("Sub", constant(1), visible), constant(np.finfo(np.float32).min))
    x = normalise(node("Gather", builder.weight(vocabulary, width), tokens))
    for _ in range(layers):
        x = normalise(node("Add", x, attend(x, penalty)))
        x = normalise(node("Add", x, linear(gelu(linear(x, width, 4 * width)), 4 * width, width)))
    return builder.finish(x, ["batch", "sequence", width])
