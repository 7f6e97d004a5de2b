"""Ranks that depend on the run, and faults that only some runs meet. One artifact serves each row's runs."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from tests.frontend.text_models import name_of, parse, run_onnxruntime

CONSTANTS = """<int64[1] first = {0}, int64[1] second = {1}, int64[1] one = {1}, int64[1] last = {-1},
                int64[1] far = {9223372036854775807}, int64[2] by_four = {-1, 4}, int64[2] ten = {2, 5},
                int64 zero = {0}, float nothing = {0}, float[0] none = {}, bool yes = {1},
                float[4,2] w = {1, -2, 3, 0.5, 2, 1, -1, 4}>"""


def squeeze(result, value, axis="second"):
    """What PyTorch writes for `value.squeeze(axis)`."""
    return f"""{result}_shape = Shape({value})
        {result}_size = Gather({result}_shape, {axis})
        {result}_is_one = Equal({result}_size, one)
        {result} = If({result}_is_one) <then_branch = a () => (float[] r) {{ r = Squeeze({value}, {axis}) }},
                                        else_branch = b () => (float[] r) {{ r = Identity({value}) }}>
    """


def model_of(signature, nodes, functions=""):
    return parse(f"{signature} {CONSTANTS} {{ {nodes} }} {functions}")


def feeds_of(model, run):
    """A tuple stands for random floats of that shape."""
    generator = np.random.default_rng(0)
    return {
        declared.name: generator.standard_normal(given, np.float32)
        if isinstance(given, tuple)
        else np.array(given, np.int64 if isinstance(given, list) else None)
        for declared, given in zip(model.graph.input, run, strict=True)
    }


@dataclass
class Fails:
    """A run that ONNX Runtime refuses too."""

    run: list
    message: str


@dataclass
class Row:
    name: str
    signature: str
    nodes: str
    runs: list
    functions: str = ""


ROWS = [
    Row(
        "a squeeze that reaches the output",
        "(float[N,C,4] x) => (y, same)",
        squeeze("q", "x") + "y = MatMul(q, w) same = Identity(y)",
        [[(2, 1, 4)], [(2, 3, 4)], [(0, 1, 4)], [(1, 0, 4)]],
    ),
    Row(
        "the last step",
        "(float[N,T,4] x) => (y)",
        "s = Slice(x, last, far, second)" + squeeze("q", "s") + "y = Gemm(q, w)",
        [[(2, 3, 4)], [(1, 1, 4)], Fails([(2, 0, 4)], 'node "y" (Gemm')],
    ),
    Row(
        "ranks that steer later branches",
        "(float[N,C,4] x) => (y, rank)",
        squeeze("q", "x")
        + """s = Shape(q) rank = Size(s) two = Constant <value_int = 2> () is_matrix = Equal(rank, two)
        y = If(is_matrix) <then_branch = a () => (float[] r) { r = Gemm(q, w) },
                           else_branch = b () => (float[] r) { r = Transpose <perm = [2, 0, 1]> (q) }>""",
        [[(2, 1, 4)], [(2, 3, 4)]],
    ),
    Row(
        "independent ranks that meet in one node",
        "(float[A,B] a, float[C,D] b, float[E,F] c) => (y)",
        squeeze("p", "a") + squeeze("q", "b") + squeeze("t", "c") + "s = Add(p, q) y = Mul(s, t)",
        [[(3, 1)] * 3, [(3, 1), (3, 3), (3, 1)], [(2, 3), (3, 1), (1, 3)], [(2, 2)] * 3],
    ),
    Row(
        "squeeze without axes",
        "(float[A,3,B,1,C] x) => (y, shape)",
        "q = Squeeze(x) y = Transpose(q) shape = Shape(q)",
        [[(a, 3, b, 1, c)] for a in (1, 2) for b in (1, 4) for c in (1, 5)] + [[(0, 3, 1, 1, 1)]],
    ),
    Row(
        "a rank that depends on data, in a function in a branch",
        "(float[N] x, bool c) => (y)",
        """q = If(c) <then_branch = a () => (float[] r) { r = local.Positions(x) },
                      else_branch = b () => (float[] r) { r = Identity(w) }>
        y = Neg(q)""",
        [[np.float32(x), c] for x, c in [([0, 3, 0], True), ([1, 0, 2], True), ([0], True), ([1], False)]],
        """<domain: "local", opset_import: ["" : 21]>
        Positions (x) => (y) { n = NonZero(x) s = Squeeze(n) y = Cast <to = 1> (s) }""",
    ),
    Row(
        "a branch that yields a placeholder",
        "(float[N,4] x, bool c) => (y)",
        """q = If(c) <then_branch = a () => (float[] r) { r = Neg(x) },
                      else_branch = b () => (float[] r) { r = Identity(none) }>
        y = Relu(q)""",
        [[(3, 4), True], [(3, 4), False]],
    ),
    Row(
        "a state that starts as a scalar",
        "(float[N,4] x, int64 n) => (y)",
        """y = Loop(n, yes, nothing) <body = b (int64 i, bool go, sum) => (bool on, float[] next) {
            on = Identity(go) next = Add(sum, x) }>""",
        [[(2, 4), 3], [(1, 4), 1], [(2, 4), 0]],
    ),
    Row(
        "a state that starts as an empty vector",
        "(float[N,4] x, int64 n) => (y)",
        """y = Loop(n, yes, none) <body = b (int64 i, bool go, rows) => (bool on, float[] next) {
            on = Identity(go) is_first = Equal(i, zero)
            next = If(is_first) <then_branch = a () => (float[] r) { r = Identity(x) },
                                 else_branch = b () => (float[] r) { r = Concat <axis = 0> (rows, x) }> }>""",
        [[(2, 4), 3], [(3, 4), 1], [(2, 4), 0]],
    ),
    Row(
        "a state whose rank keeps changing",
        "(float[N] x, int64 n) => (y)",
        """y = Loop(n, yes, x) <body = b (int64 i, bool go, state) => (bool on, float[] next) {
            on = Identity(go) next = Unsqueeze(state, first) }>""",
        [[(2,), 0], [(2,), 1], [(3,), 7]],
    ),
    Row(
        "stacked items of either rank",
        "(float[T,N,C] x, int64 n) => (y)",
        f"""y = Loop(n, yes) <body = b (int64 i, bool go) => (bool on, float[] q) {{
            on = Identity(go) row = Gather(x, i) {squeeze("q", "row")} }}>""",
        [[(3, 2, 1), 2], [(3, 2, 4), 3]],
    ),
    Row(
        "a fault in a branch",
        "(float[3,4] x, bool c) => (y)",
        """y = If(c) <then_branch = a () => (float[] r) { r = Reshape(x, ten) },
                      else_branch = b () => (float[] s) { s = Neg(x) }>""",
        [[(3, 4), False], Fails([(3, 4), True], 'node "r" (Reshape, opset 21): a tensor of 12 elements')],
    ),
    Row(
        "a fault in a loop",
        "(float[3,4] x, int64 n) => (y, all)",
        """y, all = Loop(n, yes, x) <body = b (int64 i, bool go, state) => (on, r, float[2,5] s) {
            on = Identity(go) r = Reshape(state, ten) s = Identity(r) }>""",
        [[(3, 4), 0], Fails([(3, 4), 1], 'node "r" (Reshape')],
    ),
    Row(
        "repeat_interleave",
        "(float[N,4] x, int64[N] counts) => (y)",
        """n = Size(counts) rows = SplitToSequence(x) each = SplitToSequence(counts) start = SequenceEmpty()
        all = Loop(n, yes, start) <body = b (int64 i, bool go, seq(float[]) done) => (on, seq(float[]) next) {
            on = Identity(go) row = SequenceAt(rows, i) count = SequenceAt(each, i)
            shape = Concat <axis = 0> (count, one) block = Expand(row, shape)
            next = SequenceInsert(done, block) }>
        y = ConcatFromSequence <axis = 0> (all)""",
        [[(4, 4), [2, 0, 1, 3]], [(1, 4), [5]]],
    ),
    Row(
        "items of several ranks",
        "(float[N,C] x, int64 i) => (y, joined)",
        squeeze("q", "x")
        + """items = SequenceConstruct(x, nothing, q) item = SequenceAt(items, i) y = Neg(item)
        twice = SequenceConstruct(q, q) joined = ConcatFromSequence <axis = -1> (twice)""",
        [[(2, 1), 0], [(2, 1), 1], [(2, 1), 2], [(2, 3), -1]],
    ),
    Row(
        "a computed entry of 0 or -1",
        "(float[2,3] x, float[K] e) => (y)",
        """size = Shape(e) entry = Sub(size, one) three = Constant <value_ints = [3]> ()
        shape = Concat <axis = 0> (entry, three) y = Reshape(x, shape)""",
        [[(2, 3), (0,)], [(2, 3), (1,)], [(2, 3), (3,)], Fails([(2, 3), (2,)], 'node "y" (Reshape')],
    ),
    Row(
        "an entry that is computed from the input's own size",
        "(float[N,3] x) => (y)",
        """size = Shape <end = 1> (x) four = Constant <value_ints = [4]> () entry = Div(size, four)
        shape = Concat <axis = 0> (entry, last) y = Reshape(x, shape)""",
        [[(2, 3)], [(8, 3)]],
    ),
    Row(
        "a shape of unknown length",
        "(float[2,3,4] x, int64[K] shape) => (y, z)",
        "r = Reshape(x, shape) y = Relu(r) z = Reshape(y, by_four)",
        [[(2, 3, 4), shape] for shape in ([24], [6, 4], [0, -1, 2, 2], [1, 1, 1, 1, 2, 3, 2, 2])]
        + [Fails([(2, 3, 4), [5, 4]], 'node "r" (Reshape')],
    ),
    Row(
        "axes of unknown length",
        "(float[2,3] x, int64[K] axes) => (y)",
        "y = ReduceSum <keepdims = 0> (x, axes)",
        [[(2, 3), []], [(2, 3), [1]], [(2, 3), [0, -1]]],
    ),
    Row(
        "empty operands",
        "(float[A,B] a, float[C,4] b, float[D,E] c) => (y)",
        "y = Concat <axis = 0> (a, b, c)",
        [
            [(0, 0), (2, 4), (0, 7)],
            [(1, 4), (2, 4), (3, 4)],
            [(0, 2), (0, 4), (3, 5)],
            [(0, 2), (0, 4), (0, 5)],
            Fails([(1, 3), (2, 4), (0, 4)], "the operands differ on axis 1"),
        ],
    ),
]


@pytest.mark.parametrize("row", ROWS, ids=name_of)
def test_agrees_with_onnxruntime(row, compiled):
    model = model_of(row.signature, row.nodes, row.functions)
    program = compiled(model)
    for run in row.runs:
        if isinstance(run, Fails):
            with pytest.raises((errors.Fail, errors.InvalidArgument, errors.RuntimeException)):
                run_onnxruntime(model, feeds_of(model, run.run))
            assert run.message in program.error(**feeds_of(model, run.run))
            continue
        feeds = feeds_of(model, run)
        for actual, expected in zip(program(**feeds), run_onnxruntime(model, feeds), strict=True):
            np.testing.assert_allclose(actual, expected, 1e-5, 1e-5, strict=True)


def test_a_scan_stacks_items_of_either_rank(compiled):
    """ONNX Runtime wants the items' shape declared, so NumPy is the oracle."""
    program = compiled(
        model_of(
            "(float[T,N,C] x) => (y)",
            f"""y = Scan(x) <num_scan_inputs = 1, scan_output_directions = [1], scan_output_axes = [-1],
                         body = b (row) => (q) {{ {squeeze("q", "row")} }}>""",
        )
    )
    x = np.random.default_rng(0).standard_normal((3, 2, 4), np.float32)
    np.testing.assert_array_equal(program(x=x)[0], np.moveaxis(x[::-1], 0, -1), strict=True)
    np.testing.assert_array_equal(program(x=x[:, :, :1])[0], x[::-1, :, 0].T, strict=True)


def test_rows_can_be_appended_to_an_empty_vector_as_in_pytorch(compiled):
    program = compiled(
        model_of(
            "(float[N,4] x, int64 n) => (y)",
            """y = Loop(n, yes, none) <body = b (int64 i, bool go, rows) => (go, next) {
            next = Concat <axis = 0> (rows, x) }>""",
        )
    )
    x = np.random.default_rng(0).standard_normal((2, 4), np.float32)
    np.testing.assert_array_equal(program(x=x, n=np.int64(3))[0], np.tile(x, (3, 1)), strict=True)


@pytest.fixture
def report(compiled, ingot):
    return lambda *parts: json.loads(ingot("inspect", compiled(model_of(*parts)).artifact, "--json").stdout)


@pytest.fixture
def launches(compiled, ingot):
    def count(*parts):
        return ingot("inspect", compiled(model_of(*parts)).artifact, "--bytecode").stdout.count("launch")

    return count


def test_the_signature_has_a_rank_wherever_there_is_one(report):
    nodes = squeeze("open", "x") + "met = Reshape(open, by_four)"
    shapes = [each["shape"] for each in report("(float[N,C,4] x) => (open, met)", nodes)["outputs"]]
    assert shapes[0] == ["..."]
    assert shapes[1][1:] == [4]
    (only,) = report("(float[N,C,4] x) => (y)", squeeze("q", "x") + "y = Gemm(q, w)")["outputs"]
    assert only["shape"] == ["N", 2]


def test_a_condition_that_can_be_proved_leaves_one_rank(report):
    (y,) = report("(float[4,N] x) => (y)", "wide = Concat <axis = 1> (x, w)" + squeeze("y", "wide"))[
        "outputs"
    ]
    assert y["shape"] == [4, "N + 2"]


def test_what_follows_the_meeting_of_ranks_is_compiled_once(launches):
    tail = """batch = Shape <end = 1> (q) m = Reshape(q, by_four) a = Softmax(m) b = MatMul(a, w)
        c = Softmax(b) shape = Concat <axis = 0> (batch, last) y = Reshape(c, shape)"""
    signature = "(float[N,C,4] x) => (y)"
    assert launches(signature, squeeze("q", "x") + tail) == launches(signature, "q = Identity(x)" + tail)


def test_independent_ranks_add_to_the_code_and_do_not_multiply_it(launches):
    def launches_for(count):
        inputs = ", ".join(f"float[N{i},4] x{i}" for i in range(count))
        stages = ("a{0} = Squeeze(x{0})", "b{0} = Neg(a{0})", "y{0} = Relu(b{0})")
        nodes = " ".join(stage.format(i) for stage in stages for i in range(count))
        return launches(f"({inputs}) => ({', '.join(f'y{i}' for i in range(count))})", nodes)

    assert launches_for(12) == 6 * launches_for(2)


def test_too_many_combinations_of_ranks_are_refused(refusal):
    inputs = ", ".join(f"float[N{i},4] x{i}" for i in range(8))
    nodes = " ".join(f"a{i} = Squeeze(x{i})" for i in range(8))
    message = refusal(
        model_of(f"({inputs}) => (y)", f"{nodes} y = Sum({', '.join(f'a{i}' for i in range(8))})")
    )
    assert 'node "y" (Sum): its operands have more than 128 combinations of ranks' in message


def test_a_shape_that_is_too_long_fails_the_run(compiled):
    program = compiled("(float[1] x, int64[K] shape) => (y) { y = Reshape(x, shape) }")
    assert "at most 8 entries, but has 9" in program.error(x=np.float32([1]), shape=np.ones(9, np.int64))


def test_a_fault_on_every_path_refuses_the_model(refusal):
    assert 'node "y" (Reshape' in refusal(
        model_of(
            "(float[3,4] x, bool c) => (y)",
            """q = If(c) <then_branch = a () => (r) { r = Reshape(x, last) }, else_branch = b () => (x) {}>
            y = Reshape(q, ten)""",
        )
    )


def test_what_is_not_understood_is_refused_even_in_a_branch(refusal):
    message = refusal("""(float[2] x, bool c) => (y) {
        y = If(c) <then_branch = a () => (r) { r = Relu <slope = 2> (x) }, else_branch = b () => (x) {}>
    }""")
    assert 'the attribute "slope" is not supported' in message


def test_a_factor_of_the_inputs_size_stays_itself_in_a_reshape(ingot, save, tmp_path):
    """A choice in its place would hide a decoder's attention and cache from the passes."""
    path = save("""(float[B,P] past, float[B,L] x) => (y) <int64[1] all = {-1}> {
        joined = Concat <axis = 1> (past, x)  shape = Shape(joined)
        flat = Reshape(joined, all)  doubled = Add(flat, flat)  y = Reshape(doubled, shape) }""")
    ingot("compile", path, "-o", tmp_path / "model.ingot", "--dump-ir", tmp_path / "ir")
    assert "select(B" not in (tmp_path / "ir/00_input.graph").read_text()
