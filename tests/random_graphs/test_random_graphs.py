from dataclasses import replace

import numpy as np
import onnx
import pytest

from tests.frontend.text_models import parse, run_onnxruntime
from tests.random_graphs.campaign import runnable_targets, try_seeds
from tests.random_graphs.case import all_nodes
from tests.random_graphs.generator import generate
from tests.random_graphs.judge import failures_of
from tests.random_graphs.oracle.estimate import UndecidedError
from tests.random_graphs.shrinker import shrink
from tests.random_graphs.text_cases import case_from
from tests.random_graphs.worker import Job, Worker


def test_random_graphs_give_the_right_results(tmp_path):
    tally = try_seeds(range(60), runnable_targets(), tmp_path)
    assert not tally.reports, "\n\n".join(tally.reports)
    assert len(tally.operators) > 70


def test_a_seed_always_gives_the_same_graph():
    assert generate(7).model() == generate(7).model() != generate(8).model()


def test_a_planted_fault_is_found_and_shrunk(worker):
    class Miscompiler:
        """Takes each Sub for an Add."""

        def run(self, job):
            model = onnx.load_from_string(job.model)
            for node in all_nodes(model.graph.node):
                node.op_type = "Add" if node.op_type == "Sub" else node.op_type
            return worker.run(replace(job, model=model.SerializeToString()))

    def fails(case):
        return bool(failures_of(case, Miscompiler(), [False]))

    case = case_from("""(float[6,9] x, float[9,5] w, float[5] b) => (y, z) {
        product = MatMul(x, w)
        positive = Relu(product)
        difference = Sub(positive, b)
        turned = Transpose(difference)
        y = Tanh(turned)
        z = Neg(product)
    }""")
    assert not failures_of(case, worker)
    small = shrink(case, fails)
    assert fails(small)
    assert [node.op_type for node in small.nodes] == ["Sub"]
    assert [array.size for array in small.feeds[0].values()] == [1, 1]


def test_a_worker_outlives_a_hang_and_a_crash():
    endless = parse("""(bool go) => (y) {
        y = Loop("", go, go) <body = again (int64 i, bool c, bool v) => (d, w) { d = Identity(c) w = Not(v) }>
    }""").SerializeToString()
    stops, never_stops = (Job(endless, [{"go": np.array(go)}], "native", 1, True) for go in (False, True))
    with Worker() as worker:
        assert not worker.run(stops)[0]["y"]
        worker.patience = 0.2
        assert worker.run(never_stops).startswith("hang")
        worker.patience = 60
        worker.start()
        worker.process.terminate()
        assert worker.run(stops) == "crash: SIGTERM"
        assert not worker.run(stops)[0]["y"]


def test_intervals_are_tight_and_widen_with_cancellation():
    values, _ = case_from("""(float[8,40] x, float[40,8] w) => (y) <float big = {10000}> {
        product = MatMul(x, w)
        raised = Add(product, big)
        y = Sub(raised, big)
        moved = Transpose(x)
    }""").expected
    assert values["moved"].is_exact
    assert 0 < values["product"].radius.max() < 1e-4 < 1e-3 < values["y"].radius.min() < 1e-2
    result = values["product"].rounded()
    assert values["product"].objection_to(result) is None
    result[3, 4] += 2e-4
    assert "1 of 64 elements wrong: at [3, 4]" in values["product"].objection_to(result)


@pytest.mark.parametrize(
    "last", ["Less(t, x)", "Equal(t, x)", "Cast <to = 6> (t)", "ArgMax <axis = 0> (t)", "Reciprocal(d)"]
)
def test_a_result_that_rounding_decides_is_refused(last):
    with pytest.raises(UndecidedError):
        case_from(f"(float[2] x) => (y) {{ e = Exp(x) t = Log(e) d = Sub(t, x) y = {last} }}", x=[1, 1])


IMAGE = "float[2,4,7,6] x"


@pytest.mark.parametrize(
    ("opset", "inputs", "node"),
    [
        (
            21,
            f"{IMAGE}, float[6,2,3,2] w",
            'Conv <group = 2, auto_pad = "SAME_LOWER", strides = [2, 1]> (x, w)',
        ),
        (
            21,
            f"{IMAGE}, float[4,3,3,2] w",
            "ConvTranspose <group = 2, strides = [2, 3], pads = [1, 0, 0, 1]> (x, w)",
        ),
        (
            21,
            "uint8[1,2,9] x, uint8[3,2,2] w, uint8 z",
            "ConvInteger <dilations = [2], pads = [1, 2]> (x, w, z)",
        ),
        (
            21,
            IMAGE,
            "AveragePool <kernel_shape = [3, 3], strides = [3, 2], pads = [1, 0, 0, 1], "
            "ceil_mode = 1, count_include_pad = 1> (x)",
        ),
        (21, IMAGE, "MaxPool <kernel_shape = [2, 3], strides = [2, 2], ceil_mode = 1> (x)"),
        (21, IMAGE, "LpPool <kernel_shape = [2, 3], pads = [1, 1, 0, 2], p = 3> (x)"),
        (21, "float[2,3,4] x", "GlobalMaxPool(x)"),
        (21, IMAGE, "LRN <size = 3, alpha = 0.5> (x)"),
        (21, IMAGE, "LpNormalization <p = 1, axis = 1> (x)"),
        (21, "float[2,0,3] x", "Flatten <axis = 2> (x)"),
        (21, f"{IMAGE}, int64[0,2] i", "Gather <axis = 1> (x, i)"),
        (21, f"{IMAGE}, int64[1,9,2,6] i", "GatherElements <axis = 1> (x, i)"),
        (21, "float[3,3] x, int64[5,2] i, float[5] u", 'ScatterND <reduction = "max"> (x, i, u)'),
        (21, "float[3] x, float[2,3] w", "Mean(x, w)"),
        (21, "float[5] x", "Slice(x, before, beyond, zero, back)"),
        (21, "float[5] x", "Pad(x, pads)"),
        (11, IMAGE, "Softmax <axis = 2> (x)"),
        (11, "float[2,3] x, float[3] w", "BatchNormalization(x, w, w, w, variance)"),
    ],
)
def test_onnxruntime_agrees_with_each_correction_of_the_reference(opset, inputs, node):
    constants = """int64[1] before = {-9}, int64[1] beyond = {-20}, int64[1] zero = {0}, int64[1] back = {-1},
                   int64[2] pads = {-2, 1}, float[3] variance = {1, 2, 3}"""
    case = case_from(f"({inputs}) => (y) <{constants}> {{ y = {node} }}", opset).pruned()
    [actual] = run_onnxruntime(case.model(), case.feeds[0])
    assert case.expected[0]["y"].objection_to(actual) is None
