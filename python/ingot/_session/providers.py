"""Which processor a session runs on, by ONNX Runtime's list of providers."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ingot import _core
from ingot._session.errors import InvalidArgument

CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"
Provider: TypeAlias = str | tuple[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Gpu:
    index: int
    target: str
    has_cublas: bool
    tf32: bool

    def options(self) -> dict[str, str]:
        return {"device_id": str(self.index), "use_tf32": str(int(self.tf32))}


def has_gpu() -> bool:
    try:
        return bool(_core.gpu_target(0))
    except _core.Error:
        return False


def choose_gpu(
    providers: Sequence[Provider] | None, provider_options: Sequence[Mapping[str, Any]] | None
) -> Gpu | None:
    """The first provider that is available wins. None stands for the CPU."""
    if isinstance(providers, str):
        raise _core.Error("providers must be a list of names")
    for position, provider in enumerate(providers or []):
        name, options = (provider, {}) if isinstance(provider, str) else provider
        if provider_options and position < len(provider_options):
            options = {**provider_options[position], **options}
        if name == CPU_PROVIDER:
            break
        reason = "Ingot does not have it"
        if name == CUDA_PROVIDER:
            index, tf32 = _number(options, "device_id"), bool(_number(options, "use_tf32"))
            if _number(options, "user_compute_stream"):
                raise InvalidArgument("user_compute_stream is not supported: a session has its own streams")
            try:
                target = _core.gpu_target(index)
                return Gpu(index, target, _core.has_cublas(), tf32 and target != "cuda:sm_75")
            except _core.Error as error:
                reason = str(error)
        warnings.warn(f'the provider "{name}" is not available, so the next is used: {reason}', stacklevel=3)
    return None


def _number(options: Mapping[str, Any], name: str) -> int:
    text = str(options.get(name, 0))
    text = {"True": "1", "False": "0"}.get(text, text)
    if not text.isdecimal() or (name == "device_id" and int(text) > 9999):
        raise InvalidArgument(f'the option {name} of {CUDA_PROVIDER} cannot be "{text}"')
    return int(text)
