"""Linear models, support vector machines and preprocessing, beside ONNX Runtime."""

import itertools

import numpy as np
import pytest

from tests.ml.nodes import TRANSFORMS, model_of
from tests.ml.runtimes import assert_same, check, compiled, in_onnxruntime, tolerance_of

DTYPES = [np.float32, np.float64, np.int32, np.int64]
KERNELS = [("LINEAR", 0), ("POLY", 2), ("POLY", 3), ("POLY", 4), ("RBF", 0), ("SIGMOID", 0)]
FEATURES = 6


@pytest.fixture
def random():
    return np.random.default_rng(0)


def rows(random, dtype=np.float32, count=37):
    return (2 * random.standard_normal((count, FEATURES))).astype(dtype)


def weights(random, count, scale=0.3):
    return list(scale * random.standard_normal(count))


def linear(random, columns):
    return {"coefficients": weights(random, columns * FEATURES), "intercepts": weights(random, columns)}


def kernel(random, kind, degree, vectors):
    support = weights(random, vectors * FEATURES, scale=1)
    return {"kernel_type": kind, "kernel_params": [0.1, 0.3, float(degree)], "support_vectors": support}


def support_vector_classifier(random, x, counts, kind="RBF", degree=0, probabilities=False, **attributes):
    pairs = len(counts) * (len(counts) - 1) // 2
    if probabilities:
        attributes |= {"prob_a": list(random.uniform(-3, -1, pairs)), "prob_b": weights(random, pairs)}
    return model_of(
        "SVMClassifier",
        x,
        classlabels_ints=list(range(len(counts) + 3, 3, -1)),
        vectors_per_class=counts,
        coefficients=weights(random, (len(counts) - 1) * sum(counts)),
        rho=weights(random, pairs, scale=0.05),
        **kernel(random, kind, degree, sum(counts)),
        **attributes,
    )


@pytest.mark.parametrize(("targets", "transform"), list(itertools.product([1, 3], TRANSFORMS)))
def test_linear_regressor(random, targets, transform):
    x = rows(random)
    model = model_of(
        "LinearRegressor", x, targets=targets, post_transform=transform, **linear(random, targets)
    )
    check(model, x, tolerance=tolerance_of(transform))


@pytest.mark.parametrize(
    ("columns", "transform"),
    [*itertools.product([1], TRANSFORMS[:4]), *itertools.product([2, 11], TRANSFORMS)],
)
def test_linear_classifier(random, columns, transform):
    x = rows(random, DTYPES[TRANSFORMS.index(transform) % 4])
    labels = list(range(5, 5 + max(columns, 2)))
    model = model_of(
        "LinearClassifier", x, classlabels_ints=labels, post_transform=transform, **linear(random, columns)
    )
    check(model, x, tolerance=tolerance_of(transform))


@pytest.mark.parametrize(("kind", "degree"), KERNELS)
@pytest.mark.parametrize("one_class", [0, 1])
def test_svm_regressor(random, kind, degree, one_class):
    x = rows(random)
    attributes = kernel(random, kind, degree, 19) | {"coefficients": weights(random, 19), "rho": [0.1]}
    check(model_of("SVMRegressor", x, n_supports=19, one_class=one_class, **attributes), x)


@pytest.mark.parametrize("probabilities", [False, True])
@pytest.mark.parametrize(
    ("counts", "kind", "degree", "transform"),
    [
        *(([4, 5], "RBF", 0, transform) for transform in TRANSFORMS[:3]),
        ([3, 9, 2], "POLY", 3, "NONE"),
        ([3, 1, 0, 4], "LINEAR", 0, "SOFTMAX"),
        ([2] * 9, "SIGMOID", 0, "LOGISTIC"),
    ],
)
def test_svm_classifier(random, counts, kind, degree, transform, probabilities):
    x = rows(random, DTYPES[len(counts) % 4])
    check(
        support_vector_classifier(random, x, counts, kind, degree, probabilities, post_transform=transform), x
    )


@pytest.mark.parametrize(("classes", "sign"), [(2, np.positive), (2, np.abs), (4, np.positive)])
def test_svms_without_vectors_are_linear(random, classes, sign):
    x = rows(random)
    coefficients = list(sign(weights(random, classes * FEATURES)))
    common = {"rho": [0.1], "kernel_params": [0.0] * 3}
    labels = list(range(3, 3 + classes))
    check(model_of("SVMClassifier", x, classlabels_ints=labels, coefficients=coefficients, **common), x)
    check(model_of("SVMRegressor", x, coefficients=coefficients[:FEATURES], **common), x)


def test_classes_may_be_strings(random):
    x, names = rows(random), {"classlabels_strings": ["né", ""]}
    for columns in (1, 2):
        check(model_of("LinearClassifier", x, **names, **linear(random, columns)), x)
    attributes = kernel(random, "RBF", 0, 4) | {"coefficients": weights(random, 4), "rho": [0.0]}
    check(model_of("SVMClassifier", x, vectors_per_class=[2, 2], **names, **attributes), x)


@pytest.mark.parametrize("dtype", DTYPES)
def test_preprocessing(random, dtype):
    x = rows(random, dtype)
    x[1], x[2] = 0, -np.abs(x[2]) - 1
    for count in (1, FEATURES):
        check(
            model_of("Scaler", x, offset=weights(random, count), scale=weights(random, count)), x, tolerance=0
        )
    for norm in ("MAX", "L1", "L2"):
        check(model_of("Normalizer", x, norm=norm), x)
    parts = [x, x[:, :2], x.reshape(-1, 2, 3)]
    check(model_of("FeatureVectorizer", *parts, inputdimensions=[4, 3, 6]), *parts, tolerance=0)


def test_special_values(random):
    x = random.choice([np.nan, np.inf, 0, 0.5, -1, 2], (30, FEATURES)).astype(np.float32)
    for missing, count in [(np.nan, FEATURES), (0.5, 1), (0.0, FEATURES)]:
        check(
            model_of("Imputer", x, replaced_value_float=missing, imputed_value_floats=weights(random, count)),
            x,
        )
    check(model_of("Normalizer", x), x)
    finite = np.nan_to_num(x)
    check(model_of("Binarizer", finite, threshold=0.5), finite)
    large = np.int64([[2**60, 2**60 + 1], [1, 2**60]])
    check(model_of("Imputer", large, replaced_value_int64=2**60, imputed_value_int64s=[2**61 + 1, 7]), large)


@pytest.mark.parametrize("shape", [(4,), (3, 4), (2, 3, 4)])
@pytest.mark.parametrize("indices", [2, [3, 0, 3], [[1], [0]]])
def test_array_feature_extractor(random, shape, indices):
    inputs = random.standard_normal(shape), np.int64(indices)[...]
    check(model_of("ArrayFeatureExtractor", *inputs), *inputs, tolerance=0)


def models_of_rows(random, x):
    return [
        model_of("LinearRegressor", x, targets=2, **linear(random, 2)),
        model_of(
            "LinearClassifier", x, classlabels_ints=[1, 2, 3], post_transform="SOFTMAX", **linear(random, 3)
        ),
        model_of("Normalizer", x, norm="L2"),
        model_of("FeatureVectorizer", x, inputdimensions=[8]),
        support_vector_classifier(random, x, [2, 3, 2], probabilities=True),
    ]


def test_a_vector_is_one_row(random):
    x = rows(random)[0]
    for model in models_of_rows(random, x):
        check(model, x)


def test_no_rows(random):
    x = rows(random)
    for model in models_of_rows(random, x):
        assert_same(compiled(model)(x[:0]), [output[:0] for output in in_onnxruntime(model)(x)])
