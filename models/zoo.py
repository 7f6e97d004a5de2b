"""python -m models.zoo NAME... puts those ONNX files in the cache folder, and prints their paths."""

import shutil
import subprocess
import sys
from collections.abc import Iterable

from models.common import ROOT, ZooError, cache_folder, progress, run_main, written_whole
from models.hub import DownloadError, download
from models.manifest import Model, load_manifest


def provide(models: Iterable[Model]) -> None:
    """Downloads or exports those of `models` that are not there yet. One that fails stays missing."""
    missing = {model.name: model for model in models if not model.path.exists()}
    for model in missing.values():
        if model.recipe == "download":
            _download(model)
    if exports := [
        name for name, model in missing.items() if model.recipe != "download" and not model.source
    ]:
        _export(exports)
    for model in missing.values():
        if model.source:
            _quantize(model)


def require(model: Model) -> None:
    if not model.path.exists():
        raise ZooError(f"{model.name} could not be downloaded or exported")


def _download(model: Model) -> None:
    try:
        downloaded = download(model.repository, model.file)
    except DownloadError as error:
        progress(str(error))
        return
    with written_whole(model.path) as path:
        shutil.copyfile(downloaded, path)


def _quantize(model: Model) -> None:
    from models.quantize import RECIPES  # Importing ONNX Runtime's quantizers takes a second.

    source = load_manifest().model(model.source)
    provide([source])
    if source.path.exists():
        progress(f"Quantizing {model.path}")
        with written_whole(model.path) as path:
            RECIPES[model.recipe](model, source.path, path)


def _export(names: list[str]) -> None:
    environment = cache_folder() / "export-venv"
    installer = [ROOT / "scripts/python_environment.sh", environment, ROOT / "requirements/export.txt"]
    if subprocess.run(installer, check=False).returncode != 0:
        raise ZooError(f"could not install torch into {environment}")
    exporter = [str(environment / "bin/python"), "-m", "models.export", *names]
    subprocess.run(exporter, cwd=ROOT, stdout=sys.stderr, check=False)


def main() -> None:
    models = list(map(load_manifest().model, sys.argv[1:]))
    provide(models)
    for model in models:
        require(model)
        print(model.path)


if __name__ == "__main__":
    run_main(main)
