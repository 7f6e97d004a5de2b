import functools
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed

from ingot import _core
from ingot._compile import Source, native_model
from ingot._options import compile_options
from ingot._report import Report, terminal_width
from ingot._types import AnyPath, native_path
from ingot._xgboost import find_xgboost


def tune(
    model: Source,
    database: AnyPath,
    *,
    trials: int | None = None,
    time: float | None = None,
    target: str = "native",
    shapes: Mapping[str, Sequence[int]] | None = None,
    dims: Mapping[str, int] | None = None,
    sizes: Mapping[str, Sequence[int]] | None = None,
    threads: int = 0,
    cublas: bool = True,
    tf32: bool = False,
    precision: str = "float32",
    timeout: float | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Callable[[Report], None] | None = None,
) -> Report:
    """Searches for faster kernels, as `ingot tune` does, and appends each trial to `database` as it ends.

    Args:
        trials: Tuning stops after this many, or after `time` seconds. With neither, it takes five minutes.
        sizes: The values at which to measure each size that stays symbolic.
        threads: How many the model will run on. 0 means one for each CPU of this machine.
        timeout: For one trial, in seconds.
        executor: Measures on its workers, which must have this package and this CPU. They run the code
            that they are sent.
        progress: Is given a report after every trial.
    """
    options = _core.TuneOptions()
    options.compile = compile_options(
        target,
        shapes=shapes,
        dims=dims,
        database=database,
        threads=threads,
        cublas=cublas,
        tf32=tf32,
        precision=precision,
    )
    options.trials, options.seconds, options.timeout_seconds = trials, time, timeout
    options.sizes, options.seed, options.xgboost = sizes or {}, seed, native_path(find_xgboost())
    if progress is not None:
        options.progress = lambda native: progress(_report(native))
    run_jobs = None if executor is None else functools.partial(_run_jobs, executor)
    return _report(_core.tune(native_model(model, options.compile), options, run_jobs))


def _report(native: _core.TuningReport) -> Report:
    return Report(native.table(terminal_width()), native.json())


def _measure(job: bytes, _ticket: str) -> bytes:
    return _core.measure(job)


def _run_jobs(executor: Executor, jobs: list[bytes]) -> Iterator[tuple[int, bytes]]:
    # The ticket keeps an executor that remembers results, as Dask's does, from answering with an old time.
    futures = {executor.submit(_measure, job, uuid.uuid4().hex): index for index, job in enumerate(jobs)}
    try:
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        for future in futures:
            future.cancel()
