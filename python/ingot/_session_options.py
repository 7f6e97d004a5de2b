"""ONNX Runtime's option classes."""

import enum
from dataclasses import dataclass, field

from ingot._cache import default_directory
from ingot._types import AnyPath


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    intra_op_num_threads: int = 0

    # Ingot's own.
    cache_directory: AnyPath | None = field(default_factory=default_directory)
    """Where compiled models are kept. None turns the cache off."""
    cache_limit_bytes: int = 10 * 2**30
    tuning_database: AnyPath | None = None

    # Each of these gets a warning, since the file that it asks for is not written.
    enable_profiling: bool = False
    optimized_model_filepath: str = ""

    # These steer machinery that Ingot does not have, and change nothing.
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"

    _dims: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Fixes a symbolic size. A name that the model lacks is ignored."""
        self._dims[name] = size

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f'the options have no entry "{key}"')
        return self._entries[key]


@dataclass(slots=True, kw_only=True)
class RunOptions:
    terminate: bool = False
    """Set it, from any thread, to end the runs that were given these options."""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False


def set_default_logger_severity(severity: int) -> None:
    """Changes nothing, since Ingot keeps no log."""
