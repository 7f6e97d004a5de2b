import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.frontend.text_models import parse


class Compiled:
    """An artifact that takes and gives NumPy arrays."""

    def __init__(self, ingot, path, *options):
        self.ingot = ingot
        self.folder = path.parent
        self.artifact = path.with_suffix(".ingot")
        ingot("compile", path, "-o", self.artifact, *options)

    def arguments(self, inputs):
        options = []
        for index, (name, array) in enumerate(inputs.items()):
            path = self.folder / f"input_{index}.pb"
            onnx.save_tensor(numpy_helper.from_array(np.asarray(array)), path)
            options += ["--input", f"{name}={path}"]
        return ["run", self.artifact, *options, "--output-dir", self.folder, "--output-format", "pb"]

    def __call__(self, **inputs):
        self.ingot(*self.arguments(inputs))
        return self.outputs()

    def outputs(self):
        count = len(list(self.folder.glob("output_*.pb")))
        return [numpy_helper.to_array(onnx.load_tensor(self.folder / f"output_{i}.pb")) for i in range(count)]

    def error(self, **inputs):
        return self.ingot.error(*self.arguments(inputs))


@pytest.fixture
def save(tmp_path):
    """Saves a model, or the text of one, and returns its path."""

    def save_model(model, opset=21):
        path = tmp_path / "model.onnx"
        onnx.save(parse(model, opset) if isinstance(model, str) else model, path)
        return path

    return save_model


@pytest.fixture
def compiled(ingot, save):
    return lambda model, *options, opset=21: Compiled(ingot, save(model, opset), *options)


@pytest.fixture
def refusal(ingot, save, tmp_path):
    """Gives the message with which a model fails to compile."""
    return lambda model, *options, opset=21: ingot.error(
        "compile", save(model, opset), "-o", tmp_path / "refused.ingot", *options
    )
