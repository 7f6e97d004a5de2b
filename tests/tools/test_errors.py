"""Bad input gets one clear message and exit status 1; bad usage gets status 2."""

import platform
import resource
import shlex
import shutil

import numpy as np
import pytest
from onnx import TensorProto, helper

COMMANDS = [["compile", "-o", "out.ingot"], ["run"], ["bench"], ["profile"], ["inspect"]]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("notes.txt", b"hello\n", "neither an Ingot artifact nor an ONNX model"),
        ("empty.ingot", b"", "is empty"),
        ("text.onnx", b"hello, this is no model\n", "ONNX"),
        ("absent.onnx", None, "No such file"),
    ],
)
def test_file_that_is_no_model(ingot, command, name, contents, cause, tmp_path):
    if contents is not None:
        (tmp_path / name).write_bytes(contents)
    message = ingot.error(*command, name, cwd=tmp_path)
    assert name in message
    assert cause in message
    assert {path.name for path in tmp_path.iterdir()} <= {name}


def test_unsupported_operator(ingot, save_model, tmp_path):
    kind = (TensorProto.FLOAT, [2])
    node = helper.make_node("Frobnicate", ["x"], ["y"], name="odd_node", domain="com.example")
    model = save_model([node], {"x": kind}, {"y": kind})
    for text in (ingot.error("compile", model, "-o", tmp_path / "out.ingot"), ingot("inspect", model).stdout):
        assert "Frobnicate" in text
        assert "odd_node" in text
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["run", "inspect"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "damaged: it has"),
        (lambda data: data[:-100] + bytes([data[-100] ^ 1]) + data[-99:], "damaged: the checksum"),
        (lambda data: data[:8] + b"\x63" + data[9:], "format version 99"),
    ],
)
def test_damaged_artifact(ingot, artifact, command, damage, cause, tmp_path):
    (tmp_path / "bad.ingot").write_bytes(damage(artifact.read_bytes()))
    assert cause in ingot.error(command, tmp_path / "bad.ingot")


@pytest.mark.parametrize("command", ["run", "bench", "profile"])
@pytest.mark.parametrize(
    ("name", "array", "cause"),
    [
        ("X", np.zeros((5, 4), np.float32), 'no input "X"; its inputs: "x", "offset"'),
        ("x", np.zeros((5, 4), np.float64), 'input "x" has dtype f64, but the model takes f32'),
        ("x", np.zeros(4, np.float32), 'input "x" has rank 1, but the model takes rank 2'),
        ("x", np.zeros((5, 3), np.float32), 'input "x" has size 3 on axis 1, but the model takes 4'),
        ("x", np.zeros((6, 4), np.float32), 'makes "batch" 5 on axis 0, but input "x" makes it 6'),
        ("x", np.array([1j]), "dtype '<c16' is not supported"),
    ],
)
def test_wrong_input(ingot, artifact, input_options, arrays, command, name, array, cause):
    assert cause in ingot.error(command, artifact, *input_options({**arrays, name: array}))


def test_missing_or_unreadable_input(ingot, artifact, model):
    assert 'input "x" (f32[batch, 4]) is missing' in ingot.error("run", artifact)
    assert "No such file" in ingot.error("run", artifact, "--input", "x=absent.npy")
    assert "neither a NumPy .npy file nor" in ingot.error("run", artifact, "--input", f"x={model}")
    assert "out of memory" in ingot.error("bench", artifact, "--dim", f"batch={2**50}")
    assert 'no symbolic dimension "seq"' in ingot.error("bench", artifact, "--dim", "seq=3")


def test_artifact_for_another_cpu(ingot, model, tmp_path):
    target = "aarch64" if platform.machine() == "x86_64" else "x86-64-v3"
    ingot("compile", model, "-o", tmp_path / "other.ingot", "--target", target)
    assert "offset" in ingot("inspect", tmp_path / "other.ingot").stdout
    assert "this CPU lacks" in ingot.error("bench", tmp_path / "other.ingot")


def test_bad_destination(ingot, model, artifact, tmp_path):
    assert "cannot write" in ingot.error("compile", model, "-o", tmp_path / "absent" / "out.ingot")
    assert "already an artifact" in ingot.error("compile", artifact, "-o", tmp_path / "out.ingot")
    copy = shutil.copy(model, tmp_path)
    assert "would replace the model" in ingot.error("compile", copy, "-o", copy)


def test_failed_write_leaves_the_old_file(ingot, artifact, input_options, arrays, tmp_path):
    big = {name: np.tile(array, (10_000, 1)) for name, array in arrays.items()}
    old = tmp_path / "out" / "output_0.npy"
    old.parent.mkdir()
    old.write_text("old")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    options = [*input_options(big), "--output-dir", old.parent]
    assert "cannot write" in ingot.error("run", artifact, *options, preexec_fn=limit_file_size)
    assert list(old.parent.iterdir()) == [old]
    assert old.read_text() == "old"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("frobnicate", "frobnicate"),
        ("run", "MODEL is required"),
        ("compile m.onnx", "--output is required"),
        ("compile m.onnx -o m --shape x=1x", 'expected NAME=1x3x224x224, not "x=1x"'),
        ("compile m.onnx -o m --dim n=-1", 'expected NAME=SIZE, not "n=-1"'),
        ("run m --input x.npy", "expected NAME=FILE"),
        ("run m --input x=a --input x=b", '"x" is given twice'),
        ("run m --output-format csv", "csv"),
        ("run m --threads -1", "--threads"),
        ("run m --threads 0x2", 'expected a number from 0 to 1024, not "0x2"'),
        ("run m --threads 99999999999999999999", "expected a number"),
        ("run m --threads ''", "expected a number"),
        ("run m --output-dir ''", "--output-dir: its value is empty"),
        ("compile m.onnx -o m --db ''", "--db: its value is empty"),
        ("tune m.onnx --list 1 --json", "excludes"),
        ("bench m --runs 0", "--runs"),
        ("bench m --min-time nan", "--min-time"),
    ],
)
def test_bad_usage(ingot, arguments, cause):
    assert cause in ingot.error(*shlex.split(arguments), status=2)


def test_no_subcommand_prints_the_help(ingot):
    result = ingot.attempt()
    assert result.returncode == 2
    assert "compile" in result.stderr
