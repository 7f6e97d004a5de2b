"""ONNX Runtime's wrappers for tensors that are bound to a session ahead of its runs."""

import copy
import ctypes
import math
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from ingot._session.devices import require_cpu
from ingot._session.errors import InvalidArgument
from ingot._session.values import numpy_dtype, type_text
from ingot._tensor import Tensor
from ingot._types import Array, SupportsDLPack

# A NumPy dtype, or ONNX's number for one.
ElementType: TypeAlias = npt.DTypeLike | int
_ONNX_TYPES = {
    1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 9: "bool",
    10: "float16", 11: "float64", 12: "uint32", 13: "uint64", 16: "bfloat16", 17: "float8_e4m3fn",
    18: "float8_e4m3fnuz", 19: "float8_e5m2", 20: "float8_e5m2fnuz", 24: "float8_e8m0fnu",
}  # fmt: skip
# It is not among those, since no memory of the caller's can be taken for strings.
_ONNX_STRING = 8


def _dtype_of(element_type: ElementType) -> np.dtype[Any]:
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    if element_type not in _ONNX_TYPES:
        raise InvalidArgument(f"ONNX's element type {element_type} cannot be bound")
    return numpy_dtype(_ONNX_TYPES[element_type])


def _array_at(address: int, element_type: ElementType, shape: Sequence[int]) -> Array:
    """The caller's memory, which the caller keeps alive."""
    dtype = _dtype_of(element_type)
    if min(shape, default=0) < 0:
        raise InvalidArgument(f"a buffer cannot have the shape {list(shape)}")
    if (size := math.prod(shape) * dtype.itemsize) == 0:
        return np.empty(shape, dtype)
    if not address:
        raise InvalidArgument("the address of a buffer is null")
    return np.frombuffer(memoryview((ctypes.c_byte * size).from_address(address)), dtype).reshape(shape)


class OrtValue:
    """An array, whose elements it shares. From a run, it may be a sequence or an absent optional."""

    def __init__(self, value: Array | list[Array] | None) -> None:
        self._value = value

    @property
    def _array(self) -> Array:
        if self._value is None or isinstance(self._value, list):
            raise InvalidArgument("this OrtValue is no tensor")
        return self._value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        require_cpu(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, onnx_element_type: int) -> Self:
        """Takes the bits of the elements for those of another type."""
        dtype = _dtype_of(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise InvalidArgument(f"elements of {data.dtype} cannot be taken for {dtype}")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: object = None,
    ) -> Self:
        return cls.ortvalue_from_numpy(np.zeros(shape, _dtype_of(element_type)), device_type)

    @classmethod
    def from_dlpack(cls, data: SupportsDLPack) -> Self:
        return cls(Tensor(data).numpy())

    def numpy(self) -> Array:
        return self._array

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        if isinstance(self._value, list) and self._value:
            return type_text(self._value[0].dtype.name, is_sequence=True)
        return type_text(self._array.dtype.name)

    def element_type(self) -> int:
        if self._array.dtype == object:
            return _ONNX_STRING
        for number, name in _ONNX_TYPES.items():
            if name == self._array.dtype.name:
                return number
        raise InvalidArgument(f"an array of {self._array.dtype} is not laid out as any of ONNX's types")

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def update_inplace(self, data: "Array | OrtValue") -> None:
        np.copyto(self._array, contents_of(data), casting="equiv")

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return Tensor(self._array).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return Tensor(self._array).__dlpack_device__()


def contents_of(value: Any) -> Any:
    """What a run takes for an OrtValue, ours or ONNX Runtime's, or for an array."""
    if isinstance(value, OrtValue):
        return value._value
    return value if isinstance(value, np.ndarray) else value.numpy()


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    for source, destination in zip(src, dst, strict=True):
        destination.update_inplace(source)


class IOBinding:
    """Inputs and outputs for `InferenceSession.run_with_iobinding`."""

    def __init__(self, session: object = None) -> None:
        self._inputs: dict[str, Array] = {}
        # Where each output is to go, or None for a new array.
        self._destinations: dict[str, OrtValue | None] = {}
        self._outputs: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """Each run reads the row-major elements at that address, which must last as long as the binding."""
        require_cpu(device_type)
        self._inputs[name] = _array_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = contents_of(ortvalue)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Each run writes to that address. With none, it makes a new array."""
        require_cpu(device_type)
        if buffer_ptr is None:
            self._destinations[name] = None
        elif element_type is None or shape is None:
            raise InvalidArgument("an output that is bound to an address needs an element type and a shape")
        else:
            self._destinations[name] = OrtValue(_array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._destinations[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        """Before the first run, those that are bound to memory."""
        return list(self._outputs) or [value for value in self._destinations.values() if value is not None]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [copy.deepcopy(contents_of(value)) for value in self._outputs]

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
                    raise InvalidArgument(
                        f'output "{name}" is {result.data_type()} {result.shape()}, '
                        f"but is bound to {destination.data_type()} {destination.shape()}"
                    )
                destination.update_inplace(array)
            outputs.append(destination or result)
        self._outputs = outputs


# ONNX Runtime has this beneath its IOBinding, and packages name it in annotations.
SessionIOBinding = IOBinding
