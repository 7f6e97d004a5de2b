"""What ONNX Runtime has written in Python."""

from ingot._session import InferenceSession
from ingot._session_binding import IOBinding, OrtValue, copy_tensors
from ingot._session_devices import OrtDevice

Session = InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtDevice", "OrtValue", "Session", "copy_tensors"]
