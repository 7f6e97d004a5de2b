"""What the provider takes of a model, and that the answer stays ONNX Runtime's."""

import platform

import numpy as np
import onnx
import pytest

from tests.provider.support import (
    CPU,
    FOREIGN,
    check,
    dense_model,
    open_session,
    parse,
    random,
    session_options,
    split_model,
)


def ran(lines):
    return sum(line.endswith("has run in Ingot") for line in lines)


def test_a_whole_model_is_one_partition(log):
    check(open_session(dense_model()), dense_model(), {"x": random(5, 64)}, {"x": random(0, 64)})
    assert log() == [
        "Ingot takes 2 of 2 nodes, in 1 partition",
        "partition 1 was compiled",
        "partition 1 has run in Ingot",
    ]


def test_nothing_is_logged_unless_asked_for(log):
    check(open_session(split_model(), report=0), split_model(), {"x": random(2, 4, 512)})
    assert log() == []


def test_a_foreign_node_is_left_with_the_reason(log):
    check(open_session(split_model()), split_model(), {"x": random(2, 4, 512)}, {"x": random(7, 4, 512)})
    lines = log()
    assert lines[:2] == [
        "Ingot takes 4 of 5 nodes, in 2 partitions",
        f'node "middle" (SampleOp) is left: {FOREIGN} is not supported',
    ]
    assert (sum("compiled" in line for line in lines), ran(lines)) == (2, 2)


def test_a_sliver_is_left(log):
    model = parse(f"""m (float[3, 3] x) => (float[3, 3] y) {{
        first = {FOREIGN}(x)
        [between] negated = Neg(first)
        y = {FOREIGN}(negated)
    }}""")
    check(open_session(model), model, {"x": random(3, 3)})
    assert 'node "between" (Neg) is left: too little work lies around it to gain anything' in log()


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_with_foreign_nodes(seed, log):
    """A partition that is not convex would be refused, and one that is wired wrongly gives another answer."""
    generator = np.random.default_rng(seed)
    values, nodes = ["x", "z"], []
    for number in range(30):
        left, right = generator.choice(values[-6:], 2)
        kind = generator.choice(["Add", "Mul", "Max", "Sub", "foreign"])
        nodes.append(
            f"v{number} = {FOREIGN}({left})"
            if kind == "foreign"
            else f"m{number} = {kind}({left}, {right})\n v{number} = Tanh(m{number})"
        )
        values.append(f"v{number}")
    outputs = ", ".join(
        f"float[n, 3, 3] {name}" for name in sorted({values[-1], *generator.choice(values[2:], 3)})
    )
    text = f"m (float[n, 3, 3] x, float[n, 3, 3] z) => ({outputs}) {{ {chr(10).join(nodes)} }}"
    model = parse(text)
    check(open_session(model), model, {"x": random(2, 3, 3), "z": random(2, 3, 3, seed=1)})
    assert ran(log()) > 0


LOOP = """m (float[4, 4] x, int64 count) => (float[4, 4] y) {{
    step = Tanh(x)
    y = Loop<body = body (int64 i, bool go, float[4, 4] before) => (bool again, float[4, 4] after) {{
        again = Identity(go)
        wide = MatMul(before, widening)
        narrow = MatMul(wide, narrowing)
        sum = Sum(narrow, step, diagonal)
        after = {last}(sum)
    }}>(count, "", diagonal)
}}"""


@pytest.mark.parametrize(
    ("last", "taken"),
    [
        ("Sigmoid", "Ingot takes 2 of 2 nodes, in 1 partition"),
        (FOREIGN, "Ingot takes 4 of 5 nodes, in 1 partition"),
    ],
)
def test_a_loop_is_taken_whole_or_else_its_body_in_part(last, taken, log):
    weights = {
        "widening": random(4, 300) / 20,
        "narrowing": random(300, 4) / 20,
        "diagonal": np.eye(4, dtype="f"),
    }
    model = parse(LOOP.format(last=last), **weights)
    check(open_session(model), model, *({"x": random(4, 4), "count": np.array(count)} for count in (3, 0)))
    lines = log()
    assert (lines[0], ran(lines)) == (taken, 1)


def test_a_branch_gets_what_it_captures_from_outside_the_partition(log):
    model = parse(f"""m (float[3, 3] x, float[3, 3] z, bool which) => (float[3, 3] y) {{
        copy = {FOREIGN}(x)
        y = If<then_branch = a () => (float[3, 3] sum) {{ sum = Add(copy, z) }},
               else_branch = b () => (float[3, 3] negated) {{ negated = Neg(z) }}>(which)
    }}""")
    feeds = [
        {"x": random(3, 3), "z": random(3, 3, seed=1), "which": np.array(which)} for which in (True, False)
    ]
    check(open_session(model), model, *feeds)
    assert ran(log()) == 1


def test_a_sequence_stays_inside_one_runtime(log):
    model = parse(
        """m (float[n, 64] x) => (seq(float[?, 300]) items, float[?, 300] joined) {
            product = MatMul(x, w)
            pair = SequenceConstruct(product, product)
            joined = ConcatFromSequence<axis = 0>(pair)
            [last] items = SequenceConstruct(joined)
        }""",
        w=random(64, 300) / 8,
    )
    check(open_session(model), model, {"x": random(2, 64)})
    lines = log()
    assert lines[0] == "Ingot takes 3 of 4 nodes, in 1 partition"
    assert "cannot pass between the runtimes" in lines[1]


def test_strings_go_in_and_out(log):
    model = parse("m (string[n] x, string[n] z) => (string[n] y) { y = StringConcat(x, z) }")
    texts = [np.array(each, object) for each in (["a", "", "né"], ["b", "", "中"], [])]
    check(open_session(model), model, {"x": texts[0], "z": texts[1]}, {"x": texts[2], "z": texts[2]})
    assert ran(log()) == 1


def test_seeded_random_numbers_are_those_of_onnx_runtime(log):
    model = parse(
        """m (float[n, 64] x) => (float[n, 300] y) {
            noise = RandomNormalLike<seed = 3.0>(x)
            y = MatMul(noise, w)
        }""",
        w=random(64, 300) / 8,
    )
    check(open_session(model), model, {"x": random(2, 64)}, {"x": random(2, 64)})
    assert ran(log()) == 1


def test_local_functions_are_taken(log):
    model = parse("""m (float[n] x) => (float[n] y) { y = local.Twice(x) }
        <domain: "local", opset_import: ["" : 21]> Twice (a) => (b) { b = Add(a, a) }""")
    model.opset_import.append(onnx.helper.make_opsetid("local", 1))
    check(open_session(model), model, {"x": random(5)})
    assert ran(log()) == 1


def test_what_does_not_compile_still_runs(log):
    """Code for another kind of processor stands for any failure."""
    other = "x86-64-v3" if platform.machine() == "aarch64" else "aarch64"
    check(open_session(dense_model(), target=other), dense_model(), {"x": random(5, 64)})
    lines = log()
    assert ran(lines) == 0
    assert lines[-1].startswith("partition 1 is left to ONNX Runtime")


@pytest.mark.parametrize(
    ("inputs", "shapes"),
    [
        ("float[n] x, float[n] z", [((3,), (3,)), ((3,), (1,)), ((5,), (1,))]),
        ("float[] x, float[] z", [((3,), (3,)), ((4,), (4,)), ((2, 3), (3,))]),
    ],
    ids=["a name of two sizes", "no rank"],
)
def test_a_feed_that_the_model_did_not_foresee_gets_a_variant(inputs, shapes, log):
    model = parse(f"m ({inputs}) => (float[] y) {{ y = Sub(x, z) }}")
    check(open_session(model), model, *({"x": random(*x), "z": random(*z, seed=1)} for x, z in shapes))
    assert log().count("partition 1 was compiled") == 2


def test_a_stale_shape_between_the_runtimes_does_no_harm(log):
    model = parse(
        f"""m (float[n, 4, 4] x) => (float[?, ?, ?] y) <float[1, 4, 4] copy> {{
            copy = {FOREIGN}(x)
            y = MatMul(copy, w)
        }}""",
        w=random(4, 300),
    )
    # ONNX Runtime's plan for its memory would believe the shape too.
    session = open_session(model, session_options(enable_mem_pattern=False, log_severity_level=3))
    check(session, model, *({"x": random(n, 4, 4)} for n in (1, 3)))
    assert log().count("partition 1 was compiled") == 2


def test_an_initializer_that_is_an_input_may_be_fed():
    model = parse("m (float[3] x, float[3] bias) => (float[3] y) { y = Add(x, bias) }", bias=random(3))
    check(open_session(model), model, {"x": random(3)}, {"x": random(3), "bias": random(3, seed=1)})


def test_a_bad_feed_names_the_node_and_the_session_goes_on():
    model = parse("m (int64[n] x) => (float[n] y) { [lookup] y = Gather(table, x) }", table=random(9))
    session = open_session(model)
    with pytest.raises(Exception, match='node "lookup"'):
        session.run(None, {"x": np.array([9])})
    check(session, model, {"x": np.array([8, 0])})


def test_a_provider_before_ingot_keeps_its_nodes(log):
    session = open_session(dense_model(), providers=[CPU, ("IngotExecutionProvider", {"report": 1})])
    check(session, dense_model(), {"x": random(5, 64)})
    assert ran(log()) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tagret": "native"}, 'no option "tagret"; it has .*"target"'),
        ({"target": "z80"}, 'option "target" .*z80'),
        ({"cache_limit_bytes": "-1"}, '"-1" is not a whole number'),
        ({"report": "maybe"}, '"maybe" is neither 0 nor 1'),
        ({"tuning_database": "absent.jsonl"}, "absent.jsonl"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(Exception, match=message):
        open_session(dense_model(), **options)
