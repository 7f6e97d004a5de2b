"""The machines and threads on which a session runs, of which there are only so many."""

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

from ingot import _core
from ingot._executable import Executable
from ingot._session.providers import Gpu

Poll: TypeAlias = Callable[[], None] | None
# After so many runs in a row that needed no spare, the rush is over.
_RUNS_TO_KEEP_SPARES = 16
_POLL_SECONDS = 0.05


def most_spares() -> int:
    """More runs than CPUs gain nothing, but a few keep a long run from holding up the rest."""
    return max(3, _core.available_cpus())


class Variant:
    """One compilation of a session's model, and the machine that has the session's threads."""

    def __init__(
        self, executable: Executable, threads: int, random_keys: _core.RandomKeys, gpu: Gpu | None
    ) -> None:
        self.executable = executable._native
        self.inputs = {each.name: each for each in self.executable.inputs("main")}
        self.outputs = {each.name: each for each in self.executable.outputs("main")}
        self.random_keys = random_keys
        self.is_on_host = gpu is None
        self._gpu_index = gpu.index if gpu else 0
        self.machine = self.new_machine(threads)
        self.is_busy = threading.Lock()

    def new_machine(self, threads: int) -> _core.VirtualMachine:
        return _core.VirtualMachine(
            self.executable, threads, self._gpu_index, not self.is_on_host, self.random_keys
        )


class Machines:
    """Runs variants for any number of callers at once.

    A caller who finds a variant's own machine busy works alone on a spare, so that no more threads run than
    in ONNX Runtime. With no spare left, it waits.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._room = threading.Semaphore(most_spares())
        self._idle: deque[tuple[Variant, _core.VirtualMachine]] = deque()
        self._runs_without_spare = 0

    def run(self, variant: Variant, inputs: dict[str, Any], poll: Poll) -> dict[str, Any]:
        while not variant.is_busy.acquire(blocking=False):
            if self._room.acquire(timeout=_POLL_SECONDS):
                try:
                    return self._run_on_spare(variant, inputs, poll)
                finally:
                    self._room.release()
            if poll:
                poll()
        try:
            if self._idle:
                self._age_spares()
            return variant.machine.run(inputs, "main", variant.is_on_host, poll)
        finally:
            variant.is_busy.release()

    def _run_on_spare(self, variant: Variant, inputs: dict[str, Any], poll: Poll) -> dict[str, Any]:
        machine = self._take_spare(variant)
        try:
            return machine.run(inputs, "main", variant.is_on_host, poll)
        finally:
            with self._lock:
                self._runs_without_spare = 0
                self._idle.append((variant, machine))

    def _take_spare(self, variant: Variant) -> _core.VirtualMachine:
        with self._lock:
            for spare in reversed(self._idle):
                if spare[0] is variant:
                    self._idle.remove(spare)
                    return spare[1]
            if self._idle:
                self._idle.popleft()  # That of another variant makes way.
        return variant.new_machine(1)

    def _age_spares(self) -> None:
        with self._lock:
            self._runs_without_spare += 1
            if self._runs_without_spare >= _RUNS_TO_KEEP_SPARES:
                self._idle.clear()


class Background:
    """The threads of `run_async`, one for each machine. They start when needed, and end with the session."""

    def __init__(self) -> None:
        # By process, since the child of a fork has none of its parent's threads.
        self._pools: dict[int, ThreadPoolExecutor] = {}

    def submit(self, work: Callable[[], None]) -> None:
        if (process := os.getpid()) not in self._pools:
            self._pools.setdefault(process, ThreadPoolExecutor(1 + most_spares(), "ingot-async"))
        self._pools[process].submit(work)
