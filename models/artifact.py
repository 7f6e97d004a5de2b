"""A compiled model, driven through the `ingot` command."""

import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.common import ZooError, build_folder, run_program
from models.inputs import Array, Arrays, save_inputs


def ingot_program() -> Path:
    program = build_folder() / "bin/ingot"
    if not program.exists():
        raise ZooError(f"{program} is missing: run `./dev build`")
    return program


def input_options(files: Mapping[str, Path]) -> list[str]:
    return [word for name, file in files.items() for word in ("--input", f"{name}={file}")]


@dataclass(frozen=True)
class Artifact:
    path: Path
    compile_seconds: float

    def command(self, verb: str, input_files: Mapping[str, Path]) -> list[str]:
        return [str(ingot_program()), verb, str(self.path), *input_options(input_files)]

    def run(self, inputs: Arrays) -> list[Array]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            run_program([*self.command("run", save_inputs(inputs, folder)), "--output-dir", folder])
            count = len(list(folder.glob("output_*.npy")))
            return [np.load(folder / f"output_{index}.npy") for index in range(count)]

    def profile(self, inputs: Arrays) -> str:
        """The profile as a table for people to read."""
        with tempfile.TemporaryDirectory() as folder:
            return run_program(self.command("profile", save_inputs(inputs, Path(folder))))


def compile_model(model: Path, destination: Path, *options: str) -> Artifact:
    """With no options it compiles for this machine, and symbolic dimensions stay symbolic."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    start = time.perf_counter()
    run_program([ingot_program(), "compile", model, "-o", destination, *options])
    return Artifact(destination, time.perf_counter() - start)
