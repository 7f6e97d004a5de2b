"""./dev gpu-pack: packs all that is needed to check and time the CUDA back end on a machine with a GPU."""

import argparse
import filecmp
import fnmatch
import json
import shutil
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import onnx

from models.artifact import ingot_program
from models.common import ROOT, ZooError, build_folder, progress, run_main, run_program, written_whole
from models.reference import run_reference
from tests.cuda.pack.cases import TOLERANCES, VOCABULARY, Case, make_cases, retyped

NAME = "ingot-gpu-pack"
LARGEST_BYTES = 50_000_000
# Full-size tensors would not fit. An input is a pattern that repeats, and the expected output is folded into
# sums, to which every element adds. The lengths are primes, so that no stride is in step with them.
PATTERN_LENGTH = 7919
FOLDED_LENGTH = 16381


def make_pattern(name: str, dtype: np.dtype, random: np.random.Generator) -> np.ndarray:
    if name == "attention_mask":
        return (np.arange(PATTERN_LENGTH) % 7 != 6).astype(dtype)
    if dtype == np.int64:
        return random.integers(0, VOCABULARY, PATTERN_LENGTH)
    # Bytes stay small enough for ONNX Runtime's int8 products to be exact, and floats are exact in bf16.
    whole = random.integers(-64, 65, PATTERN_LENGTH)
    return (whole if dtype == np.int8 else whole / 64).astype(dtype)


def fold(values: np.ndarray) -> np.ndarray:
    length = min(values.size, FOLDED_LENGTH)
    return np.pad(values.ravel(), (0, -values.size % length)).reshape(-1, length).sum(0, dtype=np.float64)


def write_data(case: Case, folder: Path, scratch: Path) -> None:
    random, inputs = np.random.default_rng(0), {}
    for index, value in enumerate(case.model.graph.input):
        tensor = value.type.tensor_type
        shape = [dim.dim_value or case.dims[dim.dim_param] for dim in tensor.shape.dim]
        pattern = make_pattern(value.name, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), random)
        inputs[value.name] = np.resize(pattern, shape)
        if pattern.dtype == np.float32:
            pattern = pattern.astype(onnx.helper.tensor_dtype_to_np_dtype(case.element_type))
        np.save(folder / f"pattern_{index}.npy", pattern)
        np.save(folder / f"shape_{index}.npy", np.array(shape, np.int64))
    onnx.save(case.model, scratch / "reference.onnx")
    (output,) = run_reference(scratch / "reference.onnx", inputs).outputs
    np.save(folder / "expected.npy", fold(output))
    np.save(folder / "expected_shape.npy", np.array(output.shape, np.int64))
    np.save(folder / "tolerance.npy", float(TOLERANCES[case.precision]))
    if case.pytorch:
        (folder / "pytorch.json").write_text(json.dumps([case.precision, *case.pytorch]))


def write_artifacts(case: Case, target: str, folder: Path, scratch: Path) -> None:
    """One has only generated kernels. The other is there if the compiler would hand something to cuBLAS."""
    onnx.save(retyped(case.model, case.element_type), scratch / "model.onnx")
    command = [ingot_program(), "compile", scratch / "model.onnx", "--target", target]
    command += ["--tf32"] * (case.precision == "tf32")
    run_program([*command, "-o", folder / "generated.ingot", "--no-cublas"])
    run_program([*command, "-o", folder / "cublas.ingot"])
    if filecmp.cmp(folder / "generated.ingot", folder / "cublas.ingot", shallow=False):
        (folder / "cublas.ingot").unlink()


def write_pack(cases: list[Case], target: str, destination: Path) -> None:
    with tempfile.TemporaryDirectory() as name, written_whole(destination) as archive:
        scratch = Path(name)
        pack = scratch / NAME
        shutil.copytree(
            Path(__file__).with_name("contents"), pack, ignore=shutil.ignore_patterns("__pycache__")
        )
        shutil.copy(build_folder() / "bin/gpu_pack_measure", pack / "measure")
        (pack / "about.txt").write_text(
            f"{run_program([ingot_program(), '--version']).strip()}, for {target}\n"
        )
        for case in cases:
            progress(f"Packing {case.name}")
            (folder := pack / "cases" / case.name).mkdir(parents=True)
            write_data(case, folder, scratch)
            write_artifacts(case, target, folder, scratch)
        with tarfile.open(archive, "w:xz", preset=1) as tar:
            tar.add(pack, NAME)
        if (size := archive.stat().st_size) > LARGEST_BYTES:
            raise ZooError(f"the pack has {size:,} bytes, and the limit is {LARGEST_BYTES:,}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev gpu-pack", description=__doc__.partition(": ")[2])
    parser.add_argument("patterns", nargs="*", metavar="CASE", help="such as 'matmul*' (default: all)")
    parser.add_argument("--target", default="cuda:sm_80", help="later GPUs run it too (default: %(default)s)")
    parser.add_argument("--small", action="store_true", help="sizes that suit the stand-in driver")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / f"dist/{NAME}.tar.xz")
    options = parser.parse_args()
    if not options.target.startswith("cuda:"):
        parser.error(f'the target must be a GPU such as cuda:sm_80, not "{options.target}"')
    cases = {case.name: case for case in make_cases(options.small)}
    chosen = set() if options.patterns else set(cases)
    for pattern in options.patterns:
        if not (names := fnmatch.filter(cases, pattern)):
            raise ZooError(f'no case matches "{pattern}"; there are {", ".join(cases)}')
        chosen.update(names)
    write_pack([cases[name] for name in sorted(chosen)], options.target, options.output)
    print(f"{options.output}: {options.output.stat().st_size / 1e6:.1f} MB")
    print(f"On the machine with the GPU: tar xf {options.output.name} && {NAME}/check")


if __name__ == "__main__":
    run_main(main)
