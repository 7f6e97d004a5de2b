"""Times the tutorial's 1024 x 1024 x 1024 matmul on one core, beside Eigen and the FMA peak."""

import argparse
import platform
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from models.artifact import ingot_program
from models.bench.machine import build_program
from models.common import ROOT, ZooError, progress, run_main, run_program

SIDE = 1024
TUTORIAL = ROOT / "examples" / "tutorial"


@dataclass(frozen=True)
class Variant:
    name: str
    schedule: str
    # What both Ingot and the C++ compiler call the processor.
    target: str


def variants() -> list[Variant]:
    """The host's own instruction set, and AVX2 as well if the host has more."""
    if platform.machine() == "x86_64" and "avx512f" in Path("/proc/cpuinfo").read_text():
        return [Variant("AVX-512", "3_avx512", "native"), Variant("AVX2", "3_avx2", "x86-64-v3")]
    return [Variant("native", "3_avx2", "native")]


def time_ingot(variant: Variant) -> tuple[float, float]:
    """The median and the least milliseconds. `ingot tir` checks the result first."""
    command: list[str | Path] = [ingot_program(), "tir", TUTORIAL / "matmul.tir"]
    command += ["--schedule", TUTORIAL / f"{variant.schedule}.schedule", "--target", variant.target]
    command += [f"--dim={size}={SIDE}" for size in ("m", "n", "depth")]
    output = run_program([*command, "--print", "none", "--threads", "1", "--runs", "41"])
    if not (found := re.search(r"median (\S+) ms, min (\S+) ms", output)):
        raise ZooError(f"`ingot tir` printed no time:\n{output}")
    return float(found[1]), float(found[2])


def compare(variant: Variant, rounds: int, folder: Path) -> None:
    progress(f"building Eigen for {variant.name}")
    peak_program = build_program("fma_peak.cpp", folder, variant.target)
    eigen = build_program("eigen_matmul.cpp", folder, variant.target, ["-O3", "-DNDEBUG"])
    # They take turns, so that a busy spell does not fall on one alone. Each keeps its best round.
    peaks: list[float] = []
    times: dict[str, list[tuple[float, ...]]] = {"Ingot": [], "Eigen": []}
    for _ in range(rounds):
        times["Ingot"].append(time_ingot(variant))
        peaks.append(float(run_program([peak_program])))
        times["Eigen"].append(tuple(map(float, run_program([eigen]).split())))
    peak = max(peaks)
    for name, results in times.items():
        median, least = min(results)
        gflops = 2 * SIDE**3 / median / 1e6
        print(
            f"| {variant.name} | {name} | {median:.2f} | {least:.2f} | {gflops:.0f} | {peak:.0f} "
            f"| {gflops / peak:.0%} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench matmul", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="how often each is timed (default: 3)")
    rounds = max(parser.parse_args().rounds, 1)
    print("| instructions | code | median, ms | least, ms | GFLOP/s | FMA peak | of peak |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for variant in variants():
            compare(variant, rounds, Path(folder))


if __name__ == "__main__":
    run_main(main)
