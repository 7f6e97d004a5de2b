"""A sum's error does not grow with its length. Equal terms are the worst case: all round the same way."""

import numpy as np
import pytest

from tests.random_graphs.oracle.windows import conv

LONG = 1_000_003
TENTH = np.float32(0.1)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    ("declared", "shape", "axes"),
    [
        (f"{LONG}", [LONG], [0]),
        ("N,L", [2, LONG], [1]),
        (f"{LONG},3", [LONG, 3], [0]),
        ("L,17", [200_001, 17], [0]),
        ("1001,3,999", [1001, 3, 999], [0, 2]),
        ("H,2,W,5", [200_000, 2, 3, 5], [0, 2]),
    ],
)
def test_a_mean_in_any_layout(model, declared, shape, axes, optimize):
    text = f"(float[{declared}] x) => (y) {{ y = ReduceMean(x, axes) }}"
    y = model(text, {"axes": np.array(axes)}, optimize=optimize)(x=np.full(shape, TENTH))
    np.testing.assert_allclose(y, TENTH, rtol=2e-6)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_mean_along_an_axis_that_comes_as_data(model, axis):
    run = model("(float[A,B] x, int64[1] axes) => (y) { y = ReduceMean(x, axes) }")
    y = run(x=np.full([LONG, 2][:: 1 - 2 * axis], TENTH), axes=np.array([axis]))
    np.testing.assert_allclose(y, TENTH, rtol=2e-6)
    run = model(f"(float[{LONG}] x, int64[1] axes) => (y) {{ y = ReduceMean <keepdims = 0> (x, axes) }}")
    np.testing.assert_allclose(run(x=np.full(LONG, TENTH), axes=np.array([0])), TENTH, rtol=2e-6)


@pytest.mark.parametrize("length", [0, 1, 63, 255, 257, 2049, 8191, 8193, 70_001])
def test_each_term_counts_once_whatever_the_length(model, random, length):
    run = model(
        """(float[L,5] x, float[5,L] v) => (down, along, product) <int64[1] zero = {0}, int64[1] one = {1}> {
            down = ReduceSum(x, zero)  along = ReduceSum(v, one)  product = MatMul(v, x) }"""
    )
    x, v = (random.integers(-9, 10, shape).astype(np.float32) for shape in [(length, 5), (5, length)])
    for actual, expected in zip(run(x=x, v=v), [x.sum(0)[None], v.sum(1)[:, None], v @ x], strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_infinities_and_nan_come_through(model):
    x = np.ones((100_000, 4), np.float32)
    x[5] = [np.inf, -np.inf, np.nan, np.inf]
    x[90_000, 3] = -np.inf
    y = model("(float[L,4] x) => (y) <int64[1] axes = {0}> { y = ReduceSum(x, axes) }")(x=x)
    np.testing.assert_array_equal(y[0], [np.inf, -np.inf, np.nan, np.nan])


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1, 5), (7, 1), (7, 9)])
@pytest.mark.parametrize("is_weight", [True, False])
def test_a_product_of_great_depth(model, rows, columns, is_weight):
    x, w = np.ones((rows, LONG), np.float32), np.full((LONG, columns), TENTH)
    if is_weight:
        y = model(f"(float[{rows},{LONG}] x) => (y) {{ y = MatMul(x, w) }}", {"w": w})(x=x)
    else:
        y = model(f"(float[{rows},K] x, float[K,{columns}] w) => (y) {{ y = MatMul(x, w) }}")(x=x, w=w)
    np.testing.assert_allclose(y, LONG * float(TENTH), rtol=2e-5)


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("GlobalAveragePool(c)", 0.1),
        ("AveragePool <kernel_shape = [1000, 1000], pads = [1, 1, 0, 0]> (c)", 0.1),
        ("GlobalLpPool(c)", 100),
    ],
)
def test_a_pool_over_an_image_that_is_channels_last(model, node, expected):
    run = model(
        f"(float[1,1,1000,1000] x) => (y) {{ c = Conv(x, w)  y = {node} }}",
        {"w": np.full((8, 1, 1, 1), TENTH)},
    )
    np.testing.assert_allclose(run(x=np.ones((1, 1, 1000, 1000), np.float32)), expected, rtol=2e-6)


def test_softmax_and_a_running_sum_of_a_long_row(model):
    run = model("(float[L] x) => (s, c) <int64 axis = {0}> { s = Softmax(x)  c = CumSum(x, axis) }")
    x = np.full(4 * LONG, TENTH)
    x[0] = 1
    shares, running = run(x=x)
    np.testing.assert_allclose(shares.sum(dtype=np.float64), 1, rtol=2e-6)
    np.testing.assert_allclose(running, x.cumsum(dtype=np.float64), rtol=1e-7)


@pytest.mark.parametrize(("operator", "shape"), [("ScatterElements", [LONG]), ("ScatterND", [LONG, 1])])
def test_many_updates_to_one_element(model, operator, shape):
    run = model(
        f"""(float[2] x, int64{shape} i, float[{LONG}] u) => (y) {{
            y = {operator} <reduction = "add"> (x, i, u) }}"""
    )
    y = run(x=np.zeros(2, np.float32), i=np.ones(shape, np.int64), u=np.full(LONG, TENTH))
    np.testing.assert_allclose(y, [0, LONG * float(TENTH)], rtol=1e-7)


def test_the_average_of_a_large_region(model):
    run = model("(float[1,1,H,W] x, float[1,4] box, int64[1] image) => (y) { y = RoiAlign(x, box, image) }")
    y = run(x=np.full((1, 1, 1000, 1000), TENTH), box=np.float32([[1, 1, 999, 999]]), image=np.array([0]))
    np.testing.assert_allclose(y, TENTH, rtol=1e-6)


def test_an_instance_norm_of_a_page_that_is_mostly_white(model, random):
    w = random.standard_normal((8, 1, 3, 3)).astype(np.float32)
    weights = {"w": w, "scale": np.ones(8, np.float32), "shift": np.zeros(8, np.float32)}
    run = model(
        "(float[1,1,H,W] x) => (y) { c = Conv(x, w)  y = InstanceNormalization(c, scale, shift) }", weights
    )
    page = np.where(random.random((1, 1, 1024, 1024)) < 0.001, 0, 255).astype(np.float32)
    c = conv(page.astype(np.float64), w.astype(np.float64))
    expected = (c - c.mean((2, 3), keepdims=True)) / c.std((2, 3), keepdims=True)
    np.testing.assert_allclose(run(x=page), expected, rtol=1e-5, atol=2e-4)
