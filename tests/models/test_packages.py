"""How `./dev bench packages` judges a package's answers."""

import numpy as np
import pytest

from models.common import ZooError
from models.packages.__main__ import compare

USUAL = {"lines": np.array(["one", "two"]), "scores": np.array([0.5, 0.25])}


def test_answers_that_agree_are_summarised():
    summary = compare(USUAL | {"scores": USUAL["scores"] * 1.0001}, USUAL)
    assert summary == "relative L2 error 1.0e-04; lines ['one', 'two']"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lines": np.array(["one", "too"])}, "but ONNX Runtime gives"),
        ({"scores": np.array([0.5, 0.26])}, "differs from ONNX Runtime's"),
    ],
)
def test_other_answers_fail(change, message):
    with pytest.raises(ZooError, match=message):
        compare(USUAL | change, USUAL)


def test_finding_nothing_twice_is_no_agreement():
    nothing = {"spans": np.array([])}
    with pytest.raises(ZooError, match="nothing to compare"):
        compare(nothing, nothing)
