"""python -m models.zoo NAME... puts those ONNX files in the cache folder, and prints their paths."""

import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from models.common import ROOT, ZooError, progress, run_main, written_whole
from models.environments import python_of
from models.hub import download
from models.manifest import Model, load_manifest
from models.wheels import read_from_wheel


class Exporter(NamedTuple):
    environment: str
    module: str


TORCH = Exporter("export", "models.export")
# By recipe. Every other recipe that exports is one of torch's.
OTHER_EXPORTERS = {
    "jax": Exporter("export-jax", "models.export.from_jax"),
    "onnxscript": Exporter("export", "models.export.from_onnxscript"),
    "tensorflow": Exporter("export-keras", "models.export.from_tensorflow"),
}


def _from_hub(model: Model, destination: Path) -> None:
    shutil.copyfile(download(model.repository, model.file), destination)


def _from_wheel(model: Model, destination: Path) -> None:
    destination.write_bytes(read_from_wheel(model.package, model.file))


DOWNLOADS: dict[str, Callable[[Model, Path], None]] = {"download": _from_hub, "wheel": _from_wheel}


def provide(models: Iterable[Model]) -> None:
    """Downloads or exports those of `models` that are not there yet. One that fails stays missing."""
    missing = {model.name: model for model in models if not model.path.exists()}
    exports = defaultdict(list)
    for model in missing.values():
        if model.recipe in DOWNLOADS:
            _download(model)
        elif not model.source:
            exports[OTHER_EXPORTERS.get(model.recipe, TORCH)].append(model.name)
    for exporter, names in exports.items():
        command = [str(python_of(exporter.environment)), "-m", exporter.module, *names]
        subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=False)
    for model in missing.values():
        if model.source and not model.path.exists():  # It may have been made as another's source.
            _convert(model)


def require(model: Model) -> None:
    if not model.path.exists():
        raise ZooError(f"{model.name} could not be downloaded or exported")


def _download(model: Model) -> None:
    try:
        with written_whole(model.path) as path:
            DOWNLOADS[model.recipe](model, path)
    except ZooError as error:
        progress(str(error))


def _convert(model: Model) -> None:
    from models import convert, quantize  # Importing ONNX Runtime's tools takes a second.

    source = load_manifest().model(model.source)
    provide([source])
    if source.path.exists():
        progress(f"Converting {source.name} to {model.path}")
        with written_whole(model.path) as path:
            (quantize.RECIPES | convert.RECIPES)[model.recipe](model, source.path, path)


def main() -> None:
    models = list(map(load_manifest().model, sys.argv[1:]))
    provide(models)
    for model in models:
        require(model)
        print(model.path)


if __name__ == "__main__":
    run_main(main)
