"""The stand-in libraries through ctypes, with no part of Ingot between."""

import _ctypes
import ctypes
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.cuda.checks.gpu import Gpu


@pytest.fixture(scope="module")
def libraries(stand_in_folder):
    """They are closed again, or every later dlopen of these names in this process would find them."""
    opened = [ctypes.CDLL(str(stand_in_folder / name)) for name in ("libcuda.so.1", "libcublasLt.so.13")]
    yield opened
    for library in opened:
        _ctypes.dlclose(library._handle)


@pytest.fixture
def gpu(libraries):
    with Gpu(*libraries) as device:
        yield device


@pytest.fixture(scope="session")
def nvcc():
    if not (path := shutil.which("nvcc")):
        pytest.skip("needs nvcc, from the CUDA toolkit")
    return Path(path)


@pytest.fixture(scope="session")
def compile_cuda(nvcc, tmp_path_factory):
    """Turns CUDA C++ into PTX."""

    def run(source):
        folder = tmp_path_factory.mktemp("nvcc")
        (folder / "kernels.cu").write_text(source)
        options = ["-ptx", "-arch=sm_80", "-std=c++17", "-allow-unsupported-compiler"]
        environment = os.environ | {"LD_PRELOAD": ""}  # nvcc crashes under ASan.
        subprocess.run([nvcc, *options, "kernels.cu"], cwd=folder, env=environment, check=True)
        return (folder / "kernels.ptx").read_text()

    return run


@pytest.fixture
def random():
    return np.random.default_rng(0)
