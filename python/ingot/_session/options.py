"""ONNX Runtime's option classes."""

import copy
import enum
import operator
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

import numpy as np

from ingot import _core
from ingot._cache import default_directory
from ingot._session.errors import InvalidArgument
from ingot._types import AnyPath, Array

DATA_FOLDER_ENTRY = "session.model_external_initializers_file_folder_path"
# The entries that would change what a model computes, each with the value that does not. The others choose
# among ONNX Runtime's own ways to compute it, or permit an approximation, which Ingot need not make.
NEUTRAL_ENTRIES = {"session.set_denormal_as_zero": "0", "session.gqa_value_layout": "BNSH"}


class HasArray(Protocol):
    """An OrtValue, ours or ONNX Runtime's."""

    def numpy(self) -> Array: ...


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    intra_op_num_threads: int = 0
    log_severity_level: int = -1

    # Ingot's own.
    cache_directory: AnyPath | None = field(default_factory=default_directory)
    """Where compiled models are kept, or None. Weights from memory are kept only if you set it."""
    cache_limit_bytes: int = _core.ArtifactCache.default_limit_bytes()
    tuning_database: AnyPath | None = None
    precision: str = "float32"
    """With "fast", products are about as accurate as tf32, where that gains speed."""

    # Each of these gets a warning, since the file that it asks for is not written.
    enable_profiling: bool = False
    optimized_model_filepath: str = ""

    # These steer machinery that Ingot does not have, and change nothing.
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_verbosity_level: int = 0
    logid: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"

    _dims: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _denotations: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _initializers: dict[str, Array] = field(default_factory=dict, init=False, repr=False, compare=False)
    # Those of the initializers that the model must have.
    _external_names: set[str] = field(default_factory=set, init=False, repr=False)
    _providers: list[tuple[str, Mapping[str, str]]] = field(default_factory=list, init=False, repr=False)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Fixes a symbolic size. A name that the model lacks is ignored."""
        self._dims[name] = operator.index(size)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Fixes the size of the axes that stand for such a thing as "DATA_BATCH"."""
        self._denotations[denotation] = operator.index(size)

    def add_initializer(self, name: str, value: HasArray | Array) -> None:
        """Replaces an initializer, if the model has it, with a value of its type and shape."""
        if name in self._initializers:
            raise InvalidArgument(f'the options have a value for initializer "{name}" already')
        self._initializers[name] = value if isinstance(value, np.ndarray) else value.numpy()

    def add_external_initializers(self, names: Sequence[str], values: Sequence[HasArray | Array]) -> None:
        """The same, but the model must have these. The files that it names for them need not exist."""
        if len(names) != len(values):
            raise InvalidArgument(f"there are {len(names)} names of initializers, but {len(values)} values")
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)
        self._external_names.update(names)

    def add_external_initializers_from_files_in_memory(self, *files: Any) -> NoReturn:
        raise InvalidArgument(
            "add_external_initializers_from_files_in_memory is not supported: "
            "give each tensor to add_external_initializers"
        )

    def register_custom_ops_library(self, path: AnyPath) -> NoReturn:
        raise InvalidArgument(f'register_custom_ops_library: Ingot cannot run the operators of "{path}"')

    def add_provider(self, name: str, options: Mapping[str, str]) -> None:
        self._providers.append((name, dict(options)))

    def has_providers(self) -> bool:
        return bool(self._providers)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)


@dataclass(slots=True, kw_only=True)
class RunOptions:
    terminate: bool = False
    """Set it, from any thread, to end the runs that were given these options."""

    # These steer machinery that Ingot does not have, and change nothing. Nor do the entries.
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False

    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: object) -> NoReturn:
        raise InvalidArgument("add_active_adapter is not supported: feed the adapter's parameters as inputs")


def _entry(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f'the options have no entry "{key}"')
    return entries[key]


def copy_of(options: SessionOptions) -> SessionOptions:
    """What is done to the options later does not reach it. The initializers' arrays are shared."""
    return copy.deepcopy(options, {id(array): array for array in options._initializers.values()})


def require_honoured(options: SessionOptions, declaration: _core.Declaration) -> None:
    """Refuses the entries that would change results."""
    for key, neutral in NEUTRAL_ENTRIES.items():
        if (value := options._entries.get(key, neutral)) != neutral:
            raise InvalidArgument(f'the entry "{key}" is "{value}", and Ingot supports only "{neutral}"')
    # Without a file beside the model, the import refuses its external data anyway.
    if options._entries.get(DATA_FOLDER_ENTRY) and declaration.data_files:
        raise InvalidArgument(f'the entry "{DATA_FOLDER_ENTRY}" is not supported: data lies beside its model')


def warn_of_unwritten_files(options: SessionOptions) -> None:
    """For the session to call. The warnings point at the user's call of that."""
    for name, instead in [
        ("enable_profiling", "`ingot profile`, or VirtualMachine.profile"),
        ("optimized_model_filepath", "`ingot compile`, or Executable.save"),
    ]:
        if getattr(options, name):
            warnings.warn(f"{name} is ignored: use {instead}", stacklevel=3)
