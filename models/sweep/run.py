"""Runs cases of the sweep, each in a process of its own."""

import importlib
import sys
from collections.abc import Sequence
from functools import partial
from types import ModuleType

import onnxruntime

from models.bench.machine import processor_name
from models.bench.measure import Plan
from models.common import ZooError, build_folder, progress
from models.sweep.catalogue import Case
from models.sweep.isolation import call_in_child
from models.sweep.measure import measure
from models.sweep.report import Failure, Report, summarise

# What a case may take beyond the length of its turns, before it counts as hung.
PATIENCE_SECONDS = 120


def run_sweep(cases: Sequence[Case], plan: Plan) -> Report:
    """A case that fails is reported, and the others still run. With no rounds, cases are only checked."""
    ingot = _import_built_ingot()
    timeout_seconds = PATIENCE_SECONDS + 2 * plan.rounds * plan.seconds
    results = []
    failures = []
    for number, case in enumerate(cases, 1):
        progress(f"[{number}/{len(cases)}] {case.label}")
        for threads in plan.threads:
            try:
                results.append(call_in_child(partial(measure, ingot, case, threads, plan), timeout_seconds))
            except ZooError as error:
                progress(f"  {error}")
                failures.append(Failure(case.label, threads, str(error)))
    return Report(plan, processor_name(), onnxruntime.__version__, results, failures, summarise(results))


def _import_built_ingot() -> ModuleType:
    sys.path.insert(0, str(build_folder() / "python"))
    try:
        return importlib.import_module("ingot")
    except ImportError as error:
        raise ZooError(f"{error}: run `./dev build`") from error
