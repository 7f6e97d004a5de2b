"""libingot_runtime runs an artifact with no compiler and no other library."""

import re
import subprocess

import numpy as np

SYSTEM = {"libc", "libm", "libstdc++", "libgcc_s"}


def needed_libraries(path):
    """Without versions, and without the dynamic loader."""
    dynamic = subprocess.run(
        ["readelf", "--dynamic", path], capture_output=True, text=True, check=True
    ).stdout
    return set(re.findall(r"\(NEEDED\).*\[(lib.+?)\.so", dynamic))


def test_library_needs_only_the_system(build, run_artifact):
    assert {"libc"} <= needed_libraries(build / "lib" / "libingot_runtime.so") <= SYSTEM
    assert needed_libraries(run_artifact.path) - SYSTEM == {"libingot_runtime"}


def test_example_runs_an_artifact(run_artifact, artifact, input_options, arrays, expected, tmp_path):
    input_options(arrays)
    lines = run_artifact(artifact, tmp_path / "x.npy", tmp_path / "offset.npy").stdout.splitlines()
    for line, array in zip(lines, expected, strict=True):
        kind, values = line.split(":")
        assert kind == f"f32{list(array.shape)}"
        np.testing.assert_allclose(np.array(values.split(), float), array.ravel(), atol=1e-4)


def test_example_reports_errors(run_artifact, model):
    assert "not an Ingot artifact" in run_artifact.error(model)
