import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("INGOT_BUILD_DIR", Path(__file__).resolve().parents[1] / "build")).resolve()
sys.path.insert(0, str(BUILD / "python"))
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
IS_SANITIZED = "libclang_rt.asan" in os.environ.get("LD_PRELOAD", "")


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, which some tests send.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line(
        "markers",
        "unsanitized: cannot run under ASan, as it caps memory, emulates, packages or starts a browser",
    )


def pytest_runtest_setup(item):
    if IS_SANITIZED and item.get_closest_marker("unsanitized"):
        pytest.skip("cannot run under ASan")


class Program:
    """A program of the build, or one at an absolute path, run with text captured."""

    def __init__(self, name):
        self.path = BUILD / "bin" / name

    def attempt(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.run(
            [self.path, *map(str, arguments)], text=True, timeout=120, check=False, **options
        )

    def __call__(self, *arguments, **options):
        result = self.attempt(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result

    def error(self, *arguments, status=1, **options):
        """Checks that the program fails with one message and no output, and returns the message."""
        result = self.attempt(*arguments, **options)
        assert result.returncode == status, result.stderr
        assert not result.stdout
        assert result.stderr.count("error: ") == 1, result.stderr
        return result.stderr


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def program():
    return Program


@pytest.fixture(scope="session")
def ingot():
    return Program("ingot")


@pytest.fixture(scope="session")
def ingot_run():
    return Program("ingot-run")
