"""Checks the tabular pipelines, and times them on one thread. `./dev bench --suite tabular` runs this."""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime

import ingot
from models.common import ZooError, progress, run_main, written_whole
from models.tabular.check import check_pipeline, load_inputs, open_session, trained
from models.tabular.compilers import tree_compilers
from models.tabular.data import TEST_ROWS
from models.tabular.pipelines import PIPELINES

BATCHES = (1, TEST_ROWS)
PEERS = ("ONNX Runtime", "tl2cgen", "lleaves")
# A C compiler takes minutes over each of these.
WITH_COMPILERS = ("random_forest", "lightgbm", "xgboost")

Calls = Sequence[Callable[[], Any]]


@dataclass
class Result:
    name: str
    from_runtime: float
    from_library: float
    # For one call, by batch and then by runtime.
    microseconds: dict[int, dict[str, float]] = field(default_factory=dict)


def time_in_turn(runtimes: Mapping[str, Calls], rounds: int, seconds: float) -> dict[str, float]:
    """The median CPU time of a call in microseconds. A pass makes each of a runtime's calls once.

    On a shared machine, the clock would count more interruptions against the slower runtime.
    """
    passes: dict[str, list[float]] = {name: [] for name in runtimes}
    for _ in range(rounds):
        for name, calls in runtimes.items():
            calls[0]()
            end = time.process_time() + seconds
            while (start := time.process_time()) < end:
                for call in calls:
                    call()
                passes[name].append((time.process_time() - start) / len(calls))
    return {name: 1e6 * statistics.median(times) for name, times in passes.items()}


def measure(folder: Path, arguments: argparse.Namespace) -> Result:
    result = Result(folder.name, *check_pipeline(folder))
    if arguments.check:
        return result
    sessions = {"Ingot": open_session(ingot, folder), PEERS[0]: open_session(onnxruntime, folder)}
    inputs = load_inputs(sessions["Ingot"], folder)
    has_compilers = folder.name in WITH_COMPILERS and not arguments.no_compilers
    compilers = tree_compilers(folder, inputs["x"]) if has_compilers else {}
    for size in BATCHES:
        # With one row over and over, the processor would learn its branches.
        starts = range(0, TEST_ROWS, size)
        batches = [{name: array[start : start + size] for name, array in inputs.items()} for start in starts]
        runtimes: dict[str, Calls] = {
            name: [partial(session.run, None, batch) for batch in batches]
            for name, session in sessions.items()
        }
        runtimes |= {name: [prepare(batch["x"]) for batch in batches] for name, prepare in compilers.items()}
        result.microseconds[size] = time_in_turn(runtimes, arguments.rounds, arguments.seconds)
    return result


def to_markdown(results: Sequence[Result]) -> str:
    """A peer's figure is its time over Ingot's."""
    sizes = [size for size in BATCHES if any(size in result.microseconds for result in results)]
    header = ["pipeline", "error, ONNX Runtime", "error, library"]
    for size in sizes:
        header += [f"batch {size:,}: Ingot, µs", *PEERS]
    lines = [header, ["---"] + ["--:"] * (len(header) - 1)]
    for result in results:
        cells = [result.name, f"{result.from_runtime:.0e}", f"{result.from_library:.0e}"]
        for times in result.microseconds.values():
            cells.append(f"{times['Ingot']:,.1f}")
            cells += [f"{times[peer] / times['Ingot']:.2f}" if peer in times else "" for peer in PEERS]
        lines.append(cells)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench --suite tabular", description=__doc__)
    parser.add_argument("names", nargs="*")
    for flag in ("--check", "--no-compilers"):
        parser.add_argument(flag, action="store_true")
    for option, kind in [("--rounds", int), ("--seconds", float), ("--json", Path), ("--markdown", Path)]:
        parser.add_argument(option, type=kind, required=kind is not Path)
    arguments = parser.parse_args()
    names = arguments.names or list(PIPELINES)
    if unknown := set(names) - set(PIPELINES):
        raise ZooError(f'no pipeline is named "{unknown.pop()}"; there are {", ".join(PIPELINES)}')

    results = []
    for number, folder in enumerate(trained(names), 1):
        progress(f"[{number}/{len(names)}] {folder.name}")
        try:
            results.append(measure(folder, arguments))
        except (ZooError, ingot.Error) as error:
            progress(f"  {error}")
    markdown = to_markdown(results)
    print(markdown, end="")
    figures = json.dumps([asdict(result) for result in results], indent=1)
    for destination, text in [(arguments.markdown, markdown), (arguments.json, figures)]:
        if destination:
            with written_whole(destination) as path:
                path.write_text(text, encoding="utf-8")
    if len(results) < len(names):
        raise ZooError(f"{len(names) - len(results)} of {len(names)} pipelines failed")


if __name__ == "__main__":
    run_main(main)
