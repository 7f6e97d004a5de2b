"""ONNX Runtime's wrappers for tensors that are bound to a session ahead of its runs."""

from typing import Any, Self

import numpy as np
import numpy.typing as npt

from ingot import _core
from ingot._session_values import type_text
from ingot._tensor import Tensor
from ingot._types import Array, SupportsDLPack


def _require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise _core.Error(f'a session binds only arrays on "cpu": for "{device_type}", use a VirtualMachine')


class OrtValue:
    """An array, whose elements it shares."""

    def __init__(self, array: Array) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0) -> Self:
        _require_cpu(device_type)
        return cls(numpy_obj)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: list[int], element_type: npt.DTypeLike, device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        return cls.ortvalue_from_numpy(np.zeros(shape, element_type), device_type)

    @classmethod
    def from_dlpack(cls, data: SupportsDLPack) -> Self:
        return cls(Tensor(data).numpy())

    def numpy(self) -> Array:
        return self._array

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return type_text(self._array.dtype.name)

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return True

    def update_inplace(self, array: Array) -> None:
        np.copyto(self._array, array, casting="equiv")

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return Tensor(self._array).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return Tensor(self._array).__dlpack_device__()


class IOBinding:
    """Inputs and outputs for `InferenceSession.run_with_iobinding`."""

    def __init__(self) -> None:
        self._inputs: dict[str, Array] = {}
        # Where each output is to go, or None for a new array.
        self._destinations: dict[str, OrtValue | None] = {}
        self._outputs: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue.numpy()

    def bind_output(self, name: str, device_type: str = "cpu", device_id: int = 0) -> None:
        _require_cpu(device_type)
        self._destinations[name] = None

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._destinations[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        return list(self._outputs)

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [value.numpy().copy() for value in self._outputs]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._destinations.clear()
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """There is never anything to wait for."""

    def synchronize_outputs(self) -> None:
        """There is never anything to wait for."""

    def _deliver(self, arrays: list[Array]) -> None:
        outputs = []
        for (name, destination), array in zip(self._destinations.items(), arrays, strict=True):
            result = OrtValue(array)
            if destination is not None:
                if (destination.data_type(), destination.shape()) != (result.data_type(), result.shape()):
                    raise _core.Error(
                        f'output "{name}" is {result.data_type()} {result.shape()}, '
                        f"but is bound to {destination.data_type()} {destination.shape()}"
                    )
                destination.update_inplace(array)
            outputs.append(destination or result)
        self._outputs = outputs
