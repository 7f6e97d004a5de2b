"""What ONNX Runtime has written in Python."""

from ingot._session.binding import IOBinding, OrtValue, copy_tensors
from ingot._session.devices import OrtDevice
from ingot._session.session import InferenceSession

Session = InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtDevice", "OrtValue", "Session", "copy_tensors"]
