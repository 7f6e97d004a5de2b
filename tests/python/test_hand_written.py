"""The graph builder, tensor programs and schedules, against NumPy."""

import math
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import ingot
from ingot import graph, tir

ROOT = Path(__file__).resolve().parents[2]
MATMUL = ROOT / "examples/tutorial/matmul.tir"


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def run(source, function=None, **inputs):
    return ingot.VirtualMachine(ingot.compile(source)).run(inputs, function)


def assert_close(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def assert_graph(cases, shape, arrays, dtype="float32"):
    """Each case is a function of one tensor, or a pair: one for the graph and one for NumPy."""
    pairs = [case if isinstance(case, tuple) else (case, case) for case in cases]
    builder = graph.Builder()
    x = builder.parameter("x", dtype, shape)
    for number, (ours, _) in enumerate(pairs):
        builder.result(str(number), ours(x))
    machine = ingot.VirtualMachine(ingot.compile(builder.finish()))
    for array in arrays:
        for (_, numpys), result in zip(pairs, machine.run({"x": array}).values(), strict=True):
            assert_close(result, numpys(array))


def test_operators_mean_what_numpys_do():
    weight = random(4, 3)
    cases = [
        lambda x: (2 - x) * (1 + x) / 3 - abs(x) ** 0.5 + 1 / (2**-x + 1) + x / x.shape[0],
        lambda x: weight[:, 0] * x @ weight,
        lambda x: weight.T @ x.transpose(),
        lambda x: (x > 0) & ~(x >= 1) | (x < -1) ^ (x <= -2),
        lambda x: (x * 9).astype(np.int32) // 2 % 3,
        lambda x: x.reshape([-1, 2]),
        lambda x: x.reshape([x.shape[0], -1, 1]),
        lambda x: (x > 0) != (x > 1),
        lambda x: x if x.shape == (-x).shape else -x,
        (lambda x: x[:1].broadcast_to([3, 4]), lambda x: np.broadcast_to(x[:1], [3, 4])),
        (
            lambda x: graph.where(graph.maximum(x, 0) == x, graph.minimum(1, x), -1),
            lambda x: np.where(x >= 0, np.minimum(1, x), -1),
        ),
        (lambda x: graph.apply("tanh", x), np.tanh),
        (lambda x: graph.concat([x, weight.T], -2), lambda x: np.concatenate([x, weight.T])),
        (lambda x: graph.gather(x, [[3, -1], [0, 1]], 1), lambda x: x.take([[3, -1], [0, 1]], 1)),
        (
            lambda x: graph.pad(x, [(1, 0), (0, 2)], fill=7),
            lambda x: np.pad(x, [(1, 0), (0, 2)], constant_values=7),
        ),
        (lambda x: graph.pad(x, 1, "edge"), lambda x: np.pad(x, 1, "edge")),
        (lambda x: graph.reduce(x, "mean", 0, keep_dims=True), lambda x: x.mean(0, keepdims=True)),
        (lambda x: graph.reduce(x, "max"), np.max),
        (lambda x: graph.softmax(x, 0), lambda x: np.exp(x) / np.exp(x).sum(0)),
        (graph.normalize, lambda x: (x - x.mean(1)[:, None]) / np.sqrt(x.var(1) + 1e-5)[:, None]),
    ]
    assert_graph(cases, ["rows", 4], [random(1, 4), random(7, 4)])


def test_slices_follow_python_at_every_size():
    keys = [np.s_[1:], np.s_[-3:-1], np.s_[::-1], np.s_[5:-9:-2], np.s_[:9:3, -1], np.s_[..., 0], np.s_[4:2]]
    cases = [lambda x, key=key: x[key] for key in keys] + [lambda x: x[x.shape[0] // 2 :]]
    assert_graph(cases, ["rows", 2], [random(rows, 2) for rows in range(8)])


def test_windows():
    weight = random(5, 3, 3, 2)

    def convolve(x):
        windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 0), (2, 1)]), (3, 2), (2, 3))
        return np.einsum("nchwij,fcij->nfhw", windows[:, :, ::2], weight)

    cases = [
        (lambda x: graph.conv(x, weight, stride=[2, 1], padding=[(1, 0), (2, 1)]), convolve),
        (lambda x: graph.pool(x, "max", 2, stride=2), lambda x: x.reshape(2, 3, 4, 2, 3, 2).max((3, 5))),
    ]
    assert_graph(cases, [2, 3, 8, 6], [random(2, 3, 8, 6)])


def test_maps_calls_branches_and_loops():
    builder = graph.Builder()
    x, steps = builder.parameter("x", np.float32, ["n", "n"]), builder.parameter("steps", np.int64, [])
    builder.result("gelu", builder.map(lambda e: e * 0.5 * (1 + graph.apply("erf", e / math.sqrt(2))), x))
    builder.result("square", *builder.call(tir.read(MATMUL), x, x))
    builder.result("chosen", *builder.branch(steps > 2, lambda: [x[1:]], lambda: [-x]))
    last, history = builder.repeat(builder.read(steps), [x], lambda index, y: [y * 0.5 + index, y[0]])
    builder.result("last", last)
    builder.result("history", history)
    machine = ingot.VirtualMachine(ingot.compile(builder.finish()))
    array = random(3, 3)
    for count in (1, 4):
        ys = [array]
        for index in range(count):
            ys.append(ys[-1] * 0.5 + index)
        gelu = array * 0.5 * (1 + np.vectorize(math.erf)(array / math.sqrt(2)))
        expected = [gelu, array @ array, array[1:] if count > 2 else -array, ys[-1], [y[0] for y in ys[:-1]]]
        for pair in zip(machine.run({"x": array, "steps": count}).values(), expected, strict=True):
            assert_close(*pair)


def test_mistakes_in_a_graph_raise():
    builder = graph.Builder()
    x, k = builder.parameter("x", "float32", ["n", 4]), builder.parameter("k", "int8", [])
    foreign = graph.Builder().parameter("x", "float32", ["n", 4])
    escaped = []
    builder.repeat(2, [x], lambda index, y: escaped.extend([index, y]) or [y])
    builder.map(lambda element: escaped.append(element) or element, x)
    for mistake, cause in [
        *(
            (lambda operand=operand: x + operand, "another builder")
            for operand in [foreign, foreign.shape[0], *escaped]
        ),
        (lambda: x @ random(3, 3), "4 columns"),
        (lambda: x + k, "f32 and i8"),
        (lambda: x + np.float64(1), "f32 and f64"),
        (lambda: k + 200, "200 is out of range for int8"),
        (lambda: k * 0.5, "0.5 is not a value of int8"),
        (lambda: k / 2, "//"),
        (lambda: x.astype("int4"), "f32 cannot be cast to i4"),
        (lambda: builder.map(lambda e: e.astype("float8_e5m2"), x), "f32 cannot be cast to f8e5m2"),
        (lambda: x[0, 0, 0], "axis 2"),
        (lambda: x.transpose([0, 0]), "no permutation"),
        (lambda: graph.apply("load", x), 'no operation "load"'),
        (lambda: graph.apply("exp", x, x), "takes 1 operands"),
        (lambda: graph.reduce(x, "median"), "not one of sum"),
        (lambda: graph.conv(x, x), "slides over"),
        (lambda: builder.parameter("x", "float32", []), "two inputs"),
        (lambda: builder.parameter("z", "complex64", []), "complex64"),
        (lambda: builder.repeat(2, [x, x], lambda _, a, b: [a]), "carries 2"),
        (lambda: builder.branch(k, lambda: [builder.finish()], list), "inside a branch"),
        (builder.finish, "no outputs"),
    ]:
        with pytest.raises(ingot.Error, match=cause):
            mistake()
    for unknown in (x > 0, x == 0, x.shape[0] == 1):
        with pytest.raises(TypeError, match="only when the model runs"):
            bool(unknown)
    builder.result("y", x)
    assert "x" in str(builder.finish())
    with pytest.raises(ingot.Error, match="has finished"):
        builder.result("z", 1)


def test_a_schedule_in_python_is_the_one_in_text():
    program = tir.read(MATMUL)
    schedule = tir.Schedule(program)
    result = schedule.cache_write("C", "local")
    i0, i1 = schedule.split("i", 6, "peel")
    j0, j1 = schedule.split("j", 16, "peel")
    schedule.reorder(j0, i0, "k", i1, j1)
    schedule.reverse_compute_at(result, i0)
    schedule.unroll(i1)
    schedule.vectorize(j1)
    *_, row, column = schedule.loops(result)
    schedule.unroll(row)
    schedule.vectorize(column)
    assert (schedule.blocks(), schedule.producers(result), schedule.consumers("C")) == (
        ["C", result],
        ["C"],
        [result],
    )

    scripted = tir.Schedule(program)
    scripted.apply((ROOT / "examples/tutorial/2_register_tile.schedule").read_text())
    assert re.sub(r"\w+", "word", str(scripted)) == re.sub(r"\w+", "word", str(schedule))
    assert re.findall(r"(\w+)\(", schedule.trace) == re.findall(r"(?!loops)\b(\w+)\(", scripted.trace)

    a, b = random(13, 7), random(7, 35)
    assert_close(run(schedule, A=a, B=b)["C"], a @ b)
    trial = schedule.run({"m": 13, "n": 35, "depth": 7}, runs=3, threads=1)
    assert (trial.latency.runs, trial.threads, trial.operations) == (3, 1, 2 * 13 * 35 * 7)


def test_every_primitive_has_a_method_that_records_it():
    program = tir.parse("""
        func f("in": f32[8, 12], S: f32[8]) {
          temp P: f32[8, 12]
          temp Q: f32[8, 12]
          block P(a in 8, b in 12) { P[a, b] = "in"[a, b] * 2 }
          block Q(c in 8, d in 12) { Q[c, d] = P[c, d] + 1 }
          block S(i in 8, reduce k in 12) {
            init S[i] = 0
            S[i] += Q[i, k]
          }
        }""")
    intrinsic = """
        intrinsic twice {
          computes func f<n>(x: f32[n], y: f32[n]) { block y(i in n) { y[i] = x[i] * 2 } }
          update func g<n>(x: f32[n], y: f32[n]) { for i in n { y[i] = x[i] + x[i] } }
        }"""
    uses = {
        "annotate": ("i", "key", 'a "b"'),
        "annotate_block": ("S", "key", "value"),
        "bind": ("i", "threadIdx.x"),
        "blockize": ("b",),
        "cache_read": ("P", "in", "local"),
        "cache_write": ("S", "local"),
        "compute_at": ("Q", "i"),
        "compute_inline": ("P",),
        "decompose_reduction": ("S", "k"),
        "fuse": ("a", "b"),
        "pad_axis": ("P", 0, 3),
        "parallel": ("i",),
        "partition": ("k", "12 // 5 * 5"),
        "pipeline": ("a", 2),
        "prefetch": ("a", "in", ["a + 1", 0]),
        "reorder": ("b", "a"),
        "reverse_compute_at": ("Q", "a"),
        "reverse_compute_inline": ("Q",),
        "rfactor": ("k",),
        "sample_choice": ([1, 2, 4],),
        "sample_tiles": ("k", 2, 4),
        "set_scope": ("P", "local"),
        "split": ("k", 5),
        "storage_align": ("P", 0, 8, 1),
        "tensorize": ("b", "twice", intrinsic),
        "transform_layout": ("P", ["r", "s"], ["s", "r"]),
        "unroll": ("k",),
        "vectorize": ("d",),
    }
    with pytest.raises(ingot.Error, match="there are") as listing:
        tir.Schedule(program).apply("nothing()")
    assert set(re.search(r"there are (.*)", str(listing.value))[1].split(", ")) == {*uses, "loops"}
    for name, arguments in uses.items():
        schedule, replayed = tir.Schedule(program), tir.Schedule(program)
        if name == "pipeline":
            schedule.set_scope("P", "shared")
        made = getattr(schedule, name)(*arguments)
        assert f"{name}(" in schedule.trace
        assert all(each in schedule.trace for each in ([made] if isinstance(made, str) else made or []))
        replayed.apply(schedule.trace)
        assert str(replayed) == str(schedule)


def test_a_refused_step_changes_nothing():
    schedule = tir.Schedule(tir.read(MATMUL))
    with pytest.raises(ingot.ScheduleError, match="rfactor"):
        schedule.parallel("k")
    assert (schedule.trace, str(schedule)) == ("", schedule.show("original"))
    with pytest.raises(ingot.Error, match="<text>:1"):
        tir.parse("func (")


def test_the_rules_schedule_programs_and_each_becomes_a_function():
    product = pickle.loads(pickle.dumps(tir.read(MATMUL))).specialize(n=32, depth=8)
    assert product.sizes == ["m"]
    schedule = tir.Schedule(product)
    schedule.apply_rules()
    assert "parallel" in schedule.trace
    negate = tir.parse("func negate<n>(x: f32[n], y: f32[n]) { block y(i in n) { y[i] = -x[i] } }")
    machine = ingot.VirtualMachine(ingot.compile([product, negate]))
    a, b = random(5, 8), random(8, 32)
    assert_close(machine.run({"A": a, "B": b})["C"], a @ b)
    assert_close(machine.run({"x": a[0]}, "negate")["y"], -a[0])
