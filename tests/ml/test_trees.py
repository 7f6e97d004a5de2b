"""Random tree ensembles beside ONNX Runtime."""

import itertools

import numpy as np
import pytest

import ingot
from tests.ml.nodes import (
    AGGREGATES,
    FEATURES,
    MODES,
    TRANSFORMS,
    Split,
    by_ids,
    by_positions,
    model_of,
    random_forest,
    random_rows,
)
from tests.ml.runtimes import assert_same, check, compiled, in_onnxruntime, tolerance_of

# On both sides of a group of rows, and of a block.
BATCHES = [0, 1, 7, 8, 13, 256, 259, 530]


def regressor(trees, targets, x, **attributes):
    attributes |= by_ids(trees, "target", doubles=x.dtype == np.float64)
    return model_of("TreeEnsembleRegressor", x, n_targets=targets, **attributes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("modes", [*([mode] for mode in MODES), MODES], ids=[*MODES, "mixed"])
def test_every_split_gives_the_bits_of_onnxruntime(modes, dtype):
    random = np.random.default_rng(len(modes) + MODES.index(modes[0]))
    x = random_rows(random, max(BATCHES), dtype)
    model = regressor(random_forest(random, 1, "all", modes=modes), 1, x)
    ours, theirs = compiled(model), in_onnxruntime(model)
    for rows in BATCHES:
        assert_same(ours(x[:rows]), theirs(x[:rows]))
    assert_same(compiled(model, optimize=False)(x), theirs(x))


@pytest.mark.parametrize("aggregate", AGGREGATES)
@pytest.mark.parametrize(
    ("targets", "leaves"),
    [(1, "all"), (3, "all"), (11, "all"), (3, "tree"), (13, "tree"), (4, "some"), (40, "some")],
)
def test_aggregates(aggregate, targets, leaves):
    random = np.random.default_rng(targets)
    x = random_rows(random, 100)
    base = list(random.standard_normal(targets))
    model = regressor(
        random_forest(random, targets, leaves), targets, x, aggregate_function=aggregate, base_values=base
    )
    ours, theirs = compiled(model), in_onnxruntime(model)
    for rows in (3, 100):
        assert_same(ours(x[:rows]), theirs(x[:rows]))


@pytest.mark.parametrize("seed", range(20))
def test_tree_ensemble(seed):
    random = np.random.default_rng(seed)
    dtype, targets = random.choice([np.float32, np.float64]), int(random.choice([1, 2, 5, 30]))
    leaves, modes = random.choice(["any", "tree"]), MODES[: 6 + seed % 2]
    trees = by_positions(random_forest(random, targets, leaves, depth=6, modes=modes, least_weight=0), dtype)
    x = random_rows(random, 50, dtype)
    if "BRANCH_MEMBER" in modes:
        x = np.trunc(x)  # ONNX Runtime truncates a feature before it looks into some sets, but not others.
    code = seed % 5
    # It also takes the code that ONNX gives to SOFTMAX for LOGISTIC, and the reverse.
    ours, theirs = (
        model_of(
            "TreeEnsemble", x, n_targets=targets, aggregate_function=seed % 4, post_transform=each, **trees
        )
        for each in (code, [0, 2, 1, 3, 4][code])
    )
    assert_same(compiled(ours)(x), in_onnxruntime(theirs)(x), tolerance_of(TRANSFORMS[code]))


def test_a_set_holds_just_its_members():
    members = [-2.5, 0, 0.1, 1e30, np.inf, *range(3, 90, 2)]
    x = np.array([*members, *np.nextafter(members, 0), -0.0, 4, 3.5, np.nan])[:, None]
    trees = [
        Split("BRANCH_MEMBER", 0, members, missing, [[(missing, 1)], [(missing, 0)]]) for missing in (0, 1)
    ]
    model = model_of("TreeEnsemble", x, n_targets=2, **by_positions(trees, np.float64))
    expected = np.hstack([np.isin(x, members), np.isin(x, members) | np.isnan(x)])
    assert_same(compiled(model)(x), [expected.astype(np.float64)])


@pytest.mark.parametrize("seed", range(20))
def test_classifiers(seed):
    random = np.random.default_rng(seed)
    classes, transform = int(random.choice([3, 4, 9])), TRANSFORMS[seed % 5]
    x = random_rows(random, 50, [np.float32, np.float64, np.int32, np.int64][seed % 4])
    leaves = random.choice(["all", "tree", "some"])
    trees = random_forest(random, classes, leaves, trees=5, least_weight=0 if transform == "PROBIT" else -2)
    model = model_of(
        "TreeEnsembleClassifier",
        x,
        version=int(random.choice([1, 3])),
        classlabels_int64s=list(range(10 * classes, 0, -10)),
        base_values=list(random.uniform(0, 0.1, classes)) if seed % 3 == 0 else None,
        post_transform=transform,
        **by_ids(trees, "class"),
    )
    check(model, x, tolerance=tolerance_of(transform))


@pytest.mark.parametrize(
    ("leaves", "least_weight", "base", "transform"),
    list(itertools.product(["first", "all"], [0, -1], [None, [0.05], [0.05, -0.1]], TRANSFORMS[:3])),
)
def test_binary_classifiers(leaves, least_weight, base, transform):
    random = np.random.default_rng(0)
    x = random_rows(random, 50)
    trees = by_ids(random_forest(random, 2, leaves, trees=3, depth=3, least_weight=least_weight), "class")
    options = {"classlabels_int64s": [5, 7], "base_values": base, "post_transform": transform}
    check(model_of("TreeEnsembleClassifier", x, **trees, **options), x)


@pytest.mark.parametrize("votes", [([(1, 0.2)], [(1, 0.7)]), ([(0, 0.2)], [(1, -0.7)])])
@pytest.mark.parametrize("transform", TRANSFORMS[:3])
def test_binary_classifiers_whose_first_class_may_get_no_vote(votes, transform):
    x = np.float32([[0], [1]])
    trees = by_ids([Split("BRANCH_LEQ", 0, [0.5], 0, votes)], "class")
    check(
        model_of("TreeEnsembleClassifier", x, classlabels_int64s=[5, 7], post_transform=transform, **trees), x
    )


@pytest.mark.parametrize(("classes", "leaves"), [(2, "first"), (2, "all"), (3, "all")])
def test_classes_may_be_strings(classes, leaves):
    random = np.random.default_rng(0)
    x = random_rows(random, 50)
    trees = by_ids(random_forest(random, classes, leaves), "class")
    check(model_of("TreeEnsembleClassifier", x, classlabels_strings=["né", "", "c"][:classes], **trees), x)


def test_a_vector_is_one_row_and_a_tree_may_be_one_leaf():
    random = np.random.default_rng(0)
    x = random_rows(random, 1)
    trees = [[(0, 0.25)], *random_forest(random, 1, "all")]
    assert_same(compiled(regressor(trees, 1, x[0]))(x[0]), in_onnxruntime(regressor(trees, 1, x))(x))
    empty = np.zeros((9, 0), np.float32)
    assert_same(compiled(regressor([[(0, 0.25)]], 1, empty))(empty), [np.full((9, 1), 0.25, np.float32)])


def test_double_thresholds_meet_float_features_exactly():
    tenth = np.float32(0.1)
    x = np.float32([[np.nextafter(tenth, np.float32(0))], [tenth], [np.inf], [3.4e38], [-np.inf]])
    tests = [np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal]
    cases = list(itertools.product(range(6), [0.1, float(tenth), 1e300, -1e300, np.nan]))
    trees = [Split(MODES[mode], 0, [limit], 0, ([(k, 1)], [(k, 0)])) for k, (mode, limit) in enumerate(cases)]
    model = model_of(
        "TreeEnsembleRegressor", x, n_targets=len(cases), **by_ids(trees, "target", doubles=True)
    )
    expected = np.hstack([tests[mode](x.astype(np.float64), limit) for mode, limit in cases])
    assert_same(compiled(model)(x), [expected.astype(np.float32)])


def test_many_trees_give_the_same_bits_for_any_threads_and_batch():
    random = np.random.default_rng(0)
    x = random_rows(random, 600)
    model = regressor(random_forest(random, 2, "tree", trees=2100, depth=2, modes=MODES[:4]), 2, x)
    alone = compiled(model)
    (expected,) = alone(x)
    assert_same(compiled(model, threads=3)(x), [expected])
    assert_same(compiled(model, optimize=False)(x), [expected])
    assert_same(alone(x[:2]), [expected[:2]])
    assert_same([expected], in_onnxruntime(model)(x), 1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_tree_over_wide_rows(dtype):
    random = np.random.default_rng(0)
    x = np.hstack([random_rows(random, 270, dtype) for _ in range(200)])

    def tree(depth):
        if depth == 0 or (depth < 9 and random.random() < 0.3):
            return [(0, random.random())]
        mode, feature, missing = (int(random.integers(count)) for count in (4, x.shape[1], 2))
        return Split(MODES[mode], feature, [0.5], missing, [tree(depth - 1), tree(depth - 1)])

    model = regressor([tree(14)], 1, x)
    ours, theirs = compiled(model), in_onnxruntime(model)
    for rows in (2, 270):
        assert_same(ours(x[:rows]), theirs(x[:rows]))


def test_wide_rows_and_many_nodes_take_wider_words():
    random = np.random.default_rng(0)
    count = 40_000
    x = random.standard_normal((19, count)).astype(np.float32)
    trees = [Split("BRANCH_LT", k, [0.0], 0, ([(0, k % 7)], [(0, -3)])) for k in range(count)]
    check(regressor(trees, 1, x), x, tolerance=0)


@pytest.mark.parametrize("is_shared", [False, True])
def test_depth_costs_neither_stack_nor_exponential_time(is_shared):
    """Node k sends a row on if it exceeds k. With both children shared there are 2 ** depth paths."""
    depth = 100_000
    onward = [*range(1, depth), 1]
    is_last = [0] * (depth - 1) + [1]
    x = np.float32([[-1], [5.5], [depth], [np.nan]] * 3)
    model = model_of(
        "TreeEnsemble",
        x,
        version=5,
        n_targets=1,
        tree_roots=[0],
        nodes_modes=np.zeros(depth, np.uint8),
        nodes_featureids=[0] * depth,
        nodes_splits=np.arange(depth, dtype=np.float32),
        nodes_truenodeids=[*onward[:-1], 0] if is_shared else [0] * depth,
        nodes_trueleafs=is_last if is_shared else [1] * depth,
        nodes_falsenodeids=onward,
        nodes_falseleafs=is_last,
        leaf_targetids=[0, 0],
        leaf_weights=np.float32([10, 20]),
    )
    assert compiled(model)(x)[0].ravel().tolist() == [10, 10, 20, 20] * 3


def test_nodes_may_come_in_any_order():
    random = np.random.default_rng(0)
    x = random_rows(random, 50)
    attributes = by_ids(random_forest(random, 2, "all"), "target")
    order = random.permutation(len(attributes["nodes_modes"]))
    shuffled = {
        name: [each[k] for k in order] for name, each in attributes.items() if name.startswith("nodes")
    }
    models = [
        model_of("TreeEnsembleRegressor", x, n_targets=2, **attributes | each) for each in (shuffled, {})
    ]
    assert_same(compiled(models[0])(x), in_onnxruntime(models[1])(x), 1e-6)


def test_a_width_that_only_the_run_knows_is_checked():
    random = np.random.default_rng(0)
    x = random_rows(random, 20)
    model = regressor(random_forest(random, 1, "all"), 1, x)
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "width"
    run = compiled(model)
    assert_same(run(np.hstack([x, x])), in_onnxruntime(model)(x))
    with pytest.raises(ingot.Error, match=f"a tree reads feature {FEATURES - 1}, but a row has only 2"):
        run(x[:, :2])
