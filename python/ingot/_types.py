"""The kinds of argument that several modules take."""

import os
from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy.typing as npt

from ingot._core import Error

Array: TypeAlias = npt.NDArray[Any]
AnyPath: TypeAlias = str | os.PathLike[str]


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


@runtime_checkable
class ModelProto(Protocol):
    """Stands for `onnx.ModelProto`, since that package need not be installed."""

    def SerializeToString(self) -> bytes: ...  # noqa: N802


TensorLike: TypeAlias = npt.ArrayLike | SupportsDLPack
Inputs: TypeAlias = Mapping[str, TensorLike]
OnnxModel: TypeAlias = AnyPath | bytes | bytearray | memoryview | ModelProto


def input_dict(inputs: Inputs | None) -> dict[str, TensorLike]:
    if type(inputs) is dict or isinstance(inputs, Mapping):  # The first test is far quicker.
        return dict(inputs)
    if inputs is None:
        return {}
    raise TypeError(f"inputs are given as a dict of names and arrays, not as {type(inputs).__name__}")


def native_path(path: AnyPath) -> str:
    """The text that the extension turns into the bytes of this path, whatever the locale."""
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise Error("a path cannot hold a zero byte")
    return encoded.decode("utf-8", "surrogateescape")


def path_or_bytes(model: OnnxModel) -> str | bytes:
    if isinstance(model, str | os.PathLike):
        return os.fsdecode(model)
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if isinstance(model, ModelProto):
        return model.SerializeToString()
    raise TypeError(f"a model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}")
