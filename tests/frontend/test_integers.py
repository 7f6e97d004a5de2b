"""Integers wrap where the model says so, and nowhere else."""

import math
import re
from fractions import Fraction

import numpy as np
import pytest
from onnx import TensorProto

from tests.frontend.text_models import parse, run_onnxruntime

NAMES = {np.int32: "int32", np.uint32: "uint32", np.int64: "int64", np.uint64: "uint64"}


@pytest.mark.parametrize("dtype", NAMES)
def test_a_mean_is_exact_though_its_sum_does_not_fit(compiled, dtype):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(0).integers(limits.min, limits.max, (40, 37), dtype, endpoint=True)
    x[0], x[1] = limits.max, limits.min
    program = compiled(f"({NAMES[dtype]}[N,L] x) => (y) {{ y = ReduceMean <axes = [1]> (x) }}", opset=13)
    assert program(x=x)[0].tolist() == [[math.trunc(Fraction(sum(row), len(row)))] for row in x.tolist()]


@pytest.mark.parametrize(
    ("operator", "expected"),
    [("ReduceMean", 10**6), ("ReduceL2", 100 * 10**6), ("ReduceLogSum", int(math.log(10**10)))],
)
def test_a_reduction_that_fits_does_not_overflow_on_the_way(compiled, operator, expected):
    program = compiled(f"(int32[H,W] x) => (y) {{ y = {operator} <keepdims = 0> (x) }}")
    assert program(x=np.full((100, 100), 10**6, np.int32)) == [expected]


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Cast <to = 7> (n)",
        "square = Mul(n, n) y = Cast <to = 7> (square)",
        "square = Mul(n, n) y = Div(square, seven)",
        "square = Mul(n, n) y = Max(square, seven)",
        "square = Mul(n, n) y = Less(square, seven)",
        "square = Mul(n, n) y = Cast <to = 11> (square)",
        "both = Concat <axis = 0> (n, n) dot = MatMul(both, both) y = Mod(dot, seven)",
        "both = Concat <axis = 0> (n, prime) squares = Mul(both, both) y = Div(squares, seven)",
        "byte = Cast <to = 3> (length) y = Cast <to = 7> (byte)",
        "short = Cast <to = 4> (n) y = Cast <to = 1> (short)",
        """hash = Mul(n, prime) bucket = Mod(hash, seven) count = Cast <to = 7> (bucket)
           y = ConstantOfShape(count)""",
        """square = Mul(n, n) has_wrapped = Less(square, seven)
           y = If(has_wrapped) <then_branch = a () => (int32[1] t) { t = Neg(n) },
                                else_branch = b () => (int32[1] t) { t = Abs(n) }>""",
    ],
)
def test_sizes_in_a_narrow_type_wrap(compiled, nodes):
    model = parse(f"""(float[0,L] x) => (y) <int32[1] seven = {{7}}, int32[1] prime = {{1000003}}> {{
        length = Shape <start = 1> (x)
        n = Cast <to = 6> (length)
        {nodes}
    }}""")
    program = compiled(model)
    for length in (5, 50_000, 70_001, 2**31 + 9):
        x = np.empty((0, length), np.float32)
        np.testing.assert_array_equal(program(x=x)[0], run_onnxruntime(model, {"x": x})[0], strict=True)


AS_TF2ONNX_WRITES = """(float[N,L,W] x) => (y, z)
        <int64[1] first = {0}, int64[1] second = {1}, int64[1] last = {2}> {
    wide = Shape(x)
    shape = Cast <to = 6> (wide)
    batch = Gather(shape, first)
    length = Gather(shape, second)
    width = Gather(shape, last)
    rows = Mul(batch, length)
    narrow = Concat <axis = 0> (rows, width)
    target = Cast <to = 7> (narrow)
    y = Reshape(x, target)
    again = Cast <to = 7> (shape)
    z = Reshape(y, again)
}"""


def test_shapes_that_pass_through_int32_stay_symbolic(compiled, ingot):
    program = compiled(AS_TF2ONNX_WRITES)
    text = ingot("inspect", program.artifact).stdout
    assert re.search(r"y: f32\[(N \* L|L \* N), W\]", text)
    assert "z: f32[N, L, W]" in text
    assert re.search(r"kernels +0 ", text)
    assert program(x=np.ones((2, 3, 4), np.float32))[0].shape == (6, 4)


def test_a_large_image_in_an_int32_shape_stays_symbolic(compiled, ingot):
    program = compiled(AS_TF2ONNX_WRITES.replace("[N,L,W]", "[N,262144,3]"))
    assert "z: f32[N, 262144, 3]" in ingot("inspect", program.artifact).stdout


def test_a_shape_that_would_wrap_fails_the_run(compiled):
    message = compiled(AS_TF2ONNX_WRITES).error(x=np.empty((70_000, 70_000, 0), np.float32))
    assert "comes to 4900000000, but the model computes it in 32 bits" in message


@pytest.mark.parametrize(
    ("narrow", "least", "greatest"), [("INT4", -8, 7), ("UINT4", 0, 15), ("INT2", -2, 1), ("UINT2", 0, 3)]
)
def test_a_float_is_rounded_to_a_narrow_integer_as_in_onnxruntime(compiled, narrow, least, greatest):
    to = getattr(TensorProto, narrow)
    text = f"(float[N] x) => (z) {{ y = Cast <to = {to}> (x)  z = Cast <to = 3> (y) }}"
    feed = {"x": np.arange(least - 0.25, greatest + 0.5, 0.25, dtype=np.float32)}
    (expected,) = run_onnxruntime(parse(text, opset=25), feed)
    np.testing.assert_array_equal(compiled(text, opset=25)(**feed)[0], expected)
