"""What tests/numerics checks on a CPU, as far as it holds on a GPU."""

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("stand_in_gpu")


def test_short_floats_do_not_round_within_a_kernel(for_gpu):
    run = for_gpu(
        """(float16[N,64] x) => (y) <int64[1] last = {-1}> {
            squares = Mul(x, x)  total = ReduceSum(squares, last)  y = Sqrt(total) }"""
    )
    x = np.random.default_rng(0).normal(0, 400, (3, 64)).astype(np.float16)
    np.testing.assert_allclose(run(x=x)[0][:, 0], np.linalg.norm(x.astype(np.float64), axis=1), rtol=1e-3)


def test_scores_of_short_floats_do_not_overflow_before_they_are_scaled(for_gpu, tmp_path):
    run = for_gpu(
        """(float16[1,2,16,64] q, float16[1,2,64,16] k, float16[1,2,16,64] v, float16 scale) => (y) {
            p = MatMul(q, k)  s = Mul(p, scale)  w = Softmax(s)  y = MatMul(w, v) }"""
    )
    random = np.random.default_rng(0)
    q, k, v = (
        random.normal(40, 1, (1, 2, *shape)).astype(np.float16) for shape in [(16, 64), (64, 16), (16, 64)]
    )
    scores = q.astype(np.float64) @ k / 256
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    expected = weights / weights.sum(-1, keepdims=True) @ v
    np.testing.assert_allclose(run(q=q, k=k, v=v, scale=np.float16(1 / 256))[0], expected, rtol=2e-3)
    assert any("mma.sync" in path.read_text() for path in (tmp_path / "ir").glob("*.ptx"))


@pytest.mark.parametrize(
    ("text", "shapes", "tolerance"),
    [
        ("(float[L,2] x) => (y) <int64[1] a = {0}> { y = ReduceSum(x, a) }", [(100_000, 2)], 2e-6),
        ("(float[2,L] x, float[L,2] w) => (y) { y = MatMul(x, w) }", [(2, 20_000), (20_000, 2)], 2e-5),
    ],
)
def test_a_long_sum_does_not_drift(for_gpu, text, shapes, tolerance):
    inputs = dict(zip("xw", map(np.full, shapes, np.float32([0.1, 1])), strict=False))
    [y] = for_gpu(text, "--no-cublas")(**inputs)
    np.testing.assert_allclose(y, max(shapes[0]) * float(np.float32(0.1)), rtol=tolerance)
