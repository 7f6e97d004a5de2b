"""ONNX Runtime as the oracle: what a model computes, and how much arithmetic that takes."""

import json
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from models.common import ZooError
from models.inputs import Array, Arrays

ERRORS_ONLY = 3


@dataclass(frozen=True)
class Reference:
    outputs: list[Array]
    flops: int


def run_reference(model: Path, inputs: Arrays) -> Reference:
    """Runs the graph as it is written, node by node.

    The run's profile gives every node's shapes, which shape inference cannot do where they depend on values.
    """
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = ERRORS_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.disable_prepacking", "1")  # The profile omits packed weights.
    options.enable_profiling = True
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = f"{folder}/profile"
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        outputs = session.run(None, dict(inputs))
        events = json.loads(Path(session.end_profiling()).read_bytes())
    nodes = [event["args"] for event in events if "output_type_shape" in event.get("args", {})]
    return Reference(outputs, 2 * sum(map(_multiply_adds, nodes)))


def _multiply_adds(node: dict[str, Any]) -> int:
    """Counts products and convolutions by the direct method. All else is too little to matter."""

    def shape(kind: str, index: int) -> list[int]:
        (sizes,) = node[f"{kind}_type_shape"][index].values()
        return list(sizes)

    match node["op_name"]:
        case "Conv" | "ConvInteger" | "FusedConv":
            return math.prod(shape("output", 0) + shape("input", 1)[1:])
        case "QLinearConv":
            return math.prod(shape("output", 0) + shape("input", 3)[1:])
        case "ConvTranspose":
            return math.prod(shape("input", 0) + shape("input", 1)[1:])
        case "MatMul" | "MatMulInteger" | "QLinearMatMul":
            return math.prod(shape("output", 0)) * shape("input", 0)[-1]
        case "Gemm" | "QGemm" | "FusedGemm":
            return math.prod(shape("input", 0)) * shape("output", 0)[-1]
    return 0


def relative_error(actual: Array, expected: Array) -> float:
    """The L2 norm of the difference over that of `expected`.

    Integers, infinities and NaN are either the same or infinitely wrong.
    """
    exact = (
        ~np.isfinite(expected)
        if np.issubdtype(expected.dtype, np.floating)
        else np.full(expected.shape, True)
    )
    if not np.array_equal(actual[exact], expected[exact], equal_nan=True):
        return math.inf
    wanted = expected[~exact].astype(np.float64)
    difference = float(np.linalg.norm(actual[~exact] - wanted))
    if difference == 0:
        return 0
    size = float(np.linalg.norm(wanted))
    return difference / size if size > 0 and math.isfinite(difference) else math.inf


def check_outputs(actual: Sequence[Array], expected: Sequence[Array], tolerance: float) -> float:
    """Returns the largest relative error, or raises a ZooError about the first wrong output."""
    if len(actual) != len(expected):
        raise ZooError(f"there are {len(actual)} outputs, but ONNX Runtime gives {len(expected)}")
    errors = []
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            raise ZooError(
                f"output {index} is {ours.dtype}{list(ours.shape)}, "
                f"but ONNX Runtime gives {theirs.dtype}{list(theirs.shape)}"
            )
        errors.append(relative_error(ours, theirs))
        if errors[-1] > tolerance:
            raise ZooError(
                f"output {index} differs from ONNX Runtime's by a relative L2 error of {errors[-1]:.1e}, "
                f"and the limit is {tolerance:.0e}"
            )
    return max(errors, default=0)
