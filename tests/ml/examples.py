"""A small valid node of each numeric operator of ai.onnx.ml, for tests and the fuzzer to spoil."""

import numpy as np

from tests.ml.nodes import Split, by_ids, by_positions, model_of

X = np.zeros((3, 2), np.float32)
# By ids, the splits are nodes 0 and 2. By positions they are 0 and 1.
TREE = Split("BRANCH_LEQ", 0, [0.5], 0, [Split("BRANCH_LT", 1, [1.5], 1, [[(0, 1)], [(1, 2)]]), [(0, 3)]])
SVM = {"kernel_params": [1.0, 0, 0], "support_vectors": [1.0] * 4, "coefficients": [1.0, 2], "rho": [0.0]}
VALID = {
    "TreeEnsembleRegressor": by_ids([TREE], "target") | {"n_targets": 2},
    "TreeEnsembleClassifier": by_ids([TREE], "class") | {"classlabels_int64s": [1, 2, 3]},
    "TreeEnsemble": by_positions([TREE], np.float32) | {"n_targets": 2},
    "LinearRegressor": {"targets": 2, "coefficients": [1.0] * 4},
    "LinearClassifier": {"classlabels_ints": [1, 2], "coefficients": [1.0] * 4, "intercepts": [0.0, 1]},
    "SVMRegressor": SVM | {"n_supports": 2},
    "SVMClassifier": SVM | {"classlabels_ints": [1, 2], "vectors_per_class": [1, 1]},
    "Scaler": {"scale": [1.0], "offset": [1.0]},
    "Imputer": {"imputed_value_floats": [1.0]},
    "Normalizer": {},
    "Binarizer": {},
    "FeatureVectorizer": {"inputdimensions": [2]},
}


def example_models():
    yield from (model_of(op_type, X, **attributes) for op_type, attributes in VALID.items())
    binary = {"classlabels_int64s": [0, 1], "class_ids": [0] * 3, "post_transform": "LOGISTIC"}
    yield model_of("TreeEnsembleClassifier", X, **VALID["TreeEnsembleClassifier"] | binary)
    members = Split("BRANCH_MEMBER", 0, [1.0, 40.0], 1, [TREE, [(1, 4)]])
    yield model_of(
        "TreeEnsemble", X, n_targets=2, aggregate_function=3, **by_positions([members, TREE], np.float32)
    )
    yield model_of(
        "SVMClassifier", X, kernel_type="RBF", prob_a=[-1.0], prob_b=[0.0], **VALID["SVMClassifier"]
    )
    yield model_of("ArrayFeatureExtractor", X, np.int64([1]))
