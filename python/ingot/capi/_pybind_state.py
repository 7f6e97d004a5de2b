"""ONNX Runtime's other name for its extension module."""

from ingot.capi.onnxruntime_pybind11_state import *  # noqa: F403
