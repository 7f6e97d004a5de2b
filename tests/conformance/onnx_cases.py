"""Writes the test cases of the onnx package into the cache folder, once for each version of the package.

The package has its whole models as files, but its cases of single nodes only as the code that makes them.
"""

import fcntl
import os
import shutil
import warnings
from pathlib import Path

import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node

ENCODERS = {
    "tensor_type": numpy_helper.from_array,
    "sequence_type": numpy_helper.from_list,
    "optional_type": numpy_helper.from_optional,
    "map_type": numpy_helper.from_dict,
}


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("INGOT_CACHE") or home / "ingot")


def write_values(folder, stem, values, declarations):
    for number, (value, declared) in enumerate(zip(values, declarations, strict=False)):
        encode = ENCODERS[declared.type.WhichOneof("value")]
        message = value if isinstance(value, onnx.TensorProto) else encode(value, declared.name)
        (folder / f"{stem}_{number}.pb").write_bytes(message.SerializeToString())


def write_cases(folder: Path) -> None:
    shutil.copytree(Path(onnx.__file__).parent / "backend/test/data", folder)
    with warnings.catch_warnings(action="ignore"):  # Some cases overflow on purpose.
        cases = node.collect_testcases()
    for case in cases:
        for number, (inputs, outputs) in enumerate(case.data_sets):
            data_set = folder / "node" / case.name / f"test_data_set_{number}"
            data_set.mkdir(parents=True)
            write_values(data_set, "input", inputs, case.model.graph.input)
            write_values(data_set, "output", outputs, case.model.graph.output)
        onnx.save(case.model, folder / "node" / case.name / "model.onnx")
        (folder / "node" / case.name / "tolerances.txt").write_text(f"{case.rtol} {case.atol}\n")


def cases_folder() -> Path:
    """The folder of all cases, which appears whole or not at all."""
    folder = cache_folder() / f"onnx-{onnx.__version__}-cases"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            scratch = Path(f"{folder}.partial")
            shutil.rmtree(scratch, ignore_errors=True)
            write_cases(scratch)
            scratch.rename(folder)
    return folder


if __name__ == "__main__":
    print(cases_folder())
