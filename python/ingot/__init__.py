"""Ingot compiles ONNX models to native code, and runs them.

exe = ingot.compile("model.onnx")
outputs = ingot.VirtualMachine(exe).run({"x": array})
"""

from ingot import graph, tir
from ingot._check import CheckReport, check
from ingot._compile import compile
from ingot._core import Cancelled, Error, InternalError, ScheduleError
from ingot._core import version as __version__
from ingot._executable import Executable, Parameter, inspect, load
from ingot._key_value_cache import KeyValueCache
from ingot._machine import Latency, VirtualMachine
from ingot._profile import Profile
from ingot._report import Report
from ingot._session import InferenceSession, ModelMetadata, NodeArg, get_available_providers, get_device
from ingot._session_binding import IOBinding, OrtValue
from ingot._session_options import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_default_logger_severity,
)
from ingot._tensor import Tensor
from ingot._tune import tune

__all__ = [
    "Cancelled",
    "CheckReport",
    "Error",
    "Executable",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InternalError",
    "KeyValueCache",
    "Latency",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "Parameter",
    "Profile",
    "Report",
    "RunOptions",
    "ScheduleError",
    "SessionOptions",
    "Tensor",
    "VirtualMachine",
    "__version__",
    "check",
    "compile",
    "get_available_providers",
    "get_device",
    "graph",
    "inspect",
    "load",
    "set_default_logger_severity",
    "tir",
    "tune",
]

# Tracebacks and pickles then have the names that users write, and not those of private modules.
for _name in __all__:
    if callable(_public := globals()[_name]):
        _public.__module__ = __name__
