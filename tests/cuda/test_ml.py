"""The operators of ai.onnx.ml, with the stand-in for the CUDA driver."""

import numpy as np
import pytest

from tests.frontend.text_models import run_onnxruntime
from tests.ml.examples import example_models
from tests.ml.nodes import by_ids, model_of, random_forest, random_rows

pytestmark = pytest.mark.usefixtures("stand_in_gpu")


def check(for_gpu, model, x):
    for actual, expected in zip(for_gpu(model)(x0=x), run_onnxruntime(model, {"x0": x}), strict=True):
        np.testing.assert_allclose(actual, expected, 1e-5, 1e-6, strict=True)


@pytest.mark.parametrize(("leaves", "dtype"), [("all", np.float32), ("some", np.float64)])
def test_random_trees(for_gpu, leaves, dtype):
    random = np.random.default_rng(0)
    x = random_rows(random, 70, dtype)
    trees = by_ids(random_forest(random, 3, leaves, trees=5, depth=6), "class")
    check(for_gpu, model_of("TreeEnsembleClassifier", x, classlabels_int64s=[4, 5, 6], **trees), x)


@pytest.mark.parametrize(
    "model",
    [model for model in example_models() if len(model.graph.input) == 1],
    ids=lambda model: model.graph.node[0].op_type,
)
def test_each_operator(for_gpu, model):
    check(for_gpu, model, np.float32([[0, 1], [1, 2], [-1, 3], [40, 0]]))
