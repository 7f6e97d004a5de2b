"""ONNX Runtime's wrappers for tensors that are bound to a session ahead of its runs."""

import copy
import ctypes
import math
from collections.abc import Iterable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from ingot import _core
from ingot._session.devices import gpu_of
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


def _memory_at(
    address: int, gpu: int | None, element_type: ElementType, shape: Sequence[int]
) -> Array | Tensor:
    """The caller's memory, which the caller keeps alive."""
    dtype = _dtype_of(element_type)
    if min(shape, default=0) < 0:
        raise InvalidArgument(f"a buffer cannot have the shape {list(shape)}")
    if (size := math.prod(shape) * dtype.itemsize) == 0:
        return _placed(np.empty(shape, dtype), gpu)
    if not address:
        raise InvalidArgument("the address of a buffer is null")
    if gpu is not None:
        return Tensor(_core.tensor_at(address, gpu, Tensor(np.empty(0, dtype)), list(shape)))
    return np.frombuffer(memoryview((ctypes.c_byte * size).from_address(address)), dtype).reshape(shape)


def _gpu_under(value: object) -> int | None:
    return (
        int(value.device.partition(":")[2]) if isinstance(value, Tensor) and value.device != "host" else None
    )


def wait_for(values: Iterable[object]) -> None:
    """Waits for other libraries' work on the GPUs of these values."""
    for gpu in {gpu for value in values if (gpu := _gpu_under(value)) is not None}:
        _core.wait_for_gpu(gpu)


def _placed(value: Array | Tensor, gpu: int | None) -> Array | Tensor:
    """An array on the host, or a tensor on a GPU."""
    if gpu is not None:
        return Tensor(value).to(f"cuda:{gpu}")
    return value.numpy() if isinstance(value, Tensor) else value


class OrtValue:
    """An array or a tensor on a GPU, whose elements it shares.

    From a run, it may be a sequence or an absent optional.
    """

    def __init__(self, value: Array | Tensor | list[Array] | None) -> None:
        self._value = value

    @property
    def _tensor(self) -> Array | Tensor:
        if self._value is None or isinstance(self._value, list):
            raise InvalidArgument("this OrtValue is no tensor")
        return self._value

    @property
    def _dtype(self) -> np.dtype[Any]:
        dtype = self._tensor.dtype
        return numpy_dtype(dtype) if isinstance(dtype, str) else dtype

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        return cls(_placed(np.asarray(numpy_obj, order="C"), gpu_of(device_type, device_id)))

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
        return cls.ortvalue_from_numpy(np.zeros(shape, _dtype_of(element_type)), device_type, device_id)

    @classmethod
    def from_dlpack(cls, data: SupportsDLPack) -> Self:
        tensor = Tensor(data)
        return cls(_placed(tensor, _gpu_under(tensor)))

    def numpy(self) -> Array:
        wait_for([self._value])
        return self._tensor.numpy() if isinstance(self._tensor, Tensor) else self._tensor

    def shape(self) -> list[int]:
        return list(self._tensor.shape)

    def data_type(self) -> str:
        if isinstance(self._value, list) and self._value:
            return type_text(self._value[0].dtype.name, is_sequence=True)
        return type_text(self._dtype.name)

    def element_type(self) -> int:
        if self._dtype.kind == "O":
            return _ONNX_STRING
        for number, name in _ONNX_TYPES.items():
            if name == self._dtype.name:
                return number
        raise InvalidArgument(f"an array of {self._dtype} is not laid out as any of ONNX's types")

    def data_ptr(self) -> int:
        return (
            _core.address_of(self._tensor) if isinstance(self._tensor, Tensor) else self._tensor.ctypes.data
        )

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self._tensor.shape) * self._dtype.itemsize

    def device_name(self) -> str:
        return "cuda" if isinstance(self._value, Tensor) else "cpu"

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray | Tensor)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def update_inplace(self, data: "Array | OrtValue") -> None:
        source = contents_of(data)
        wait_for([self._value, source])
        if isinstance(self._tensor, Tensor):
            _core.copy_into(self._tensor, Tensor(source))
        else:
            np.copyto(self._tensor, _placed(source, None), casting="equiv")

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return Tensor(self._tensor).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return Tensor(self._tensor).__dlpack_device__()


def contents_of(value: Any) -> Any:
    """What a run takes for an OrtValue, ours or ONNX Runtime's, or for an array."""
    if isinstance(value, OrtValue):
        return value._value
    return value if isinstance(value, np.ndarray | Tensor) else value.numpy()


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    for source, destination in zip(src, dst, strict=True):
        destination.update_inplace(source)


class IOBinding:
    """Inputs and outputs for `InferenceSession.run_with_iobinding`."""

    def __init__(self, session: object = None) -> None:
        self._inputs: dict[str, Array | Tensor] = {}
        # Where each output is to go: into a value, into a new tensor on a GPU, or with None into a new array.
        self._destinations: dict[str, OrtValue | int | None] = {}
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
        self._inputs[name] = _memory_at(buffer_ptr, gpu_of(device_type, device_id), element_type, shape)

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
        gpu = gpu_of(device_type, device_id)
        if buffer_ptr is None:
            self._destinations[name] = gpu
        elif element_type is None or shape is None:
            raise InvalidArgument("an output that is bound to an address needs an element type and a shape")
        else:
            self._destinations[name] = OrtValue(_memory_at(buffer_ptr, gpu, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._destinations[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        """Before the first run, those that are bound to memory."""
        return list(self._outputs) or [
            value for value in self._destinations.values() if isinstance(value, OrtValue)
        ]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            value.numpy() if value.device_name() == "cuda" else copy.deepcopy(contents_of(value))
            for value in self._outputs
        ]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._destinations.clear()
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """Each run does this too."""
        outputs = [contents_of(value) for value in self._destinations.values() if isinstance(value, OrtValue)]
        wait_for([*self._inputs.values(), *outputs])

    def synchronize_outputs(self) -> None:
        """A run has finished when it returns."""

    def _outputs_on_gpus(self) -> set[str]:
        return {
            name
            for name, value in self._destinations.items()
            if isinstance(value, int) or (value is not None and value.device_name() == "cuda")
        }

    def _deliver(self, results: list[Any]) -> None:
        outputs = []
        for (name, destination), array in zip(self._destinations.items(), results, strict=True):
            result = OrtValue(array)
            if isinstance(destination, int) and result.is_tensor():
                result = OrtValue(_placed(array, destination))
            if isinstance(destination, OrtValue):
                if (destination.data_type(), destination.shape()) != (result.data_type(), result.shape()):
                    raise InvalidArgument(
                        f'output "{name}" is {result.data_type()} {result.shape()}, '
                        f"but is bound to {destination.data_type()} {destination.shape()}"
                    )
                destination.update_inplace(array)
                result = destination
            outputs.append(result)
        self._outputs = outputs


# ONNX Runtime has this beneath its IOBinding, and packages name it in annotations.
SessionIOBinding = IOBinding
