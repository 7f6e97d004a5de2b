"""Each precision's kernels against ONNX Runtime, and 16-bit integers against their stated bound."""

import numpy as np
import pytest

from tests.frontend.text_models import run_onnxruntime
from tests.precision import products
from tests.precision.products import TARGETS, compile_in, make_model, precisions_of, relative_error, run

pytestmark = pytest.mark.skipif(not products.FLAGS, reason="tests/deploy has those of other processors")
ALL = products.WITH_WEIGHTS | products.WITHOUT_WEIGHTS
CASES = [
    *(("int16", name, target) for name in ALL for target in TARGETS),
    *(("int8", name, target) for name in products.WITH_WEIGHTS for target in TARGETS[::2]),
    *(("bfloat16", name, "native") for name in ALL if "avx512_bf16" in products.FLAGS),
    ("int8 weights", "matrices", "native"),
]
# Of the product of the norms of a row and a column. docs/precision.md states it.
BOUND = 2.0**-10


@pytest.mark.parametrize(("precision", "name", "target"), CASES)
def test_every_form_of_product(precision, name, target, random):
    model = make_model(ALL[name], random)
    executable = compile_in(precision, model, target)
    assert precision in precisions_of(executable)
    assert "refused" not in str(executable.inspect())
    exponent_gain = 3 if name == "attention" else 1  # A softmax magnifies the error of large scores.
    for sizes in products.SIZES:
        inputs = products.draw_inputs(model, sizes, random)
        outputs = run(executable, inputs, threads=2)
        for actual, expected in zip(outputs, run_onnxruntime(model, inputs), strict=True):
            assert relative_error(actual, expected) < products.TOLERANCES[precision] * exponent_gain
        np.testing.assert_equal(run(executable, inputs, threads=1), outputs)


def test_the_inner_loop_loads_whole_words(random, tmp_path):
    model = make_model("(float[48,256] x, float[256,64] w) => (y) { y = MatMul(x, w) }", random)
    for precision, instruction in (("int16", "vpdpwssd"), ("int8", "vpdpbusd"), ("bfloat16", "vdpbf16ps")):
        compile_in(precision, model, "znver4", tmp_path / precision)
        assembly = "".join(file.read_text() for file in (tmp_path / precision).glob("matmul*.s"))
        loops = [block for block in assembly.split(".LBB") if instruction in block]
        assert loops
        assert not any(word in loop for loop in loops for word in ("movz", "vmovd\t", "shll"))


def extreme_lines(count, length, random):
    """Rows with outliers, zeros and tiny elements, and those that come nearest to overflowing a sum."""
    shapes = [
        lambda: random.standard_normal(length),
        lambda: np.ones(length),
        lambda: np.resize([1, -1], length),
        lambda: random.standard_normal(length) * np.where(random.random(length) < 2 / length, 1e4, 1),
        lambda: np.eye(1, length, random.integers(length))[0],
        lambda: (np.arange(length) < 2) * -1.0,
        lambda: random.standard_normal(length) * 10 ** random.uniform(-20, 0, length),
        lambda: np.zeros(length),
    ]
    lines = np.array([shapes[index % len(shapes)]() for index in range(count)], np.float64)
    return lines / np.maximum(np.abs(lines).max(1, keepdims=True), 1e-300)


def assert_within_bound(actual, left, right):
    left, right = left.astype(np.float64), right.astype(np.float64)
    left_norms, right_norms = np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=0)
    # Scales are floats, so among denormals they have no finer steps than those.
    floor = 2.0**-137 * (1 + left_norms[:, None] + right_norms)
    assert (np.abs(actual - left @ right) <= BOUND * np.outer(left_norms, right_norms) + floor).all()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("depth", [1, 2, 3, 64, 511, 512, 513, 5000])
def test_extreme_rows_keep_the_bound(depth, target, random):
    weights = (extreme_lines(24, depth, random).T * 10 ** random.uniform(-3, 0, 24) / depth).astype(
        np.float32
    )
    model = make_model(
        f"(float[N,{depth}] x, float[{depth},24] w) => (y) {{ y = MatMul(x, w) }}", random, w=weights
    )
    executable = compile_in("int16", model, target)
    for magnitude in (1e-44, 1e-40, 1.2e-38, 1e-30, 1e-19, 1, 1e19, 1e30, 3.3e38):
        x = (extreme_lines(40, depth, random) * magnitude).astype(np.float32)
        assert_within_bound(run(executable, {"x": x})[0], x, weights)


def test_extreme_columns_keep_it_too(random):
    model = make_model("(float[40,200] a, float[200,24] b) => (y) { y = MatMul(a, b) }", random)
    executable = compile_in("int16", model)
    for left, right in ((1e-36, 1e36), (1e36, 1e-36), (1e17, 1e17), (1e-17, 1e-17), (1, 1e-40)):
        a = (extreme_lines(40, 200, random) * left).astype(np.float32)
        b = (extreme_lines(24, 200, random).T * right).astype(np.float32, order="C")
        assert_within_bound(run(executable, {"a": a, "b": b})[0], a, b)


@pytest.mark.parametrize("depth", [40, 2100])
def test_nan_and_infinity_come_through_and_rows_stay_independent(depth, random):
    weights = (random.uniform(0.5, 1, (depth, 50)) * random.choice([-1, 1], (depth, 50))).astype(np.float32)
    model = make_model(
        f"(float[N,{depth}] x, float[{depth},50] w) => (y) {{ y = MatMul(x, w) }}", random, w=weights
    )
    executable = compile_in("int16", model)
    clean = random.standard_normal((20, depth), np.float32)
    x = clean.copy()
    x[1, 3], x[4, -1], x[7, 0], x[9] = np.nan, np.inf, -np.inf, 1e30
    (y,) = run(executable, {"x": x})
    assert np.isnan(y[1]).all()
    np.testing.assert_array_equal(y[[4, 7]], [np.inf * weights[-1], -np.inf * weights[0]])
    others = np.setdiff1d(range(20), [1, 4, 7, 9])
    np.testing.assert_array_equal(y[others], run(executable, {"x": clean[others]})[0])


def test_a_pixel_reaches_only_its_own_windows(random):
    text = "(float[1,32,9,9] x, float[16,32,3,3] w) => (y) { y = Conv <pads = [1, 1, 1, 1]> (x, w) }"
    executable = compile_in("int16", make_model(text, random))
    x = random.standard_normal((1, 32, 9, 9), np.float32)
    (expected,) = run(executable, {"x": x})
    x[0, 5, 4, 4] = expected[:, :, 3:6, 3:6] = np.nan
    np.testing.assert_array_equal(run(executable, {"x": x})[0], expected)


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_nan_comes_through_the_others(precision, random):
    executable = compile_in(
        precision, make_model("(float[3,64] x, float[64,20] w) => (y) { y = MatMul(x, w) }", random)
    )
    x = random.standard_normal((3, 64), np.float32)
    x[0, 1], x[2, 5] = np.nan, -np.nan
    np.testing.assert_array_equal(np.isnan(run(executable, {"x": x})[0]).all(1), [True, False, True])


def test_a_model_of_halves(random):
    model = make_model("(float16[N,96] x, float16[96,40] w) => (y) { t = MatMul(x, w) y = Relu(t) }", random)
    inputs = products.draw_inputs(model, {"N": 9}, random)
    executable = compile_in("int16", model)
    assert precisions_of(executable) == {"int16"}
    assert relative_error(run(executable, inputs)[0], run_onnxruntime(model, inputs)[0]) < 1e-3
