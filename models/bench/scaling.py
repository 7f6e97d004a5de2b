"""Measures how the compiler's time and memory grow with the number of nodes, on graphs of several shapes."""

import argparse
import os
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import onnx

from models.artifact import ingot_program
from models.bench.long_graphs import SHAPES, Shape, long_model, trees_of_depth_8
from models.common import ZooError, run_main

# Ten times the nodes may take up to this many times as much: sorted tables and caches add a little.
MOST_GROWTH = 15


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    peak_mib: float


def save_model(shape: Shape, nodes: int, path: Path) -> None:
    onnx.save(long_model(shape, nodes), path)


def measure(shape: Shape, nodes: int) -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.onnx")
        # A child counts its parent's peak of memory as its own, so this process must stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(save_model, shape, nodes, model).result()
        command = [str(ingot_program()), "compile", str(model), "-o", str(model.with_suffix(".ingot"))]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            message = "".join(process.stderr or [])
            _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise ZooError(f"{shape.__name__} of {nodes} nodes does not compile:\n{message}")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def main() -> None:
    by_name = {shape.__name__: shape for shape in [*SHAPES, trees_of_depth_8]}
    parser = argparse.ArgumentParser(prog="./dev bench scaling", description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=f"any of {', '.join(by_name)}")
    parser.add_argument("--nodes", type=int, default=2000, help="of the smaller graph, a tenth of the larger")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.shapes if name not in by_name]:
        parser.error(f"there is no shape {unknown[0]}")

    few, many = arguments.nodes, 10 * arguments.nodes
    print(f"| graph | {few:,} nodes, CPU s | {many:,} | ratio | {few:,} nodes, peak MiB | {many:,} | ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    too_steep = []
    for name in arguments.shapes or by_name:
        small, large = measure(by_name[name], few), measure(by_name[name], many)
        time, memory = large.cpu_seconds / small.cpu_seconds, large.peak_mib / small.peak_mib
        print(
            f"| {name.replace('_', ' ')} | {small.cpu_seconds:.2f} | {large.cpu_seconds:.1f} | {time:.1f} "
            f"| {small.peak_mib:.0f} | {large.peak_mib:.0f} | {memory:.1f} |",
            flush=True,
        )
        if max(time, memory) > MOST_GROWTH:
            too_steep.append(name)
    if too_steep:
        raise ZooError(f"ten times the nodes took over {MOST_GROWTH} times as much in {', '.join(too_steep)}")


if __name__ == "__main__":
    run_main(main)
