"""Arithmetic on shapes is done at import, and stays simple."""

import re

import numpy as np

from tests.frontend.text_models import parse


def test_shape_arithmetic_leaves_no_kernels(compiled, ingot):
    program = compiled("""(float[N,L,12] x) => (y) <int64[2] heads = {3, -1}> {
        leading = Shape <end = 2> (x)
        shape = Concat <axis = 0> (leading, heads)
        y = Reshape(x, shape)
    }""")
    text = ingot("inspect", program.artifact).stdout
    assert "y: f32[N, L, 3, 4]" in text
    assert re.search(r"kernels +0 ", text)


def test_a_size_computed_as_an_exporter_does_is_the_size_of_the_convolution(compiled, ingot):
    program = compiled("""(float[1,1,L] x) => (y, z) <float[1,1,3] w = {1, 2, 3}, int64[1] two = {2},
                                                   int64[1] three = {3}, int64[1] one = {1}> {
        strided = Conv <strides = [2]> (x, w)
        length = Shape <start = 2> (x)
        room = Sub(length, three)
        steps = Div(room, two)
        count = Add(steps, one)
        z = ConstantOfShape(count)
        y = Add(strided, z)
    }""")
    y, z = re.findall(r"output +\w: f32\[(.*)\]", ingot("inspect", program.artifact).stdout)
    assert y == "1, 1, " + z
    assert "the kernel spans 3 cells, but the padded input has only 2" in program.error(
        x=np.float32([[[1, 2]]])
    )


def test_unrelated_sizes_broadcast_through_many_layers(compiled):
    layers = " ".join(f"t{i + 1} = Add(t{i}, {'abc'[i % 3]})" for i in range(60))
    program = compiled(f"(float[T] t0, float[A] a, float[B] b, float[C] c) => (t60) {{ {layers} }}")
    inputs = {"t0": [1], "a": [1], "b": [1, 2], "c": [3]}
    assert program(**{name: np.float32(values) for name, values in inputs.items()})[0].tolist() == [101, 121]


def test_a_mask_made_from_bools_can_scale(compiled):
    program = compiled("(float[L] x, bool[L] keep) => (y) { mask = Cast <to = 1> (keep) y = Mul(x, mask) }")
    assert program(x=np.float32([3, 4]), keep=[False, True])[0].tolist() == [0, 4]


def test_many_axes_from_data_leave_short_formulas(compiled):
    """Written out, each extent's formula would grow with the cube of the rank, and take hours to simplify."""
    program = compiled("""(float[N,3,2,4,2] x, int64[27] axes, int64[12] summed) => (wide, same, sums) {
        wide = Unsqueeze(x, axes)
        same = Squeeze(wide, axes)
        sums = ReduceSum <keepdims = 0> (wide, summed)
    }""")
    generator = np.random.default_rng(0)
    for batch in range(1, 5):
        x = generator.standard_normal((batch, 3, 2, 4, 2), np.float32)
        axes, summed = (generator.permutation(32)[:n] - 32 * generator.integers(2, size=n) for n in (27, 12))
        wide, same, sums = program(x=x, axes=axes, summed=summed)
        np.testing.assert_array_equal(wide, np.expand_dims(x, tuple(axes)), strict=True)
        np.testing.assert_array_equal(same, x, strict=True)
        np.testing.assert_allclose(sums, wide.sum(tuple(summed)), atol=1e-5, strict=True)


def test_untie_lets_axes_of_one_name_differ(ingot, tmp_path):
    (tmp_path / "m.onnx").write_bytes(parse("(float[n, n] x) => (y) { y = Neg(x) }").SerializeToString())
    np.save(tmp_path / "x.npy", np.ones((2, 3), "f"))
    ingot("compile", "--untie", "n", "m.onnx", "-o", "m.ingot", cwd=tmp_path)
    assert "f32[2, 3]" in ingot("run", "m.ingot", "--input", "x=x.npy", cwd=tmp_path).stdout
