"""Models of one node of ai.onnx.ml, and random trees for them."""

from dataclasses import dataclass, field

import numpy as np
from onnx import helper, numpy_helper

# TreeEnsemble's codes are the positions in these.
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER"]
AGGREGATES = ["AVERAGE", "SUM", "MIN", "MAX"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]

FEATURES = 5
# Thresholds and features come from the same few numbers, so that they often meet.
NUMBERS = [-np.inf, -3e38, -2, -0.1, -1e-45, -0.0, 0, 1e-45, 0.1, 0.5, 1, 2, 3, 2**24, 3e38, np.inf]


def model_of(op_type, *inputs, version=3, **attributes):
    """The first axis of each matrix is symbolic. Attributes that are None are left out."""
    names = [f"x{index}" for index in range(len(inputs))]
    outputs = ["label", "scores"] if op_type.endswith("Classifier") else ["y"]
    attributes = {
        name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for name, value in attributes.items()
        if value is not None and (not isinstance(value, list) or value)
    }
    declared = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape if x.ndim < 2 else [None, *x.shape[1:]]
        )
        for name, x in zip(names, inputs, strict=True)
    ]
    node = helper.make_node(op_type, names, outputs, "model", domain="ai.onnx.ml", **attributes)
    graph = helper.make_graph([node], "ml", declared, map(helper.make_empty_tensor_value_info, outputs))
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def random_rows(random, count, dtype=np.float32):
    if np.issubdtype(dtype, np.integer):
        return random.choice([-2, -1, 0, 1, 2, 3, 2**24, 2**24 + 1], (count, FEATURES)).astype(dtype)
    rows = random.choice([*NUMBERS, np.nan, np.nan, 1 + 1e-12, 1 - 1e-12], (count, FEATURES))
    return np.where(random.random(rows.shape) < 0.2, random.integers(70, size=rows.shape), rows).astype(dtype)


@dataclass
class Split:
    mode: str
    feature: int
    values: list[float]
    missing_is_true: int
    # Each is a Split, or a leaf: a list of targets and weights.
    children: list = field(default_factory=list)


def random_tree(random, depth, modes, leaf):
    """One child of each split goes as deep as it may, and the other often stops early."""
    if depth <= 0:
        return leaf()
    mode = str(random.choice(modes))
    values = [random.choice(NUMBERS)]
    if mode == "BRANCH_MEMBER":
        # ONNX Runtime takes only whole numbers as members.
        values = random.choice(70, random.choice([1, 3, 40]), replace=False) - 2
    depths = random.permutation([depth - 1, min(depth - 1, random.integers(5))])
    children = [random_tree(random, each, modes, leaf) for each in depths]
    return Split(
        mode, int(random.integers(FEATURES)), list(map(float, values)), int(random.integers(2)), children
    )


def by_ids(trees, prefix, doubles=False):
    """The attributes of the older operators. A set becomes a chain of equalities, as exporters write it."""
    nodes, votes = [], []

    def add(tree, first, node):
        own = len(nodes) - first
        if not isinstance(node, Split):
            nodes.append([tree, own, "LEAF", 0, 0.0, 0, 0, 0])
            votes.extend((tree, own, int(target), float(weight)) for target, weight in node)
            return own
        mode = node.mode.replace("MEMBER", "EQ")
        chain = [
            [tree, own + k, mode, node.feature, x, node.missing_is_true] for k, x in enumerate(node.values)
        ]
        nodes.extend(chain)
        if_false = add(tree, first, node.children[1])
        if_true = add(tree, first, node.children[0])
        for link in chain:
            link += [if_true, if_false if link is chain[-1] else link[1] + 1]
        return own

    for tree, root in enumerate(trees):
        add(tree, len(nodes), root)
    fields = ["treeids", "nodeids", "modes", "featureids", "values", "missing_value_tracks_true"]
    names = [f"nodes_{name}" for name in (*fields, "truenodeids", "falsenodeids")]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    columns = [*zip(*nodes, strict=True), *zip(*votes, strict=True)]
    attributes = dict(zip(names, map(list, columns), strict=True))
    for name in ("nodes_values", f"{prefix}_weights") if doubles else ():
        attributes[f"{name}_as_tensor"] = np.float64(attributes.pop(name))
    return attributes


def by_positions(trees, dtype):
    """The attributes of TreeEnsemble, whose leaves have one vote each."""
    splits, links, leaves = [], [], []

    def add(node):
        if not isinstance(node, Split):
            leaves.extend(node)
            return len(leaves) - 1, 1
        splits.append(node)
        links.append(own := [])
        position = len(splits) - 1
        own += [*add(node.children[0]), *add(node.children[1])]
        return position, 0

    roots = [add(root)[0] for root in trees]
    members = [x for split in splits if split.mode == "BRANCH_MEMBER" for x in (*split.values, np.nan)]
    names = ["nodes_truenodeids", "nodes_trueleafs", "nodes_falsenodeids", "nodes_falseleafs"]
    return dict(zip(names, map(list, zip(*links, strict=True)), strict=True)) | {
        "version": 5,
        "tree_roots": roots,
        "nodes_modes": np.uint8([MODES.index(split.mode) for split in splits]),
        "nodes_featureids": [split.feature for split in splits],
        "nodes_splits": np.array([split.values[0] for split in splits], dtype),
        "nodes_missing_value_tracks_true": [split.missing_is_true for split in splits],
        "membership_values": np.array(members, dtype) if members else None,
        "leaf_targetids": [int(target) for target, _ in leaves],
        "leaf_weights": np.array([weight for _, weight in leaves], dtype),
    }


def random_forest(random, targets, leaves, *, trees=11, depth=12, modes=MODES, least_weight=-1):
    """`leaves` says which targets a leaf votes for: "all", "any" one, "some", its "tree"'s or the "first"."""

    def leaf_of(tree):
        chosen = {
            "all": range(targets),
            "any": [random.integers(targets)],
            "some": random.permutation(targets)[: random.integers(1, 3)],
            "tree": [tree % targets],
            "first": [0],
        }[leaves]
        return [(target, random.uniform(least_weight, 1) / trees) for target in chosen]

    depths = random.integers(1, depth + 1, trees)
    return [
        random_tree(random, each, modes, lambda tree=tree: leaf_of(tree)) for tree, each in enumerate(depths)
    ]
