"""What the oracle knows of a tensor: for each element, an interval that any correct result lies in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

F16, BF16, F32, F64 = FLOATS = [np.dtype(t) for t in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)]
SHORT_FLOATS = [F16, BF16]
"""Between nodes these are held in float32. They are rounded by a Cast, and as outputs."""


class UndecidedError(Exception):
    """The specification, or rounding, leaves the result open. Such a graph can test nothing."""


def require(condition: ArrayLike, doubt: str) -> None:
    if not np.all(condition):
        raise UndecidedError(doubt)


def distance(first: Array, second: Array) -> Array:
    """Zero between equal infinities and between NaNs, and not finite between those and anything else."""
    first, second = first.astype(F64, copy=False), second.astype(F64, copy=False)
    with np.errstate(invalid="ignore"):
        return np.where((first == second) | (np.isnan(first) & np.isnan(second)), 0, abs(first - second))


@dataclass(frozen=True)
class Estimate:
    dtype: DType
    value: Array
    """Floats of every width are held in float64, unrounded."""
    radius: Array
    widened_from: frozenset[DType] = frozenset()
    """The short floats that its elements may have been picked from."""

    @classmethod
    def exactly(cls, array: Array) -> Self:
        return cls(array.dtype, array.astype(F64) if array.dtype in FLOATS else array, np.zeros(array.shape))

    @cached_property
    def is_exact(self) -> bool:
        return not self.radius.any()

    def rounded(self) -> Array:
        return self.value.astype(self.dtype)

    def moved(self, direction: Array | int) -> Array:
        """The upper end of each interval where the direction is 1, and the lower where it is -1."""
        if self.is_exact:
            return self.value
        ends = self.value.astype(F64, copy=False) + direction * self.radius
        if self.dtype in FLOATS:
            return np.asarray(ends)
        limits = ml_dtypes.iinfo(self.dtype)
        return np.asarray(np.clip(ends, limits.min, limits.max)).astype(self.dtype)

    def rounded_ends(self) -> tuple[Array, Array]:
        """The ends of each interval, rounded to the dtype."""
        with np.errstate(all="ignore"):
            low, high = (self.moved(end).astype(self.dtype).astype(F64) for end in (-1, 1))
        return low, high

    def objection_to(self, actual: Array) -> str | None:
        """Says how a result is wrong, if it is."""
        if (actual.dtype, actual.shape) != (self.dtype, self.value.shape):
            return f"is {actual.dtype}{list(actual.shape)}, not {self.dtype}{list(self.value.shape)}"
        if self.dtype.kind in "iu" and self.is_exact:
            is_wrong = actual != self.value  # They may have more bits than a float64.
        elif self.dtype in SHORT_FLOATS:
            (low, high), wide = self.rounded_ends(), actual.astype(F64)
            is_wrong = ~(((low <= wide) & (wide <= high)) | (np.isnan(wide) & np.isnan(low)))
        else:
            is_wrong = ~(distance(actual, self.value) <= self.radius)
        if not is_wrong.any():
            return None
        at = tuple(np.argwhere(is_wrong)[0].tolist())
        return (
            f"has {is_wrong.sum()} of {actual.size} elements wrong: "
            f"at {list(at)} it is {actual[at]}, not {self.value[at]} ± {self.radius[at]:.2g}"
        )
