"""Tunes models of the zoo, checks the tuned ones, and times them in turn with the untuned ones.

It resumes: a model that is done is only reported, and one that was cut short gets the rest of its time.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from models import zoo
from models.artifact import compile_model, ingot_program
from models.bench.timing import ingot_timer, time_in_turn
from models.cases import inputs_of
from models.common import ZooError, build_folder, progress, run_main, written_whole
from models.inputs import save_inputs
from models.manifest import Case, load_manifest
from models.reference import check_outputs, run_reference


@dataclass(frozen=True)
class Result:
    label: str
    trials: int
    untuned_ms: float
    tuned_ms: float
    # One for each round. Its two turns lie side by side, so a drift in the machine's speed cancels.
    gains: list[float]

    @property
    def gain(self) -> float:
        return statistics.median(self.gains)

    @property
    def quartiles(self) -> str:
        low, _, high = statistics.quantiles(self.gains)
        return f"{low:.3f} to {high:.3f}"


def tune(case: Case, database: Path, seconds: float, threads: int) -> None:
    """Tunes until `seconds` have been spent on this database, counting earlier runs."""
    clock = database.with_suffix(".seconds")
    spent = float(clock.read_text()) if clock.exists() else 0.0
    if seconds - spent < 1:
        return
    command = [ingot_program(), "tune", case.model.path, "--db", database, "--threads", str(threads)]
    command += [f"--time={seconds - spent}", *(f"--size={name}={size}" for name, size in case.dims.items())]
    start = time.monotonic()
    try:
        with database.with_suffix(".txt").open("w") as table:
            if subprocess.run([str(word) for word in command], stdout=table, check=False).returncode != 0:
                raise ZooError(f"tuning {case.label} failed")
        spent = seconds
    finally:
        clock.write_text(str(spent + time.monotonic() - start))


def measure(case: Case, folder: Path, arguments: argparse.Namespace) -> Result:
    """Raises a ZooError if the tuned model's results are wrong."""
    model = case.model
    database = folder / "records.jsonl"
    tune(case, database, arguments.time, arguments.threads)
    options = ["--db", str(database), "--threads", str(arguments.threads)]
    untuned = compile_model(model.path, folder / "untuned.ingot")
    tuned = compile_model(model.path, folder / "tuned.ingot", *options)
    inputs = inputs_of(case)
    check_outputs(tuned.run(inputs), run_reference(model.path, inputs).outputs, case.tolerance)
    files = save_inputs(inputs, folder)
    timers = {"untuned": ingot_timer(untuned, files), "tuned": ingot_timer(tuned, files)}
    before, after = time_in_turn(timers, arguments.threads, arguments.rounds, seconds=0.3).values()
    for artifact in (untuned, tuned):
        artifact.path.unlink()
    trials = database.read_text(encoding="utf-8").count('"stage":"trial"')
    gains = [old / new for old, new in zip(before.rounds_ms, after.rounds_ms, strict=True)]
    return Result(case.label, trials, before.median_ms, after.median_ms, gains)


def result_of(case: Case, arguments: argparse.Namespace) -> Result:
    name = f"{case.label.replace(' ', '_')}-{arguments.time:g}s-{arguments.threads}"
    folder = build_folder() / "bench/tuning" / name
    if arguments.fresh:
        shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    saved = folder / "result.json"
    if not saved.exists():
        zoo.provide([case.model])
        zoo.require(case.model)
        result = measure(case, folder, arguments)
        with written_whole(saved) as path:
            path.write_text(json.dumps(asdict(result)))
    return Result(**json.loads(saved.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench tuning", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="MODEL", help="default: the benchmark suite")
    add("--time", type=float, default=300, metavar="SECONDS", help="for each model (default: %(default)s)")
    add("--threads", type=int, default=2, help="default: %(default)s")
    add("--rounds", type=int, default=25, help="turns that each is timed for (default: %(default)s)")
    add("--fresh", action="store_true", help="drop these models' earlier records and results")
    arguments = parser.parse_intermixed_args()
    if not (arguments.time >= 1 and arguments.threads >= 1 and arguments.rounds >= 2):
        parser.error("--time and --threads must be at least 1, and --rounds at least 2")
    results = []
    for case in load_manifest().select(arguments.names, []):
        progress(case.label)
        results.append(result_of(case, arguments))
        progress(f"  {results[-1].gain:.3f}x")
    print("| model | trials | untuned, ms | tuned, ms | gain | its quartiles |\n|---|--:|--:|--:|--:|---|")
    for each in results:
        times = f"{each.untuned_ms:.2f} | {each.tuned_ms:.2f}"
        print(f"| {each.label} | {each.trials} | {times} | {each.gain:.3f}x | {each.quartiles} |")
    print(f"| geometric mean | | | | {statistics.geometric_mean(each.gain for each in results):.3f}x | |")


if __name__ == "__main__":
    run_main(main)
