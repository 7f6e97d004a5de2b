"""What ONNX Runtime keeps for a whole process: providers, logging, the seed and telemetry."""

import logging
from dataclasses import dataclass
from typing import Any

from ingot import _core
from ingot._options import random_keys
from ingot._session.providers import CPU_PROVIDER, CUDA_PROVIDER, has_gpu

_WARNING_SEVERITY = 2
logger = logging.getLogger("ingot")


@dataclass
class _Settings:
    least_severity: int = _WARNING_SEVERITY
    seed: int | None = None


_settings = _Settings()


def get_available_providers() -> list[str]:
    return get_all_providers() if has_gpu() else [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    return [CUDA_PROVIDER, CPU_PROVIDER]


def get_device() -> str:
    return "GPU" if has_gpu() else "CPU"


def get_version_string() -> str:
    return _core.version


def get_build_info() -> str:
    return f"Ingot {_core.version}, for {_core.describe_target('native')}"


def print_debug_info() -> None:
    print(get_build_info())


def has_collective_ops() -> bool:
    return False


def set_seed(seed: int) -> None:
    """In the sessions that are made from now on, random operators that have no seed repeat too."""
    _settings.seed = seed


def new_random_keys() -> _core.RandomKeys:
    return random_keys(_settings.seed)


def set_default_logger_severity(severity: int) -> None:
    """With 3 or more, sessions log no warnings to the logger "ingot"."""
    _settings.least_severity = severity


def log_warning(message: str, least_severity: int) -> None:
    """`least_severity` is a session's, where a negative one stands for the default."""
    if (least_severity if least_severity >= 0 else _settings.least_severity) <= _WARNING_SEVERITY:
        logger.warning(message)


def set_default_logger_verbosity(verbosity: int) -> None:
    """Changes nothing, since only warnings and errors are logged."""


def disable_telemetry_events() -> None:
    """Changes nothing, since Ingot has no telemetry."""


def enable_telemetry_events() -> None:
    """Changes nothing, since Ingot has no telemetry."""


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    """Changes nothing, since each session has its own threads."""


def create_and_register_allocator(memory_info: object, arena_config: object) -> None:
    """Changes nothing, since each session has its own memory."""


def create_and_register_allocator_v2(
    provider_type: str, memory_info: object, provider_options: object, arena_config: object
) -> None:
    """Changes nothing, since each session has its own memory."""


def preload_dlls(*arguments: Any, **options: Any) -> None:
    """Changes nothing, since a session does without cuBLAS if that is not on the library path."""
