"""Every node of a tree is held against a brute-force search, and whole trees against scikit-learn's."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
import sklearn.tree
from scipy import sparse
from scipy.special import xlogy

from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor

CRITERIA = ["gini", "entropy", "squared_error", "poisson", "absolute_error"]


def tree_for(criterion, library=None, **parameters):
    kind = DecisionTreeClassifier if criterion in ("gini", "entropy") else DecisionTreeRegressor
    return getattr(library, kind.__name__, kind)(criterion=criterion, **{"random_state": 0} | parameters)


def targets_for(criterion, signal, random, n_outputs=1, n_classes=3):
    noisy = signal[:, None] + random.normal(size=(len(signal), n_outputs))
    if criterion in ("gini", "entropy"):
        return np.digitize(noisy, np.quantile(noisy, np.arange(1, n_classes) / n_classes))
    return np.exp(noisy / 3) if criterion == "poisson" else noisy


def loss(criterion, y, w):
    """Impurity times weight, straight from its definition."""
    total = 0.0
    for column in y.T:
        mean, shares = np.average(column, weights=w), np.array([w[column == c].sum() for c in range(5)]) / w.sum()
        if criterion == "absolute_error":
            order = np.argsort(column)
            total += w @ abs(column - column[order][np.searchsorted(np.cumsum(w[order]), w.sum() / 2)])
        elif criterion in ("gini", "entropy"):
            total += w.sum() * (
                1 - shares @ shares if criterion == "gini" else -xlogy(shares, shares).sum() / np.log(2)
            )
        else:
            total += w @ ((column - mean) ** 2 if criterion == "squared_error" else xlogy(column, column / mean))
    return total / y.shape[1]


def numeric_cuts(x):
    for value in np.unique(x[~np.isnan(x)]):
        yield x <= value
        if np.isnan(x).any():
            yield ~(x > value)


def subset_cuts(x):
    levels = np.unique(x)
    return (np.isin(x, subset) for size in range(1, len(levels)) for subset in combinations(levels[1:], size))


def assert_every_split_is_best(model, given, columns, y, w, cuts=numeric_cuts, min_rows=1):
    tree, members = model.tree_, model.decision_path(given).toarray().astype(bool).T
    assert tree.node_count > 3
    for node, rows in enumerate(members):
        assert tree.n_node_samples[node] == rows.sum()
        assert tree.weighted_n_node_samples[node] == pytest.approx(w[rows].sum())
        assert tree.impurity[node] * w[rows].sum() == pytest.approx(loss(model.criterion, y[rows], w[rows]), abs=1e-9)
        if tree.children_left[node] > 0:

            def loss_of(left, y=y[rows], w=w[rows]):
                return loss(model.criterion, y[left], w[left]) + loss(model.criterion, y[~left], w[~left])

            sides = [left for x in columns for left in cuts(x[rows]) if min(left.sum(), (~left).sum()) >= min_rows]
            taken = members[tree.children_left[node]][rows]
            assert loss_of(taken) == pytest.approx(min(map(loss_of, sides)), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(4))
def test_every_split_is_the_best_one(criterion, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(90, 10 if seed == 0 else 4))
    X[:, 1], X[:, 2] = X[:, 1].round(), np.where(random.random(90) < 0.7, 0, X[:, 2])
    y = targets_for(criterion, X[:, :3].sum(axis=1), random, n_outputs=1 + (seed == 1))
    X[random.random(X.shape) < 0.15 * (seed > 0)] = np.nan
    w, min_rows = random.uniform(0.1, 3, 90) if seed % 2 else np.ones(90), 1 + 2 * (seed > 1)
    for given in (X, sparse.csr_array(X)):
        model = tree_for(criterion, min_samples_leaf=min_rows, max_depth=4).fit(given, y, w)
        assert_every_split_is_best(model, given, X.T, y, w, min_rows=min_rows)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
@pytest.mark.parametrize("seed", range(2))
def test_every_subset_of_categories_is_the_best_one(criterion, seed):
    random = np.random.default_rng(seed)
    codes = random.integers(6, size=(2, 1500 if seed else 80))
    y = targets_for(criterion, random.normal(size=(6, 6))[*codes], random, n_classes=2)
    frame = pl.DataFrame({"p": np.array(list("abcdef"))[codes[0]], "q": [[*"uvwxy", None][code] for code in codes[1]]})
    w = random.uniform(0.5, 2, len(y))
    assert_every_split_is_best(tree_for(criterion, max_depth=3).fit(frame, y, w), frame, codes, y, w, subset_cuts)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 70},
        {"min_samples_leaf": 0.03},
        {"min_samples_split": 0.1},
        {"min_weight_fraction_leaf": 0.04},
        {"max_leaf_nodes": 17},
        {"min_impurity_decrease": 0.004},
        {"ccp_alpha": 0.003},
    ],
    ids=lambda limits: next(iter(limits)),
)
@pytest.mark.parametrize("has_gaps", [False, True])
def test_large_nodes_split_as_in_scikit_learn(criterion, limits, has_gaps):
    random = np.random.default_rng(1)
    X = random.normal(size=(5000, 9)).astype(np.float32)
    y = targets_for(criterion, 2 * X[:, 0] + 2 * X[:, 1] * (X[:, 2] > 0) + X[:, 8], random)[:, 0]
    X[random.random(X.shape) < 0.05 * has_gaps] = np.nan
    w = random.uniform(0.5, 2, len(y))
    ours, theirs = (tree_for(criterion, library, **limits).fit(X, y, w) for library in (None, sklearn.tree))
    assert ours.get_n_leaves() == theirs.get_n_leaves() > 2
    # Absolute error is flat between rows, so that equally good cuts are common.
    if criterion != "absolute_error":
        np.testing.assert_allclose(np.sort(ours.tree_.impurity), np.sort(theirs.tree_.impurity), atol=1e-9)
        np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    else:
        assert w @ abs(ours.predict(X) - y) == pytest.approx(w @ abs(theirs.predict(X) - y), rel=1e-9)


@pytest.mark.parametrize("criterion", CRITERIA[:4])
@pytest.mark.parametrize("seed", range(3))
def test_buckets_with_bounds_grow_the_same_tree_as_sorting_everything(criterion, seed):
    """Sparse input takes the sorted search alone, so it is the twin of the bucket search, down to its ties."""
    random = np.random.default_rng(seed)
    X = random.standard_t(2, size=(4000, 11))
    X[:, 1], X[:, 2], X[:, 3] = X[:, 1].round(), X[:, 2].round(2), np.where(random.random(4000) < 0.995, 0, X[:, 3])
    y = targets_for(criterion, np.tanh(X[:, :4]).sum(axis=1) * seed, random, n_outputs=1 + (seed == 2))
    X[random.random(X.shape) < 0.03 * (seed == 1)] = np.nan
    dense, by_sorting = (tree_for(criterion).fit(given, y).tree_ for given in (X, sparse.csc_array(X)))
    for name in ("feature", "threshold", "children_right", "missing_go_to_left", "value"):
        np.testing.assert_array_equal(getattr(dense, name), getattr(by_sorting, name), err_msg=name)


@pytest.mark.parametrize("criterion", CRITERIA[:4])
def test_random_cuts_are_the_same_dense_and_sparse(criterion):
    random = np.random.default_rng(0)
    X = random.normal(size=(2500, 10)) * (random.random((2500, 10)) < 0.6)
    y = targets_for(criterion, X[:, 0], random)
    X[random.random(X.shape) < 0.02] = np.nan
    dense, stored = (tree_for(criterion, splitter="random").fit(given, y).tree_ for given in (X, sparse.csc_array(X)))
    np.testing.assert_array_equal(dense.threshold, stored.threshold)


def test_a_random_cut_is_even_over_the_range_of_values_not_of_ranks():
    X, y = np.array([[0.0], [1], [2], [100]]), [0, 1, 2, 3]
    cuts = [DecisionTreeRegressor(splitter="random", random_state=s).fit(X, y).tree_.threshold[0] for s in range(400)]
    np.testing.assert_allclose(np.quantile(cuts, [0.25, 0.5, 0.75]), [25, 50, 75], atol=6)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_the_pruning_path_is_that_of_scikit_learn(criterion):
    random = np.random.default_rng(3)
    X = random.normal(size=(600, 3)).astype(np.float32)
    y, w = targets_for(criterion, X[:, 0], random), random.uniform(1, 2, 600)
    ours, theirs = (
        tree_for(criterion, library, min_samples_leaf=12).cost_complexity_pruning_path(X, y, w)
        for library in (None, sklearn.tree)
    )
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(ours.impurities, theirs.impurities)
    pruned = [tree_for(criterion, min_samples_leaf=12, ccp_alpha=alpha).fit(X, y, w) for alpha in ours.ccp_alphas]
    assert (np.diff([tree.get_n_leaves() for tree in pruned]) < 0).all()
    assert pruned[-1].get_n_leaves() == 1


@pytest.mark.parametrize(("criterion", "n_outputs"), [("gini", 1), ("entropy", 2), ("squared_error", 2)])
def test_the_tree_arrays_are_those_of_scikit_learn(criterion, n_outputs):
    random = np.random.default_rng(0)
    X = random.normal(size=(800, 4)).astype(np.float32)
    y = targets_for(criterion, X[:, 0] - X[:, 1], random, n_outputs)
    y[:, 1:] = np.minimum(y[:, 1:], 1)
    ours, theirs = (tree_for(criterion, library, max_depth=3).fit(X, y) for library in (None, sklearn.tree))
    names = "children_left children_right feature threshold impurity n_node_samples weighted_n_node_samples value"
    for name in f"{names} missing_go_to_left node_count max_depth n_leaves n_classes n_outputs n_features".split():
        np.testing.assert_allclose(getattr(ours.tree_, name), getattr(theirs.tree_, name), atol=1e-12, err_msg=name)
    np.testing.assert_array_equal(ours.tree_.compute_node_depths(), theirs.tree_.compute_node_depths())
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    np.testing.assert_array_equal(ours.apply(X), theirs.apply(X))
    np.testing.assert_allclose(ours.tree_.predict(X), theirs.tree_.predict(X))
    assert (ours.tree_.decision_path(X) != theirs.tree_.decision_path(X)).nnz == 0
    np.testing.assert_array_equal(ours.decision_path(X).toarray(), theirs.decision_path(X).toarray())


@pytest.mark.parametrize("criterion", CRITERIA[:4])
def test_monotonic_trees_are_those_of_scikit_learn(criterion):
    random = np.random.default_rng(2)
    X = random.normal(size=(3000, 3)).astype(np.float32)
    y = targets_for(criterion, X[:, 0] + np.sin(3 * X[:, 0]) - X[:, 1] + X[:, 2], random, n_classes=2)[:, 0]
    limits = {"monotonic_cst": [1, -1, 0], "max_depth": 4, "min_samples_leaf": 30}
    ours, theirs = (tree_for(criterion, library, **limits).fit(X, y) for library in (None, sklearn.tree))
    np.testing.assert_allclose(ours.tree_.value, theirs.tree_.value, atol=1e-9)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("extra", [{}, {"splitter": "random"}, {"max_leaf_nodes": 40}])
def test_monotonic_constraints_hold_everywhere(criterion, extra):
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 3))
    y = targets_for(criterion, X[:, 0] - X[:, 1], random, n_classes=2)[:, 0]
    X[random.random(X.shape) < 0.05] = np.nan
    model = tree_for(criterion, monotonic_cst=[1, -1, 0], **extra).fit(X, y)
    predict = model.predict if criterion in CRITERIA[2:] else lambda rows: model.predict_proba(rows)[:, 1]
    changes = np.array([predict(X + step) - predict(X) for step in ([0.3, 0, 0], [0, -0.3, 0])])
    assert changes.min() >= 0 < changes.max()
