"""Every command with awkward paths and names, with the wrong kind of file, and with nowhere to write."""

import csv
import json
import os
import pickle
import resource
import shutil
import signal
import subprocess
import time
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.frontend.text_models import parse

TUTORIAL = Path(__file__).parents[2] / "examples/tutorial"


def test_awkward_paths_and_names(ingot, ingot_run, tmp_path):
    """What is printed is decoded strictly, so it must be UTF-8 even though the names are not."""
    folder = tmp_path / os.fsdecode(b"[a b=c,\xc3\xa9 \xff]")
    folder.mkdir()
    model, artifact, database = folder / "m.onnx", folder / "m.ingot", folder / "db"
    proto = parse('(float[n__, 8] x__) => (float[n__, 8] y__) { ["node__"] y__ = Softmax(x__) }')
    model.write_bytes(proto.SerializeToString().replace(b"__", b"\xe9\x1b"))
    np.save(folder / "x.npy", np.ones((2, 8), np.float32))
    given = ["--input", f"x\udce9\x1b={folder}/x.npy"]

    assert json.loads(ingot("tune", model, "--db", database, "--trials", 1, "--json").stdout)["trials"] == 1
    ingot("compile", model, "-o", artifact, "--db", database, "--dump-ir", folder / "stages")
    for run in (lambda *words: ingot("run", *words), ingot_run):
        assert "y??" in run(artifact, *given, "--output-dir", folder).stdout
        np.testing.assert_array_equal(np.load(folder / "output_0.npy"), np.full((2, 8), 0.125))
    assert json.loads(ingot("check", model, *given, "--reference-dir", folder, "--json").stdout)["passed"]
    assert "assuming n??=1" in ingot("bench", artifact, "--runs", 1, "--json").stderr
    assert 'input "x??"' in ingot.error("run", artifact)

    forms = [f"--{form}={folder}/profile.{form}" for form in ("csv", "trace", "html")]
    assert "node??" in ingot("profile", artifact, "--runs", 1, "--no-roofline", *forms).stdout
    [row] = csv.DictReader((folder / "profile.csv").read_text().splitlines())
    assert row["onnx_nodes"].startswith("node?")
    assert "node\ufffd\x1b" in {
        e["name"] for e in json.loads((folder / "profile.trace").read_text())["traceEvents"]
    }
    assert "node\ufffd" in (folder / "profile.html").read_text()

    for view in ("--json", "--nodes", "--memory", "--bytecode", "--graph"):
        assert "\x1b" not in ingot("inspect", artifact, view).stdout
    for file in (artifact, model):
        assert "x??: f32[n??, 8]" in ingot("inspect", file).stdout
    assert len(json.loads(ingot("inspect", database, "--json").stdout)["kernels"]) == 1
    program, schedule = (
        shutil.copy(TUTORIAL / name, folder) for name in ("matmul.tir", "1_vectorize.schedule")
    )
    assert "vector" in ingot("tir", program, "--schedule", schedule, "--no-run").stdout


def save_checkpoint(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}, 2))


WRONG_FILES = {
    "Git LFS pointer": lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\nsize 9\n"),
    "HTML page": lambda path: path.write_text("\r\n<!DOCTYPE html>\r\n<title>Sign in</title>"),
    "PyTorch checkpoint": save_checkpoint,
    "is a directory": Path.mkdir,
    "is empty": Path.touch,
}
# The wrong file goes by the name "wrong", with the ending that it should have.
PLACES = [
    "compile wrong.onnx -o out",
    "check wrong.pt",
    "tune wrong --db out",
    "run wrong.ingot",
    "profile wrong.ingot",
    "inspect wrong.bin",
    "run {artifact} --input x=wrong.npy",
    "run {artifact} --input x=wrong.pb",
    "profile {artifact} --compare wrong.json",
    "compile {model} -o out --db wrong.jsonl",
    "tir wrong.tir",
    "tir {program} --schedule wrong.schedule",
    "ingot-run wrong.ingot",
    "ingot-run {artifact} --input x=wrong.npy",
]


@pytest.mark.parametrize("place", PLACES)
def test_the_wrong_kind_of_file_is_named(ingot, ingot_run, model, artifact, place, tmp_path):
    files = {"model": model, "artifact": artifact, "program": TUTORIAL / "matmul.tir"}
    words = [word.format(**files) for word in place.split()]
    program, words = (ingot_run, words[1:]) if words[0] == "ingot-run" else (ingot, words)
    name = place[place.index("wrong") :].split()[0]
    for number, (cause, make) in enumerate(WRONG_FILES.items()):
        if cause == "is empty" and name.endswith((".jsonl", ".schedule")):
            continue  # These hold no records, or no steps.
        folder = tmp_path / str(number)
        folder.mkdir()
        make(folder / name)
        message = program.error(*words, cwd=folder)
        assert name in message
        assert cause in message
        assert [path.name for path in folder.iterdir()] == [name]


@pytest.mark.parametrize("form", ["csv", "trace", "html"])
def test_a_report_that_does_not_fit_leaves_the_old_one(ingot, artifact, form, tmp_path):
    saved, old = tmp_path / "profile.json", tmp_path / "old"
    saved.write_text(ingot("profile", artifact, "--runs", 1, "--no-roofline", "--json").stdout)
    old.write_text("old")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    assert "cannot write" in ingot.error("profile", saved, f"--{form}", old, preexec_fn=limit_file_size)
    assert old.read_text() == "old"
    assert set(tmp_path.iterdir()) == {saved, old}


def test_lost_output_is_no_success(ingot, ingot_run, artifact):
    with Path("/dev/full").open("w") as full:
        for program, words in [(ingot, ["inspect", artifact]), (ingot, ["--help"]), (ingot_run, ["--help"])]:
            assert "standard output: No space left" in program.error(*words, stdout=full)
    assert "standard output" in ingot.error("inspect", artifact, preexec_fn=lambda: os.close(1))
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        assert ingot.attempt("inspect", artifact, stdout=pipe).returncode == -signal.SIGPIPE
        assert "Broken pipe" in ingot.error("inspect", artifact, stdout=pipe, restore_signals=False)


def test_lost_messages_change_no_status(ingot, model, artifact, tmp_path):
    with Path("/dev/full").open("w") as full:
        for options in ({"stderr": full}, {"preexec_fn": lambda: os.close(2)}):
            ingot("compile", model, "-o", tmp_path / "m.ingot", **options)
            assert (tmp_path / "m.ingot").read_bytes() == artifact.read_bytes()
            assert ingot.attempt("run", artifact, **options).returncode == 1
            assert ingot.attempt("run", **options).returncode == 2


@pytest.mark.parametrize("command", [["bench"], ["tune", "--db", "db"]], ids=lambda command: command[0])
def test_ctrl_c_ends_an_endless_loop(ingot, command, tmp_path):
    model = parse("""(float[n] x) => (y) <bool yes = {1}> {
        y = Loop(, yes, x) <body = body (int64 i, bool go, float[n] old) => (go, new) { new = Softmax(old) }>
    }""")
    onnx.save(model, tmp_path / "m.onnx")
    with subprocess.Popen(
        [ingot.path, *command, "m.onnx", "--threads", "1"],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
        finally:
            process.kill()
