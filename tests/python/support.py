import importlib
import mmap
from pathlib import Path

import numpy as np
import onnx.parser
from onnx import numpy_helper


def text_model(graph, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]>\n{graph}')


def counting_model():
    """Loops `count` times, so that a run takes as long as a test needs."""
    return text_model("""
        counting (int64 count, float[4] start) => (float[4] end) {
            end = Loop<body = step (int64 i, bool go, float[4] before) => (bool again, float[4] after) {
                again = Identity(go)
                after = Add(before, start)
            }>(count, "", start)
        }""")


class Producer:
    """Shows an array only through DLPack, as another library's tensor would."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def with_initializers(model, **arrays):
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    return model


def resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, np.ndarray) and theirs.dtype == object:
        np.testing.assert_array_equal(ours, theirs, strict=True)
    elif isinstance(theirs, np.ndarray):
        np.testing.assert_allclose(ours, theirs, atol=1e-5, strict=True)
    else:
        assert ours == theirs


def on_both(use, *arguments):
    """Asserts that a function of the runtime's module gives the same with Ingot as with ONNX Runtime."""
    assert_same(*(use(importlib.import_module(name), *arguments) for name in ("ingot", "onnxruntime")))
