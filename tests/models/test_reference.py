"""The comparison with ONNX Runtime, and the count of arithmetic."""

import math

import numpy as np
import onnx
import pytest

from models.common import ZooError
from models.generated import ModelBuilder
from models.inputs import make_inputs
from models.reference import check_outputs, relative_error, run_reference

NAN, INF = math.nan, math.inf


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        ([3.0, 4.5], [3.0, 4.0], 0.1),
        ([0.0, 0.0], [3.0, 4.0], 1),
        ([0.0], [0.0], 0),
        ([1e-30], [0.0], INF),
        ([], [], 0),
        (2.5, 2.0, 0.25),
        ([NAN, 1.0], [1.0, 1.0], INF),
        ([INF, 1.0], [1.0, 1.0], INF),
        ([1.0, 1.0], [NAN, 1.0], INF),
        ([INF, 1.0], [-INF, 1.0], INF),
        ([NAN, -INF, 3.0], [NAN, -INF, 2.0], 0.5),
        ([10**9 + 1], [10**9], INF),
        ([True, False], [True, False], 0),
    ],
)
def test_relative_error(actual, expected, error):
    assert relative_error(np.array(actual), np.array(expected)) == pytest.approx(error)


@pytest.mark.parametrize(
    ("actual", "message"),
    [
        ([], "there are 0 outputs, but ONNX Runtime gives 1"),
        ([np.ones((1, 2))], r"output 0 is float64\[1, 2\], but ONNX Runtime gives float64\[2\]"),
        ([np.ones(2, np.float32)], r"output 0 is float32\[2\]"),
        ([np.full(2, 1.0002)], "relative L2 error of 2.0e-04, and the limit is 1e-04"),
        ([np.full(2, NAN)], "relative L2 error of inf"),
    ],
)
def test_wrong_outputs_are_refused(actual, message):
    with pytest.raises(ZooError, match=message):
        check_outputs(actual, [np.ones(2)], 1e-4)


def test_the_worst_output_gives_the_error():
    assert check_outputs([np.full(2, 1.03), np.full(2, 1.01)], [np.ones(2)] * 2, 0.1) == pytest.approx(0.03)


@pytest.mark.parametrize(
    ("operator", "x", "weight", "attributes", "multiply_adds"),
    [
        ("Conv", [2, 6, 9, 9], [4, 3, 3, 3], {"group": 2, "strides": [2, 2]}, (2 * 4 * 4 * 4) * (3 * 3 * 3)),
        ("ConvTranspose", [1, 6, 5], [6, 4, 3], {"strides": [2]}, (6 * 5) * (4 * 3)),
        ("MatMul", [2, 3, 5], [5, 7], {}, 2 * 3 * 5 * 7),
        ("Gemm", [5, 3], [7, 5], {"transA": 1, "transB": 1}, 3 * 5 * 7),
        ("Add", [5, 3], [3], {}, 0),
    ],
)
def test_flops(tmp_path, operator, x, weight, attributes, multiply_adds):
    builder = ModelBuilder()
    y = builder.node(
        operator, builder.input("x", onnx.TensorProto.FLOAT, x), builder.weight(*weight), **attributes
    )
    onnx.save(builder.finish(y, [None] * len(x)), path := tmp_path / "model.onnx")
    assert run_reference(path, make_inputs(path, {})).flops == 2 * multiply_adds
