"""Files from the wheels of Python packages, which are fetched but never installed."""

import sys
import zipfile
from pathlib import Path

from models.common import ZooError, cache_folder, run_program, written_whole


def read_from_wheel(requirement: str, file: str) -> bytes:
    """`requirement` is NAME==VERSION. Only the first call for it needs the network."""
    with zipfile.ZipFile(_fetch(requirement)) as wheel:
        if file not in wheel.namelist():
            raise ZooError(f"the wheel of {requirement} has no file {file}")
        return wheel.read(file)


def _fetch(requirement: str) -> Path:
    wheel = cache_folder() / "wheels" / f"{requirement}.whl"
    if not wheel.exists():
        with written_whole(wheel) as path:
            # From a source archive, pip would run the package's build script.
            options = ["--no-deps", "--only-binary", ":all:", "--dest", str(path.parent)]
            run_program([sys.executable, "-m", "pip", "download", *options, requirement])
            next(path.parent.glob("*.whl")).rename(path)
    return wheel
