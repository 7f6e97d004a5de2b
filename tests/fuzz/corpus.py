"""The fuzz targets, and the inputs that each starts from."""

import hashlib
import importlib
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
TARGETS = sorted(file.stem for file in FOLDER.glob("*.cpp") if file.stem != "replay")


def write_seeds(target, ingot, folder):
    """Names each file as libFuzzer would, and returns them all."""
    folder.mkdir(parents=True, exist_ok=True)
    seeds = importlib.import_module(f"tests.fuzz.seeds.{target}").seeds(ingot)
    files = {folder / hashlib.sha1(seed).hexdigest(): seed for seed in seeds}
    for file, seed in files.items():
        file.write_bytes(seed)
    return list(files)
