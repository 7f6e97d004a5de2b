"""Tensor programs and their schedules. See docs/internals/tir.md and docs/internals/schedule-primitives.md.

Loops, blocks and buffers go by the names in the printed program. An expression is an integer, or text such as
"n // 8 * 8".
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ingot import _core
from ingot._core import in_quotes, spelled
from ingot._machine import Latency
from ingot._options import compile_options
from ingot._types import AnyPath, native_path

__all__ = ["Program", "Schedule", "Trial", "parse", "read"]

Expression: TypeAlias = int | str


class Program:
    """A tensor program, from `parse` or `read`. `str` gives its text."""

    def __init__(self, native: _core.Program) -> None:
        self._native = native

    @property
    def name(self) -> str:
        return self._native.name

    @property
    def sizes(self) -> list[str]:
        return self._native.sizes

    def specialize(self, /, **sizes: int) -> "Program":
        """The program with constants in place of these sizes."""
        return Program(self._native.specialize(sizes))

    def __str__(self) -> str:
        return self._native.text()

    def __reduce__(self) -> tuple[Any, ...]:
        return parse, (str(self),)


def parse(text: str, function: str | None = None, *, file_name: str = "<text>") -> Program:
    """Reads a program's text. `function` picks one, if the text holds several."""
    return _choose(_core.parse_programs(text, file_name), function, file_name)


def read(path: AnyPath, function: str | None = None) -> Program:
    return _choose(_core.read_programs(native_path(path)), function, path)


def _choose(natives: list[_core.Program], function: str | None, source: AnyPath) -> Program:
    programs = {program.name: program for program in natives}
    if function is None and len(programs) == 1:
        [function] = programs
    if function not in programs:
        raise _core.Error(f"choose a function of {source}: it holds {', '.join(programs) or 'none'}")
    return Program(programs[function])


@dataclass(frozen=True)
class Trial:
    """How a schedule fared. `latency` is None where it could only be checked."""

    latency: Latency | None
    threads: int
    operations: float

    @property
    def gigaflops(self) -> float | None:
        return self.operations / self.latency.median_ms / 1e6 if self.latency else None


def _listed(items: Iterable[Expression]) -> str:
    return f"[{', '.join(map(str, items))}]"


class Schedule:
    """Transforms a program step by step without changing what it computes.

    A step that is refused raises ScheduleError and changes nothing. `seed` is for the sampling primitives.
    """

    def __init__(self, program: Program, seed: int = 0) -> None:
        if not isinstance(program, Program):
            raise TypeError(f"expected a Program from tir.parse or tir.read, not {type(program).__name__}")
        self._native = _core.Workbench(program._native, seed)

    @property
    def program(self) -> Program:
        """The program as it now stands."""
        return Program(self._native.program())

    @property
    def trace(self) -> str:
        """The steps so far, as a script."""
        return self.show("trace")

    def __str__(self) -> str:
        return self.show()

    def show(self, stage: str = "scheduled", target: str = "native") -> str:
        """The text of a stage, as in `ingot tir --print`: "original", "lowered", "assembly" and so on."""
        return self._native.show(stage, target)

    def run(
        self,
        sizes: Mapping[str, int] | None = None,
        *,
        target: str = "native",
        objects: Iterable[AnyPath] = (),
        threads: int = 0,
        runs: int | None = None,
        min_time: float | None = None,
    ) -> Trial:
        """Runs the program on random inputs, checks it against the unscheduled one, and times it."""
        repetition = _core.BenchmarkOptions(runs, min_time, self.program.name)
        trial = self._native.run(compile_options(target, objects=objects), sizes or {}, threads, repetition)
        latency = Latency._from_native(trial.latency) if trial.latency else None
        return Trial(latency, trial.threads, trial.operations)

    def apply(self, script: str, file_name: str = "<schedule>") -> None:
        """Applies the steps of a script or a trace: all, or if one fails, none."""
        self._native.apply(script, file_name)

    def apply_rules(self, target: str = "native") -> None:
        """Applies the steps that the compiler would choose."""
        self._native.apply_rules(target)

    # Queries.

    def blocks(self) -> list[str]:
        return self._native.blocks()

    def loops(self, block: str) -> list[str]:
        """The loops around a block, outermost first."""
        return self._native.loops(block)

    def producers(self, block: str) -> list[str]:
        return self._native.producers(block)

    def consumers(self, block: str) -> list[str]:
        return self._native.consumers(block)

    # Loops.

    def split(
        self, loop: str, factor: Expression, tail: Literal["guard", "peel"] = "guard"
    ) -> tuple[str, str]:
        outer, inner = self._step("split", spelled(loop), factor, tail)
        return outer, inner

    def fuse(self, *loops: str) -> str:
        return self._step("fuse", *map(spelled, loops))[0]

    def reorder(self, *loops: str) -> None:
        self._step("reorder", *map(spelled, loops))

    def partition(self, loop: str, point: Expression) -> tuple[str, str]:
        head, tail = self._step("partition", spelled(loop), point)
        return head, tail

    def parallel(self, loop: str) -> None:
        self._step("parallel", spelled(loop))

    def vectorize(self, loop: str) -> None:
        self._step("vectorize", spelled(loop))

    def unroll(self, loop: str) -> None:
        self._step("unroll", spelled(loop))

    def bind(self, loop: str, thread: str) -> None:
        self._step("bind", spelled(loop), in_quotes(thread))

    def prefetch(self, loop: str, buffer: str, indices: Sequence[Expression]) -> None:
        self._step("prefetch", spelled(loop), spelled(buffer), _listed(indices))

    def pipeline(self, loop: str, stages: int) -> None:
        self._step("pipeline", spelled(loop), stages)

    def annotate(self, loop: str, key: str, value: str) -> None:
        self._step("annotate", spelled(loop), spelled(key), in_quotes(value))

    # Blocks and memory.

    def annotate_block(self, block: str, key: str, value: str) -> None:
        self._step("annotate_block", spelled(block), spelled(key), in_quotes(value))

    def compute_at(self, block: str, loop: str) -> None:
        self._step("compute_at", spelled(block), spelled(loop))

    def reverse_compute_at(self, block: str, loop: str) -> None:
        self._step("reverse_compute_at", spelled(block), spelled(loop))

    def compute_inline(self, block: str) -> None:
        self._step("compute_inline", spelled(block))

    def reverse_compute_inline(self, block: str) -> None:
        self._step("reverse_compute_inline", spelled(block))

    def cache_read(self, block: str, buffer: str, scope: str) -> str:
        return self._step("cache_read", spelled(block), spelled(buffer), in_quotes(scope))[0]

    def cache_write(self, block: str, scope: str) -> str:
        return self._step("cache_write", spelled(block), in_quotes(scope))[0]

    def set_scope(self, block: str, scope: str) -> None:
        self._step("set_scope", spelled(block), in_quotes(scope))

    def storage_align(self, block: str, dimension: int, factor: int, offset: int) -> None:
        self._step("storage_align", spelled(block), dimension, factor, offset)

    def transform_layout(self, buffer: str, indices: Sequence[str], positions: Sequence[Expression]) -> None:
        self._step("transform_layout", spelled(buffer), _listed(indices), _listed(positions))

    def pad_axis(self, block: str, axis: int, multiple: int) -> None:
        self._step("pad_axis", spelled(block), axis, multiple)

    # Reductions and tiles.

    def decompose_reduction(self, block: str, loop: str) -> str:
        return self._step("decompose_reduction", spelled(block), spelled(loop))[0]

    def rfactor(self, loop: str) -> str:
        return self._step("rfactor", spelled(loop))[0]

    def blockize(self, loop: str) -> str:
        return self._step("blockize", spelled(loop))[0]

    def tensorize(self, loop: str, intrinsic: str, declaration: str) -> str:
        """`declaration` is a text that declares the intrinsic of that name."""
        script = f"{declaration}\ntensorize({spelled(loop)}, {spelled(intrinsic)})"
        return self._native.apply(script, "<intrinsic>")[0]

    # Sampling. The results are names, for use in later expressions.

    def sample_tiles(self, loop: str, count: int, largest_innermost: int) -> list[str]:
        return self._step("sample_tiles", spelled(loop), count, largest_innermost)

    def sample_choice(self, candidates: Sequence[int]) -> str:
        return self._step("sample_choice", _listed(candidates))[0]

    def _step(self, primitive: str, *arguments: Expression) -> list[str]:
        return self._native.apply(f"{primitive}({', '.join(map(str, arguments))})", "<schedule>")
