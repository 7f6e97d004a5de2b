"""ONNX Runtime's descriptions of devices and their memory."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from ingot._session.errors import InvalidArgument

_NVIDIA = 0x10DE


def gpu_of(device_type: str, device_id: int) -> int | None:
    """None for the host."""
    if device_type not in ("cpu", "cuda", "gpu"):
        raise InvalidArgument(f'a session binds only memory on "cpu" and "cuda", not "{device_type}"')
    return None if device_type == "cpu" else device_id


@dataclass(frozen=True)
class OrtDevice:
    _gpu: int | None = None

    @classmethod
    def make(cls, ort_device_name: str, device_id: int, vendor_id: int = -1) -> Self:
        return cls(gpu_of(ort_device_name, device_id))

    def device_id(self) -> int:
        return self._gpu or 0

    def device_type(self) -> int:
        return 0 if self._gpu is None else 1

    def device_vendor_id(self) -> int:
        return 0 if self._gpu is None else _NVIDIA


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


CPU_MEMORY = OrtMemoryInfo("Cpu", OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, OrtMemType.DEFAULT)


class OrtArenaCfg:
    """Changes nothing, since Ingot has no arenas to set up."""

    def __init__(self, *settings: int | Mapping[str, int]) -> None:
        pass
