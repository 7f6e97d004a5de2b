"""Makes quantized models of the zoo's float ones with ONNX Runtime's quantizers, as their users do."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from models.cases import inputs_of
from models.inputs import Array
from models.manifest import Model, load_manifest

CALIBRATION_RUNS = 4
BLOCK_SIZE = 32


class _Calibration:
    """The real inputs of the model's first case, or noise like that which the benchmark makes up."""

    def __init__(self, model: Model, source: Path) -> None:
        case = load_manifest().select([model.name], [])[0]
        inputs = inputs_of(case, source)
        random = np.random.default_rng(1)
        noise = (
            {name: random.standard_normal(array.shape, np.float32) for name, array in inputs.items()}
            for _ in range(CALIBRATION_RUNS)
        )
        self._runs = iter([inputs]) if case.samples else noise

    def get_next(self) -> dict[str, Array] | None:
        return next(self._runs, None)


def _weights(model: Model) -> dict[str, Any]:
    """i8, with a scale for each channel. With u8 activations, ONNX Runtime runs that fastest on x86."""
    return {"per_channel": True, "reduce_range": model.bits == 7, "weight_type": quantization.QuantType.QInt8}


def _int8_dynamic(model: Model, source: Path, destination: Path) -> None:
    # Shape inference stops at ONNX Runtime's own operators, and leaves the quantizer without their types.
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(source, destination, extra_options=options, **_weights(model))


def _int8_static(form: quantization.QuantFormat, model: Model, source: Path, destination: Path) -> None:
    activations = quantization.QuantType.QUInt8
    quantization.quantize_static(
        source, destination, _Calibration(model, source), form, activation_type=activations, **_weights(model)
    )


def _split_gemms(graph: onnx.GraphProto) -> None:
    """The weight-only quantizer skips a Gemm, so each plain one becomes a MatMul and an Add."""
    nodes = []
    for node in graph.node:
        settings = {
            attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute
        }
        is_plain = all(value == (0 if name.startswith("trans") else 1) for name, value in settings.items())
        if node.op_type == "Gemm" and len(node.input) == 3 and is_plain:
            product = node.output[0] + "_product"
            nodes.append(onnx.helper.make_node("MatMul", node.input[:2], [product], node.name))
            nodes.append(
                onnx.helper.make_node("Add", [product, node.input[2]], node.output, node.name + "_bias")
            )
        else:
            nodes.append(node)
    graph.CopyFrom(onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))


def _weight_only(accuracy_level: int | None, model: Model, source: Path, destination: Path) -> None:
    logging.getLogger(MatMulNBitsQuantizer.__module__).setLevel(logging.WARNING)  # It reports every node.
    proto = onnx.load(source)
    _split_gemms(proto.graph)
    quantizer = MatMulNBitsQuantizer(
        proto, bits=model.bits, block_size=BLOCK_SIZE, accuracy_level=accuracy_level
    )
    quantizer.process()
    onnx.save(quantizer.model.model, destination)


RECIPES: dict[str, Callable[[Model, Path, Path], None]] = {
    "int8_dynamic": _int8_dynamic,
    "int8_qdq": partial(_int8_static, quantization.QuantFormat.QDQ),
    "int8_qlinear": partial(_int8_static, quantization.QuantFormat.QOperator),
    "weight_only": partial(_weight_only, None),
    "weight_only_level4": partial(_weight_only, 4),
}
