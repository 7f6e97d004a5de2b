"""Compares a case's outputs with ONNX Runtime's.

It takes the largest difference, since a mean would hide a wrong border among a million right elements.
"""

import math
from collections.abc import Sequence

import numpy as np

from models.common import ZooError
from models.inputs import Array

TOLERANCE = 1e-3
FLOAT16_TOLERANCE = 1e-2


def check_shapes(actual: Sequence[Array], expected: Sequence[Array]) -> None:
    ours, theirs = (
        ", ".join(f"{array.dtype}{list(array.shape)}" for array in outputs) for outputs in (actual, expected)
    )
    if ours != theirs:
        raise ZooError(f"wrong result: the outputs are {ours}, but ONNX Runtime gives {theirs}")


def check_values(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """Returns the largest error of any output, or raises a ZooError about the first wrong one."""
    errors = []
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        errors.append(_error(ours, theirs))
        tolerance = FLOAT16_TOLERANCE if theirs.dtype == np.float16 else TOLERANCE
        limit = tolerance if np.issubdtype(theirs.dtype, np.floating) else 0
        if not errors[-1] <= limit:
            raise ZooError(
                f"wrong result: output {index} differs from ONNX Runtime's by {errors[-1]:.1e} "
                f"of its largest value, and the limit is {limit:g}"
            )
    return max(errors)


def _error(actual: Array, expected: Array) -> float:
    if np.array_equal(actual, expected):
        return 0
    wanted = expected.astype(np.float64)
    largest = float(np.abs(wanted).max())
    return float(np.abs(actual - wanted).max()) / largest if largest else math.inf
