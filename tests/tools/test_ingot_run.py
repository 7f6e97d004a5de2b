"""ingot-run, which has only the runtime in it."""

import numpy as np
import pytest


def test_gives_what_ingot_run_gives(ingot, ingot_run, artifact, input_options, arrays, expected, tmp_path):
    options = input_options(arrays)
    printed = ingot_run(*options, artifact, "--output-dir", tmp_path / "a/b", "--threads=2").stdout
    assert printed == ingot("run", artifact, *options).stdout
    for index, array in enumerate(expected):
        np.testing.assert_allclose(np.load(tmp_path / f"a/b/output_{index}.npy"), array, atol=1e-5)
    assert "threads: 3)" in ingot_run(artifact, *options, "--runs", 2, "--threads", 3).stdout


def test_bad_input(ingot_run, model, artifact):
    assert "not an Ingot artifact" in ingot_run.error(model)
    assert 'input "x" (f32[batch, 4]) is missing' in ingot_run.error(artifact)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "no model is given"),
        ("a b", '"b" was not expected'),
        ("a --fast", "there is no option --fast"),
        ("a -x", "there is no option -x"),
        ("a --threads", "--threads needs a value"),
        ("a --threads 2x", 'expected a number from 0 to 1024, not "2x"'),
        ("a --input x", "expected NAME=FILE"),
        ("a --input x=a --input x=b", '"x" is given twice'),
    ],
)
def test_bad_usage(ingot_run, words, cause):
    assert cause in ingot_run.error(*words.split(), status=2)
