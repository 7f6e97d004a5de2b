import subprocess

import numpy as np
import pytest

from models.artifact import input_options
from models.inputs import save_inputs
from tests.cuda.conftest import stand_in_folder, stand_in_gpu  # noqa: F401
from tests.deploy.test_processors import HOST, foreign_ingot_run  # noqa: F401


@pytest.fixture
def run_on(request, ingot_run, tmp_path):
    """Runs an artifact here, under qemu or on the stand-in GPU. Gives the process and its outputs."""

    def run(architecture, artifact, inputs):
        command = [ingot_run.path]
        if architecture == "cuda":
            request.getfixturevalue("stand_in_gpu")
        elif architecture != HOST:
            command = [f"qemu-{architecture}", "-cpu", "max", "-L", f"/usr/{architecture}-linux-gnu"]
            command.append(request.getfixturevalue("foreign_ingot_run"))
        command += [artifact, *input_options(save_inputs(inputs, tmp_path)), "--output-dir", tmp_path]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        count = len(list(tmp_path.glob("output_*.npy")))
        return result, [np.load(tmp_path / f"output_{index}.npy") for index in range(count)]

    return run
