"""Compiles and runs models in another process, so that a crash or a hang is a result like any other."""

import multiprocessing
import os
import signal
import sys
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Self

from tests.conftest import BUILD


@dataclass(frozen=True)
class Job:
    model: bytes
    feeds: list[dict[str, Any]]
    target: str
    threads: int
    optimize: bool


def serve(connection: Connection) -> None:
    sys.path.insert(0, str(BUILD / "python"))
    import ingot

    while True:
        job = connection.recv()
        try:
            os.environ["INGOT_GUARD_PAGES"] = "1"
            executable = ingot.compile(job.model, job.target, optimize=job.optimize)
            guarded = ingot.VirtualMachine(executable, job.threads)
            runs = [guarded.run(feed) for feed in job.feeds]
            del os.environ["INGOT_GUARD_PAGES"]
            # Each run of the second round finds in its buffers what another left there.
            machine = ingot.VirtualMachine(executable, job.threads)
            connection.send(runs + [machine.run(feed) for feed in job.feeds * 2])
        except Exception as error:
            connection.send(f"{type(error).__name__}: {error}")


class Worker:
    def __init__(self, patience: float = 60) -> None:
        self.patience = patience
        self.process: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def run(self, job: Job) -> list[dict[str, Any]] | str:
        """Gives the outputs of three rounds, the first with guard pages, or says what went wrong."""
        if self.process is None:
            self.start()
        self.connection.send(job)
        if not self.connection.poll(self.patience):
            self.stop()
            return f"hang: no answer in {self.patience} s"
        try:
            answer: list[dict[str, Any]] | str = self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            status = self.process.exitcode
            self.stop()
            return f"crash: {signal.Signals(-status).name if status < 0 else f'exit status {status}'}"
        return answer

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, other_end = context.Pipe()
        self.process = context.Process(target=serve, args=[other_end], daemon=True)
        self.process.start()
        other_end.close()

    def stop(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.connection.close()
            self.process = None
