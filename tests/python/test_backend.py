"""ingot.backend, under the onnx package's own cases.

INGOT_BACKEND_CASES is a regular expression for those to run: "" runs all that have no known failure.
"""

import fnmatch
import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import ingot.backend
from tests.conformance.onnx_cases import cases_folder
from tests.python.support import text_model

CASES = cases_folder()
FEW = r"node/test_(gemm_all_attributes|top_k|sequence_insert_at_back|identity_opt|if_seq|cast_INT4_to_FLOAT)$"


def chosen_cases():
    lines = (Path(__file__).parents[1] / "conformance/known_failures.txt").read_text().splitlines()
    failures = [line for line in lines if line and not line.startswith("#")]
    names = sorted(str(path.parent.relative_to(CASES)) for path in CASES.glob("*/*/model.onnx"))
    return [
        name
        for name in names
        if re.search(os.environ.get("INGOT_BACKEND_CASES", FEW), name)
        and not any(fnmatch.fnmatch(name, failure) for failure in failures)
    ]


def read_values(folder, stem, declared):
    readers = {
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }
    values = []
    for number in range(len(list(folder.glob(f"{stem}_*.pb")))):
        message, convert = readers[declared[number].type.WhichOneof("value")]
        values.append(convert(message.FromString((folder / f"{stem}_{number}.pb").read_bytes())))
    return values


def assert_similar(actual, expected):
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_similar(*pair)
    elif expected is None:
        assert actual is None
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        tolerance = 2**-6 if expected.dtype.name == "bfloat16" else 1e-3
        np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), tolerance, 1e-7)


@pytest.mark.parametrize("name", chosen_cases())
def test_a_standard_case(name):
    model = onnx.load(CASES / name / "model.onnx")
    prepared = ingot.backend.prepare(model, threads=1)
    for folder in (CASES / name).glob("test_data_set_*"):
        outputs = prepared.run(read_values(folder, "input", model.graph.input))
        assert_similar(outputs, read_values(folder, "output", model.graph.output))


def test_nodes_models_and_devices():
    x = np.array([-2, 0.5, 3], np.float32)
    [clipped] = ingot.backend.run_node(helper.make_node("Clip", ["x", "", "most"], ["y"]), [x, np.float32(1)])
    assert clipped.tolist() == [-2, 0.5, 1]
    model = text_model("m (float[3] x) => (float[3] y) { y = Neg(x) }")
    assert ingot.backend.run_model(model, x)["y"].tolist() == [2, -0.5, -3]
    assert [ingot.backend.is_compatible(model, device) for device in ("CPU", "CUDA:1")] == [True, False]
    with pytest.raises(ingot.Error, match="CUDA"):
        ingot.backend.prepare(model, "CUDA")
    with pytest.raises(ingot.Error, match="the number of inputs is 2"):
        ingot.backend.run_model(model, [x, x])
