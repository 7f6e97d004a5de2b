"""Ingot inside ONNX Runtime, as an execution provider. `python -m ingot.provider` runs a program with it."""

import threading
from pathlib import Path
from typing import Any

from ingot._core import Error
from ingot._session.foreign_options import initializers_model
from ingot.provider._preference import NAME, prefer_ingot

__all__ = ["enable", "get_ep_name", "get_ep_names", "get_library_path", "register"]

# The first in which `providers` can name a plugin.
_OLDEST_ONNXRUNTIME = (1, 25)
_registering = threading.Lock()


def get_library_path() -> str:
    """The library to register with ONNX Runtime, in any language."""
    path = Path(__file__).parents[1] / "lib" / "libingot_provider.so"
    if not path.exists():
        raise Error("Ingot was built without its provider, as ONNX Runtime's headers could not be had")
    return str(path)


def get_ep_name() -> str:
    return NAME


def get_ep_names() -> list[str]:
    """The names of all providers in the library, which ONNX Runtime asks a plugin's package to give."""
    return [NAME]


def register() -> None:
    """Lets a session name the provider in `providers`. A second call does nothing."""
    import onnxruntime

    if tuple(int(part) for part in onnxruntime.__version__.split(".")[:2]) < _OLDEST_ONNXRUNTIME:
        raise Error(f"ingot.provider needs ONNX Runtime 1.25 or later, and this is {onnxruntime.__version__}")
    with _registering:
        if all(device.ep_name != NAME for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(NAME, get_library_path())


def enable(**options: Any) -> None:
    """From now on, every new `onnxruntime.InferenceSession` that would run on the CPU prefers Ingot.

    The keywords are the provider's options. They replace those of an earlier call.
    """
    import onnxruntime

    register()
    if options:  # A session would only print what is wrong with them, and go on without Ingot.
        try:
            onnxruntime.InferenceSession(
                initializers_model(["none"]), None, [(NAME, options)], enable_fallback=0
            )
        except RuntimeError as error:
            raise Error(str(error).strip().rpartition(" : FAIL : ")[2]) from None
    prefer_ingot(options, register)
