"""Tries one seed after another, and counts what they covered."""

import platform
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import onnx

from tests.random_graphs.case import Case, all_nodes
from tests.random_graphs.generator import generate
from tests.random_graphs.judge import Failure, failures_of
from tests.random_graphs.shrinker import shrink
from tests.random_graphs.worker import Worker


def runnable_targets() -> list[str]:
    flags = Path("/proc/cpuinfo").read_text().split()
    levels = {"x86-64-v2": "sse4_2", "x86-64-v3": "avx2", "x86-64-v4": "avx512vl"}
    portable = ["aarch64"] if platform.machine() == "aarch64" else []
    return ["native", *portable, *(target for target, flag in levels.items() if flag in flags)]


@dataclass
class Tally:
    graphs: int = 0
    operators: Counter[str] = field(default_factory=Counter)
    elements: int = 0
    reports: list[str] = field(default_factory=list)
    """One for each graph that failed."""

    def add(self, other: "Tally") -> None:
        self.graphs += other.graphs
        self.operators += other.operators
        self.elements += other.elements
        self.reports += other.reports

    def __str__(self) -> str:
        return (
            f"{self.graphs} graphs, {self.operators.total()} nodes, "
            f"{len(self.operators)} distinct operators, "
            f"{self.elements} elements compared, {len(self.reports)} failures"
        )


def case_of(seed: int, targets: list[str]) -> Case:
    case = replace(generate(seed), target=targets[seed % len(targets)], threads=2 if seed % 5 == 0 else 1)
    onnx.checker.check_model(case.model(), full_check=True)
    return case


def report(seed: int, case: Case, failure: Failure, worker: Worker, folder: Path) -> str:
    def fails(smaller: Case) -> bool:
        return any(each.kind == failure.kind for each in failures_of(smaller, worker, [failure.optimize]))

    # Each attempt at a hang takes all the worker's patience.
    small = shrink(case, fails, attempts=20 if failure.kind.startswith("hang") else 400)
    small.save(folder / str(seed))
    failures = failures_of(small, worker) or [failure]
    return "\n".join([f"seed {seed}, saved in {folder / str(seed)}", *map(str, failures), small.text()])


def try_seeds(seeds: Iterable[int], targets: list[str], folder: Path) -> Tally:
    tally = Tally()
    with Worker() as worker:
        for seed in seeds:
            case = case_of(seed, targets)
            tally.graphs += 1
            tally.operators.update(node.op_type for node in all_nodes(case.nodes))
            tally.elements += sum(run[name].value.size for run in case.expected for name in case.outputs)
            if failures := failures_of(case, worker):
                tally.reports.append(report(seed, case, failures[0], worker, folder))
    return tally
