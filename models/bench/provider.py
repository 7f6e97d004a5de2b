"""Checks what a model gives with Ingot inside ONNX Runtime, and gives models a node that Ingot lacks."""

import pickle
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx

from models.artifact import input_options
from models.bench.peers import PROVIDER
from models.bench.timing import PEER_PROGRAM
from models.common import ZooError, written_whole
from models.inputs import Array
from models.reference import check_outputs


def with_foreign_node(model: Path, folder: Path) -> Path:
    """A copy in which the input of the middle layer with weights passes through such a node."""
    proto = onnx.load(model)
    weights = {tensor.name for tensor in proto.graph.initializer}
    layers = [
        (position, node)
        for position, node in enumerate(proto.graph.node)
        if node.op_type in ("Conv", "Gemm", "MatMul") and node.input[1] in weights
    ]
    if not layers:
        raise ZooError("it has no layer to split it at")
    position, layer = layers[len(layers) // 2]
    foreign = onnx.helper.make_node("SampleOp", layer.input[:1], ["foreign"], domain="com.microsoft")
    layer.input[0] = foreign.output[0]
    proto.graph.node.insert(position, foreign)
    proto.opset_import.append(onnx.helper.make_opsetid(foreign.domain, 1))
    split = folder / f"{model.stem}_split.onnx"
    with written_whole(split) as path:
        onnx.save(proto, path)
    return split


def require_ingot_ran(log: str) -> None:
    """Takes what a program printed with the provider's option `report`."""
    if "has run in Ingot" not in log or "does not compile" in log:
        raise ZooError(f"the provider left the work to ONNX Runtime:\n{log.strip()}")


def check_provider(
    model: Path, input_files: Mapping[str, Path], expected: Sequence[Array], tolerance: float
) -> None:
    with tempfile.NamedTemporaryFile() as file:
        options = [*input_options(input_files), "--threads=2", "--min-time=0", f"--save-outputs={file.name}"]
        command = [*PEER_PROGRAM, PROVIDER, str(model), *options]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
        try:
            if result.returncode != 0:
                raise ZooError(result.stderr.strip())
            require_ingot_ran(result.stderr)
            check_outputs(pickle.load(file), expected, tolerance)
        except ZooError as error:
            raise ZooError(f"inside ONNX Runtime: {error}") from error
