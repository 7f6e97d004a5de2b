import os
import sys

import onnxruntime
import pytest

from tests.conftest import BUILD


@pytest.fixture(scope="package", autouse=True)
def _environment(tmp_path_factory):
    """Lets other processes import the package, and keeps the user's own cache out of the tests."""
    import ingot.provider

    ingot.provider.register()
    onnxruntime.set_default_logger_severity(2)  # Other tests silence warnings, and these read them.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join([str(BUILD / "python"), *sys.path[1:]]))
        patch.setenv("INGOT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def log(capfd):
    """Gives the lines that the provider has logged since the last call."""
    from tests.provider.support import lines_of_provider

    return lambda: lines_of_provider(capfd.readouterr().err)
