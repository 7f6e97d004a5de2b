import importlib.util
import os
from pathlib import Path


def find_xgboost() -> str:
    """The library of $INGOT_XGBOOST, else that of the xgboost package, else "" for the system's."""
    if chosen := os.environ.get("INGOT_XGBOOST"):
        return chosen
    package = importlib.util.find_spec("xgboost")  # Importing it would take a second.
    libraries = Path(package.origin).parent.glob("lib/libxgboost.so") if package and package.origin else []
    return next(map(str, libraries), "")
