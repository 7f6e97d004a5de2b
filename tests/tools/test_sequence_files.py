"""Sequences and optionals as .pb files, against ONNX's own readers and writers."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.frontend.text_models import parse

RANDOM = np.random.default_rng(0)
ITEMS = [RANDOM.standard_normal(shape, np.float32) for shape in [(2, 3), (0, 4), (1, 1)]]
TENSOR = RANDOM.standard_normal((4, 2), np.float32)
APPEND = """(seq(float[?,?]) s, float[N,2] x) => (seq(float[?,?]) t, float[N,2] y) {
    t = SequenceInsert(s, x) y = Neg(x) }"""
PASS_ON = """(optional(float[N,2]) o, optional(seq(float[?,?])) s, float[N,2] x)
    => (optional(float[N,2]) p, optional(seq(float[?,?])) t) { p = Identity(o) t = Identity(s) }"""


@pytest.fixture
def arguments(tmp_path):
    """Saves a model and messages for its inputs, and gives the arguments that name them."""

    def save(text, **messages):
        onnx.save(parse(text), tmp_path / "model.onnx")
        words = [tmp_path / "model.onnx"]
        for name, message in messages.items():
            (tmp_path / f"{name}.pb").write_bytes(message.SerializeToString())
            words += ["--input", f"{name}={tmp_path / name}.pb"]
        return words

    return save


@pytest.fixture
def run(ingot, tmp_path):
    def run_to_files(words):
        ingot("run", *words, "--output-dir", tmp_path / "out", "--output-format", "pb")
        return [path.read_bytes() for path in sorted((tmp_path / "out").iterdir())]

    return run_to_files


def assert_items(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("items", [ITEMS, []], ids=["three", "empty"])
def test_a_sequence_is_one_file(ingot, arguments, run, tmp_path, items):
    words = arguments(APPEND, s=numpy_helper.from_list(items), x=numpy_helper.from_array(TENSOR))
    ingot("compile", words[0], "-o", tmp_path / "model.ingot")
    sequence, tensor = run([tmp_path / "model.ingot", *words[1:]])
    assert_items(numpy_helper.to_list(onnx.SequenceProto.FromString(sequence)), [*items, TENSOR])
    np.testing.assert_array_equal(numpy_helper.to_array(onnx.TensorProto.FromString(tensor)), -TENSOR)


def test_the_other_commands_take_one_too(ingot, arguments, run, tmp_path):
    words = arguments(APPEND, s=numpy_helper.from_list(ITEMS), x=numpy_helper.from_array(TENSOR))
    assert '"s.shapes": "i64[3, 8]"' in ingot("bench", *words, "--runs", 1, "--json").stdout
    run(words)
    ingot("check", *words, "--reference-dir", tmp_path / "out")
    (tmp_path / "out/output_0.pb").write_bytes(numpy_helper.from_list([*ITEMS, -TENSOR]).SerializeToString())
    assert ingot.attempt("check", *words, "--reference-dir", tmp_path / "out").returncode == 1


def test_its_tensors_may_still_have_a_file_each(arguments, run):
    parts = {"s": np.float32([1, 2]), "s.shapes": np.int64([[2, 1] + 6 * [-1]]), "x": TENSOR}
    sequence, _ = run(
        arguments(APPEND, **{name: numpy_helper.from_array(part) for name, part in parts.items()})
    )
    assert_items(
        numpy_helper.to_list(onnx.SequenceProto.FromString(sequence)), [np.float32([[1], [2]]), TENSOR]
    )


@pytest.mark.parametrize("form", ["present", "bare", "absent"])
def test_optionals(arguments, run, form):
    tensor, sequence = {
        "present": (numpy_helper.from_optional(TENSOR), numpy_helper.from_optional(ITEMS)),
        "bare": (numpy_helper.from_array(TENSOR), numpy_helper.from_list(ITEMS)),
        "absent": (
            numpy_helper.from_optional(None),
            numpy_helper.from_optional(None, dtype=onnx.OptionalProto.SEQUENCE),
        ),
    }[form]
    files = run(arguments(PASS_ON, o=tensor, s=sequence, x=numpy_helper.from_array(TENSOR)))
    tensor, items = (numpy_helper.to_optional(onnx.OptionalProto.FromString(each)) for each in files)
    if form == "absent":
        assert tensor is None
        assert items is None
    else:
        assert_items([tensor, *items], [TENSOR, *ITEMS])


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (numpy_helper.from_array(TENSOR), 'is not an ONNX sequence of tensors, which "s" must be'),
        (numpy_helper.from_list([ITEMS]), "is not an ONNX sequence of tensors"),
        (numpy_helper.from_list([np.int64([1])]), 'holds an item of i64[1], but "s" is a sequence of f32'),
        (numpy_helper.from_list([np.zeros(9 * [1], np.float32)]), "more than 8 dimensions"),
    ],
    ids=["tensor", "nested", "dtype", "rank"],
)
def test_a_file_of_another_kind(ingot, arguments, message, cause):
    assert cause in ingot.error("run", *arguments(APPEND, s=message, x=numpy_helper.from_array(TENSOR)))
