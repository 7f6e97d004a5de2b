"""A loop may change what it carries where that lies, but only if nothing needs the old value."""

import numpy as np
import pytest

import ingot
from tests.frontend.text_models import parse, run_onnxruntime

ROW = "at = Reshape(i, pair)  f = Cast <to = 1> (i)  row = Add(r, f)"
# Each gives `a2` and `b2` from `a` and `b`, and one row to stack.
BODIES = {
    "scatter": "a2 = ScatterND(a, at, row)  b2 = Identity(b)  out = ReduceSum(a2, zero)",
    "two scatters": """c = ScatterND(a, at, row)  a2 = ScatterND <reduction = "max"> (c, top, row)
        b2 = Neg(b)  out = Identity(row)""",
    "old value read later": "a2 = ScatterND(a, at, row)  b2 = Add(a2, a)  out = ReduceSum(a, zero)",
    "old value carried": "a2 = ScatterND(a, at, row)  b2 = Identity(a)  out = ReduceSum(b, zero)",
    "scatter of itself": """m = Shape(a)  z = ConstantOfShape <value = int64[1] {-1}> (m)
        a2 = ScatterElements <reduction = "min"> (a, z, a)  b2 = Identity(b)  out = Identity(row)""",
    "swap": "a2 = Neg(b)  b2 = Abs(a)  out = Identity(row)",
    "one value twice": "a2 = Add(a, b)  b2 = Identity(a2)  out = Identity(row)",
    "append": "a2 = Concat <axis = 0> (a, row)  b2 = Identity(b)  out = ReduceSum(a2, zero)",
    "append and read the old": """a2 = Concat <axis = 0> (a, row)  c = Neg(a)  b2 = Softmax(c)
        out = ReduceSum(b, zero)""",
    "append the other": """a2 = Concat <axis = 0> (a, b)  b2 = Concat <axis = 0> (b, row)
        out = ReduceMax(a, zero)""",
    "prepend": "a2 = Concat <axis = 0> (row, a)  b2 = Identity(b)  out = ReduceSum(a2, zero)",
}


def loop_of(body):
    return parse(
        f"""(float[N,L] x, float[N,L] y, float[1,L] r, int64 n) => (p, q, s)
            <int64[2] pair = {{1, 1}}, int64[1] zero = {{0}}, int64[1,1] top = {{0}}, bool go = {{1}}> {{
            p, q, s = Loop <body = body (int64 i, bool on, float[?,?] a, float[?,?] b)
                    => (bool on2, float[?,?] a2, float[?,?] b2, float[?,?] out) {{
                on2 = Identity(on)  {ROW}  {body} }}> (n, go, x, y) }}"""
    )


@pytest.mark.parametrize("name", BODIES)
def test_agrees_with_onnxruntime(name):
    model = loop_of(BODIES[name])
    session = ingot.InferenceSession(model.SerializeToString())
    random = np.random.default_rng(0)
    for rows, width, trips in [(40, 19, 40), (3, 5, 1), (9, 64, 7)]:
        x, y, r = (random.standard_normal((count, width), np.float32) for count in (rows, rows, 1))
        feed = {"x": x, "y": y, "r": r, "n": np.array(trips)}
        expected = run_onnxruntime(model, feed)
        for actual, wanted in zip(session.run(None, feed), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, 1e-5, 1e-4)


def test_appending_takes_no_kernel_and_weights_are_not_packed_again(tmp_path):
    weights = ", ".join(map(str, np.random.default_rng(0).standard_normal(32 * 32)))
    model = parse(
        f"""(float[4,32] x, int64 n) => (p, q, u) <float[32,32] w = {{{weights}}}, bool go = {{1}}> {{
            p, q, u = Loop <body = body (int64 i, bool on, float[?,32] all, float[4,32] h, float[32,32] v)
                    => (bool on2, float[?,32] all2, float[4,32] h2, float[32,32] v2) {{
                on2 = Identity(on)  v2 = Identity(v)  h2 = MatMul(h, v)  all2 = Concat <axis = 0> (all, h)
            }}> (n, go, x, x, w) }}"""
    )
    ingot.compile(model.SerializeToString(), dump_directory=tmp_path)
    (graph,) = (path.read_text() for path in tmp_path.glob("*legalize.graph"))
    assert "append" in graph
    assert all("temp packed" not in path.read_text() for path in tmp_path.glob("matmul*.tir"))
    assert list(tmp_path.glob("matmul*.tir"))


@pytest.mark.parametrize(("name", "dtype"), [("float", "f4"), ("float16", "f2"), ("int64", "i8")])
@pytest.mark.parametrize("data", ["x", "t"])
def test_a_scatter_copies_its_data_if_it_widens_or_still_reads_them(name, dtype, data):
    model = parse(
        f"""({name}[N] x, int64[N] i, int64[L] j, {name}[L] u) => (y, z) {{
            t = Neg(x)  z = ScatterElements(x, j, u)  s = ScatterElements({data}, i, {data})  y = Neg(s) }}"""
    )
    random = np.random.default_rng(0)
    x, u = (random.integers(-99, 99, count).astype(dtype) for count in (50, 3))
    feed = {"x": x, "i": random.permutation(50), "j": np.array([7, 0, 31]), "u": u}
    outputs = ingot.InferenceSession(model.SerializeToString()).run(None, feed)
    for actual, wanted in zip(outputs, run_onnxruntime(model, feed), strict=True):
        np.testing.assert_array_equal(actual, wanted)
