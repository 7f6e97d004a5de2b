import re
from typing import Any

import numpy as np
import numpy.typing as npt

from ingot import _core
from ingot._types import Array, TensorLike


class Tensor(_core.Tensor):
    """A dense array on the host or a GPU. It speaks DLPack, also for types that NumPy cannot pass on.

    It shares the elements of `data` if they are row-major and writable, and otherwise copies them.
    """

    def __init__(self, data: TensorLike | _core.Tensor) -> None:
        super().__init__(data)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(_core.shape_of(self))

    def to(self, device: str) -> "Tensor":
        """The tensor on "host" or such as "cuda:0". Nothing is copied if it is there already."""
        if device in ("host", "cpu"):
            return Tensor(_core.moved(self, None))
        if match := re.fullmatch(r"cuda(?::(\d{1,4}))?", device):
            return Tensor(_core.moved(self, int(match[1] or 0)))
        raise _core.Error(f'a device is "host" or such as "cuda:0", not "{device}"')

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        if options.pop("copy", None):
            return Tensor(self.numpy().copy()).to(self.device).__dlpack__(**options)
        return _core.export_dlpack(self, options.get("stream")).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, index = _core.export_dlpack(self, stream=-1).__dlpack_device__()  # -1 waits for nothing.
        return kind, index

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (self.numpy(),)

    def __repr__(self) -> str:
        return f"<ingot.Tensor {self.dtype}{list(self.shape)} on {self.device}>"
