"""Python environments of their own, for packages that are heavy or that disagree with those of ./dev."""

import subprocess
from pathlib import Path

from models.common import ROOT, ZooError, cache_folder


def python_of(environment: str, *additions: str) -> Path:
    """The interpreter of an environment that has requirements/ENVIRONMENT.txt, which the first call makes.

    `additions` name more such files to install into it.
    """
    folder = cache_folder() / f"{environment}-venv"
    script = ROOT / "scripts/python_environment.sh"
    for name in (environment, *additions):
        requirements = ROOT / "requirements" / f"{name}.txt"
        if subprocess.run([script, folder, requirements], check=False).returncode:
            raise ZooError(f"could not install {requirements} into {folder}")
    return folder / "bin/python"
