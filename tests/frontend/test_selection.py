"""Ranking, suppression, draws and Fourier transforms, at sizes that take each of their methods."""

import numpy as np
import pytest

import ingot
from tests.frontend.text_models import parse, run_onnxruntime


def session(model):
    return ingot.InferenceSession(model.SerializeToString())


def orders(random, shape):
    """Rising keys beat all before them, and equal ones must keep their order."""
    noise = random.standard_normal(shape)
    return [noise * 100, np.sort(noise) * 100, -np.sort(noise) * 100, np.round(noise), np.zeros(shape)]


@pytest.mark.parametrize("k", [1, 3, 8, 9, 40, None])
@pytest.mark.parametrize(
    ("name", "dtype"), [("float", "f4"), ("double", "f8"), ("int64", "i8"), ("uint32", "u4")]
)
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k(k, name, dtype, largest):
    count = "k = Shape <start = 1> (x)" if k is None else f"k = Constant <value_ints = [{k}]> ()"
    model = session(
        parse(f"({name}[N,L] x) => (v, i) {{ {count}  v, i = TopK <largest = {largest}> (x, k) }}")
    )
    random = np.random.default_rng(0)
    for length in (40, 47, 64, 1001):
        for values in orders(random, (3, length)):
            x = (values if dtype[0] == "f" else values.astype(np.int64)).astype(dtype)
            if dtype[0] == "f":
                x[0, random.integers(0, length, 6)] = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]
            # NumPy too puts NaN above every number.
            ranks = np.stack([np.unique(row, return_inverse=True)[1] for row in x])
            expected = np.argsort(-ranks if largest else ranks, kind="stable")[:, :k]
            found, positions = model.run(None, {"x": x})
            np.testing.assert_array_equal(positions, expected)
            np.testing.assert_array_equal(found, np.take_along_axis(x, expected, 1))


def test_unique_rows():
    x = np.random.default_rng(0).integers(-3, 3, (2000, 3))
    outputs = session(parse("(int64[N,L] x) => (a, b, c, d) { a, b, c, d = Unique <axis = 0> (x) }")).run(
        None, {"x": x}
    )
    expected = np.unique(x, return_index=True, return_inverse=True, return_counts=True, axis=0)
    for actual, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(actual.ravel(), wanted.ravel())


@pytest.mark.parametrize("threshold", ["", ", s"])
@pytest.mark.parametrize("centred", [0, 1])
def test_suppression(threshold, centred):
    model = parse(
        f"""(float[N,L,4] b, float[N,H,L] c, int64[1] m, float[1] o, float[1] s) => (y) {{
            y = NonMaxSuppression <center_point_box = {centred}> (b, c, m, o{threshold}) }}"""
    )
    ours = session(model)
    random = np.random.default_rng(0)
    # Crowded boxes hide one another, so that the first that are ranked are not enough.
    for count, spread, most, least in [
        (0, 9, 5, 0),
        (7, 9, 5, 0),
        (900, 300, 2**40, 0.3),
        (3000, 4, 6, 0),
        (3000, 40, 50, 0.9),
        (50, 9, 0, 0),
    ]:
        corners = random.uniform(0, spread, (2, count, 2))
        sizes = random.uniform(8, 12, (2, count, 2))
        feed = {
            "b": np.concatenate([corners, sizes if centred else corners + sizes], 2, dtype="f4"),
            "c": random.integers(0, 500, (2, 3, count)).astype("f4") / 500,
            "m": np.array([most]),
            "o": np.array([0.3], "f4"),
            "s": np.array([least], "f4"),
        }
        np.testing.assert_array_equal(ours.run(None, feed)[0], run_onnxruntime(model, feed)[0])


def test_multinomial_draws_each_class_by_its_weight():
    draws = 40_000
    weights = np.random.default_rng(0).uniform(0, 1, (2, 37)) * (np.arange(37) % 4 != 0)
    model = session(
        parse(f"(float[N,L] x) => (y) {{ y = Multinomial <sample_size = {draws}, seed = 1.0> (x) }}")
    )
    with np.errstate(divide="ignore"):
        (drawn,) = model.run(None, {"x": np.log(weights).astype("f4") + 500})
    for row, shares in zip(drawn, weights / weights.sum(1, keepdims=True), strict=True):
        assert np.all(np.abs(np.bincount(row, minlength=37) - draws * shares) <= 5 * np.sqrt(draws * shares))


@pytest.mark.parametrize("length", ["L", 521, 1042])
@pytest.mark.parametrize(("parts", "inverse", "onesided"), [(1, 0, 1), (2, 0, 0), (2, 1, 0)])
def test_a_fourier_transform_of_any_length(length, parts, inverse, onesided):
    node = f"y = DFT <inverse = {inverse}, onesided = {onesided}> (x)"
    model = session(parse(f"(double[N,{length},{parts}] x) => (y) {{ {node} }}"))
    for size in [1, 2, 3, 64, 65, 1021, 4096] if length == "L" else [length]:
        x = np.random.default_rng(size).standard_normal((3, size, parts))
        signals = x[..., 0] if parts == 1 else x[..., 0] + 1j * x[..., 1]
        expected = (np.fft.rfft if onesided else np.fft.ifft if inverse else np.fft.fft)(signals)
        (y,) = model.run(None, {"x": x})
        np.testing.assert_allclose(y[..., 0] + 1j * y[..., 1], expected, 0, 1e-12 * np.abs(expected).max())
