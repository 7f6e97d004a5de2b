"""Some pipelines of the real converters. `./dev bench --check --suite tabular` checks them all."""

import numpy as np
import pytest

from models.common import ZooError
from models.tabular.check import check_pipeline, difference, trained

NAMES = [
    "gradient_boosting",
    "lightgbm_categories",
    "xgboost_binary",
    "xgboost_classes",
    "logistic",
    "logistic_classes",
    "svm",
    "records_logistic",
    "records_forest",
    "text_logistic",
]


@pytest.fixture(scope="module")
def folders():
    return dict(zip(NAMES, trained(NAMES), strict=True))


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", NAMES)
def test_answers_are_those_of_onnxruntime_and_the_library(folders, name, monkeypatch, tmp_path):
    monkeypatch.setenv("INGOT_CACHE", str(tmp_path))
    check_pipeline(folders[name])


@pytest.mark.parametrize(
    ("actual", "expected", "message"),
    [
        (["a", "b"], ["a", "c"], "1 of 2 labels differ"),
        ([0.5, 0.5001], [0.5, 0.5], "differs from that of the peer by 1.0e-04"),
        ([np.nan], [0.5], "by nan"),
        ([[0.5]], [0.5], "has the shape"),
    ],
)
def test_other_answers_fail(actual, expected, message):
    with pytest.raises(ZooError, match=message):
        difference(np.array(actual), np.array(expected), 1e-5, "the peer")
