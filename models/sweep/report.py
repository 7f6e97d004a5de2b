"""Sums up the sweep, and writes it as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from models.bench.measure import Plan
from models.bench.report import describe_compiling, markdown_table, thread_count
from models.sweep.measure import Result

# A case is slow if it takes more than this many times as long as in ONNX Runtime.
SLOW = 1.5


@dataclass(frozen=True)
class Failure:
    label: str
    threads: int
    message: str


@dataclass(frozen=True)
class Summary:
    """Geometric means over one thread count's cases. A mean of no cases is absent."""

    cases: int
    speed: float
    static_speed: float | None
    symbolic_speed: float | None
    worst_label: str
    worst_speed: float
    slow_cases: int
    # Ingot's time with symbolic sizes over its time with static ones.
    symbolic_over_static: float | None


@dataclass(frozen=True)
class Report:
    plan: Plan
    processor: str
    onnxruntime_version: str
    results: Sequence[Result]
    failures: Sequence[Failure]
    summaries: dict[int, Summary]  # By thread count.


def summarise(results: Sequence[Result]) -> dict[int, Summary]:
    counts = sorted({result.threads for result in results if result.times})
    return {count: _summary([result for result in results if result.threads == count]) for count in counts}


def _summary(results: Sequence[Result]) -> Summary:
    def mean(values: Sequence[float]) -> float | None:
        return geometric_mean(values) if values else None

    static = {result.name: result.times for result in results if result.times and not result.symbolic}
    symbolic = {result.name: result.times for result in results if result.times and result.symbolic}
    speeds = {result.label: result.times.speed for result in results if result.times}
    worst = min(speeds, key=speeds.__getitem__)
    return Summary(
        cases=len(speeds),
        speed=geometric_mean(speeds.values()),
        static_speed=mean([times.speed for times in static.values()]),
        symbolic_speed=mean([times.speed for times in symbolic.values()]),
        worst_label=worst,
        worst_speed=speeds[worst],
        slow_cases=sum(1 / speed > SLOW for speed in speeds.values()),
        symbolic_over_static=mean(
            [symbolic[name].ingot_ms / static[name].ingot_ms for name in static if name in symbolic]
        ),
    )


def to_markdown(report: Report) -> str:
    plan = report.plan
    sections = [
        f"{report.processor}. ONNX Runtime {report.onnxruntime_version}. "
        "Sizes are static in /s, and symbolic in /d."
    ]
    if plan.rounds:
        sections[0] += (
            f"\nThe best call of {plan.rounds} turns of at least {plan.seconds:g} s: "
            "CPU time on one thread, and wall time on more.\n"
            "Speed is ONNX Runtime's time over Ingot's. Above 1x, Ingot is the faster."
        )
    for threads in plan.threads:
        if results := [result for result in report.results if result.threads == threads]:
            sections += [f"### {thread_count(threads)}", _table(results)]
            if threads in report.summaries:
                sections.append(_describe(report.summaries[threads]))
            sections.append(describe_compiling({result.label: result.compile_seconds for result in results}))
    if report.failures:
        sections += [
            "### Failed, and left out of the figures",
            "\n".join(map(_describe_failure, report.failures)),
        ]
    return "\n\n".join(sections) + "\n"


def _speed(speed: float) -> str:
    return f"{speed:.2f}x" if speed >= 0.1 else f"{speed:.2g}x"


def _table(results: Sequence[Result]) -> str:
    timed = ["Ingot, ms", "ONNX Runtime, ms", "speed"] if results[0].times else []
    rows = [["case", *timed, "compile, s", "error"]]
    for result in sorted(results, key=lambda result: result.times.speed if result.times else 0):
        row = [result.label]
        if times := result.times:
            row += [f"{times.ingot_ms:.3f}", f"{times.onnxruntime_ms:.3f}", _speed(times.speed)]
        error = "random" if result.error is None else f"{result.error:.0e}"
        rows.append([*row, f"{result.compile_seconds:.2f}", error])
    return markdown_table(rows)


def _describe(summary: Summary) -> str:
    means = {"all": summary.speed, "static": summary.static_speed, "symbolic": summary.symbolic_speed}
    lines = [
        "Speed, geometric mean: " + ", ".join(f"{kind} {mean:.2f}x" for kind, mean in means.items() if mean),
        f"Worst: {summary.worst_label}, {_speed(summary.worst_speed)}",
        f"Over {SLOW} times ONNX Runtime's time: {summary.slow_cases} of {summary.cases}",
    ]
    if summary.symbolic_over_static:
        lines.append(
            f"Ingot's symbolic time over its static time, geometric mean: {summary.symbolic_over_static:.2f}"
        )
    return "\n".join(f"- {line}" for line in lines)


def _describe_failure(failure: Failure) -> str:
    return f"- {failure.label}, {thread_count(failure.threads)}: {' '.join(failure.message.split())}"
