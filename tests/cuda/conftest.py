import os

import pytest


@pytest.fixture(scope="session")
def stand_in_folder(build):
    return build / "lib/stand-in"


@pytest.fixture
def stand_in_gpu(monkeypatch, stand_in_folder):
    """Makes the programs that a test starts find the stand-in libraries before any real ones."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(stand_in_folder), prepend=os.pathsep)
