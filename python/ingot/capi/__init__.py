"""The modules under `onnxruntime.capi` that packages import from.

They define nothing. With `sys.modules["onnxruntime"] = ingot`, Python runs each again under its other name,
and a class must be the same under both.
"""

from . import _pybind_state, onnxruntime_inference_collection, onnxruntime_pybind11_state

__all__ = ["_pybind_state", "onnxruntime_inference_collection", "onnxruntime_pybind11_state"]
