"""The files from which `measure` takes a case's inputs and its expected output.

Full-size tensors would not fit in the pack. An input is a pattern that repeats, and the output is folded into
sums, to which every element adds. The lengths are primes, so that no stride is in step with them.
"""

import numpy as np

PATTERN_LENGTH = 7919
FOLDED_LENGTH = 16381


def exact_pattern(random):
    """Floats that even bf16 holds exactly."""
    return random.integers(-64, 65, PATTERN_LENGTH) / 64


def write_input(folder, index, pattern, shape):
    np.save(folder / f"pattern_{index}.npy", pattern)
    np.save(folder / f"shape_{index}.npy", np.array(shape, np.int64))


def write_expected(folder, output, tolerance):
    length = min(output.size, FOLDED_LENGTH)
    whole, rest = np.split(output.ravel(), [output.size - output.size % length])
    sums = whole.reshape(-1, length).sum(0, dtype=np.float64)
    sums[: rest.size] += rest
    np.save(folder / "expected.npy", sums)
    np.save(folder / "expected_shape.npy", np.array(output.shape, np.int64))
    np.save(folder / "tolerance.npy", float(tolerance))
