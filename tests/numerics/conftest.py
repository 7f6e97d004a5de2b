import numpy as np
import pytest
from onnx import numpy_helper

from tests.frontend.text_models import parse


class Model:
    """A model in ONNX's text syntax, compiled with these weights."""

    def __init__(self, text, weights=None, opset=21, **options):
        import ingot

        model = parse(text, opset)
        model.graph.initializer.extend(
            numpy_helper.from_array(a, name) for name, a in (weights or {}).items()
        )
        self.executable = ingot.compile(model, **options)
        self.machine = ingot.VirtualMachine(self.executable)

    def __call__(self, **inputs):
        outputs = list(self.machine.run(inputs).values())
        return outputs[0] if len(outputs) == 1 else outputs


@pytest.fixture(scope="session")
def model():
    return Model


@pytest.fixture
def random():
    return np.random.default_rng(0)
