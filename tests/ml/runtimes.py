"""Runs a model in Ingot and in ONNX Runtime."""

import numpy as np
import onnxruntime

import ingot


def compiled(model, threads=1, **options):
    machine = ingot.VirtualMachine(ingot.compile(model, **options), threads)
    return lambda *inputs: list(machine.run({f"x{index}": x for index, x in enumerate(inputs)}).values())


def in_onnxruntime(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda *inputs: session.run(None, {f"x{index}": x for index, x in enumerate(inputs)})


def assert_same(outputs, expected_outputs, tolerance=0):
    for actual, expected in zip(outputs, expected_outputs, strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if actual.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, tolerance, tolerance)
        else:
            np.testing.assert_array_equal(actual, expected)


def tolerance_of(transform):
    """The approximation behind PROBIT takes the root of a difference that cancels near one half."""
    return 1e-3 if transform == "PROBIT" else 1e-5


def check(model, *inputs, tolerance=1e-5):
    assert_same(compiled(model)(*inputs), in_onnxruntime(model)(*inputs), tolerance)
