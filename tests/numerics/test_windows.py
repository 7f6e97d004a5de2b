"""An output of a convolution depends only on its own window, whichever algorithm computes it."""

import numpy as np
import pytest

from tests.random_graphs.oracle.windows import conv

CONV = "(float[N,32,{height},{width}] x) => (y) {{ y = Conv <pads = [1, 1, 1, 1]> (x, w) }}"
SHAPE = (2, 32, 30, 27)


def exactly(x, w):
    with np.errstate(invalid="ignore"):
        return conv(x.astype(np.float64), w.astype(np.float64), pads=[1] * 4)


def uses_winograd(folder):
    return bool(list(folder.glob("winograd*.tir")))


@pytest.fixture(scope="module", params=[{"height": 30, "width": 27}, {"height": "H", "width": "W"}], ids=str)
def learned(request, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ir")
    w = (np.random.default_rng(1).standard_normal((40, 32, 3, 3)) / 17).astype(np.float32)
    run = model(CONV.format(**request.param), {"w": w}, dump_directory=folder)
    assert uses_winograd(folder)
    return run, w


def assert_bounded_by_own_window(run, w, x):
    expected, actual = exactly(x, w), run(x=x)
    is_finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~is_finite], expected[~is_finite])
    bound = 2e-5 * exactly(abs(x), abs(w))
    assert (abs(actual[is_finite] - expected[is_finite]) <= bound[is_finite]).all()


@pytest.mark.parametrize("filler", [-1e6, -9999, 3e37, np.nan, np.inf, -np.inf])
def test_a_filler_stays_within_the_windows_that_hold_it(learned, random, filler):
    x = random.standard_normal(SHAPE).astype(np.float32)
    x.flat[random.integers(0, x.size, 12)] = filler
    x[1, 5, -1, -1] = x[0, 0, 0, 0] = filler
    assert_bounded_by_own_window(*learned, x)


@pytest.mark.parametrize("faint", [0, 1e-30, 1e-4])
def test_a_faint_region_takes_no_error_from_its_neighbours(learned, random, faint):
    x = random.standard_normal(SHAPE).astype(np.float32)
    x[0, :, 5:18, 3:] *= faint
    x[1] *= np.where(random.random(SHAPE[2:]) < 0.05, 1, faint)
    assert_bounded_by_own_window(*learned, x)


@pytest.mark.parametrize(
    "weights",
    [
        "",
        "w = ConstantOfShape <value = float[1] {1}> (shape)",
        "w = Sign(normal)",
        "tenths = Mul(normal, ten)  w = Round(tenths)",
    ],
)
def test_whole_numbers_give_exact_counts(model, random, weights):
    normal = random.standard_normal((32, 32, 3, 3)).astype(np.float32)
    w = {"": np.ones_like(normal), "Sign": np.sign(normal), "Round": np.round(normal * np.float32(10))}
    w = w["Sign" if "Sign" in weights else "Round" if "Round" in weights else ""]
    run = model(
        f"""(float[2,32,30,27] x) => (y) <int64[4] shape = {{32, 32, 3, 3}}, float ten = {{10}}> {{
            {weights}  y = Conv <pads = [1, 1, 1, 1]> (x, w) }}""",
        {"normal": normal} if weights else {"w": w},
    )
    x = (random.random(SHAPE) < 0.7).astype(np.float32)
    np.testing.assert_array_equal(run(x=x), exactly(x, w))


def test_a_count_is_scaled_only_once_it_is_exact(model, random):
    w = np.ones((32, 32, 3, 3), np.float32)
    run = model(
        """(float[2,32,30,27] x) => (y) <float tenth = {0.1}> {
            count = Conv <pads = [1, 1, 1, 1]> (x, w)  y = Mul(count, tenth) }""",
        {"w": w},
    )
    x = (random.random(SHAPE) < 0.7).astype(np.float32)
    np.testing.assert_array_equal(run(x=x), exactly(x, w).astype(np.float32) * np.float32(0.1))


@pytest.mark.parametrize("kept", [1, 31])
def test_a_filter_takes_no_error_from_what_its_zeros_leave_out(model, random, kept):
    w = random.standard_normal((32, 32, 3, 3)).astype(np.float32)
    w[7, kept:] = 0
    x = random.standard_normal(SHAPE).astype(np.float32)
    x[:, :kept, 9:, 6:] = 0
    assert_bounded_by_own_window(model(CONV.format(height=30, width=27), {"w": w}), w, x)


def test_learned_weights_keep_the_fast_algorithm_behind_a_scale(model, random, tmp_path):
    w, scale = (random.standard_normal(shape).astype(np.float32) for shape in [(32, 32, 3, 3), (32, 1, 1)])
    run = model(
        "(float[2,32,30,27] x) => (y) { c = Conv <pads = [1, 1, 1, 1]> (x, w)  y = Mul(c, scale) }",
        {"w": w, "scale": scale},
        dump_directory=tmp_path,
    )
    assert uses_winograd(tmp_path)
    assert_bounded_by_own_window(run, w * scale[:, None], random.standard_normal(SHAPE).astype(np.float32))
