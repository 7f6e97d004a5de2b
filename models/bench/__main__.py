"""Compiles models of the zoo, checks them against ONNX Runtime, and times them beside other runtimes."""

import argparse
import json
import math
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from models import zoo
from models.bench.machine import describe_machine
from models.bench.measure import Bench, Plan
from models.bench.peers import PEERS, PROVIDERS
from models.bench.report import HEADLINE_PEERS, Report, to_markdown
from models.common import ROOT, ZooError, build_folder, progress, run_main, written_whole
from models.environments import python_of
from models.manifest import Case, load_manifest, with_extra_checks
from models.sweep import catalogue
from models.sweep import report as sweep_report
from models.sweep.run import run_sweep

TABULAR = "tabular"
SWEEP = "sweep"


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f'"{text}" is not a whole number above 0')
    return int(text)


def _counts(text: str) -> list[int]:
    return sorted({_count(word) for word in text.split(",")})


def _seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f'"{text}" is not a time above 0')
    return float(text)


def _peers(text: str) -> list[str]:
    names = [] if text == "none" else text.split(",")
    if not set(names) <= set(PEERS):
        raise argparse.ArgumentTypeError(f'choose from {", ".join(PEERS)}, or "none"')
    return list(dict.fromkeys(names))


def parse_arguments(words: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="MODEL",
        help=f"default: all that the suites have. For the {SWEEP}, regular expressions",
    )
    add("--suite", action="extend", type=lambda text: text.split(","), default=[], help="default: benchmark")
    add("--list", action="store_true", help="list the suites and their cases")
    add("--check", action="store_true", help="time nothing, and check some models at more sizes")
    add("--threads", type=_counts, help=f"default: 1,2; for the {SWEEP}, 1")
    usual = ",".join(peer for peer in PEERS if peer not in PROVIDERS)
    add(
        "--peers",
        type=_peers,
        default=usual,
        help=f'default: {usual}. Also {", ".join(PROVIDERS)}, or "none"',
    )
    add("--rounds", type=_count, default=3, help="turns that each runtime gets (default: %(default)s)")
    add("--seconds", type=_seconds, help=f"least length of a turn (default: 1; for the {SWEEP}, 0.05)")
    add("--json", type=Path, metavar="FILE", help="write every figure")
    add("--markdown", type=Path, metavar="FILE", help="write the tables")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the speeds")
    arguments = parser.parse_intermixed_args(words)
    # The sweep has hundreds of cases, most of which take milliseconds.
    threads, seconds = ([1], 0.05) if SWEEP in arguments.suite else ([1, 2], 1)
    arguments.threads = arguments.threads or threads
    arguments.seconds = arguments.seconds or seconds
    if SWEEP in arguments.suite and (arguments.suite != [SWEEP] or arguments.chart):
        parser.error(f"the {SWEEP} runs alone, and draws no chart")
    if arguments.chart and (arguments.check or not set(arguments.peers) & set(HEADLINE_PEERS)):
        parser.error(f"--chart needs the timings of a peer: {' or '.join(HEADLINE_PEERS)}")
    if arguments.chart and arguments.chart.suffix not in (".svg", ".png"):
        parser.error("--chart writes a .svg or .png file")
    return arguments


def run_cases(cases: Sequence[Case], plan: Plan, folder: Path) -> Report:
    """A case that fails is reported, and the others still run."""
    zoo.provide(case.model for case in cases)
    machine = describe_machine(peer for peer in plan.peers if peer not in PROVIDERS) if plan.threads else None
    bench = Bench(plan, folder)
    results = []
    failures = {}
    for number, case in enumerate(cases, 1):
        progress(f"[{number}/{len(cases)}] {case.label}")
        try:
            results.append(bench.measure(case))
        except ZooError as error:
            progress(f"  {error}")
            failures[case.label] = str(error)
    return Report(plan, machine, results, failures)


def _write_texts(markdown: str, report: Report | sweep_report.Report, arguments: argparse.Namespace) -> None:
    print(markdown, end="")
    for destination, text in [
        (arguments.markdown, markdown),
        (arguments.json, json.dumps(asdict(report), indent=1)),
    ]:
        if destination:
            with written_whole(destination) as path:
                path.write_text(text, encoding="utf-8")


def write_report(report: Report, arguments: argparse.Namespace) -> None:
    _write_texts(to_markdown(report), report, arguments)
    if arguments.chart and report.results:
        from models.bench.chart import draw_chart  # Importing matplotlib takes a second.

        with written_whole(arguments.chart) as path:
            draw_chart(report, path)


def run_tabular_suite(arguments: argparse.Namespace) -> None:
    """It runs in an environment of its own, which has the libraries that train its models."""
    if arguments.suite != [TABULAR] or arguments.chart:
        raise ZooError(f"the {TABULAR} suite runs alone, and draws no chart")
    words = [*arguments.names, f"--rounds={arguments.rounds}", f"--seconds={arguments.seconds}"]
    words += [f"--{name}={path}" for name in ("json", "markdown") if (path := getattr(arguments, name))]
    words += ["--check"] * arguments.check + ["--no-compilers"] * (not arguments.peers)
    python = python_of(TABULAR, "tabular-bench")
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, [ROOT, build_folder() / "python"]))
    os.execv(python, [python, "-P", "-m", "models.tabular", *words])


def run_sweep_suite(arguments: argparse.Namespace) -> None:
    cases = catalogue.select(catalogue.all_cases(), arguments.names)
    if arguments.list:
        print(*(case.label for case in cases), sep="\n")
        return
    rounds = 0 if arguments.check else arguments.rounds
    report = run_sweep(cases, Plan(arguments.threads, ["onnxruntime"], rounds, arguments.seconds))
    _write_texts(sweep_report.to_markdown(report), report, arguments)
    if failed := {failure.label for failure in report.failures}:
        raise ZooError(f"{len(failed)} of {len(cases)} cases failed")


def main() -> None:
    arguments = parse_arguments()
    if SWEEP in arguments.suite:
        run_sweep_suite(arguments)
        return
    if TABULAR in arguments.suite and not arguments.list:
        run_tabular_suite(arguments)
        return
    manifest = load_manifest()
    if arguments.list:
        for name, cases in manifest.suites.items():
            print(f"{name}:", *(case.label for case in cases), sep="\n  ")
        print(f"{TABULAR}:\n  the pipelines of models/tabular/pipelines.py")
        print(f"{SWEEP}:\n  single operators, which `--suite {SWEEP} --list` names")
        return
    cases = manifest.select(arguments.names, arguments.suite)
    plan = Plan(arguments.threads, arguments.peers, arguments.rounds, arguments.seconds)
    if arguments.check:
        providers = [peer for peer in plan.peers if peer in PROVIDERS]
        cases, plan = with_extra_checks(cases), Plan(threads=[], peers=providers, rounds=0, seconds=0)
    report = run_cases(cases, plan, build_folder() / "bench")
    write_report(report, arguments)
    if report.failures:
        raise ZooError(f"{len(report.failures)} of {len(cases)} cases failed")


if __name__ == "__main__":
    run_main(main)
