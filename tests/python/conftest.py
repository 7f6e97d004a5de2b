import os
import subprocess
import sys
import textwrap

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.conftest import BUILD
from tests.python.support import text_model


@pytest.fixture(scope="package", autouse=True)
def _environment(tmp_path_factory):
    """Lets other processes import the package, and keeps the user's own cache out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join([str(BUILD / "python"), *sys.path[1:]]))
        patch.setenv("INGOT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def python():
    """Runs a script in a new interpreter, and returns what it printed."""

    def run(script, *arguments):
        command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


@pytest.fixture
def compiles(monkeypatch):
    """Gains the shapes of the inputs, by name, each time that a session compiles."""
    from ingot._session.compiler import SessionCompiler

    compiled, compile_variant = [], SessionCompiler._compile

    def watched(self, inputs, options):
        compiled.append({each.name: each.shape for each in inputs})
        return compile_variant(self, inputs, options)

    monkeypatch.setattr(SessionCompiler, "_compile", watched)
    return compiled


@pytest.fixture(scope="session")
def weight():
    return np.random.default_rng(0).standard_normal((4, 3), np.float32)


@pytest.fixture(scope="session")
def model(weight):
    """The outputs are not in the alphabet's order."""
    model = text_model("""
        dense (float[batch, 4] x, float[batch, 4] offset) => (float[batch, 3] y, float[batch, 4] total) {
            ["/dense/MatMul"] product = MatMul(x, weight)
            ["/dense/Relu"] y = Relu(product)
            ["/shift/Add"] total = Add(x, offset)
        }""")
    model.graph.initializer.append(numpy_helper.from_array(weight, "weight"))
    return model


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("a modèl") / "model.onnx"
    onnx.save(model, path)
    return path


@pytest.fixture(scope="session")
def executable(model):
    import ingot

    return ingot.compile(model)


@pytest.fixture
def inputs():
    generator = np.random.default_rng(1)
    return {name: generator.standard_normal((5, 4), np.float32) for name in ("x", "offset")}


@pytest.fixture(scope="session")
def check(weight):
    """Asserts that outputs, as a dict or a list, are the model's for some inputs."""

    def check(outputs, inputs):
        y, total = outputs.values() if isinstance(outputs, dict) else outputs
        x, offset = (np.asarray(inputs[name], np.float64) for name in ("x", "offset"))
        np.testing.assert_allclose(y, np.maximum(x @ weight, 0), atol=1e-5)
        np.testing.assert_allclose(total, x + offset, atol=1e-5)

    return check
