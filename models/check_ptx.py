"""python -m models.check_ptx compiles the zoo's models for GPUs, and has ptxas judge every kernel.

It fails if ptxas refuses a kernel or puts registers in memory, if a kernel missed the rule meant for it,
or if one leaves a tensor to a few threads. It needs no GPU, and runs nothing.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from models.artifact import ingot_program
from models.common import ZooError, run_main, run_program
from models.manifest import Model, load_manifest
from models.zoo import provide, require


@dataclass(frozen=True)
class Verdict:
    """What ptxas says of one file, over all its entries."""

    registers: int
    spilled_bytes: int
    stack_bytes: int


def assemble(ptx: Path, chip: str) -> Verdict:
    command = ["ptxas", "--verbose", "-arch", chip, "-o", f"{ptx}.cubin", str(ptx)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    report = result.stdout + result.stderr

    def most(pattern: str) -> int:
        numbers = re.findall(pattern, report)
        if result.returncode != 0 or not numbers:
            raise ZooError(f"ptxas did not accept {ptx.name}:\n{report}")
        return max(int(number) for number in numbers)

    return Verdict(
        most(r"Used (\d+) registers"), most(r"(\d+) bytes spill"), most(r"(\d+) bytes stack frame")
    )


def schedule_faults(artifact: Path) -> list[str]:
    report = json.loads(run_program([ingot_program(), "inspect", artifact, "--json"]))
    return [
        f"{kernel}: {line}"
        for kernel, lines in report["schedules"].items()
        for line in lines
        if line.startswith(("refused:", "serial:"))
    ]


def check(model: Model, target: str, folder: Path) -> list[str]:
    """Prints a row of the table, and returns the faults."""
    start = time.perf_counter()
    options = ["--target", target, "--no-cublas", "--dump-ir", str(folder)]
    run_program([ingot_program(), "compile", model.path, "-o", folder / "model.ingot", *options])
    seconds = time.perf_counter() - start

    chip = target.removeprefix("cuda:").partition("+")[0]
    files = sorted(folder.glob("*.ptx"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = dict(zip(files, pool.map(lambda ptx: assemble(ptx, chip), files), strict=True))
    if not verdicts:
        raise ZooError(f"{model.name} gave no PTX for {target}")
    faults = schedule_faults(folder / "model.ingot")
    for ptx, verdict in verdicts.items():
        if verdict.spilled_bytes or verdict.stack_bytes:
            faults.append(
                f"{ptx.stem} spills {verdict.spilled_bytes} bytes, with a stack of {verdict.stack_bytes}"
            )
        if '"fallback"' in ptx.with_suffix(".schedule").read_text(encoding="utf-8"):
            faults.append(f"{ptx.stem} missed its rule")
    registers = max(verdict.registers for verdict in verdicts.values())
    print(
        f"| {model.name} | {target} | {len(verdicts)} | {registers} | {len(faults)} | {seconds:.1f} |",
        flush=True,
    )
    return [f"{model.name} for {target}: {fault}" for fault in faults]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m models.check_ptx", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="default: all of the suites")
    parser.add_argument("--suite", default="", help="with commas between; default: benchmark")
    parser.add_argument("--targets", default="cuda:sm_80,cuda:sm_90", help="default: %(default)s")
    arguments = parser.parse_args()
    if shutil.which("ptxas") is None:
        raise ZooError("ptxas is not on PATH: it comes with the CUDA Toolkit")
    # The compiler need not assemble the kernels too.
    os.environ["INGOT_PTXAS"] = ""

    suites = arguments.suite.split(",") if arguments.suite else []
    models = {case.model.name: case.model for case in load_manifest().select(arguments.models, suites)}
    provide(models.values())
    print(
        "| model | target | kernels | most registers | faults | seconds to PTX |\n|---|---|---|---|---|---|"
    )
    faults = []
    for model in models.values():
        require(model)
        for target in arguments.targets.split(","):
            with tempfile.TemporaryDirectory() as folder:
                faults += check(model, target, Path(folder))
    if faults:
        raise ZooError("\n".join(faults))


if __name__ == "__main__":
    run_main(main)
