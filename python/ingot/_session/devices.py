"""ONNX Runtime's descriptions of devices and their memory. A session has only the CPU."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from ingot._session.errors import InvalidArgument


def require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise InvalidArgument(
            f'a session binds only arrays on "cpu": for "{device_type}", use a VirtualMachine'
        )


class OrtDevice:
    @classmethod
    def make(cls, ort_device_name: str, device_id: int, vendor_id: int = -1) -> Self:
        require_cpu(ort_device_name)
        return cls()

    def device_id(self) -> int:
        return 0

    def device_type(self) -> int:
        return 0

    def device_vendor_id(self) -> int:
        return 0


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
