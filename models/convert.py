"""Rewrites models of the zoo, mostly with ONNX Runtime's optimisers and float16 converter."""

from collections.abc import Callable
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime.transformers import float16, optimizer

from models.manifest import Model


def _float16(model: Model, source: Path, destination: Path) -> None:
    converted = optimizer.OnnxModel(float16.convert_float_to_float16(onnx.load(source), keep_io_types=True))
    converted.save_model_to_file(str(destination))  # This also sorts the casts that were appended.


def _transformer_optimiser(model: Model, source: Path, destination: Path) -> None:
    # Level 0 is the tool's own fusions. The others first run a session's optimiser, and import torch for it.
    optimised = optimizer.optimize_model(str(source), model_type="bert", opt_level=0)
    optimised.save_model_to_file(str(destination))


def _saved_by_session(model: Model, source: Path, destination: Path) -> None:
    """At the highest level whose result does not depend on the processor."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(destination)
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def _opened(model: Model, source: Path, destination: Path) -> None:
    """Makes inputs and outputs of inner float tensors.

    Past a jump, such as that of a rounding or of a phase, two right results can differ by any amount. So a
    check compares what comes before the jump, and feeds what comes after it.
    """
    proto = onnx.load(source)
    for name, fed in model.fed.items():
        proto.graph.input.append(
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, fed["shape"])
        )
        for node in proto.graph.node:
            node.input[:] = [name if operand in fed["tensors"] else operand for operand in node.input]
    for name in model.shown:
        proto.graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    onnx.save(proto, destination)


RECIPES: dict[str, Callable[[Model, Path, Path], None]] = {
    "float16": _float16,
    "opened": _opened,
    "saved_by_session": _saved_by_session,
    "transformer_optimiser": _transformer_optimiser,
}
