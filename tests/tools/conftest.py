import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper


@pytest.fixture(scope="session")
def save_model(tmp_path_factory):
    """Saves a graph whose inputs and outputs are given as {name: (type, shape)}, and returns the path."""

    def save(nodes, inputs, outputs, weights=None):
        graph = helper.make_graph(
            nodes,
            "test",
            [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()],
            [helper.make_tensor_value_info(name, *kind) for name, kind in outputs.items()],
            [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()],
        )
        opsets = [helper.make_opsetid(domain, 1) for domain in {node.domain for node in nodes} - {""}]
        path = tmp_path_factory.mktemp("a modèl") / "model.onnx"
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17), *opsets]), path)
        return path

    return save


@pytest.fixture(scope="session")
def weight():
    return np.random.default_rng(0).standard_normal((4, 3), np.float32)


@pytest.fixture(scope="session")
def model(save_model, weight):
    """y = relu(x @ weight) and total = x + offset. The outputs are not in the alphabet's order."""
    nodes = [
        helper.make_node("MatMul", ["x", "weight"], ["product"], name="/dense/MatMul"),
        helper.make_node("Relu", ["product"], ["y"], name="/dense/Relu"),
        helper.make_node("Add", ["x", "offset"], ["total"], name="/shift/Add"),
    ]
    rows = (TensorProto.FLOAT, ["batch", 4])
    outputs = {"y": (TensorProto.FLOAT, ["batch", 3]), "total": rows}
    return save_model(nodes, {"x": rows, "offset": rows}, outputs, {"weight": weight})


@pytest.fixture(scope="session")
def artifact(ingot, model):
    path = model.with_suffix(".ingot")
    ingot("compile", model, "-o", path)
    return path


@pytest.fixture
def arrays():
    generator = np.random.default_rng(1)
    return {name: generator.standard_normal((5, 4), np.float32) for name in ("x", "offset")}


@pytest.fixture
def expected(arrays, weight):
    return [np.maximum(arrays["x"] @ weight, 0), arrays["x"] + arrays["offset"]]


@pytest.fixture
def input_options(tmp_path):
    """Saves arrays as NAME.npy in tmp_path, and returns the options that name them."""

    def save(arrays):
        options = []
        for name, array in arrays.items():
            np.save(tmp_path / f"{name}.npy", array)
            options += ["--input", f"{name}={tmp_path / name}.npy"]
        return options

    return save
