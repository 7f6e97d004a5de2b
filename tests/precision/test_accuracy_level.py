"""MatMulNBits with accuracy_level=4, which lets its input be rounded to bytes."""

import numpy as np
import pytest

from tests.frontend.text_models import run_onnxruntime
from tests.precision.products import (
    TARGETS,
    compile_in,
    nbits_model,
    precisions_of,
    relative_error,
    rounded_in_blocks,
    run,
)

FORMATS = [
    {"depth": 256, "columns": 130},
    {"depth": 200, "columns": 70, "block": 64, "zero_points": True},
    {"depth": 16, "columns": 600, "block": 16},
    {"depth": 160, "columns": 100, "bits": 2, "zero_points": True},
]


@pytest.mark.parametrize("target", TARGETS[::2])
@pytest.mark.parametrize("form", FORMATS, ids=str)
def test_it_is_the_product_of_the_rounded_input(form, target, random):
    model, weights = nbits_model(random, **form)
    executable = compile_in("", model, target)
    assert precisions_of(executable) == {"int8"}
    assert "refused" not in str(executable.inspect())
    for rows in (1, 2, 23):
        x = random.standard_normal((rows, form["depth"]), np.float32)
        x[-1, :32] *= rows == 1
        (y,) = run(executable, {"x": x})
        assert relative_error(y, rounded_in_blocks(x, form.get("block", 32)) @ weights) < 1e-5


def test_it_is_as_near_to_the_exact_product_as_onnx_runtime_is(random):
    model, weights = nbits_model(random, 512, 96)
    inputs = {"x": random.standard_normal((8, 512), np.float32)}
    ours, theirs = run(compile_in("", model), inputs)[0], run_onnxruntime(model, inputs)[0]
    exact = inputs["x"] @ weights
    assert relative_error(ours, exact) < max(1.1 * relative_error(theirs, exact), 6e-3)


@pytest.mark.parametrize("target", TARGETS)
def test_weights_of_eight_bits_never_saturate(target, random):
    model, weights = nbits_model(random, 128, 80, bits=8)
    x = np.sign(random.standard_normal((5, 128), np.float32))
    assert relative_error(run(compile_in("", model, target), {"x": x})[0], x @ weights) < 1e-5


@pytest.mark.parametrize("level", [0, 1, 2, 3])
def test_lower_levels_stay_in_float32(level, random):
    model, weights = nbits_model(random, 256, 64, level=level)
    x = random.standard_normal((3, 256), np.float32)
    assert relative_error(run(compile_in("", model), {"x": x})[0], x @ weights) < 1e-6
