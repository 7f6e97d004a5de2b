"""Prepares a model for MNN, and checks what MNN makes of it. As a program, it converts MODEL into FILE."""

import pickle
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx

from models.artifact import input_options
from models.bench.peers import MNN, block_mnn_tools
from models.bench.timing import PEER_PROGRAM, PYTHON_MODULE, Timer, Timing, peer_timer
from models.common import ZooError, run_program
from models.inputs import Array
from models.reference import check_outputs

WITH_TIMEOUT = ["timeout", "--foreground", "600"]


class MnnError(ZooError):
    """MNN cannot convert or run a model, or gets it wrong. That is no failure of the benchmark."""


def checked_timer(
    model: Path, folder: Path, input_files: Mapping[str, Path], expected: Sequence[Array], tolerance: float
) -> Timer:
    """The converted model stays in `folder`. Both this function and the timer may raise an MnnError."""
    with _failing_as_mnn():
        converted = _converted(model, folder)
        check_outputs(_outputs(model, converted, input_files, expected), expected, tolerance)
    timer = peer_timer(MNN, converted, input_files)

    def time_once(threads: int, seconds: float) -> Timing:
        with _failing_as_mnn():
            return timer(threads, seconds)

    return time_once


@contextmanager
def _failing_as_mnn() -> Iterator[None]:
    try:
        yield
    except ZooError as error:
        raise MnnError(str(error)) from error


def _converted(model: Path, folder: Path) -> Path:
    """Each conversion has a folder, since the weights of a large model go into a second file."""
    converted = folder / f"{model.stem}-{model.stat().st_mtime_ns}-{version(MNN)}" / "model.mnn"
    if not converted.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
            written = Path(scratch, "model", converted.name)
            written.parent.mkdir()
            # The converter leaves files in its working folder, and ends with status 0 even if it fails.
            command = ["env", f"--chdir={scratch}", *PYTHON_MODULE, "models.bench.mnn"]
            log = run_program([*WITH_TIMEOUT, *command, model.absolute(), written.absolute()])
            if not written.exists():
                raise ZooError(f"the converter wrote nothing: {' '.join(log.splitlines()[-3:])}")
            written.parent.replace(converted.parent)
    return converted


def _outputs(
    model: Path, converted: Path, input_files: Mapping[str, Path], expected: Sequence[Array]
) -> list[Array]:
    """In the order of the ONNX model. That MNN has int32 for every kind of integer is no fault."""
    with tempfile.NamedTemporaryFile() as file:
        options = [*input_options(input_files), "--threads=1", "--min-time=0", f"--save-outputs={file.name}"]
        run_program([*WITH_TIMEOUT, *PEER_PROGRAM, MNN, converted, *options])
        by_name = pickle.load(file)
    outputs = []
    for value, wanted in zip(onnx.load(model, load_external_data=False).graph.output, expected, strict=True):
        if value.name not in by_name:
            raise ZooError(f'there is no output "{value.name}"')
        output = np.asarray(by_name[value.name])
        outputs.append(output.astype(wanted.dtype) if output.dtype == np.int32 else output)
    return outputs


def _convert(model: str, destination: str) -> None:
    block_mnn_tools()
    import _tools  # The native converter, which MNN.tools.mnnconvert wraps.

    _tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", model, "--MNNModel", destination])


if __name__ == "__main__":
    _convert(*sys.argv[1:])
