"""One node with the values of its operands, and models made of such nodes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

MICROSOFT = "com.microsoft"


@dataclass
class Operand:
    value: np.ndarray
    declared: list[int | str] | None
    """The shape of a model's input, or None for a constant."""


@dataclass
class Node:
    seed: int
    domain: str
    operator: str
    opset: int
    attributes: dict[str, Any]
    operands: list[Operand | None]
    output_count: int
    expected: list[np.ndarray] = field(default_factory=list)

    def value(self, position: int) -> Any:
        operand = self.operands[position] if position < len(self.operands) else None
        return operand and operand.value

    @property
    def inputs(self) -> dict[str, Operand]:
        return {f"x{self.seed}_{i}": operand for i, operand in enumerate(self.operands) if operand}

    @property
    def outputs(self) -> list[str]:
        return [f"y{self.seed}_{i}" for i in range(self.output_count)]

    def proto(self) -> onnx.NodeProto:
        inputs = [f"x{self.seed}_{i}" if operand else "" for i, operand in enumerate(self.operands)]
        proto = helper.make_node(self.operator, inputs, self.outputs, domain=self.domain)
        for name, value in self.attributes.items():
            kind = onnx.AttributeProto.INTS if isinstance(value, list) and not value else None
            proto.attribute.append(helper.make_attribute(name, value, attr_type=kind))
        return proto

    def __str__(self) -> str:
        lines = [f"seed {self.seed}: {self.operator}, opset {self.opset}, {self.attributes}"]
        for name, operand in self.inputs.items():
            form = "constant" if operand.declared is None else f"declared {operand.declared}"
            lines.append(f"  {name}: {summary(operand.value)}, {form}")
        return "\n".join(lines)


def summary(array: np.ndarray) -> str:
    return f"{array.dtype}{list(array.shape)}" + (f" = {array.ravel().tolist()}" if array.size <= 12 else "")


def model_of(nodes: list[Node]) -> bytes:
    """The nodes, which have one opset, side by side."""
    graph = helper.make_graph([node.proto() for node in nodes], "nodes", [], [])
    for node in nodes:
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.outputs)
        for name, operand in node.inputs.items():
            if operand.declared is None:
                graph.initializer.append(numpy_helper.from_array(operand.value, name))
            else:
                element = helper.np_dtype_to_tensor_dtype(operand.value.dtype)
                graph.input.append(helper.make_tensor_value_info(name, element, operand.declared))
    opsets = [helper.make_opsetid("", nodes[0].opset), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def feed_of(nodes: list[Node]) -> dict[str, np.ndarray]:
    inputs = [entry for node in nodes for entry in node.inputs.items()]
    return {name: operand.value for name, operand in inputs if operand.declared is not None}
