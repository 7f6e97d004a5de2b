"""Turns results into Markdown, which reads as well in a terminal."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from models.bench.machine import Machine
from models.bench.measure import Plan, Result
from models.bench.peers import MNN, PROVIDER, SPLIT_PROVIDER
from models.bench.timing import INGOT

TITLES = {
    INGOT: "Ingot",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    MNN: "MNN",
    PROVIDER: "as its provider",
    SPLIT_PROVIDER: "split",
}
# These run every model. The headline compares Ingot with whichever is the faster on each.
HEADLINE_PEERS = ("onnxruntime", "openvino")


@dataclass(frozen=True)
class Report:
    plan: Plan
    machine: Machine | None  # Absent where nothing was timed.
    results: Sequence[Result]
    failures: Mapping[str, str]  # Messages, by the label of the case.


def speed_ratio(result: Result, threads: int, peer: str) -> float:
    """Above 1 where Ingot is the faster."""
    timings = result.timings[threads]
    return timings[peer].median_ms / timings[INGOT].median_ms


def mean_speed_ratio(results: Sequence[Result], threads: int, peer: str) -> float:
    return statistics.geometric_mean(speed_ratio(result, threads, peer) for result in results)


def thread_count(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def describe_compiling(seconds: Mapping[str, float]) -> str:
    """Takes the wall time of each compilation, by the name of what was compiled."""
    worst = max(seconds, key=seconds.__getitem__)
    median = statistics.median(seconds.values())
    return f"Compile time, by the wall clock: median {median:.2f} s, worst {seconds[worst]:.2f} s ({worst})."


def to_markdown(report: Report) -> str:
    sections = []
    if report.results and report.machine:
        sections.append(_describe(report.machine, report.plan))
        for threads in report.plan.threads:
            sections += [f"### {thread_count(threads)}", _speed_table(report, report.machine, threads)]
            if set(HEADLINE_PEERS) <= set(report.plan.peers):
                sections.append(_headline(report.results, threads))
        sections.append(f"### Error, compiling, loading and memory ({thread_count(report.plan.threads[-1])})")
    if report.results:
        sections.append(_cost_table(report))
        sections.append(
            describe_compiling({result.model: result.compile_seconds for result in report.results})
        )
    if report.failures:
        sections.append("### Failed, and left out of the figures")
        sections.append(
            "\n".join(f"- {label}: {' '.join(why.split())}" for label, why in report.failures.items())
        )
    return "\n\n".join(sections) + "\n"


def _describe(machine: Machine, plan: Plan) -> str:
    peers = "".join(f" {TITLES[peer]} {version}." for peer, version in machine.peer_versions.items())
    return (
        f"{machine.processor}, FMA peak {machine.peak_gflops_per_core:.0f} GFLOP/s a core.{peers}\n"
        f"Rounds: {plan.rounds}, of at least {plan.seconds:g} s each. Above 1x, Ingot is the faster."
    )


def _headline(results: Sequence[Result], threads: int) -> str:
    speeds = [min(speed_ratio(result, threads, peer) for peer in HEADLINE_PEERS) for result in results]
    peers = " and ".join(TITLES[peer] for peer in HEADLINE_PEERS)
    return f"Against the faster of {peers}, geometric mean: {statistics.geometric_mean(speeds):.2f}x."


def _mean_cells(results: Sequence[Result], threads: int, peer: str) -> list[str]:
    """Where a peer ran only some of the cases, the mean is theirs, and says so."""
    ran = [result for result in results if peer in result.timings[threads]]
    if not ran:
        return ["", ""]
    count = f"{len(ran)} of {len(results)}" if len(ran) < len(results) else ""
    return [count, f"{mean_speed_ratio(ran, threads, peer):.2f}x"]


def _speed_table(report: Report, machine: Machine, threads: int) -> str:
    header = ["model", "Ingot, ms", "of FMA peak"]
    means = ["geometric mean", "", ""]
    for peer in report.plan.peers:
        header += [f"{TITLES[peer]}, ms", "speed"]
        means += _mean_cells(report.results, threads, peer)
    rows = []
    for result in report.results:
        timings = result.timings[threads]
        gflops = result.flops / timings[INGOT].median_ms / 1e6
        share = gflops / (threads * machine.peak_gflops_per_core)
        row = [result.label, f"{timings[INGOT].median_ms:.2f}", f"{share:.0%}"]
        for peer in report.plan.peers:
            if peer in timings:
                row += [f"{timings[peer].median_ms:.2f}", f"{speed_ratio(result, threads, peer):.2f}x"]
            else:
                row += ["", ""]
        rows.append(row)
    return markdown_table([header, *rows, means] if report.plan.peers and len(rows) > 1 else [header, *rows])


def _cost_table(report: Report) -> str:
    runtimes = [INGOT, *report.plan.peers] if report.plan.threads else []
    header = ["model", "relative L2 error", "GFLOP", "compile, s"]
    header += [f"{TITLES[runtime]} load, ms" for runtime in runtimes]
    header += [f"{TITLES[runtime]} peak, MiB" for runtime in runtimes]
    rows = []
    for result in report.results:
        timings = [result.timings[report.plan.threads[-1]].get(runtime) for runtime in runtimes]
        row = [result.label, f"{result.relative_error:.1e}", f"{result.flops / 1e9:.2f}"]
        row.append(f"{result.compile_seconds:.1f}")
        row += [f"{timing.load_ms:.1f}" if timing else "" for timing in timings]
        row += [f"{timing.peak_mib:.0f}" if timing else "" for timing in timings]
        rows.append(row)
    return markdown_table([header, *rows])


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header. The first column is text, and the others are numbers."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [[row[0].ljust(first), *map(str.rjust, row[1:], others)] for row in rows]
    lines.insert(1, ["-" * first, *(":".rjust(width, "-") for width in others)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
