"""Holds the optimised build and the plain one to the oracle's intervals, and so to each other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tests.random_graphs.case import Case
from tests.random_graphs.worker import Job, Worker


@dataclass(frozen=True)
class Failure:
    optimize: bool
    message: str

    @property
    def kind(self) -> str:
        """What stays the same as the model shrinks: the start of the message, without names and numbers."""
        if self.message.startswith("wrong result"):
            return "wrong result"
        return re.sub(r'"[^"]*"|\d+', "", self.message.splitlines()[0])[:60]

    def __str__(self) -> str:
        return f"the {'optimised' if self.optimize else 'plain'} build: {self.message}"


def objection(case: Case, worker: Worker, optimize: bool) -> str | None:
    runs = worker.run(Job(case.model().SerializeToString(), case.feeds, case.target, case.threads, optimize))
    if isinstance(runs, str):
        return runs
    for name in case.outputs:
        for run, expected in enumerate(case.expected):
            if fault := expected[name].objection_to(runs[run][name]):
                return f'wrong result: in run {run}, "{name}" {fault}'
            if len({repeated[name].tobytes() for repeated in runs[run :: len(case.feeds)]}) > 1:
                return f'wrong result: "{name}" changes when run {run} is repeated'
    return None


def failures_of(case: Case, worker: Worker, builds: Sequence[bool] = (False, True)) -> list[Failure]:
    messages = {optimize: objection(case, worker, optimize) for optimize in builds}
    return [Failure(optimize, message) for optimize, message in messages.items() if message]
