"""The stored formats, and the folders of their fixtures: FORMAT/VERSION."""

import re
from pathlib import Path

import onnx

FOLDER = Path(__file__).resolve().parent
ROOT = FOLDER.parents[1]
# Where each format's version is set.
SOURCES = {
    "artifact": "vm/artifact/container.h",
    "database": "tir/database/record.cpp",
    "schedule": "tir/text/lexer.h",
}
# Records serve only the target and the number of threads that they were measured for.
TUNED_FOR = ["--target", "x86-64-v2", "--threads", "1"]


def current_version(name):
    (version,) = re.findall(r"\bk\w*Version = (\d+);", (ROOT / SOURCES[name]).read_text())
    return int(version)


def current_folder(name):
    return FOLDER / name / str(current_version(name))


def folders(name):
    """Those of every version so far, whether they are there or not."""
    return [FOLDER / name / str(version) for version in range(1, current_version(name) + 1)]


def read_model(path):
    return onnx.parser.parse_model(path.read_text())


def save_model(path, folder):
    """Turns a model's text into an ONNX file in `folder`."""
    onnx.save(read_model(path), saved := folder / f"{path.stem}.onnx")
    return saved
