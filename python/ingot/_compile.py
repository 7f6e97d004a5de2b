from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from ingot import _core, graph, tir
from ingot._executable import Executable
from ingot._options import compile_options
from ingot._types import AnyPath, OnnxModel, native_path, path_or_bytes

HandWritten: TypeAlias = graph.Function | tir.Program | tir.Schedule
Source: TypeAlias = OnnxModel | HandWritten | Sequence[HandWritten]


def compile(
    model: Source,
    target: str = "native",
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    dims: Mapping[str, int] | None = None,
    untie: Iterable[str] = (),
    database: AnyPath | None = None,
    threads: int = 0,
    dump_directory: AnyPath | None = None,
    optimize: bool = True,
    objects: Iterable[AnyPath] = (),
    cublas: bool = True,
    tf32: bool = False,
    precision: str = "float32",
    max_error: float | None = None,
    samples: Iterable[Mapping[str, Any]] = (),
    progress: Callable[[str, int, int], None] | None = None,
) -> Executable:
    """Compiles an ONNX model (a path, bytes or a ModelProto), or what `ingot.graph` or `ingot.tir` made.

    Args:
        model: A list of graphs, programs or schedules gives a function for each.
        target: As for `ingot compile`: "native", "x86-64-v3", "aarch64", "cuda:sm_80" and so on.
        shapes: Fixes the shapes of an ONNX model's inputs.
        dims: Fixes an ONNX model's symbolic sizes.
        untie: Names of an ONNX model's symbolic sizes whose axes may differ.
        database: A file of tuning records to follow.
        threads: How many those must have been measured on. 0 means one for each CPU of this machine.
        dump_directory: Each stage is written there as text.
        optimize: With False, there is no rewriting, fusion or scheduling.
        objects: Object files with the C functions that hand-written programs call.
        cublas: For CUDA, whether large matrix products go to cuBLAS.
        tf32: For CUDA, whether products of float32 may round their operands to tf32.
        precision: With "fast", products are about as accurate as tf32, where that gains speed.
        max_error: Chooses the fastest precisions that keep each output's relative L2 error within this.
        samples: Real inputs for that, each a dict as a machine runs. The model is timed on `threads`.
        progress: Is told the stage, and how many of its steps are done out of how many, on any thread.
    """
    options = compile_options(
        target,
        shapes=shapes,
        dims=dims,
        objects=objects,
        database=database,
        threads=threads,
        cublas=cublas,
        tf32=tf32,
        precision=precision,
    )
    options.max_error = max_error
    _add_samples(options, samples)
    options.untied = {untie} if isinstance(untie, str) else set(untie)
    options.dump_directory = native_path(dump_directory or "")
    options.optimize = optimize
    if progress is not None:
        options.progress = progress
    return Executable(native_model(model, options).compile(options))


def _add_samples(options: _core.CompileOptions, samples: Iterable[Mapping[str, Any]]) -> None:
    for index, sample in enumerate(samples):
        if not isinstance(sample, Mapping):
            raise TypeError(
                f"samples is a list of dicts of inputs by name, but it has a {type(sample).__name__}"
            )
        try:
            options.add_sample(dict(sample))
        except _core.Error as error:
            raise _core.Error(f"sample {index}: {error}") from None


def native_model(model: Source, options: _core.CompileOptions) -> _core.Model:
    if isinstance(model, HandWritten):
        return _hand_written([model], options)
    if isinstance(model, Sequence) and not isinstance(model, str | bytes | bytearray | memoryview):
        return _hand_written(model, options)
    source = path_or_bytes(model)
    if isinstance(source, bytes):
        return _core.Model.from_bytes(source)
    return _core.Model.from_file(native_path(source))


def _hand_written(parts: Sequence[HandWritten], options: _core.CompileOptions) -> _core.Model:
    if options.shapes or options.dims or options.untied:
        raise _core.Error(
            "untie, shapes and dims concern ONNX models; to fix a program's sizes, specialize it"
        )
    graphs = [part._native for part in parts if isinstance(part, graph.Function)]
    programs = [part._native for part in parts if isinstance(part, tir.Program)]
    scheduled = [part.program._native for part in parts if isinstance(part, tir.Schedule)]
    if not parts or len(parts) not in (len(graphs), len(programs), len(scheduled)):
        raise TypeError(
            "a list to compile holds only graphs, only programs or only schedules, and at least one"
        )
    if graphs:
        return _core.Model.from_graphs(graphs)
    return _core.Model.from_programs(programs or scheduled, bool(scheduled))
