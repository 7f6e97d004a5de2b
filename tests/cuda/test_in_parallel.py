"""Operators that walk through a tensor in order on a CPU, at lengths that reach several levels of a scan and
several passes of a sort."""

import numpy as np
import pytest

from tests.frontend.text_models import parse, run_onnxruntime, run_reference

pytestmark = pytest.mark.usefixtures("stand_in_gpu")

LENGTHS = [1, 33, 4500]


@pytest.fixture
def check(for_gpu, ingot, monkeypatch):
    monkeypatch.setenv("INGOT_PTXAS", "")

    def run(
        text, make_inputs, lengths=LENGTHS, oracle=run_onnxruntime, opset=21, tolerance=1e-5, is_serial=False
    ):
        model = parse(text, opset)
        program = for_gpu(model)
        assert ("serial" in ingot("inspect", program.artifact).stdout) == is_serial
        for length in lengths:
            inputs = make_inputs(np.random.default_rng(length), length)
            for actual, expected in zip(program(**inputs), oracle(model, inputs), strict=True):
                assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
                np.testing.assert_allclose(actual, expected, tolerance, tolerance)

    return run


def few_values(random, *shape):
    return np.float32(random.integers(-3, 4, shape))


def test_compaction(check):
    check(
        """(float[L] x) => (where, kept) {
            where = NonZero(x)  mask = Cast <to = 9> (x)  kept = Compress(x, mask) }""",
        lambda random, n: {"x": few_values(random, n)},
        [0, *LENGTHS],
    )


@pytest.mark.parametrize("attributes", ["", "<exclusive = 1, reverse = 1>"])
@pytest.mark.parametrize("length", ["L", 4500])
def test_running_sums(check, attributes, length):
    check(
        f"(float[2,{length},3] x) => (y) <int64 axis = {{1}}> {{ y = CumSum {attributes} (x, axis) }}",
        lambda random, n: {"x": few_values(random, 2, n, 3)},
        LENGTHS if length == "L" else [length],
    )


def test_a_running_product_stays_zero_past_terms_that_overflow(for_gpu):
    program = for_gpu(parse("(float[L] x) => (y) <int64 axis = {0}> { y = CumProd(x, axis) }", 26))
    x = np.full(200, 1e30, np.float32)
    x[:3] = 2, 3, 0
    x[150] = np.inf
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(program(x=x)[0], np.cumprod(x))


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_with_ties(check, largest):
    check(
        f"(float[2,L] x, int64[1] k) => (y, places) {{ y, places = TopK <largest = {largest}> (x, k) }}",
        lambda random, n: {"x": few_values(random, 2, n), "k": np.int64([min(n, 300)])},
    )


def test_top_k_of_constant_sizes(check):
    check(
        "(float[3,700] x) => (values, places) <int64[1] k = {5}> { values, places = TopK(x, k) }",
        lambda random, n: {"x": random.standard_normal((3, n), np.float32)},
        [700],
    )


@pytest.mark.parametrize("is_sorted", [0, 1])
@pytest.mark.parametrize(("shape", "axis"), [("L", ""), ("L,2", ", axis = 0")])
def test_unique(check, is_sorted, shape, axis):
    check(
        f"(float[{shape}] x) => (a, b, c, d) {{ a, b, c, d = Unique <sorted = {is_sorted}{axis}> (x) }}",
        lambda random, n: {"x": np.float32(random.integers(0, 20, (n, 2) if axis else n))},
        [1, 33, 1100],
    )


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max"])
def test_updates_to_one_place_keep_their_order(check, reduction):
    check(
        f"""(float[7,3] x, int64[L,1] rows, int64[L,3] cells, float[L,3] u) => (y, z) {{
            y = ScatterND <reduction = "{reduction}"> (x, rows, u)
            z = ScatterElements <reduction = "{reduction}"> (x, cells, u) }}""",
        lambda random, n: {
            "x": few_values(random, 7, 3),
            "rows": random.integers(-7, 7, (n, 1)),
            "cells": random.integers(-7, 7, (n, 3)),
            "u": np.float32(random.choice([-1, 1] if reduction == "mul" else range(99), (n, 3))),
        },
        [0, 1, 33, 400],
        run_reference,
        # The factors of one place are taken in order, by one thread.
        is_serial=reduction == "mul",
    )


@pytest.mark.parametrize(("reduction", "combine"), [("add", np.logical_or), ("mul", np.logical_and)])
def test_updates_of_bools(for_gpu, reduction, combine):
    program = for_gpu(f"""(bool[4] x, int64[L] i, bool[L] u) => (y) {{
        y = ScatterElements <reduction = "{reduction}"> (x, i, u) }}""")
    x, places = np.array([True, False, True, False]), np.arange(300) % 4
    updates = (np.arange(300) % 149 == 1) ^ (reduction == "mul")
    [y] = program(x=x, i=places, u=updates)
    combine.at(x, places, updates)
    np.testing.assert_array_equal(y, x)


def test_a_product_of_updates_overflows_only_where_it_would_in_order(for_gpu):
    program = for_gpu(
        '(float[3] x, int64[L] i, float[L] u) => (y) { y = ScatterElements <reduction = "mul"> (x, i, u) }'
    )
    places, updates = [0, 1, 0, 1, 2] + [2] * 65, [1e30, 1e-25, 1e30, 1e-25, 0] + [100] * 65
    [y] = program(x=np.float32([0, 1e30, 1]), i=np.int64(places), u=np.float32(updates))
    np.testing.assert_allclose(y, [0, 1e-20, 0], 1e-6)


def test_an_update_past_a_cache_is_reported(for_gpu):
    program = for_gpu(
        parse("(float[1,4,2] c, float[1,3,2] u, int64[1] at) => (y) { y = TensorScatter(c, u, at) }", 24)
    )
    inputs = {"c": np.zeros((1, 4, 2), np.float32), "u": np.arange(6, dtype=np.float32).reshape(1, 3, 2)}
    assert program(**inputs, at=np.int64([1]))[0].ravel().tolist() == [0, 0, 0, 1, 2, 3, 4, 5]
    assert "the update runs past the cache" in program.error(**inputs, at=np.int64([3]))


@pytest.mark.parametrize(("most", "threshold"), [(1000, ""), (7, ", least"), (1000, ", least")])
def test_suppression(check, most, threshold):
    def boxes(random, n):
        corners = random.random((2, n, 2), np.float32) * 12
        scores = np.float32(random.integers(0, 50, (2, 2, n)) / 50)
        return {
            "boxes": np.concatenate([corners, corners + 1 + random.random((2, n, 2), np.float32)], 2),
            "scores": scores,
        }

    check(
        f"""(float[2,L,4] boxes, float[2,2,L] scores) => (y)
            <int64 most = {{{most}}}, float overlap = {{0.3}}, float least = {{0.25}}> {{
            y = NonMaxSuppression(boxes, scores, most, overlap{threshold}) }}""",
        boxes,
        [1, 40, 600],
    )


def test_parts_of_unequal_lengths(check):
    check(
        """(float[2,L,3] x, int64[N] lengths) => (y) {
            parts = SplitToSequence <axis = 1> (x, lengths)  y = ConcatFromSequence <axis = 1> (parts) }""",
        lambda random, n: {
            "lengths": (lengths := random.integers(0, 4, n)),
            "x": few_values(random, 2, lengths.sum(), 3),
        },
        [3, 70],
    )


@pytest.mark.parametrize("length", ["L", 1024])
def test_fourier_transforms(check, length):
    def oracle(model, inputs):
        spectra = np.fft.fft(inputs["x"][..., 0])
        return [np.float32(np.stack([spectra.real, spectra.imag], -1))]

    check(
        f"(float[3,{length},1] x) => (y) {{ y = DFT(x) }}",
        lambda random, n: {"x": few_values(random, 3, n, 1)},
        [1024] if length != "L" else [64, 100],
        oracle,
        tolerance=1e-4,
    )


def test_each_thread_has_its_own_scratch_memory(for_gpu):
    x = np.random.default_rng(0).standard_normal((70, 5, 5), np.float32)
    np.testing.assert_allclose(
        for_gpu("(float[N,5,5] x) => (y) { y = Det(x) }")(x=x)[0], np.linalg.det(x), 1e-3, 1e-4
    )


def test_draws_are_those_of_the_cpu(for_gpu):
    model = "(float[2,L] x) => (y) { y = Multinomial <sample_size = 50, seed = 3.0> (x) }"
    x = np.random.default_rng(0).standard_normal((2, 4500), np.float32)
    np.testing.assert_array_equal(for_gpu(model)(x=x)[0], for_gpu(model, target="native")(x=x)[0])


def test_work_that_is_left_to_one_thread_is_listed(for_gpu, ingot):
    program = for_gpu("(float[L,L] x) => (y) { y = Det(x) }")
    assert "serial" in ingot("inspect", program.artifact).stdout
