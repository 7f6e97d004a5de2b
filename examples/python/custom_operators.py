"""Teaches Ingot two operators of the domain com.example, and runs a model that has them."""

from typing import Any

import numpy as np
import onnx.parser

import ingot
from ingot import graph


def convert_scaled_square(builder: graph.Builder, node: ingot.CustomNode) -> list[graph.Value]:
    """A converter: this is compiled, and fuses with its neighbours."""
    (x,) = node.inputs
    assert x is not None
    return [x * x * node.attributes["scale"]]


def distinct(inputs: list[np.ndarray[Any, Any]], attributes: dict[str, Any]) -> list[np.ndarray[Any, Any]]:
    """A host function. The length of its output depends on the data, so the shape rule gives None."""
    return [np.unique(inputs[0])]


ingot.register_operator("com.example", "ScaledSquare", convert_scaled_square)
ingot.register_host_operator("com.example", "Distinct", lambda node: [(np.float32, [None])], distinct)

model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["com.example" : 1]>
    main (float[N] x) => (float[M] y) {
        squares = com.example.ScaledSquare <scale = 0.5> (x)
        y = com.example.Distinct(squares)
    }""")
print(ingot.InferenceSession(model).run(None, {"x": np.array([2, -1, -2, 3], np.float32)})[0].tolist())
