"""A stand-in for ONNX Runtime's InferenceSession."""

import contextlib
import os
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ingot import _core
from ingot._session.binding import ElementType, IOBinding, OrtValue, contents_of, wait_for
from ingot._session.devices import CPU_MEMORY, OrtMemoryInfo
from ingot._session.environment import logger
from ingot._session.errors import InvalidArgument, Terminated
from ingot._session.foreign_options import AdapterDetector, is_foreign, read_session_options
from ingot._session.machines import Background
from ingot._session.options import (
    RunOptions,
    SessionOptions,
    copy_of,
    require_honoured,
    warn_of_unwritten_files,
)
from ingot._session.providers import CPU_PROVIDER, CUDA_PROVIDER, Gpu, Provider, choose_gpu
from ingot._session.source import ModelSource, SourceChangedError
from ingot._session.values import type_text, unflatten
from ingot._session.variants import Variants
from ingot._tensor import Tensor
from ingot._types import OnnxModel, input_dict, path_or_bytes

# A model that is replaced while a session is being made is read again, so many times.
_MOST_REREADS = 2
# The only axis that an artifact lists for an output whose rank depends on the run.
_ANY_AXES = "..."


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


class InferenceSession:
    """Takes the place of ONNX Runtime's. It compiles the model, or finds it in a cache on disk.

    A feed that ONNX Runtime would take, but that does not fit what the model declares, compiles a variant.
    """

    def __init__(
        self,
        path_or_bytes: OnnxModel,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **_: Any,
    ) -> None:
        own = [] if sess_options is None or is_foreign(sess_options) else sess_options._providers
        self._open(
            _path_or_bytes(path_or_bytes), sess_options, choose_gpu(providers or own, provider_options)
        )
        warn_of_unwritten_files(self._sess_options)
        self._background = Background()
        self._adapters = AdapterDetector() if self._declaration.defaulted_inputs else None
        # Private in ONNX Runtime too, but packages read them.
        self._model_path = os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None

    def _open(self, model: Path | bytes, given: SessionOptions | None, gpu: Gpu | None) -> None:
        for _attempt in range(_MOST_REREADS):
            with contextlib.suppress(SourceChangedError):
                self._prepare(ModelSource(model), given, gpu)
                break
        else:
            self._prepare(ModelSource(model), given, gpu)
        self._file = model if isinstance(model, Path) else None
        self._providers = self.get_providers()

    def _prepare(self, source: ModelSource, given: SessionOptions | None, gpu: Gpu | None) -> None:
        if is_foreign(given):
            options = read_session_options(given, source)
        else:
            options = copy_of(given or SessionOptions())
            require_honoured(options, source.declaration)
        self._sess_options = options
        self._declaration = source.declaration
        self._output_names = [each.name for each in self._declaration.outputs]
        shapes = [each.shape or [] for each in self._declaration.inputs]
        self._symbols = {size for shape in shapes for size in shape if isinstance(size, str)} - {""}
        self._dims = {name: size for name, size in options._dims.items() if name in self._symbols}
        self._variants = Variants(source, copy_of(options), gpu)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Returns the outputs of these names, or with None all of them."""
        return self._run(output_names, input_feed, run_options, ())

    def _run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None,
        left_on_device: Container[str],
    ) -> list[Any]:
        declared = self._output_names
        for name in output_names or ():
            if name not in declared:
                raise InvalidArgument(f'the model has no output "{name}"; its outputs: {", ".join(declared)}')
        if self._adapters and is_foreign(run_options):
            self._adapters.refuse_adapters(run_options)
        tensors = self._variants.run(
            input_dict(input_feed), None if run_options is None else _watch(run_options)
        )
        if self._variants.gpu:
            # Sequences, maps and optionals have several tensors, and are put together on the host.
            parts = {name.rpartition(".")[0] for name in tensors.keys() - declared}
            wanted = output_names or declared
            tensors = {
                name: Tensor(x) if name in left_on_device and name not in parts else Tensor(x).numpy()
                for name, x in tensors.items()
                if name in wanted or name not in declared
            }
            return [unflatten(tensors, name, declared) for name in wanted]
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
        """Runs on a thread of a pool, which then calls `callback(outputs, user_data, error_message)`."""
        names, feed = list(output_names or ()), input_dict(input_feed)

        def work() -> None:
            try:
                outputs, message = self.run(names, feed, run_options), ""
            except Exception as error:
                outputs, message = [], str(error) or type(error).__name__
            try:
                callback(outputs, user_data, message)
            except Exception:
                logger.exception("the callback of run_async has failed")

        self._background.submit(work)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: contents_of(value) for name, value in input_dict_ort_values.items()}
        wait_for(feed.values())
        return [OrtValue(array) for array in self.run(output_names, self._reachable(feed), run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def create_ortvalue_from_shape_and_type(
        self,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str,
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        return OrtValue.ortvalue_from_shape_and_type(shape, element_type, device_type, device_id)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if not iobinding._destinations:
            raise InvalidArgument("no output is bound")
        iobinding.synchronize_inputs()
        inputs = self._reachable(iobinding._inputs)
        iobinding._deliver(
            self._run(list(iobinding._destinations), inputs, run_options, iobinding._outputs_on_gpus())
        )

    def _reachable(self, feed: Mapping[str, Any]) -> Mapping[str, Any]:
        """A session on the CPU takes values on a GPU too."""
        if self._variants.gpu:
            return feed
        return {name: x.numpy() if isinstance(x, Tensor) else x for name, x in feed.items()}

    def get_inputs(self) -> list[NodeArg]:
        return [self._describe(each, {}) for each in self._variants.inputs.required]

    def get_outputs(self) -> list[NodeArg]:
        compiled = self._variants.declared.outputs if self._variants.declared else {}
        return [self._describe(each, compiled) for each in self._declaration.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have an initializer. The first run that feeds one compiles a variant."""
        return [self._describe(each, {}) for each in self._variants.inputs.defaulted]

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [CPU_MEMORY] * len(self._declaration.inputs)

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [CPU_MEMORY] * len(self._output_names)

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
        return self._sess_options

    def end_profiling(self) -> str:
        """The name of the profile's file, which is empty since a session writes none."""
        return ""

    def get_profiling_start_time_ns(self) -> int:
        return 0

    def get_providers(self) -> list[str]:
        return list(self.get_provider_options())

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        gpu = self._variants.gpu
        return ({CUDA_PROVIDER: gpu.options()} if gpu else {}) | {CPU_PROVIDER: {}}

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """To move to another processor, the session reads its file again."""
        if (gpu := choose_gpu(providers, provider_options)) == self._variants.gpu:
            return
        if self._file is None:
            raise InvalidArgument(
                "a session keeps no copy of a model's bytes, so give it the providers when you make it"
            )
        self._open(self._file, self._sess_options, gpu)

    def disable_fallback(self) -> None:
        """Changes nothing, since a run never moves to another provider."""

    def enable_fallback(self) -> None:
        """Changes nothing, since a run never moves to another provider."""

    def _describe(
        self, declared: _core.DeclaredParameter, compiled: Mapping[str, _core.Parameter]
    ) -> NodeArg:
        """What the model declares, with its gaps filled from what the compiler inferred."""
        shape: list[int | str | None] = [
            self._dims.get(size, size or None) if isinstance(size, str) else size
            for size in declared.shape or []
        ]
        inferred = compiled.get(declared.name)
        if declared.is_sequence or declared.key_dtype:
            shape = []
        elif inferred is not None and list(inferred.shape) != [_ANY_AXES]:
            if len(shape) != len(inferred.shape):
                shape = [None] * len(inferred.shape)
            for axis, size in enumerate(inferred.shape):
                if isinstance(size, int) or (shape[axis] is None and size in self._symbols):
                    shape[axis] = size
        dtype = declared.dtype or (inferred.dtype if inferred else "undefined")
        text = type_text(dtype, declared.is_sequence, declared.is_optional, declared.key_dtype)
        return NodeArg(declared.name, text, shape)


def _path_or_bytes(model: OnnxModel) -> Path | bytes:
    source = path_or_bytes(model)
    return source if isinstance(source, bytes) else Path(source).absolute()


def _watch(options: RunOptions) -> Callable[[], None]:
    def poll() -> None:
        if options.terminate:
            raise Terminated("the run was ended, since `terminate` is set in its options")

    poll()
    return poll
