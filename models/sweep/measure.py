"""Compiles one case, checks it, and times it beside ONNX Runtime."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType

from models.bench.measure import Plan
from models.bench.peers import open_onnxruntime
from models.sweep.catalogue import Case
from models.sweep.check import check_shapes, check_values


@dataclass(frozen=True)
class Times:
    ingot_ms: float
    onnxruntime_ms: float

    @property
    def speed(self) -> float:
        """Above 1 where Ingot is the faster."""
        return self.onnxruntime_ms / self.ingot_ms


@dataclass(frozen=True)
class Result:
    label: str
    name: str
    symbolic: bool
    threads: int
    compile_seconds: float
    error: float | None  # Absent where the outputs are random.
    times: Times | None  # Absent where the case was only checked.


def measure(ingot: ModuleType, case: Case, threads: int, plan: Plan) -> Result:
    """Raises an error if the case fails, so that a wrong answer never gets a time."""
    problem = case.build()
    model = problem.model.SerializeToString()
    options = ingot.SessionOptions()
    options.intra_op_num_threads = threads
    options.cache_directory = None
    start = time.perf_counter()
    session = ingot.InferenceSession(model, options)
    compile_seconds = time.perf_counter() - start

    runs = [partial(each.run, None, problem.feed) for each in (session, open_onnxruntime(model, threads))]
    outputs = [run() for run in runs]
    check_shapes(*outputs)
    error = None if problem.has_random_outputs else check_values(*outputs)
    del outputs
    times = Times(*_best_times(runs, threads, plan)) if plan.rounds else None
    return Result(case.label, case.name, case.symbolic, threads, compile_seconds, error, times)


def _best_times(runs: Sequence[Callable[[], object]], threads: int, plan: Plan) -> list[float]:
    """The milliseconds of each one's fastest call. They take turns, so that a slow spell falls on all."""
    # One thread is the caller's, whose CPU time leaves out what other programs take.
    clock = time.thread_time if threads == 1 else time.perf_counter
    best = [math.inf] * len(runs)
    for _ in range(plan.rounds):
        for index, run in enumerate(runs):
            _wait_until_workers_sleep()
            end = time.perf_counter() + plan.seconds
            while True:
                start = clock()
                run()
                best[index] = min(best[index], 1000 * (clock() - start))
                if time.perf_counter() >= end:
                    break
    return best


def _wait_until_workers_sleep() -> None:
    """Workers spin for a while after a run, which helps their own runtime and would slow the other."""
    own = str(threading.get_native_id())
    while any(_is_running(task) for task in Path("/proc/self/task").iterdir() if task.name != own):
        time.sleep(0.002)


def _is_running(task: Path) -> bool:
    try:
        return "\nState:\tR" in (task / "status").read_text()
    except (FileNotFoundError, ProcessLookupError):  # The thread has ended.
        return False
