"""Graphs on which random seeds have met a fault, written out to outlast changes to the generator."""

from dataclasses import replace

import numpy as np
import pytest

from tests.random_graphs.campaign import runnable_targets
from tests.random_graphs.judge import failures_of
from tests.random_graphs.oracle.estimate import UndecidedError
from tests.random_graphs.text_cases import case_from


@pytest.mark.parametrize("target", runnable_targets())
def test_a_wide_load_with_half_its_mask_false_stays_in_its_buffer(worker, target):
    case = case_from(
        """(uint16[4,20] x, int64[21] c_lengths, uint16 c_fill, uint16 c_top) => (y)
           <int64[4] pads = {2, 0, 0, 1}> {
            padded = Pad(x, pads, c_fill)
            low = Min(padded, c_top)
            y = ReverseSequence <batch_axis = 1, time_axis = 0> (low, c_lengths)
        }""",
        c_lengths=np.random.default_rng(0).integers(1, 7, 21),
        c_fill=6,
        c_top=500,
    )
    assert not failures_of(replace(case, target=target), worker)


def test_the_oracle_refuses_a_split_whose_parts_do_not_add_up():
    with pytest.raises(UndecidedError, match="do not add up"):
        case_from("(float[6] x) => (y, z) <int64[2] parts = {0, 3}> { y, z = Split(x, parts) }")


def test_small_quantized_weights_are_as_exact_as_floats(worker):
    case = case_from(
        """(float[2] x, int8[2,1] c_codes) => (y) <float scale = {0.00390625}> {
            weights = DequantizeLinear(c_codes, scale)
            y = MatMul(x, weights)
        }""",
        x=[0.35451865, 3.80831],
        c_codes=[[-9], [-3]],
    )
    assert case.expected[0]["y"].radius.max() < 5e-8
    assert not failures_of(case, worker)


def test_the_oracle_refuses_a_power_in_a_loop_whose_shapes_stop_fitting():
    with pytest.raises(UndecidedError, match="do not fit"):
        case_from(
            """(float[2] x, float[2] c_power) => (y) <int64 trips = {2}> {
            y = Loop(trips, "", x) <body = grow (int64 i, bool c, float[?] v) => (d, w) {
                d = Identity(c)
                raised = Pow(v, c_power)
                w = Concat <axis = 0> (raised, x)
            }>
        }""",
            x=[1, 2],
        )


def test_the_oracle_leaves_the_root_of_minus_infinity_open():
    with pytest.raises(UndecidedError, match="takes a root"):
        case_from("(float[1] x) => (y) <float half = {0.5}> { y = Pow(x, half) }", x=[-np.inf])


@pytest.mark.parametrize("opset", [11, 13])
def test_hardmax_of_an_empty_axis_is_empty(worker, opset):
    case = case_from("(float[2,0,1] x) => (y) { y = Hardmax <axis = 1> (x) }", 11)
    assert not failures_of(replace(case, opset=opset), worker)
