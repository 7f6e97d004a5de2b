import os

import pytest

from tests.frontend.conftest import Compiled
from tests.frontend.text_models import parse


@pytest.fixture(scope="session")
def stand_in_folder(build):
    return build / "lib/stand-in"


@pytest.fixture
def stand_in_gpu(monkeypatch, stand_in_folder):
    """Makes the programs that a test starts find the stand-in libraries before any real ones."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(stand_in_folder), prepend=os.pathsep)


@pytest.fixture
def for_gpu(ingot, tmp_path):
    def compile_model(model, *options, target="cuda:sm_80"):
        path = tmp_path / "model.onnx"
        path.write_bytes((parse(model) if isinstance(model, str) else model).SerializeToString())
        return Compiled(ingot, path, "--target", target, "--dump-ir", tmp_path / "ir", *options)

    return compile_model
