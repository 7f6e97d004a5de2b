"""./dev gpu-pack: packs all that is needed to check and time the CUDA back end on a machine with a GPU."""

import argparse
import fnmatch
import json
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx

from models.artifact import ingot_program
from models.common import ROOT, ZooError, build_folder, progress, run_main, run_program, written_whole
from models.reference import run_reference
from tests.cuda.pack.cases import TOLERANCES, VOCABULARY, Case, make_cases, retyped
from tests.cuda.pack.contents.case_files import PATTERN_LENGTH, exact_pattern, write_expected, write_input

NAME = "ingot-gpu-pack"
LARGEST_BYTES = 55_000_000
# These belong with the machine's own loader.
C_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread)\.so")
FEW_CONFORMANCE_CASES = ["test_cumsum_1d", "test_matmul_2d", "test_relu", "test_top_k"]


def make_pattern(name: str, dtype: np.dtype, random: np.random.Generator) -> np.ndarray:
    if name == "attention_mask":
        return (np.arange(PATTERN_LENGTH) % 7 != 6).astype(dtype)
    if dtype == np.int64:
        return random.integers(0, VOCABULARY, PATTERN_LENGTH)
    # Bytes stay small enough for ONNX Runtime's int8 products to be exact.
    return (exact_pattern(random) * (64 if dtype == np.int8 else 1)).astype(dtype)


def write_case(case: Case, folder: Path, scratch: Path) -> None:
    random, inputs = np.random.default_rng(0), {}
    for index, value in enumerate(case.model.graph.input):
        tensor = value.type.tensor_type
        shape = [dim.dim_value or case.dims[dim.dim_param] for dim in tensor.shape.dim]
        pattern = make_pattern(value.name, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), random)
        inputs[value.name] = np.resize(pattern, shape)
        if pattern.dtype == np.float32:
            pattern = pattern.astype(onnx.helper.tensor_dtype_to_np_dtype(case.element_type))
        write_input(folder, index, pattern, shape)
    onnx.save(case.model, scratch / "reference.onnx")
    (output,) = run_reference(scratch / "reference.onnx", inputs).outputs
    write_expected(folder, output, TOLERANCES[case.precision])
    onnx.save(retyped(case.model, case.element_type), folder / "model.onnx")
    (folder / "options").write_text("--tf32" if case.precision == "tf32" else "")
    if case.pytorch:
        (folder / "pytorch.json").write_text(json.dumps([case.precision, *case.pytorch]))
    for step in case.steps:
        (folder / step).touch()


def libraries_of(program: Path) -> dict[str, Path]:
    found = re.findall(r"(\S+) => (/\S+)", run_program(["ldd", program]))
    return {name: Path(path) for name, path in found if not C_LIBRARY.match(name)}


def opened_libraries() -> dict[str, Path]:
    """Those that are opened by name as they are needed: for strings, and the tuner's."""
    xgboost = re.search(r"(libxgboost\.so\.0) .*=> (\S+)", run_program(["/sbin/ldconfig", "-p"]))
    if not xgboost:
        raise ZooError("the tuner needs XGBoost's library: install libxgboost0")
    return {xgboost[1]: Path(xgboost[2])} | {
        each.name: each for each in build_folder().glob("lib/libingot_text.so.*")
    }


def copy_programs(pack: Path) -> None:
    programs = [ingot_program(), build_folder() / "bin/conformance"]
    libraries = opened_libraries()
    for each in [*programs, *libraries.values()]:
        libraries |= libraries_of(each)
    files = {pack / "bin" / each.name: each for each in programs}
    files |= {pack / "lib" / name: path for name, path in libraries.items()}
    for copy, source in (files | {pack / "measure": build_folder() / "bin/gpu_pack_measure"}).items():
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(source, copy)
        if source.is_relative_to(build_folder()):
            run_program(["strip", copy])


def copy_conformance_cases(folder: Path, is_small: bool) -> None:
    setting = re.search(r"INGOT_ONNX_CASES:\w+=(.*)", (build_folder() / "CMakeCache.txt").read_text())
    cases = Path(setting[1])
    for part in [f"node/{name}" for name in FEW_CONFORMANCE_CASES] if is_small else ["node", "simple"]:
        shutil.copytree(cases / part, folder / part)
    for name, source in {"known_failures.txt": "conformance", "gpu_failures.txt": "cuda"}.items():
        # A list may name only cases that are there.
        (folder / name).write_text(
            "" if is_small else (ROOT / "tests" / source / "known_failures.txt").read_text()
        )


def write_pack(cases: list[Case], is_small: bool, destination: Path) -> None:
    with tempfile.TemporaryDirectory() as name, written_whole(destination) as archive:
        scratch = Path(name)
        pack = scratch / NAME
        shutil.copytree(
            Path(__file__).with_name("contents"), pack, ignore=shutil.ignore_patterns("__pycache__")
        )
        (pack / "about.txt").write_text(run_program([ingot_program(), "--version"]))
        copy_programs(pack)
        copy_conformance_cases(pack / "conformance", is_small)
        for case in cases:
            progress(f"Packing {case.name}")
            (folder := pack / "cases" / case.name).mkdir(parents=True)
            write_case(case, folder, scratch)
        is_compressed = destination.suffix == ".xz"
        compression = ["--use-compress-program", "xz -T0 --x86 --lzma2=preset=6,dict=64MiB"] * is_compressed
        run_program(
            ["tar", "--create", "--sort=name", *compression, "--file", archive, "--directory", scratch, NAME]
        )
        if is_compressed and (size := archive.stat().st_size) > LARGEST_BYTES:
            raise ZooError(f"the pack has {size:,} bytes, and the limit is {LARGEST_BYTES:,}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev gpu-pack", description=__doc__.partition(": ")[2])
    parser.add_argument("patterns", nargs="*", metavar="CASE", help="such as 'matmul*' (default: all)")
    parser.add_argument("--small", action="store_true", help="sizes that suit the stand-in driver")
    parser.add_argument(
        "-o", "--output", type=Path, default=ROOT / f"dist/{NAME}.tar.xz", help="compressed if it ends in .xz"
    )
    options = parser.parse_args()
    cases = {case.name: case for case in make_cases(options.small)}
    chosen = set() if options.patterns else set(cases)
    for pattern in options.patterns:
        if not (names := fnmatch.filter(cases, pattern)):
            raise ZooError(f'no case matches "{pattern}"; there are {", ".join(cases)}')
        chosen.update(names)
    write_pack([cases[name] for name in sorted(chosen)], options.small, options.output)
    print(f"{options.output}: {options.output.stat().st_size / 1e6:.1f} MB")
    print(f"On the machine with the GPU: tar xf {options.output.name} && {NAME}/check")


if __name__ == "__main__":
    run_main(main)
