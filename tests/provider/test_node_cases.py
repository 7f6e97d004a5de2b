"""ONNX's node cases pass through the provider wherever ONNX Runtime passes them alone."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

from tests.conformance.onnx_cases import cases_folder
from tests.provider.support import CPU, open_session, session_options

DECODERS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    "map_type": (onnx.MapProto, numpy_helper.to_dict),
}
PARTS = 10


def read_values(folder, stem, declarations):
    values = []
    for number, declared in enumerate(declarations):
        if (path := folder / f"{stem}_{number}.pb").exists():
            kind, decode = DECODERS[declared.type.WhichOneof("value")]
            values.append(decode(kind.FromString(path.read_bytes())))
    return values


def is_close(actual, expected, tolerances):
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(
            is_close(*pair, tolerances) for pair in zip(actual, expected, strict=True)
        )
    if not isinstance(expected, np.ndarray):
        return actual == expected
    if expected.dtype.kind == "V" or expected.dtype.name.startswith("float8"):  # ONNX Runtime gives the bits.
        return actual.tobytes() == expected.tobytes()
    if actual.shape != expected.shape or expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    return np.allclose(actual, expected, *tolerances, equal_nan=True)


def passes(case, providers):
    graph = onnx.load(case / "model.onnx").graph
    tolerances = [float(word) for word in (case / "tolerances.txt").read_text().split()]
    options = session_options(intra_op_num_threads=1, log_severity_level=4)
    session = open_session(case / "model.onnx", options, providers, cache_directory="")
    for data in case.glob("test_data_set_*"):
        feed = dict(
            zip([each.name for each in graph.input], read_values(data, "input", graph.input), strict=False)
        )
        if not is_close(session.run(None, feed), read_values(data, "output", graph.output), tolerances):
            return False
    return True


def passes_alone(case):
    try:
        return passes(case, [CPU])
    except Exception:  # It lacks the operator, the type or the opset.
        return False


@pytest.mark.parametrize("part", range(PARTS))
def test_the_node_cases(part, log):
    onnxruntime.set_seed(0)
    cases = sorted((cases_folder() / "node").iterdir())
    cases = list(filter(passes_alone, cases[part::PARTS]))
    failed, not_compiled, ran = [], [], 0
    for case in cases:
        if not passes(case, None):
            failed.append(case.name)
        lines = log()
        not_compiled += [f"{case.name}: {line}" for line in lines if "does not compile" in line]
        ran += any(line.endswith("has run in Ingot") for line in lines)
    assert (failed, not_compiled) == ([], [])
    assert ran > 0.8 * len(cases) > 0
