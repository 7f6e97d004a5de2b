import numpy as np
import pytest

from tests.frontend.text_models import Case, name_of

CASES = [
    Case(
        "branches of different shapes",
        """(float[L,4] x, float[4,4] w) => (y) <int64 eight = {8}, int64[1] first = {0}> {
            shape = Shape(x)
            length = Gather(shape, first)
            is_long = Greater(length, eight)
            turned = Transpose(w)
            z = If(is_long) <
                then_branch = long () => (float[] r) { r = MatMul(x, turned) },
                else_branch = short () => (float[] r) { r = Concat <axis = 0> (x, x, w) }>
            y = Relu(z)
        }""",
    ),
    Case(
        "a loop that swaps its states",
        """(float[L] x, float[H] y, int64 count) => (a, b, sums) {
            a, b, sums = Loop(count, , x, y) <body = body (int64 i, bool go, float[?] p, float[?] q)
                    => (bool on, float[?] r, float[?] s, float sum) {
                on = Identity(go)
                r = Identity(q)
                s = Identity(p)
                sum = ReduceSum <keepdims = 0> (p)
            }>
        }""",
        integers=(3, 200),
    ),
    Case(
        "a loop that grows until the data stops it",
        """(float[N,3] x, float[3,3] w) => (grown, sizes) <bool yes = {1}, float limit = {500}> {
            grown, sizes = Loop("", yes, x) <body = body (int64 i, bool go, float[?,3] rows)
                    => (bool on, float[?,3] more, float size) {
                product = MatMul(rows, w)
                squashed = Tanh(product)
                more = Concat <axis = 0> (rows, squashed)
                size = ReduceL1 <keepdims = 0> (more)
                on = Less(size, limit)
            }>
        }""",
    ),
    Case(
        "a branch in a scan in a loop",
        """(float[L,3] x, float[3] w) => (total, all) <int64 three = {3}, float zero = {0}, bool yes = {1}> {
            total, all = Loop(three, yes, w) <body = outer (int64 i, bool go, float[3] start)
                    => (bool on, float[3] end, float[3,?] steps) {
                on = Identity(go)
                end, steps = Scan(start, x)
                        <num_scan_inputs = 1, scan_input_directions = [1], scan_output_axes = [1],
                        body = inner (float[3] state, float[3] row) => (float[3] next, float[3] shown) {
                    sum = ReduceSum <keepdims = 0> (row)
                    is_positive = Greater(sum, zero)
                    next = If(is_positive) <
                        then_branch = up () => (float[3] r) { r = Add(state, row) },
                        else_branch = down () => (float[3] r) { r = Mul(state, w) }>
                    shown = Sub(next, start)
                }>
            }>
        }""",
    ),
    Case(
        "sequences of a symbolic length",
        """(float[3,L] x, float[3,H] y, int64 at) => (joined, picked, count) <int64 two = {2}> {
            parts = SplitToSequence <axis = 1> (x, two)
            more = SequenceInsert(parts, y, at)
            fewer = SequenceErase(more, two)
            negated = SequenceMap(fewer) <body = body (float[3,?] item) => (float[3,?] r) { r = Neg(item) }>
            joined = ConcatFromSequence <axis = 1> (negated)
            picked = SequenceAt(more, at)
            count = SequenceLength(fewer)
        }""",
        integers=(-3, 3),
    ),
    Case(
        "a sequence that a loop builds",
        """(float[L,4] x) => (y) <int64 zero = {0}, bool yes = {1}> {
            shape = Shape(x)
            length = Gather(shape, zero)
            none = SequenceEmpty()
            rows = Loop(length, yes, none) <body = body (int64 i, bool go, seq(float[]) sofar)
                    => (bool on, seq(float[]) next) {
                on = Identity(go)
                row = Gather(x, i)
                next = SequenceInsert(sofar, row, zero)
            }>
            y = ConcatFromSequence <axis = 1, new_axis = 1> (rows)
        }""",
    ),
    Case(
        "local functions",
        """(float[N,4] x) => (y) {
            t = local.Twice <slope = 0.5> (x)
            y = local.Twice(t)
        }
        <domain: "local", opset_import: ["" : 21, "local" : 1]>
        Twice <slope: float = 0.25> (x) => (y) {
            t = local.Once <a: float = @slope> (x)
            y = local.Once(t)
        }
        <domain: "local", opset_import: ["" : 21]>
        Once <a> (x) => (y) { y = LeakyRelu <alpha: float = @a> (x) }""",
    ),
]


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_agrees_with_onnxruntime(case, compiled):
    case.check(compiled)


def test_a_loop_of_no_iterations_gives_its_inputs(compiled):
    program = compiled("""(float[2] x, int64 count) => (last, all) {
        last, all = Loop(count, , x) <body = body (int64 i, bool go, float[2] p)
                => (go, q, q) { q = Add(p, p) }>
    }""")
    for count in (0, -4):
        last, stacked = program(x=np.float32([1, 2]), count=np.int64(count))
        assert (last.tolist(), stacked.shape) == ([1, 2], (0, 2))


def test_a_scan_output_must_keep_its_shape(compiled):
    program = compiled("""(int64 count) => (all) <int64 zero = {0}, int64 one = {1}> {
        all = Loop(count, "") <body = body (int64 i, bool go) => (go, r) { r = Range(zero, i, one) }>
    }""")
    assert 'node "all" (Loop, opset 21): a scan output changed' in program.error(count=np.int64(3))


def test_only_the_branch_that_runs_checks_its_sizes(compiled):
    program = compiled("""(float[L] x, bool c) => (y) <float[3] three = {1, 2, 3}> {
        y = If(c) <then_branch = a () => (r) { r = Add(x, three) }, else_branch = b () => (x) {}>
    }""")
    assert program(x=np.float32([5, 6]), c=False)[0].tolist() == [5, 6]
    assert "do not broadcast" in program.error(x=np.float32([5, 6]), c=True)


def test_only_the_branch_that_runs_checks_its_constant_indices(compiled):
    program = compiled("""(bool c) => (y) <float[2] table = {5, 6}, int64 near = {1}, int64 far = {2}> {
        y = If(c) <then_branch = a () => (r) { r = Gather(table, near) },
                   else_branch = b () => (s) { s = Gather(table, far) }>
    }""")
    assert program(c=True)[0] == 6
    assert "an index is out of range" in program.error(c=False)


def test_branches_must_agree_on_dtype(refusal):
    message = refusal("""(float[2] x, bool c) => (y) {
        y = If(c) <then_branch = a () => (r) { r = Shape(x) }, else_branch = b () => (x) {}>
    }""")
    assert "is i64[1] on one path and f32[2] on another" in message


def test_a_sequence_crosses_the_signature_as_two_tensors(compiled):
    program = compiled("(seq(float[?]) s, int64 i) => (y) { y = SequenceAt(s, i) }")
    inputs = {"s": np.float32([1, 2, 3]), "s.shapes": np.int64([[1] + 7 * [-1], [2] + 7 * [-1]])}
    assert program(**inputs, i=np.int64(-1))[0].tolist() == [2, 3]
    assert "position 2 is outside a sequence of 2" in program.error(**inputs, i=np.int64(2))
    inputs["s"] = np.float32([1, 2])
    assert "need more than its 2 elements" in program.error(**inputs, i=np.int64(1))


def test_a_long_sequence_of_a_fixed_length_is_packed(compiled):
    program = compiled("""(float[9000] x) => (y) {
        items = SplitToSequence(x)
        negated = SequenceMap(items) <body = body (float[1] item) => (float[1] r) { r = Neg(item) }>
        y = ConcatFromSequence <axis = 0> (negated)
    }""")
    x = np.arange(9000, dtype=np.float32)
    np.testing.assert_array_equal(program(x=x)[0], -x)


def test_random_numbers_have_their_distributions_and_differ_between_iterations(compiled):
    program = compiled("""(int64 count) => (normal, uniform, classes) <float[1,2] logits = {0, 1}> {
        normal = Loop(count, "") <body = body (int64 i, bool go) => (go, r) {
            r = RandomNormal <shape = [20000], mean = 3.0, scale = 2.0> ()
        }>
        uniform = RandomUniform <shape = [20000], low = -1.0, high = 3.0, seed = 4.0> ()
        classes = Multinomial <sample_size = 20000> (logits)
    }""")
    normal, uniform, classes = program(count=np.int64(2))
    np.testing.assert_allclose([normal.mean(), normal.std(), np.corrcoef(normal)[0, 1]], [3, 2, 0], atol=0.04)
    np.testing.assert_allclose(np.quantile(uniform, [0, 0.25, 0.5, 1]), [-1, 0, 1, 3], atol=0.05)
    assert classes.mean() == pytest.approx(np.e / (1 + np.e), abs=0.015)
