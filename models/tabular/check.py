"""Checks Ingot's answers on a trained pipeline against ONNX Runtime's and the library's own."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import ingot
import ingot.provider
from models.common import ROOT, ZooError, cache_folder, run_program
from models.environments import python_of
from models.tabular.data import Array

# The largest difference in a probability, or in a prediction of about one.
TOLERANCE = 1e-5
# The libraries compute in float64, and the converters round their weights.
LIBRARY_TOLERANCE = 1e-4


def trained(names: Sequence[str]) -> list[Path]:
    """The pipelines' folders. They are trained on first use, and again when their recipes change."""
    recipes = [Path(__file__).with_name(f"{name}.py") for name in ("data", "pipelines", "train")]
    recipes += sorted(ROOT.glob("requirements/tabular*.txt"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in recipes)).hexdigest()
    folder = cache_folder() / "tabular" / digest[:12]
    if missing := [name for name in names if not (folder / name / "model.onnx").exists()]:
        settings = ["env", f"PYTHONPATH={ROOT}", "OMP_NUM_THREADS=1"]
        run_program([*settings, python_of("tabular"), "-P", "-m", "models.tabular.train", folder, *missing])
    return [folder / name for name in names]


def open_session(runtime: Any, folder: Path, providers: Sequence[str] | None = None) -> Any:
    """On one thread. `runtime` is the package ingot or onnxruntime."""
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3  # Converters declare the wrong shapes for some outputs.
    return runtime.InferenceSession(str(folder / "model.onnx"), options, providers)


def load_inputs(session: Any, folder: Path) -> dict[str, Array]:
    arrays = np.load(folder / "inputs.npz").values()
    return {
        declared.name: array.astype(object) if array.dtype.kind == "U" else array
        for declared, array in zip(session.get_inputs(), arrays, strict=True)
    }


def as_array(output: Any) -> Array:
    """ZipMap's list of dicts becomes a matrix."""
    return (
        np.array([list(row.values()) for row in output]) if isinstance(output, list) else np.asarray(output)
    )


def difference(actual: Array, expected: Array, tolerance: float, source: str) -> float:
    """The largest one, relative where values exceed 1. Labels must be equal."""
    if actual.shape != expected.shape:
        raise ZooError(f"an output has the shape {actual.shape}, but that of {source} has {expected.shape}")
    if expected.dtype.kind != "f":
        if wrong := np.count_nonzero(actual != expected):
            raise ZooError(f"{wrong} of {len(expected)} labels differ from those of {source}")
        return 0
    largest = float(np.max(np.abs(actual - expected) / np.maximum(np.abs(expected), 1)))
    if not largest <= tolerance:
        raise ZooError(f"an output differs from that of {source} by {largest:.1e}")
    return largest


def check_pipeline(folder: Path) -> tuple[float, float]:
    """Returns the largest differences from ONNX Runtime and from the library, or raises a ZooError.

    Ingot runs both on its own and as ONNX Runtime's provider.
    """
    ingot.provider.register()
    sessions = [
        open_session(ingot, folder),
        open_session(onnxruntime, folder, [ingot.provider.get_ep_name()]),
    ]
    from_runtime, from_library = zip(*(_check_session(each, folder) for each in sessions), strict=True)
    return max(from_runtime), max(from_library)


def _check_session(ours: Any, folder: Path) -> tuple[float, float]:
    theirs = open_session(onnxruntime, folder)
    inputs = load_inputs(theirs, folder)
    from_runtime = []
    for rows in (slice(1), slice(1, 12), slice(None)):
        batch = {name: array[rows] for name, array in inputs.items()}
        outputs = ours.run(None, batch)
        for actual, expected in zip(outputs, theirs.run(None, batch), strict=True):
            if isinstance(expected, list) and [list(row) for row in actual] != [
                list(row) for row in expected
            ]:
                raise ZooError("the probabilities have other keys than those of ONNX Runtime")
            from_runtime.append(difference(as_array(actual), as_array(expected), TOLERANCE, "ONNX Runtime"))
    # A library that has no probabilities gives only labels.
    from_library = [
        difference(as_array(actual).reshape(expected.shape), expected, LIBRARY_TOLERANCE, "the library")
        for actual, expected in zip(outputs, np.load(folder / "expected.npz").values(), strict=False)
    ]
    return max(from_runtime), max(from_library)
