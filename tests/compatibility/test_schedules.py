"""Programs and schedules, as people wrote them and as earlier releases printed them, still mean the same."""

import numpy as np
import pytest

import ingot as package
from tests.compatibility.formats import folders

pytestmark = pytest.mark.parametrize("folder", folders("schedule"), ids=lambda folder: folder.name)

generator = np.random.default_rng(0)
X, W, BIAS = (generator.standard_normal(shape, np.float32) for shape in [(7, 12), (12, 16), 16])
CASES = {
    "dense": ({"x": X, "w": W, "bias": BIAS}, {"y": np.maximum(X / 2 @ W + BIAS, 0)}),
    "sums": ({"x": X}, {"across": X.sum(1), "down": (X * X).sum(0)}),
}


def run(schedule, inputs):
    return package.VirtualMachine(package.compile(schedule), threads=1).run(inputs)


@pytest.mark.parametrize("name", CASES)
def test_a_schedule_its_trace_and_its_result(folder, name):
    inputs, expected = CASES[name]
    written, traced = (
        package.tir.Schedule(package.tir.read(folder / "programs.tir", name)) for _ in range(2)
    )
    written.apply((folder / f"{name}.schedule").read_text())
    traced.apply((folder / f"{name}.trace").read_text())
    printed = package.tir.Schedule(package.tir.read(folder / f"{name}.scheduled.tir"))
    assert str(written) == str(traced)
    for schedule in (written, printed):
        outputs = run(schedule, inputs)
        for output, array in expected.items():
            np.testing.assert_allclose(outputs[output], array, atol=1e-5)


def test_a_schedule_for_a_gpu(folder, ingot):
    options = ["--function", "dense", "--schedule", folder / "dense.gpu.schedule", "--size", "m=3"]
    assert "lowered and interpreted results agree" in ingot("tir", folder / "programs.tir", *options).stdout


def test_statements_and_operators(folder):
    n, j = np.floor(X * 10).astype(np.int32), np.arange(12)
    expected = np.select(
        [(j >= 2) & (j < 5) & (n != 0), (j >= 9) | (n > 12)],
        [n // 3 + (n % 3) * 100 - np.trunc(n / 3), ((n << 2) & 0xFF) | (1 ^ ~n)],
        2 * np.where(n < 0, -n, np.where(j > 0, np.roll(n, 1, axis=1), 7)),
    )
    schedule = package.tir.Schedule(package.tir.read(folder / "programs.tir", "statements"))
    np.testing.assert_array_equal(run(schedule, {"x": X})["the result"], expected)
