"""Python environments of their own, for packages that are heavy or that disagree with those of ./dev."""

import subprocess
from pathlib import Path

from models.common import ROOT, ZooError, cache_folder


def python_of(environment: str) -> Path:
    """The interpreter of an environment that has requirements/ENVIRONMENT.txt, which the first call makes."""
    folder = cache_folder() / f"{environment}-venv"
    requirements = ROOT / "requirements" / f"{environment}.txt"
    if subprocess.run([ROOT / "scripts/python_environment.sh", folder, requirements], check=False).returncode:
        raise ZooError(f"could not install {requirements} into {folder}")
    return folder / "bin/python"
