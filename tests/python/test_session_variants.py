"""Feeds that ONNX Runtime takes, though they do not fit what the model declares."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ingot
from tests.python.support import on_both, text_model


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def run_on_both(model, *feeds):
    def use(runtime):
        session = runtime.InferenceSession(model.SerializeToString())
        described = session.get_inputs() + session.get_overridable_initializers()
        return [
            [[each.name, each.type, each.shape] for each in described],
            *(session.run(None, feed) for feed in feeds),
        ]

    on_both(use)


def test_an_initializer_that_is_an_input_is_a_constant_until_it_is_fed(compiles):
    model = text_model("""
        m (float[4] x, float[n] gain, float[1] bias) => (float[4] y)
        <float[1] gain = {2}, float[1] bias = {5}> {
            scaled = Mul(x, gain)
            y = Add(scaled, bias)
        }""")
    x = {"x": floats(4)}
    run_on_both(model, x, x | {"gain": floats(4)}, x | {"gain": floats(1)}, x | {"bias": floats(1)}, x)
    assert [list(each) for each in compiles] == [["x"], ["x", "gain"], ["x", "bias"]]


def test_an_initializer_of_an_old_model_cannot_be_fed():
    model = text_model("m (float[1] x, float[1] k) => (float[1] y) <float[1] k = {2}> { y = Mul(x, k) }", 8)
    model.ir_version = 3
    run_on_both(model, {"x": floats(1)})
    with pytest.raises(ingot.Error, match='no input "k"'):
        ingot.InferenceSession(model).run(None, {"x": [1], "k": [3]})


CROSS_ATTENTION = """
    m (float[batch, seq, 8] q, float[batch, seq, 8] k) => (float[] y) {
        t = Transpose <perm = [0, 2, 1]> (k)
        y = MatMul(q, t)
    }"""


def test_only_a_name_on_which_inputs_disagree_is_untied(compiles):
    sizes = [(3, 3), (2, 5), (7, 1), (4, 4)]
    run_on_both(
        text_model(CROSS_ATTENTION), *({"q": floats(2, m, 8), "k": floats(2, n, 8)} for m, n in sizes)
    )
    assert [each["k"] for each in compiles] == [["batch", "seq", 8], ["batch", "", 8]]


def test_untied_axes_broadcast_or_fail_at_their_node():
    model = text_model("m (float[n] a, float[n] b) => (float[] y) { y = Add(a, b) }")
    run_on_both(model, {"a": floats(3), "b": floats(1)}, {"a": floats(1), "b": floats(3)})
    with pytest.raises(ingot.Error, match='node "y"'):
        ingot.InferenceSession(model).run(None, {"a": floats(3), "b": floats(2)})


def test_an_artifact_names_the_option_that_unties():
    model, feed = text_model(CROSS_ATTENTION), {"q": floats(1, 2, 8), "k": floats(1, 5, 8)}
    with pytest.raises(ingot.Error, match="compile with --untie seq"):
        ingot.VirtualMachine(ingot.compile(model)).run(feed)
    y = ingot.VirtualMachine(ingot.compile(model, untie=["seq"])).run(feed)["y"]
    np.testing.assert_allclose(y, feed["q"] @ feed["k"].transpose(0, 2, 1), atol=1e-5)
    with pytest.raises(ingot.Error, match='no symbolic dimension "sequence"'):
        ingot.compile(model, untie=["sequence"])


@pytest.mark.parametrize("name", ["None", "*", "-1", "unk", "?"])
def test_a_placeholder_ties_nothing_and_keeps_its_name(name, compiles):
    model = text_model("m (float[a, a] x) => (float[] y) { y = Relu(x) }")
    for axis in model.graph.input[0].type.tensor_type.shape.dim:
        axis.dim_param = name
    x = floats(2, 5)
    run_on_both(model, {"x": floats(2, 2)}, {"x": x})
    assert len(compiles) == 1
    np.testing.assert_array_equal(ingot.VirtualMachine(ingot.compile(model)).run({"x": x})["y"], x.clip(0))
    if name != "?":
        assert ingot.compile(model, dims={name: 3}).inputs()[0].shape == (3, 3)


@pytest.mark.parametrize("declared", ["float[] x", "float x"])
def test_a_rank_is_compiled_once(declared, compiles):
    model = text_model(f"m ({declared}) => (float[] y) {{ y = Neg(x) }}")
    run_on_both(model, *({"x": floats(*shape)} for shape in [(), (3,), (2, 5), (4,), (1, 7), (0, 2)]))
    assert [len(each["x"]) for each in compiles] == [0, 1, 2]


def test_the_items_of_a_sequence_may_have_another_rank():
    model = text_model("m (seq(float[n]) s) => (float[] y) <int64 at = {1}> { y = SequenceAt(s, at) }")
    run_on_both(model, {"s": [floats(2), floats(3)]}, {"s": [floats(2, 2), floats(1, 3)]})


@pytest.mark.parametrize(
    ("node", "feeds"),
    [
        ("Squeeze(x)", [{"x": floats(2, 3)}, {"x": floats(1, 3)}, {"x": floats(1, 3)}]),
        (
            "Reshape(x, s)",
            [{"x": floats(6), "s": np.int64([2, 3])}, {"x": floats(6), "s": np.int64([1, 2, 3])}],
        ),
    ],
)
def test_a_model_that_needs_more_than_the_rank_gets_the_shape(node, feeds):
    inputs = "float[] x, int64[] s" if "s" in feeds[0] else "float[] x"
    run_on_both(text_model(f"m ({inputs}) => (float[] y) {{ y = {node} }}"), *feeds)


def test_a_feed_that_onnx_runtime_refuses_compiles_nothing(compiles):
    session = ingot.InferenceSession(text_model("m (float[n, n, 3] x) => (float[] y) { y = Neg(x) }"))
    for x, cause in [(floats(2, 3), "has rank 2"), (floats(2, 2, 4), "has size 4"), ("text", 'input "x"')]:
        with pytest.raises(ingot.Error, match=cause):
            session.run(None, {"x": x})
    assert len(compiles) == 1


def test_threads_wait_for_one_compile_and_only_so_many_stay_loaded(monkeypatch, compiles):
    monkeypatch.setattr(ingot._session.variants, "_MOST_VARIANTS_LOADED", 2)
    session = ingot.InferenceSession(text_model("m (float[] x) => (float[] y) { y = Neg(x) }"))
    for rank in (1, 2, 3, 1):
        x = floats(*[2] * rank)
        with ThreadPoolExecutor(4) as pool:
            for [y] in pool.map(session.run, [None] * 4, [{"x": x}] * 4):
                np.testing.assert_array_equal(y, -x)
    assert [len(each["x"]) for each in compiles] == [1, 2, 3, 1]


@pytest.mark.parametrize(("seconds", "severity", "count"), [(0, -1, 1), (0, 3, 0), (3600, -1, 0)])
def test_a_slow_compile_says_so_once(model, monkeypatch, caplog, seconds, severity, count):
    monkeypatch.setattr(ingot._session.compiler, "_SLOW_COMPILE_SECONDS", seconds)
    executable = ingot._session.compiler.Executable
    monkeypatch.setattr(
        ingot._session.compiler, "Executable", lambda native: time.sleep(0.3) or executable(native)
    )
    ingot.InferenceSession(model, ingot.SessionOptions(log_severity_level=severity))
    assert [(each.name, each.levelno) for each in caplog.records] == [("ingot", logging.WARNING)] * count
