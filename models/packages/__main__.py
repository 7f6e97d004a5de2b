"""Runs other people's packages with ONNX Runtime, with Ingot inside it and in its place, and compares."""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from models import samples
from models.bench.provider import require_ingot_ran
from models.common import ROOT, ZooError, build_folder, run_main, run_program
from models.environments import python_of
from models.hub import download
from models.inputs import Arrays
from models.manifest import load_manifest
from models.packages.uses import ONLY_THROUGH_PROVIDER, USES
from models.reference import check_outputs

TOLERANCE = 1e-3
TOKENIZER_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]


def write_inputs(folder: Path) -> None:
    (folder / "program.py").write_text(samples.PROGRAM, encoding="utf-8")
    (folder / "sentences.txt").write_text("\n".join(samples.SENTENCES), encoding="utf-8")
    samples.draw_page(736, 736).save(folder / "page.png")
    speech, pause = samples.spoken_sentence(), np.zeros(2 * samples.SPEECH_RATE, np.float32)
    np.save(folder / "speech.npy", np.concatenate([pause, speech, pause, speech]))

    voice, encoder = map(load_manifest().model, ["piper", "minilm_xenova"])
    for suffix in ("", ".json"):
        shutil.copyfile(download(voice.repository, voice.file + suffix), folder / f"voice.onnx{suffix}")
    for file in [encoder.file, *TOKENIZER_FILES]:
        (folder / "encoder" / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(download(encoder.repository, file), folder / "encoder" / file)


def answers(python: Path, runtime: str, package: str, folder: Path) -> Arrays:
    run_program([python, "-m", "models.packages.uses", runtime, package, folder])
    return dict(np.load(folder / f"{package}.{runtime}.npz"))


def answers_through_provider(python: Path, package: str, folder: Path) -> tuple[Arrays, str]:
    """With them comes the share of the nodes that Ingot ran."""
    script = ROOT / "models/packages/uses.py"
    log = folder / "log"
    launch: list[str | Path] = [
        python,
        "-P",
        "-m",
        "ingot.provider",
        "--report",
        script,
        "onnxruntime",
        package,
        folder,
    ]
    with log.open("w") as file:
        status = subprocess.run(launch, stdout=file, stderr=file, check=False).returncode
    text = log.read_text(encoding="utf-8", errors="replace")
    if status != 0:
        raise ZooError(text.strip())
    require_ingot_ran(text)
    taken, offered = np.array(re.findall(r"Ingot takes (\d+) of (\d+) nodes", text), int).sum(axis=0)
    return dict(np.load(folder / f"{package}.onnxruntime.npz")), f"{taken} of {offered} nodes"


def try_package(python: Path, package: str, folder: Path) -> None:
    expected = answers(python, "onnxruntime", package, folder)
    inside, share = answers_through_provider(python, package, folder)
    print(f"{package}, as the provider of {share}: {compare(inside, expected)}", flush=True)
    if package not in ONLY_THROUGH_PROVIDER:
        summary = compare(answers(python, "ingot", package, folder), expected)
        print(f"{package}, in ONNX Runtime's place: {summary}", flush=True)


def compare(actual: Arrays, expected: Arrays) -> str:
    """Returns a summary of answers that agree, and raises a ZooError about any others."""
    errors = []
    for name, usual in expected.items():
        if usual.size == 0:
            raise ZooError(f"{name}: ONNX Runtime gives none, so there is nothing to compare")
        if np.issubdtype(usual.dtype, np.floating):
            errors.append(check_outputs([actual[name]], [usual], TOLERANCE))
        elif not np.array_equal(actual[name], usual):
            raise ZooError(f"{name}: {actual[name].tolist()}, but ONNX Runtime gives {usual.tolist()}")
    exact = [f"{name} {usual.tolist()}" for name, usual in expected.items() if usual.dtype.kind != "f"]
    return "; ".join([f"relative L2 error {max(errors, default=0):.1e}", *exact])


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench packages", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PACKAGE", help=f"default: {', '.join(USES)}")
    packages = parser.parse_args().names or list(USES)
    if unknown := set(packages) - set(USES):
        parser.error(f'no package is named "{unknown.pop()}"; there are {", ".join(USES)}')
    python = python_of("packages")
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, [ROOT, build_folder() / "python"]))
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        for package in packages:
            try:
                try_package(python, package, folder)
            except ZooError as error:
                print(f"{package}: FAILED: {error}", flush=True)
                failures += 1
    if failures:
        raise ZooError(f"{failures} of {len(packages)} packages failed")


if __name__ == "__main__":
    run_main(main)
