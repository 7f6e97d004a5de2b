"""What is wrong with a model of ai.onnx.ml is said in the model's own terms."""

import re

import numpy as np
import pytest

import ingot
from tests.ml.examples import VALID, X
from tests.ml.nodes import model_of
from tests.ml.runtimes import compiled

FAULTS = {
    "TreeEnsembleRegressor": [
        ({"nodes_truenodeids": [2, 0, 2, 0, 0]}, "a cycle: node 2 of tree 0 leads back to itself"),
        ({"nodes_truenodeids": [2, 0, 0, 0, 0]}, "a cycle: node 0 of tree 0 leads back to itself"),
        (
            {"nodes_falsenodeids": [9, 0, 3, 0, 0]},
            '"nodes_falsenodeids" names node 9 of tree 0, which does not',
        ),
        ({"nodes_nodeids": [0, 1, 2, 3, 3]}, "tree 0 has two nodes with the id 3"),
        ({"nodes_values": [0.5]}, '"nodes_values" has 1 entries, but "nodes_treeids" has 5'),
        ({"nodes_values_as_tensor": np.zeros(5)}, 'both "nodes_values" and "nodes_values_as_tensor"'),
        ({"nodes_missing_value_tracks_true": [1]}, '"nodes_missing_value_tracks_true" has 1 entries'),
        ({"nodes_modes": ["BRANCH"] * 5}, '"nodes_modes" holds "BRANCH", which is not a mode'),
        ({"nodes_featureids": [-1] * 5}, '"nodes_featureids" holds -1, which is out of range'),
        ({"nodes_featureids": [2] * 5}, "a tree reads feature 2, but a row has only 2"),
        ({"target_ids": [0, 1, 2]}, '"target_ids" holds 2, which is out of range for 2 targets'),
        ({"target_treeids": [0, 0, 1]}, '"target_nodeids" names node 4 of tree 1'),
        ({"target_weights": [1.0]}, '"target_weights" has 1 entries, but "target_treeids" has 3'),
        ({"base_values": [1.0]}, '"base_values" has 1 entries, but must have 2'),
        ({"n_targets": 2**40}, "targets, but can have at most 1048576"),
        ({"aggregate_function": "MEDIAN"}, "must be one of SUM, AVERAGE, MIN, MAX"),
    ],
    "TreeEnsembleClassifier": [
        ({"classlabels_int64s": None}, 'either "classlabels_int64s" or "classlabels_strings"'),
        ({"class_ids": [0, -1, 0]}, '"class_ids" holds -1, which is out of range for 3 classes'),
    ],
    "TreeEnsemble": [
        ({"nodes_trueleafs": [0, 0], "nodes_truenodeids": [1, 0]}, "a cycle: node 0 leads back to itself"),
        ({"nodes_truenodeids": [2, 0]}, '"nodes_truenodeids" holds 2, which is out of range for 2 nodes'),
        ({"nodes_falsenodeids": [3, 1]}, '"nodes_falsenodeids" holds 3, which is out of range for 3 leaves'),
        ({"tree_roots": [0, 2]}, '"tree_roots" holds 2, which is out of range for 2 nodes'),
        ({"tree_roots": None}, "it has no trees"),
        ({"nodes_splits": np.float32([1])}, '"nodes_splits" has 1 entries, but "nodes_featureids" has 2'),
        ({"nodes_modes": np.uint8([0, 7])}, '"nodes_modes" holds 7, which is not a mode'),
        ({"nodes_modes": np.uint8([0, 6])}, '"membership_values" has no set left for node 1'),
        ({"leaf_targetids": [0, 0, 2]}, '"leaf_targetids" holds 2, which is out of range for 2 targets'),
        ({"post_transform": 5}, '"post_transform" is 5, but must be from 0 to 4'),
    ],
    "LinearRegressor": [
        ({"targets": 3}, '"coefficients" has 4 entries, which do not make 3 rows'),
        ({"targets": 1}, "the model takes 4 features, but a row has 2"),
    ],
    "LinearClassifier": [({"intercepts": [0.0] * 3}, '"intercepts" has 3 entries, but must have 2')],
    "SVMRegressor": [
        ({"n_supports": 4}, '"coefficients" has 2 entries, but must have 4'),
        ({"kernel_params": [1.0]}, '"kernel_params" has 1 entries, but must have 3'),
    ],
    "SVMClassifier": [
        ({"vectors_per_class": [2]}, '"vectors_per_class" has 1 entries and there are 2 classes'),
        ({"vectors_per_class": [3, -1]}, '"vectors_per_class" cannot hold -1'),
        ({"prob_a": [1.0]}, '"prob_b" has 0 entries, but must have 1'),
    ],
    "Scaler": [({"scale": [1.0] * 3}, '"scale" has 3 entries, but a row has 2 features')],
    "Imputer": [
        ({"imputed_value_int64s": [1]}, 'an input of f32 needs "imputed_value_floats", and no other')
    ],
    "FeatureVectorizer": [({"inputdimensions": [1, 1]}, "has 2 entries, but there are 1 inputs")],
}


@pytest.mark.parametrize(
    ("op_type", "change", "message"),
    [(op_type, *case) for op_type, cases in FAULTS.items() for case in cases],
)
def test_faults(op_type, change, message):
    with pytest.raises(ingot.Error, match=rf'node "model" \({op_type}, .*{re.escape(message)}'):
        ingot.compile(model_of(op_type, X, **VALID[op_type] | change))


@pytest.mark.parametrize("index", [-1, 2])
def test_a_feature_out_of_range_fails_the_run(index):
    indices = np.int64([0, index])
    with pytest.raises(ingot.Error, match=r'node "model".*out of range'):
        compiled(model_of("ArrayFeatureExtractor", X, indices))(X, indices)
