"""16-bit floats are held in float32 between nodes, and round at a Cast and at an output."""

import ml_dtypes
import numpy as np
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16

from tests.frontend.text_models import parse, run_onnxruntime

F16 = np.float16

# Each takes `squares`, which no float16 can hold, to `y` and does not change it.
WAYS = [
    "y = Identity(squares)",
    "t = Transpose(squares)  y = Transpose(t)",
    "both = Concat <axis = 0> (squares, x)  y, rest = Split <axis = 0, num_outputs = 2> (both)",
    "y = Cast <to = 10> (squares)",
    "y = Where(yes, squares, x)",
    "rows = SplitToSequence(squares)  y = ConcatFromSequence <axis = 0> (rows)",
    """nought = Sub(x, x)  places = Cast <to = 7> (nought)
       y = ScatterElements <reduction = "add"> (squares, places, nought)""",
    """y = If(yes) <then_branch = a () => (float16[?,?] p) { p = Identity(squares) },
                    else_branch = b () => (float16[?,?] q) { q = Identity(x) }>""",
    """y = Loop(three, "", x) <body = step (int64 i, bool go, float16[?,?] v) => (bool on, float16[?,?] w) {
           on = Identity(go)  w = Max(v, squares) }>""",
    """y = Scan(squares) <num_scan_inputs = 1, body = row (float16[?] r) => (float16[?] s) { s = Abs(r) }>""",
]


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("way", WAYS, ids=lambda way: way.split("y")[-1].strip(" =,")[:24] + str(len(way)))
def test_a_value_between_nodes_does_not_overflow(model, random, way, optimize):
    run = model(
        f"""(float16[N,8] x, bool yes, int64 three) => (root) {{
            squares = Mul(x, x)  {way}  root = Sqrt(y) }}""",
        optimize=optimize,
    )
    x = random.uniform(300, 60_000, (3, 8)).astype(F16)
    root = run(x=x, yes=np.array(True), three=np.array(3))
    assert root.dtype == F16
    np.testing.assert_array_equal(root, x)


@pytest.mark.parametrize(
    ("nodes", "formula"),
    [
        (
            "s = Mul(x, x)  m = ReduceMean(s, last)  r = Sqrt(m)  y = Div(x, r)",
            lambda x: x / np.sqrt((x * x).mean(-1)[:, None]),
        ),
        ("a = Abs(x)  s = ReduceSum(a, last)  y = Div(s, count)", lambda x: abs(x).mean(-1)[:, None]),
        (
            "t = Transpose(x)  p = MatMul(x, t)  big = Mul(count, count)  y = Div(p, big)",
            lambda x: x @ x.T / 512**2,
        ),
    ],
)
def test_spelt_out_norms_and_means(model, random, nodes, formula):
    text = f"(float16[4,512] x) => (y) <int64[1] last = {{-1}}> {{ {nodes} }}"
    x = (random.standard_normal((4, 512)) * 400).astype(F16)
    y = model(text, {"count": np.array(512, F16)})(x=x)
    np.testing.assert_allclose(y, formula(x.astype(np.float64)), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "code", "dtype"), [("float16", 10, F16), ("bfloat16", 16, ml_dtypes.bfloat16)]
)
def test_only_a_cast_and_an_output_round(model, random, name, code, dtype):
    run = model(
        f"""({name}[N] x, {name}[N] big) => (raised, kept, lost) {{
            raised = Add(x, big)  kept = Sub(raised, big)
            wide = Cast <to = 1> (raised)  same = Abs(wide)  narrow = Cast <to = {code}> (same)
            lost = Sub(narrow, big) }}"""
    )
    x, big = (random.integers(-64, 64, 100) / 64).astype(dtype), np.full(100, 1024, dtype)
    raised, kept, lost = run(x=x, big=big)
    np.testing.assert_array_equal(raised, x + big)
    np.testing.assert_array_equal(kept, x)
    np.testing.assert_array_equal(lost, (x + big) - big)


def test_a_guard_against_infinity_sees_what_the_output_would_be(model):
    text = """(float16[2] x, float16 top) => (float16[2] y) {
        s = Mul(x, x)  is_over = IsInf(s)  y = Where(is_over, top, s) }"""
    np.testing.assert_array_equal(
        model(text)(x=np.array([300, 3], F16), top=np.array(65504, F16)), [65504, 9]
    )


def test_a_value_stays_equal_to_its_pick_in_a_converted_model(random):
    import ingot

    converted = convert_float_to_float16(
        parse(
            """(float[N,100] x) => (bool[N,100] is_best) <int64[1] one = {1}> {
                s = Sigmoid(x)  best, place = TopK(s, one)  is_best = GreaterOrEqual(s, best) }""",
            opset=18,
        ),
        keep_io_types=True,
    )
    assert [node.op_type for node in converted.graph.node].count("Cast") >= 3
    x = random.standard_normal((200, 100)).astype(F16).astype(np.float32)
    is_best = ingot.VirtualMachine(ingot.compile(converted)).run({"x": x})["is_best"]
    np.testing.assert_array_equal(is_best, x == x.max(1, keepdims=True))


def test_onnxruntime_also_keeps_them_in_float32(model):
    text = "(float16[2] x) => (float16[2] y, float16[2] squares) { squares = Mul(x, x)  y = Sqrt(squares) }"
    x = np.array([300, 3], F16)
    np.testing.assert_array_equal(model(text)(x=x), run_onnxruntime(parse(text), {"x": x}))


@pytest.mark.parametrize(
    ("inputs", "node", "shape"),
    [
        ("float16[1,256,8,8] x", "Conv(squares, w)", (256, 256, 3, 3)),
        ("float16[N,512] x", "MatMul(squares, w)", (512, 1024)),
        ("float16[N,512] x", "Gemm <transB = 1, alpha = 0.3> (squares, w)", (1024, 512)),
        ("float16[512,1024] x", "Add(squares, w)", (512, 1024)),
    ],
)
def test_weights_stay_narrow(model, random, tmp_path, inputs, node, shape):
    w = random.standard_normal(shape).astype(F16)
    model(f"({inputs}) => (y) {{ squares = Mul(x, x)  y = {node} }}", {"w": w}).executable.save(
        tmp_path / "m"
    )
    assert (tmp_path / "m").stat().st_size < 1.2 * w.nbytes


def test_a_cache_of_short_floats_still_grows_in_place(model, random):
    import ingot

    run = model(
        """(float16[1,2,L,8] x, float16[1,2,P,8] past) => (y, present) {
            fresh = Tanh(x)  present = Concat <axis = 2> (past, fresh)
            keys = Transpose <perm = [0, 1, 3, 2]> (present)
            scores = MatMul(x, keys)  weights = Softmax(scores)  y = MatMul(weights, present) }"""
    )
    cache, past = ingot.KeyValueCache(run.executable), np.zeros((1, 2, 0, 8), F16)
    for length in (11, 1, 1):
        x = random.standard_normal((1, 2, length, 8)).astype(F16)
        y, past = run(x=x, past=past)
        np.testing.assert_array_equal(cache.run(run.machine, {"x": x})["y"], y)
    np.testing.assert_array_equal(cache.arrays()["past"], past)
