"""The functions that are computed in line, against NumPy's in a wider type."""

import numpy as np
import pytest

import ingot
from tests.frontend.text_models import parse

FUNCTIONS = {
    "Log": np.log,
    "Sin": np.sin,
    "Cos": np.cos,
    "Atan": np.arctan,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
}
SPECIAL = [0.0, -0.0, 1, -1, 2, 0.5, np.inf, -np.inf, np.nan, 1e-45, 1e-38, 3e38]


def run(text, **feed):
    return ingot.InferenceSession(parse(text).SerializeToString()).run(None, feed)[0]


def assert_near(actual, wide, tolerance):
    expected = wide.astype(actual.dtype)
    np.testing.assert_allclose(actual, expected, tolerance, np.finfo(actual.dtype).smallest_subnormal)
    zeros = expected == 0
    np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("operator", FUNCTIONS)
def test_a_function_of_float32(operator):
    random = np.random.default_rng(0)
    any_bits = random.integers(0, 2**32, 100_000, np.uint32).view(np.float32)
    quarter_turns = random.integers(-(2**19), 2**19, 20_000) * (np.pi / 2)
    near_one = 1 + random.standard_normal(20_000) * 10.0 ** random.uniform(-7, 0, 20_000)
    x = np.concatenate(
        [any_bits, random.uniform(-9, 9, 100_000), quarter_turns, near_one, SPECIAL], dtype="f4"
    )
    text = f"(float[N] x) => (y) {{ y = {operator}(x) }}"
    y = run(text, x=x)
    assert_near(y, FUNCTIONS[operator](x.astype(np.float64)), 4e-7)
    # A lane's result does not depend on its neighbours.
    order = random.permutation(len(x))
    np.testing.assert_array_equal(run(text, x=x[order]), y[order])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("operator", "function"), [("Exp", np.exp), ("Log", np.log), ("Tanh", np.tanh)])
def test_a_function_of_float64(operator, function):
    random = np.random.default_rng(0)
    x = np.concatenate([random.standard_normal(50_000) * 10.0 ** random.uniform(-12, 3, 50_000), SPECIAL])
    assert_near(
        run(f"(double[N] x) => (y) {{ y = {operator}(x) }}", x=x), function(x.astype(np.longdouble)), 1e-15
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_power_is_the_nearest_float32():
    values = np.concatenate(
        [np.random.default_rng(0).uniform(-5, 30, 200), np.arange(-4, 11), SPECIAL], dtype="f4"
    )
    x, e = (grid.ravel() for grid in np.meshgrid(values, values))
    y = run("(float[N] x, float[N] e) => (y) { y = Pow(x, e) }", x=x, e=e)
    assert_near(y, np.power(x.astype(np.float64), e.astype(np.float64)), 0)
