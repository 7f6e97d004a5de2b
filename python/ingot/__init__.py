"""Ingot compiles ONNX models to native code, and runs them.

exe = ingot.compile("model.onnx")
outputs = ingot.VirtualMachine(exe).run({"x": array})
"""

from ingot import capi, graph, provider, tir
from ingot._check import CheckReport, check
from ingot._compile import compile
from ingot._core import Cancelled, Error, InternalError, ScheduleError
from ingot._core import version as __version__
from ingot._custom import CustomNode, register_host_function, register_host_operator, register_operator
from ingot._executable import Executable, Parameter, inspect, load
from ingot._key_value_cache import KeyValueCache
from ingot._machine import Latency, VirtualMachine
from ingot._profile import Profile
from ingot._report import Report
from ingot._session.binding import IOBinding, OrtValue, SessionIOBinding, copy_tensors
from ingot._session.devices import OrtAllocatorType, OrtArenaCfg, OrtDevice, OrtMemoryInfo, OrtMemType
from ingot._session.environment import (
    create_and_register_allocator,
    create_and_register_allocator_v2,
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_build_info,
    get_device,
    get_version_string,
    has_collective_ops,
    preload_dlls,
    print_debug_info,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from ingot._session.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from ingot._session.session import InferenceSession, ModelMetadata, NodeArg
from ingot._tensor import Tensor
from ingot._tune import tune

__all__ = [
    "Cancelled",
    "CheckReport",
    "CustomNode",
    "Error",
    "Executable",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InternalError",
    "KeyValueCache",
    "Latency",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "Parameter",
    "Profile",
    "Report",
    "RunOptions",
    "ScheduleError",
    "SessionIOBinding",
    "SessionOptions",
    "Tensor",
    "VirtualMachine",
    "__version__",
    "capi",
    "check",
    "compile",
    "copy_tensors",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "graph",
    "has_collective_ops",
    "inspect",
    "load",
    "preload_dlls",
    "print_debug_info",
    "provider",
    "register_host_function",
    "register_host_operator",
    "register_operator",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
    "tir",
    "tune",
]


# Tracebacks and pickles then have the names that users write, and not those of private modules.
for _name in __all__:
    if callable(_public := globals()[_name]):
        _public.__module__ = __name__
