"""Times several runtimes in turn, each in a process of its own."""

import json
import statistics
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from models.artifact import Artifact, input_options
from models.common import ROOT, build_folder, run_program

INGOT = "ingot"
PYTHON_MODULE = ["env", f"PYTHONPATH={ROOT}:{build_folder() / 'python'}", sys.executable, "-P", "-m"]
PEER_PROGRAM = [*PYTHON_MODULE, "models.bench.peers"]


@dataclass(frozen=True)
class Timing:
    median_ms: float
    load_ms: float
    peak_mib: float
    # The medians of the single rounds, which show how steady the machine was.
    rounds_ms: list[float]


# Times one round, given the thread count and the least number of seconds to run for.
Timer = Callable[[int, float], Timing]


def ingot_timer(artifact: Artifact, input_files: Mapping[str, Path]) -> Timer:
    """The memory is that of a program linked to the runtime alone: the `ingot` command also holds LLVM."""
    deployed = [str(build_folder() / "bin/ingot-run"), str(artifact.path), *input_options(input_files)]
    peak_mib = run_with_peak_memory(deployed)[1]
    command = [*artifact.command("bench", input_files), "--json"]
    return lambda threads, seconds: replace(_time_once(command, 0, threads, seconds), peak_mib=peak_mib)


def peer_timer(peer: str, model: Path, input_files: Mapping[str, Path]) -> Timer:
    command = [*PEER_PROGRAM, peer, str(model), *input_options(input_files)]
    return partial(_time_once, command, _interpreter_mib())


def time_in_turn(timers: Mapping[str, Timer], threads: int, rounds: int, seconds: float) -> dict[str, Timing]:
    """Gives each runtime a turn in every round, so that a slow spell of the machine falls on all alike."""
    names = list(timers)
    samples: dict[str, list[Timing]] = {name: [] for name in names}
    for round_index in range(rounds):
        first = round_index % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(timers[name](threads, seconds))
    return {name: _combine(timings) for name, timings in samples.items()}


def run_with_peak_memory(command: Sequence[str]) -> tuple[str, float]:
    """Returns what the program printed, and the most MiB that it ever had resident.

    Linux charges a child with its parent's peak, so the small GNU time stands between the two.
    """
    with tempfile.NamedTemporaryFile("r") as report:
        output = run_program(["time", "--format=%M", f"--output={report.name}", *command])
        return output, int(report.read()) / 1024


def _combine(rounds: Sequence[Timing]) -> Timing:
    medians = [timing.median_ms for timing in rounds]
    return Timing(
        median_ms=statistics.median(medians),
        load_ms=statistics.median(timing.load_ms for timing in rounds),
        peak_mib=max(timing.peak_mib for timing in rounds),
        rounds_ms=medians,
    )


def _time_once(command: Sequence[str], overhead_mib: float, threads: int, seconds: float) -> Timing:
    output, peak_mib = run_with_peak_memory([*command, "--threads", str(threads), "--min-time", str(seconds)])
    answer = json.loads(output)
    return Timing(answer["median_ms"], answer["load_ms"], peak_mib - overhead_mib, [answer["median_ms"]])


@cache
def _interpreter_mib() -> float:
    """What a peer's process holds before it imports the runtime, and which a C++ program would not pay."""
    return run_with_peak_memory([*PEER_PROGRAM, "--help"])[1]
