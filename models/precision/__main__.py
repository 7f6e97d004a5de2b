"""Times `--precision fast` on the benchmark models, and `--max-error` beside other quantizers."""

import argparse
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from models import zoo
from models.bench.timing import time_in_turn
from models.cases import inputs_of
from models.common import ZooError, build_folder, progress, run_main, written_whole
from models.inputs import save_inputs
from models.manifest import Model, load_manifest
from models.precision.chart import Point, draw_chart
from models.precision.contenders import Contender, with_ingot, with_peers
from models.precision.inputs import Feed, Inputs, pictures, prose

BUDGET = 0.03
BOUND_OF_FAST = 2e-3
FOLDER = build_folder() / "bench/precision"
# The published models that there are real inputs for, by name.
REAL_INPUTS = {
    "resnet18": lambda _: pictures("input", 224, are_standardised=True),
    "resnet50": lambda _: pictures("input", 224, are_standardised=True),
    "yolov8n": lambda _: pictures("images", 320, are_standardised=False),
    "minilm": prose,
    "bert_base": prose,
}
BUDGET_MODELS = ["minilm", "bert_base", "resnet50", "yolov8n"]
ROUNDS, SECONDS = 5, 0.3


def real_inputs(model: Model) -> Inputs:
    return REAL_INPUTS[model.name](model)


def errors_of(contenders: Sequence[Contender], model: Model, feeds: Sequence[Feed]) -> list[list[float]]:
    """For each contender and feed, against ONNX Runtime in float32."""
    expected = list(map(Contender("", "onnxruntime", model.path, 0).load(), feeds))
    return [
        [float(np.linalg.norm(run(x) - y) / np.linalg.norm(y)) for x, y in zip(feeds, expected, strict=True)]
        for run in (contender.load() for contender in contenders)
    ]


def times_of(contenders: Sequence[Contender], feed: Feed, threads: int) -> list[float]:
    files = save_inputs(feed, FOLDER / "inputs")
    timings = time_in_turn({each.title: each.timer(files) for each in contenders}, threads, ROUNDS, SECONDS)
    return [timings[each.title].median_ms for each in contenders]


def plain_and_fast(model: Model) -> list[Contender]:
    zoo.provide([model])
    zoo.require(model)
    progress(model.name)
    folder = FOLDER / model.name
    return [
        with_ingot(f"Ingot {each}", model.path, folder, "--precision", each) for each in ("float32", "fast")
    ]


def compare_fast(names: Sequence[str]) -> None:
    print(
        "| model | float32, ms | fast, ms | gain | on two threads | error on real inputs |\n|---"
        + "|--:" * 5
        + "|"
    )
    gains = []
    for case in load_manifest().select(names, ["benchmark"]):
        contenders = plain_and_fast(case.model)
        (plain, fast), (plain_on_two, fast_on_two) = (
            times_of(contenders, inputs_of(case), each) for each in (1, 2)
        )
        gains.append((plain / fast, plain_on_two / fast_on_two))
        error = ""
        if case.model.name in REAL_INPUTS:
            largest = max(errors_of(contenders[1:], case.model, real_inputs(case.model).unseen)[0])
            if not largest <= BOUND_OF_FAST:
                raise ZooError(f"{case.label} is {largest:.1e} from float32")
            error = f"{largest:.1e}"
        ratios = " | ".join(f"{gain:.2f}x" for gain in gains[-1])
        print(f"| {case.label} | {plain:.1f} | {fast:.1f} | {ratios} | {error} |", flush=True)
    one, two = map(statistics.geometric_mean, zip(*gains, strict=True))
    print(f"| geometric mean | | | {one:.2f}x | {two:.2f}x | |\n")


def compare_budget(model: Model, *, nncf_searches: bool) -> list[Point]:
    contenders = plain_and_fast(model)
    inputs = real_inputs(model)
    samples = FOLDER / model.name / "samples"
    samples.mkdir(exist_ok=True)
    for index, feed in enumerate(inputs.given):
        np.savez(samples / f"{index:02}.npz", allow_pickle=False, **feed)
    options = ["--max-error", str(BUDGET), "--samples", str(samples), "--threads", "1"]
    ours = with_ingot(f"Ingot {BUDGET}", model.path, samples.parent, *options)
    is_text = "input_ids" in inputs.given[0]
    contenders += [ours, *with_peers(model.path, samples, BUDGET if nncf_searches else None, is_text=is_text)]
    points = []
    measured = errors_of(contenders, model, inputs.unseen), times_of(contenders, inputs.unseen[0], threads=1)
    for each, errors, ms in zip(contenders, *measured, strict=True):
        points.append(Point(each.title, each.runtime, statistics.mean(errors), max(errors), ms))
        cells = f"{points[-1].mean_error:.2g} | {max(errors):.2g} | {ms:.1f} | {each.seconds:.0f}"
        print(f"| {model.name} | {each.title} | {cells} |", flush=True)
        if each is ours and not max(errors) <= BUDGET:
            raise ZooError(f"{model.name} does not keep its budget")
    return points


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench precision", description=__doc__)
    parser.add_argument("part", choices=["fast", "budget"])
    parser.add_argument("names", nargs="*", metavar="MODEL")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="for budget: draw speed against error")
    parser.add_argument(
        "--no-nncf-search", action="append", default=[], metavar="MODEL", help="leave out that slow step"
    )
    arguments = parser.parse_args()
    sys.path.insert(0, str(build_folder() / "python"))
    if arguments.part == "fast":
        compare_fast(arguments.names)
        return
    if unknown := set(arguments.names) - REAL_INPUTS.keys():
        parser.error(f"there are real inputs only for {', '.join(REAL_INPUTS)}, and not for {min(unknown)}")
    print("| model | form | mean error | largest | ms | to make, s |\n|---|---" + "|--:" * 4 + "|")
    points = {
        name: compare_budget(load_manifest().model(name), nncf_searches=name not in arguments.no_nncf_search)
        for name in arguments.names or BUDGET_MODELS
    }
    if arguments.chart:
        with written_whole(arguments.chart) as path:
            draw_chart(points, path)


if __name__ == "__main__":
    run_main(main)
