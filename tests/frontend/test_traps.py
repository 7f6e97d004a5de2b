"""Kinds of fault that ONNX compilers are prone to. The expected values follow from the specification."""

import numpy as np
import pytest
from onnx import numpy_helper

from tests.frontend.text_models import parse

NAN = float("nan")


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.mark.parametrize(
    ("text", "opset", "x", "expected"),
    [
        pytest.param(
            "(float[2,3,4] x) => (y) { y = Softmax(x) }",
            11,
            np.zeros((2, 3, 4), np.float32),
            np.full((2, 3, 4), 1 / 12),
            id="meaning changes with the opset",
        ),
        pytest.param(
            "(float[1,3,1,5] x) => (y) { y = Squeeze <axes = [2]> (x) }",
            11,
            ramp(1, 3, 1, 5),
            ramp(1, 3, 5),
            id="attribute became an input",
        ),
        pytest.param(
            """(float[1,1,5] x) => (y) {
                y = MaxPool <kernel_shape = [3], strides = [3], pads = [1, 1], ceil_mode = 1> (x) }""",
            22,
            ramp(1, 1, 5),
            [[[1, 4]]],
            id="a window cannot start in the padding",
        ),
        pytest.param(
            """(float[1,1,4,4] x) => (y) <float[1,1,3,3] w = {1, 0, 0, 0, 0, 0, 0, 0, 0}> {
                y = ConvTranspose <strides = [2, 2], auto_pad = "SAME_UPPER"> (x, w) }""",
            22,
            ramp(1, 1, 4, 4),
            np.kron(ramp(1, 1, 4, 4), [[1, 0], [0, 0]]),
            id="transposed convolution with auto_pad",
        ),
        pytest.param(
            """(float[10] x) => (y) <int64[1] nine = {9}, int64[1] zero = {0}, int64[1] step = {-3}> {
                y = Slice(x, nine, zero, zero, step) }""",
            21,
            ramp(10),
            [9, 6, 3],
            id="negative steps",
        ),
        pytest.param(
            "(float[3,4] x) => (y) <int64[2,2] at = {-1, -1, 0, -2}> { y = GatherND(x, at) }",
            21,
            ramp(3, 4),
            [11, 2],
            id="negative indices",
        ),
        pytest.param(
            "(float[2,0] x) => (y) <int64[2] shape = {0, 2}> { y = Reshape <allowzero = 1> (x, shape) }",
            21,
            ramp(2, 0),
            ramp(0, 2),
            id="empty tensors",
        ),
        pytest.param(
            f"""(float x) => (y)
                    <float[1] ones = {{1}}, float[1,64] w = {{{", ".join(map(str, range(64)))}}}> {{
                vector = Mul(x, ones)
                y = MatMul(vector, w) }}""",
            21,
            np.float32(2),
            2 * ramp(64),
            id="an identity that broadcasts",
        ),
        pytest.param(
            "(float[2] x) => (y) { r = Relu(x) s = Sign(x) y = Concat <axis = 0> (r, s) }",
            21,
            np.float32([NAN, -2]),
            [NAN, 0, NAN, -1],
            id="NaN",
        ),
        pytest.param(
            """(float[1] x) => (y)
                    <int64[1] a = {-5}, int64[1] b = {3}, float[1] c = {-5.5}, float[1] d = {3}> {
                whole = Mod(a, b)
                converted = Cast <to = 1> (whole)
                folded = Mod <fmod = 1> (c, d)
                computed = Mod <fmod = 1> (x, d)
                y = Concat <axis = 0> (converted, folded, computed) }""",
            21,
            np.float32([-5.5]),
            [1, -2.5, -2.5],
            id="folding is the same as running",
        ),
        pytest.param(
            """(float[L] x) => (y) <int64[1] zero = {0}, int64[1] three = {3}> {
                shape = Shape(x)
                end = Div(shape, three)
                y = Slice(x, zero, end) }""",
            21,
            ramp(386),
            ramp(128),
            id="integer shape arithmetic",
        ),
        pytest.param(
            "(float[30] x) => (y) <float[1] seven = {7}> { y = Min(seven, x, seven) }",
            21,
            ramp(30),
            np.minimum(ramp(30), 7),
            id="variadic broadcast",
        ),
        pytest.param(
            "(float[3] x) => (y) <float one = {1}> { more = Add(x, one) y = Sub(x, more) }",
            21,
            np.float32([5, 1e20, np.inf]),
            [-1, 0, NAN],
            id="algebraic rewrites",
        ),
        pytest.param(
            "(float[2,2] x) => (y) { same = Transpose <perm = [0, 1]> (x) y = MatMul(x, same) }",
            21,
            ramp(2, 2),
            ramp(2, 2) @ ramp(2, 2),
            id="a pattern that nearly matches",
        ),
        pytest.param(
            """(float[1,1,1] x) => (y) <float[1,4,1] zeros = {0, 0, 0, 0}, float[1,1,1] cell = {8}> {
                "", "", y = LSTM <hidden_size = 1> (x, zeros, zeros, "", "", "", cell) }""",
            21,
            ramp(1, 1, 1),
            [[[4]]],
            id="omitted operands",
        ),
        pytest.param(
            "(float[2] x, float[2] w) => (y) <float[2] w = {10, 20}> { y = Add(x, w) }",
            7,
            ramp(2),
            [10, 21],
            id="initializers among the inputs",
        ),
        pytest.param(
            "(float[2,3] x) => (float[9] y) <int64[7,7,7] t> { t = Transpose(x) y = Relu(t) }",
            21,
            ramp(2, 3),
            ramp(2, 3).T,
            id="stale declared shapes",
        ),
        pytest.param(
            "(float[2] x) => (y) { y = Neg(t) t = Relu(x) }",
            21,
            ramp(2),
            [0, -1],
            id="nodes out of order",
        ),
    ],
)
def test_trap(compiled, text, opset, x, expected):
    [actual] = compiled(text, opset=opset)(x=x)
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


@pytest.mark.parametrize("upper", [0, 1])
def test_a_diagonal_may_be_the_largest_or_least_integer(compiled, upper):
    program = compiled(f"(float[3,3] x, int64 k) => (y) {{ y = Trilu <upper = {upper}> (x, k) }}")
    x = ramp(3, 3) + 1
    for k in (2**63 - 1, -(2**63)):
        np.testing.assert_array_equal(program(x=x, k=np.int64(k))[0], x * ((k < 0) == upper))


def test_names_are_kept_as_written(compiled, ingot):
    program = compiled("""(float "w-1", float w_1, float "input:0") => ("größe/出") {
        difference = Sub("w-1", w_1)
        "größe/出" = Mul(difference, "input:0")
    }""")
    assert program(**{"w-1": np.float32(5), "w_1": np.float32(3), "input:0": np.float32(7)}) == [14]
    assert "größe/出: f32[]" in ingot("inspect", program.artifact).stdout


def test_two_symbols_may_stand_for_one_size(compiled):
    program = compiled(
        "(float[A,2] x, float[B,2] y) => (s, j) { s = Add(x, y) j = Concat <axis = 1> (x, y) }"
    )
    total, joined = program(x=ramp(3, 2), y=ramp(3, 2))
    np.testing.assert_array_equal(total, 2 * ramp(3, 2))
    np.testing.assert_array_equal(joined, np.hstack([ramp(3, 2)] * 2))


def test_a_merged_decoder_runs_with_its_weights_stored_once(compiled):
    model = parse("""(float[L,512] x, bool[1] use_cache) => (y, present) {
        outer = Relu(x)
        y, present = If(use_cache) <
            then_branch = cached () => (t, p) {
                t = MatMul(outer, weight)
                p = Constant <value = float[0,512] {}> ()
            },
            else_branch = first () => (t, p) {
                p = Neg(outer)
                t = MatMul(p, weight)
            }>
    }""")
    generator = np.random.default_rng(0)
    weight, x = (
        generator.standard_normal((512, 512), np.float32),
        generator.standard_normal((3, 512), np.float32),
    )
    model.graph.initializer.append(numpy_helper.from_array(weight, "weight"))
    program = compiled(model)
    assert program.artifact.stat().st_size < 1.5 * weight.nbytes
    for use_cache, sign, rows in [(True, 1, 0), (False, -1, 3)]:
        y, present = program(x=x, use_cache=[use_cache])
        np.testing.assert_allclose(y, sign * np.maximum(x, 0) @ weight, atol=1e-3)
        np.testing.assert_array_equal(present, -np.maximum(x, 0)[:rows])


def test_one_name_means_different_things_in_different_domains(compiled):
    program = compiled(
        """(float[1,1,2] x) => (a, b, c, d, e) <float[2,6] w = {0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 2},
                float[1,1] cosines = {0}, float[1,1] sines = {1}, int64[1,1] at = {0},
                float[2] ones = {1, 1}> {
            a = Attention <q_num_heads = 1, kv_num_heads = 1> (x, x, x)
            b = com.microsoft.Attention <num_heads = 1> (x, w)
            c = RotaryEmbedding <num_heads = 1> (x, cosines, sines, at)
            d = com.microsoft.RotaryEmbedding(x, at, cosines, sines)
            e = SimplifiedLayerNormalization <epsilon = 0.0> (x, ones)
        }""",
        opset=23,
    )
    outputs = np.reshape(program(x=np.float32([[[1, 7]]])), (5, 2))
    np.testing.assert_allclose(outputs, [[1, 7], [2, 14], [-7, 1], [-7, 1], [0.2, 1.4]], rtol=1e-6)
