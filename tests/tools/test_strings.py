"""Strings, maps and host calls on the command line."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

HEADER = '<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 1]> main '
WORDS = """(string[N, 2] x) => (string[N, 2] upper, bool[N, 2] short) <string mark = {"!"}> {
    [shout] loud = StringConcat(x, mark)
    [turn] upper = Identity(loud)
    [match] short = RegexFullMatch <pattern = ".?!"> (loud) }"""
MAPS = """(map(string, float) x) => (seq(map(string, float)) y) {
    row = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x)
    y = ai.onnx.ml.ZipMap <classlabels_strings = ["no", "yes"]> (row) }"""
X = np.array([["é", "日本"], ["", "a\U0001f600"]])


@pytest.fixture(scope="module")
def words(ingot, tmp_path_factory):
    """The model's file, with its artifact beside it."""
    path = tmp_path_factory.mktemp("words") / "words.onnx"
    onnx.save(onnx.parser.parse_model(HEADER + WORDS), path)
    ingot("compile", path, "-o", path.with_suffix(".ingot"))
    return path


@pytest.mark.parametrize(
    "array",
    [X, X.astype(">U9"), np.asfortranarray(X), np.char.encode(X, "utf-8")],
    ids=["str", "big", "fortran", "bytes"],
)
def test_both_commands_read_and_write_numpys_strings(ingot, ingot_run, words, array, tmp_path):
    np.save(tmp_path / "x.npy", array)
    for index, (command, *first) in enumerate([(ingot, "run"), (ingot_run,)]):
        options = ["--input", f"x={tmp_path / 'x.npy'}", "--output-dir", folder := tmp_path / str(index)]
        assert '"é!" "日本!" "!"' in command(*first, words.with_suffix(".ingot"), *options).stdout
        assert np.load(folder / "output_0.npy").tolist() == np.char.add(X, "!").tolist()
        assert np.load(folder / "output_1.npy").tolist() == [[True, False], [True, False]]


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([[b"a", b"\xe9"]]), "string 1 is not valid UTF-8"),
        (np.array([["a", "\ud800"]]), "U+D800 is no character"),
        (X.astype(object), "astype(str)"),
    ],
)
def test_a_file_that_holds_no_text(ingot_run, words, array, cause, tmp_path):
    np.save(tmp_path / "x.npy", array)
    assert cause in ingot_run.error(words.with_suffix(".ingot"), "--input", f"x={tmp_path / 'x.npy'}")


def test_check_compares_strings(ingot, words, tmp_path):
    expected = np.char.add(X, "!").astype(object)
    options = [
        "check",
        words,
        "--input",
        f"x={tmp_path / 'x.pb'}",
        "--reference",
        f"loud={tmp_path / 'loud.pb'}",
    ]
    onnx.save_tensor(numpy_helper.from_array(X.astype(object)), tmp_path / "x.pb")
    onnx.save_tensor(numpy_helper.from_array(expected), tmp_path / "loud.pb")
    ingot(*options)
    expected[1, 0] = "?"
    onnx.save_tensor(numpy_helper.from_array(expected), tmp_path / "loud.pb")
    result = ingot.attempt(*options)
    assert result.returncode != 0
    assert '"shout"' in result.stdout
    assert '1 wrong, the first at [1, 0]: "!" for "?"' in result.stdout


def test_the_reports_know_host_calls(ingot, words):
    artifact = words.with_suffix(".ingot")
    assert "ingot.concatenate, ingot.match" in ingot("inspect", artifact).stdout
    report = json.loads(ingot("inspect", artifact, "--json").stdout)
    assert {node["name"]: node["fate"] for node in report["onnx_nodes"]}["match"] == "host"
    assert "; ingot.match, for match" in ingot("inspect", artifact, "--bytecode").stdout
    assert "median" in ingot("bench", artifact, "--runs", 3).stdout
    profile = ingot("profile", artifact, "--runs", 3, "--dim", "N=5", "--no-roofline", "--json").stdout
    (match,) = [each for each in json.loads(profile)["kernels"] if each["name"] == "ingot.match"]
    assert (match["scheduled_by"], match["shapes"], match["calls"]) == (
        "host",
        "string[5, 2] -> bool[5, 2]",
        1,
    )


def test_a_map_is_one_pb_file_or_two_npy_files(ingot, tmp_path):
    onnx.save(onnx.parser.parse_model(HEADER + MAPS), model := tmp_path / "maps.onnx")
    given = numpy_helper.from_dict({"b": np.float32(2), "other": np.float32(9)})
    (tmp_path / "x.pb").write_bytes(given.SerializeToString())
    ingot(
        "run", model, "--input", f"x={tmp_path / 'x.pb'}", "--output-dir", tmp_path, "--output-format", "pb"
    )
    maps = onnx.SequenceProto.FromString((tmp_path / "output_0.pb").read_bytes())
    assert numpy_helper.to_list(maps) == [{b"no": 0, b"yes": 2}]
    ingot("check", model, "--input", f"x={tmp_path / 'x.pb'}", "--reference", f"y={tmp_path / 'output_0.pb'}")

    np.save(tmp_path / "keys.npy", np.array(["a"]))
    np.save(tmp_path / "values.npy", np.float32([3]))
    inputs = ["--input", f"x={tmp_path / 'values.npy'}", "--input", f"x.keys={tmp_path / 'keys.npy'}"]
    ingot("run", model, *inputs, "--output-dir", tmp_path)
    assert [np.load(tmp_path / f"output_{index}.npy").tolist() for index in (0, 1)] == [
        [[3, 0]],
        ["no", "yes"],
    ]
