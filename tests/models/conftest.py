import os
import subprocess
import sys

import onnx
import pytest

from models.common import ROOT
from models.generated import small_encoder


@pytest.fixture
def encoder_file(tmp_path):
    path = tmp_path / "encoder.onnx"
    onnx.save(small_encoder(vocabulary=50, width=32, heads=2, layers=1), path)
    return path


@pytest.fixture
def run_python():
    """Runs the interpreter with the given arguments, and with more environment variables."""

    def run(*arguments, **variables):
        environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)

    return run
