"""A stand-in for ONNX Runtime's InferenceSession."""

import copy
import threading
import warnings
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from ingot import _core
from ingot._cache import ArtifactCache
from ingot._compile import compile
from ingot._executable import Executable
from ingot._session_binding import IOBinding, OrtValue
from ingot._session_options import RunOptions, SessionOptions
from ingot._session_values import flatten, shape_of, type_text, unflatten
from ingot._types import Array, OnnxModel, input_dict, native_path, path_or_bytes

Provider: TypeAlias = str | tuple[str, Mapping[str, Any]]
_CPU = "CPUExecutionProvider"
# Each has threads and memory of its own.
_MOST_SHAPES_LOADED = 16


def get_available_providers() -> list[str]:
    return [_CPU]


def get_device() -> str:
    return "CPU"


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class _Machines:
    """Runs an executable for any number of callers at once.

    One machine has the session's threads. A caller who finds it busy works alone on a spare, so that no more
    threads run than in ONNX Runtime.
    """

    def __init__(self, executable: Executable, threads: int) -> None:
        self._executable = executable._native
        self.inputs = {each.name: each for each in self._executable.inputs("main")}
        self.outputs = {each.name: each for each in self._executable.outputs("main")}
        self._main = _core.VirtualMachine(self._executable, threads, 0, False)
        self._idle = deque([self._main])

    def run(self, inputs: dict[str, Any], poll: Callable[[], None] | None) -> dict[str, Array]:
        try:
            machine = self._idle.pop()
        except IndexError:
            machine = _core.VirtualMachine(self._executable, 1, 0, False)
        try:
            return machine.run(inputs, "main", True, poll)
        finally:
            (self._idle.append if machine is self._main else self._idle.appendleft)(machine)


class InferenceSession:
    """Takes the place of ONNX Runtime's. It compiles the model, or finds it in a cache on disk.

    A model with an input of unknown rank is compiled when it runs, once for each shape of that input.
    """

    def __init__(
        self,
        path_or_bytes: OnnxModel,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **_: Any,
    ) -> None:
        self._options = _own_options(sess_options)
        self.set_providers(providers)
        self._source = _source_of(path_or_bytes)
        if isinstance(self._source, bytes):
            self._declaration = _core.declaration_of_bytes(self._source)
        else:
            self._declaration = _core.declaration_of_file(native_path(self._source))
        inputs = self._declaration.inputs
        self._output_names = [each.name for each in self._declaration.outputs]
        self._symbols = {size for each in inputs for size in each.shape or [] if isinstance(size, str)} - {""}
        self._dims = {name: size for name, size in self._options._dims.items() if name in self._symbols}
        self._composites = [each for each in inputs if each.is_sequence or each.is_optional]
        self._unranked = [each for each in inputs if each.shape is None and not each.is_sequence]
        self._by_shapes: dict[tuple[tuple[int, ...], ...], _Machines] = {}
        self._machines = None
        if not self._unranked:
            self._machines = self._prepare({})
            self._source = b""  # It can be large.

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Returns the outputs of these names, or with None all of them."""
        machines = self._machines or self._machines_for(input_feed)
        inputs = (
            flatten(input_feed, self._composites, machines.inputs)
            if self._composites
            else input_dict(input_feed)
        )
        declared = self._output_names
        for name in output_names or ():
            if name not in declared:
                raise _core.Error(f'the model has no output "{name}"; its outputs: {", ".join(declared)}')
        tensors = machines.run(inputs, None if run_options is None else _watch(run_options))
        if len(tensors) > len(declared):
            return [unflatten(tensors, name, declared) for name in output_names or declared]
        return [tensors[name] for name in output_names or declared]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on another thread, which then calls `callback(outputs, user_data, error_message)`."""
        feed = input_dict(input_feed)

        def work() -> None:
            try:
                outputs, message = self.run(output_names, feed, run_options), ""
            except Exception as error:
                outputs, message = [], str(error) or type(error).__name__
            callback(outputs, user_data, message)

        threading.Thread(target=work).start()

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: value.numpy() for name, value in input_dict_ort_values.items()}
        return [OrtValue(array) for array in self.run(output_names, feed, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding()

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if not iobinding._destinations:
            raise _core.Error("no output is bound")
        iobinding._deliver(self.run(list(iobinding._destinations), iobinding._inputs, run_options))

    def get_inputs(self) -> list[NodeArg]:
        return [self._describe(each, {}) for each in self._declaration.inputs]

    def get_outputs(self) -> list[NodeArg]:
        compiled = self._machines.outputs if self._machines else {}
        return [self._describe(each, compiled) for each in self._declaration.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none: an initializer is compiled in, even if the model also lists it as an input."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        model = self._declaration
        return ModelMetadata(
            model.producer_name,
            model.graph_name,
            model.domain,
            model.description,
            model.graph_description,
            model.version,
            model.metadata,
        )

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [_CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_CPU: {}}

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        if isinstance(providers, str):
            raise _core.Error("providers must be a list of names")
        for provider in providers or []:
            if (name := provider if isinstance(provider, str) else provider[0]) != _CPU:
                warnings.warn(f'the provider "{name}" is not available, so the CPU is used', stacklevel=2)

    def disable_fallback(self) -> None:
        """Changes nothing, since there is one provider."""

    def enable_fallback(self) -> None:
        """Changes nothing, since there is one provider."""

    def _describe(
        self, declared: _core.DeclaredParameter, compiled: Mapping[str, _core.Parameter]
    ) -> NodeArg:
        """What the model declares, with its gaps filled from what the compiler inferred."""
        shape: list[int | str | None] = [
            self._dims.get(size, size or None) if isinstance(size, str) else size
            for size in declared.shape or []
        ]
        inferred = compiled.get(declared.name)
        if declared.is_sequence:
            shape = []
        elif inferred is not None:
            if len(shape) != len(inferred.shape):
                shape = [None] * len(inferred.shape)
            for axis, size in enumerate(inferred.shape):
                if isinstance(size, int) or (shape[axis] is None and size in self._symbols):
                    shape[axis] = size
        dtype = declared.dtype or (inferred.dtype if inferred else "undefined")
        return NodeArg(declared.name, type_text(dtype, declared.is_sequence, declared.is_optional), shape)

    def _machines_for(self, feed: Mapping[str, Any]) -> _Machines:
        shapes = {each.name: shape_of(feed, each) for each in self._unranked}
        key = tuple(shapes.values())
        if (machines := self._by_shapes.get(key)) is None:
            self._by_shapes[key] = machines = self._prepare(shapes)
            for oldest in list(self._by_shapes)[:-_MOST_SHAPES_LOADED]:
                self._by_shapes.pop(oldest, None)
        return machines

    def _prepare(self, shapes: Mapping[str, Sequence[int]]) -> _Machines:
        options = self._options
        database = options.tuning_database
        # The number of threads reaches the compiler only to choose among a database's records.
        threads = (options.intra_op_num_threads or _core.available_cpus()) if database else 0

        def build() -> Executable:
            return compile(self._source, shapes=shapes, dims=self._dims, database=database, threads=threads)

        if not options.cache_directory:
            return _Machines(build(), options.intra_op_num_threads)
        data_files = self._declaration.data_files
        sources = [self._source, *data_files.values()]
        if database:
            sources.append(Path(database))
        settings = [_core.describe_target("native"), shapes, self._dims, threads, list(data_files)]
        cache = ArtifactCache(Path(options.cache_directory), options.cache_limit_bytes)
        return _Machines(cache.provide(sources, settings, build), options.intra_op_num_threads)


def _source_of(model: OnnxModel) -> Path | bytes:
    source = path_or_bytes(model)
    return source if isinstance(source, bytes) else Path(source).absolute()


def _own_options(given: SessionOptions | None) -> SessionOptions:
    if given is None:
        return SessionOptions()
    # A program that changes only the line that makes its session passes ONNX Runtime's own options.
    options = (
        copy.deepcopy(given)
        if isinstance(given, SessionOptions)
        else SessionOptions(intra_op_num_threads=given.intra_op_num_threads)
    )
    if given.enable_profiling:
        warnings.warn(
            "enable_profiling is ignored: use `ingot profile`, or VirtualMachine.profile", stacklevel=3
        )
    if given.optimized_model_filepath:
        warnings.warn(
            "optimized_model_filepath is ignored: use `ingot compile`, or Executable.save", stacklevel=3
        )
    return options


def _watch(options: RunOptions) -> Callable[[], None]:
    def poll() -> None:
        if options.terminate:
            raise _core.Cancelled("the run was ended, since `terminate` is set in its options")

    poll()
    return poll
