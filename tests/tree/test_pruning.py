import copy

import numpy as np
import pytest
from scipy import stats

import briskit
from briskit.ensemble import AdaBoostClassifier, BaggingClassifier
from briskit.model_selection import GridSearchCV
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor


def noisy(rows, seed=0, classes=3):
    draw = np.random.default_rng(seed)
    X = draw.normal(size=(rows, 4)).round(1)
    signal = X[:, 0] + X[:, 1] * X[:, 2] + draw.normal(0, 0.7, rows)
    return X, np.digitize(signal, np.linspace(-1, 1, classes + 1)[1:-1]) if classes else signal


def kept_splits(nodes, stays, node=0):
    """In preorder, with None for a leaf."""
    left, right = nodes.children_left[node], nodes.children_right[node]
    if left < 0 or not stays(node):
        return [None]
    split = (nodes.feature[node], nodes.threshold[node])
    return [split, *kept_splits(nodes, stays, left), *kept_splits(nodes, stays, right)]


def splits_of(model):
    return kept_splits(model.tree_, lambda node: True)


def p_value(table):
    return stats.chi2_contingency(table[:, table.sum(axis=0) > 1e-9], correction=False).pvalue


@pytest.mark.parametrize("level", [0.2, 0.01])
def test_a_split_is_made_where_scipys_chi_square_test_allows_it(level):
    X, y = noisy(500)
    whole = DecisionTreeClassifier(random_state=0).fit(X, y).tree_
    counts = whole.value[:, 0] * whole.n_node_samples[:, None]
    expected = kept_splits(whole, lambda node: p_value(counts[[node + 1, whole.children_right[node]]]) <= level)
    assert 5 < len(expected) < whole.node_count
    for weights in (None, np.full(500, 1 / 500)):
        assert splits_of(DecisionTreeClassifier(max_p_value=level, random_state=0).fit(X, y, weights)) == expected


def test_a_node_that_stops_predicts_as_if_it_had_never_been_split():
    X, y = noisy(3000)
    stopped, whole = (DecisionTreeClassifier(max_p_value=level, random_state=0).fit(X, y) for level in (0.01, 1))
    assert stopped.get_n_leaves() < whole.get_n_leaves()
    leaves = stopped.apply(X)
    counts = np.array([np.bincount(y[leaves == leaf], minlength=3) for leaf in leaves])
    np.testing.assert_array_equal(stopped.predict(X), counts.argmax(axis=1))


def test_a_regressor_tests_zeros_and_ones_as_a_classifier_does():
    X, y = noisy(500, classes=2)
    classifier, regressor = (
        cls(max_p_value=0.003, random_state=0).fit(X, y) for cls in (DecisionTreeClassifier, DecisionTreeRegressor)
    )
    assert 3 < regressor.get_n_leaves() == classifier.get_n_leaves() < 40
    np.testing.assert_allclose(regressor.predict(X), classifier.predict_proba(X)[:, 1], atol=1e-12)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_a_split_on_noise_passes_about_as_often_as_the_level_says(criterion):
    draw, X = np.random.default_rng(0), np.arange(400.0)[:, None] % 2
    noise = {"absolute_error": draw.laplace}.get(criterion, lambda size: draw.gamma(30, size=size))
    model = DecisionTreeRegressor(criterion=criterion, max_p_value=0.2)
    assert 0.13 < np.mean([model.fit(X, noise(size=400)).get_depth() for _ in range(250)]) < 0.28


@pytest.mark.parametrize(("cls", "classes", "floor"), [(DecisionTreeClassifier, 3, 0.3), (DecisionTreeRegressor, 0, 1)])
def test_only_nodes_above_the_floor_are_split(cls, classes, floor):
    X, y = noisy(400, classes=classes)
    whole, stopped = cls(random_state=0).fit(X, y).tree_, cls(min_impurity_split=floor, random_state=0).fit(X, y)
    assert splits_of(stopped) == kept_splits(whole, lambda node: whole.impurity[node] > floor)
    assert 3 < stopped.get_n_leaves() < whole.n_leaves


def test_splits_that_fail_do_not_use_up_the_leaves():
    X, y = noisy(400, classes=0)
    limited = DecisionTreeRegressor(max_leaf_nodes=12, random_state=0)
    assert splits_of(copy.copy(limited).set_params(min_impurity_split=1e-12).fit(X, y)) == splits_of(limited.fit(X, y))
    stopped = copy.copy(limited).set_params(min_impurity_split=1.2).fit(X, y)
    assert stopped.get_n_leaves() == 12
    assert splits_of(stopped) != splits_of(limited)


def test_a_search_and_an_ensemble_apply_the_tests_as_a_single_fit_does():
    X, y = noisy(400)
    model, folds = DecisionTreeClassifier(max_p_value=0.001, random_state=0), [(np.arange(300), np.arange(300, 400))]
    scores = GridSearchCV(model, {"max_depth": [6, 30]}, cv=folds).fit(X, y).cv_results_["mean_test_score"]
    alone = copy.copy(model).fit(X[:300], y[:300])
    assert scores[1] == alone.score(X[300:], y[300:])
    for ensemble in (
        BaggingClassifier(model, 2, bootstrap=False, random_state=0),
        AdaBoostClassifier(model, random_state=0),
    ):
        assert ensemble.fit(X[:300], y[:300]).estimators_[0].get_n_leaves() == alone.get_n_leaves() < 20


def test_cost_complexity_pruning_follows_the_tests():
    X, y = noisy(400)
    model = DecisionTreeClassifier(max_p_value=0.01, random_state=0)
    path = model.cost_complexity_pruning_path(X, y)
    nodes = model.set_params(ccp_alpha=path.ccp_alphas[4]).fit(X, y).tree_
    assert (nodes.impurity * nodes.n_node_samples / 400)[nodes.feature < 0].sum() == pytest.approx(path.impurities[4])


@pytest.mark.parametrize(
    ("model", "classes", "loss"),
    [
        (DecisionTreeClassifier(), 3, lambda y, value: y != value.round(9).argmax()),
        (DecisionTreeRegressor(), 0, lambda y, value: (y - value) ** 2),
        (DecisionTreeRegressor(criterion="absolute_error", max_depth=6), 0, lambda y, value: abs(y - value)),
    ],
)
def test_reduced_error_pruning_equals_its_recursive_definition(model, classes, loss, tmp_path):
    X, y = noisy(300, seed=1, classes=classes)
    nodes, weights = model.set_params(random_state=0).fit(*noisy(400, classes=classes)).tree_, np.arange(300) % 3
    reaches, stays = model.decision_path(X).toarray().T * weights, set()

    def least_loss(node):
        as_leaf = reaches[node] @ loss(y, nodes.value[node, 0])
        if nodes.feature[node] >= 0 and (below := least_loss(node + 1) + least_loss(nodes.children_right[node])) < (
            as_leaf - 1e-9
        ):
            stays.add(node)
            return below
        return as_leaf

    least = least_loss(0)
    assert model.prune(X, y, weights) is model
    assert splits_of(model) == kept_splits(nodes, stays.__contains__)
    assert 3 < model.get_n_leaves() < nodes.n_leaves
    briskit.save(model, tmp_path / "pruned.brisk")
    loaded = briskit.load(tmp_path / "pruned.brisk")
    values = loaded.predict_proba(X) if classes else loaded.predict(X)
    assert weights @ [loss(*pair) for pair in zip(y, values, strict=True)] == pytest.approx(least)


def test_several_outputs_are_pruned_and_tested_together():
    (X, y), (X_new, y_new) = noisy(400), noisy(300, seed=1)
    alone = DecisionTreeClassifier(max_depth=3, max_p_value=0.5, random_state=0)
    twice = copy.copy(alone).fit(X, np.column_stack([y, 7 - y])).prune(X_new, np.column_stack([y_new, 7 - y_new]))
    assert splits_of(twice) == splits_of(alone.fit(X, y).prune(X_new, y_new))


def test_leaves_that_predict_zero_survive_pruning_and_saving(tmp_path):
    X, y = np.arange(8.0)[:, None], np.array([0, 0, 0, 0, -1, 1, 5, 5])
    briskit.save(DecisionTreeRegressor().fit(X, y).prune(X, abs(y) // 5 * 5), tmp_path / "zeros.brisk")
    assert briskit.load(tmp_path / "zeros.brisk").predict(X) == pytest.approx([0, 0, 0, 0, 0, 0, 5, 5])


@pytest.mark.parametrize(
    ("y", "message"), [(["0", "1"], "such as '0', is among"), ([0], "2 rows and y has 1"), ([[0, 1]] * 2, "2 outputs")]
)
def test_validation_labels_that_do_not_fit_are_refused(y, message):
    with pytest.raises(briskit.InputError, match=message):
        DecisionTreeClassifier().fit([[0], [1]], [0, 1]).prune([[0], [1]], y)


def test_a_file_names_the_tests_only_if_they_are_on(tmp_path):
    path = tmp_path / "tree.brisk"
    briskit.save(DecisionTreeClassifier(max_p_value=0.05).fit(*noisy(50)), path)
    assert b"min_impurity_split" not in path.read_bytes()
    assert briskit.load(path).max_p_value == 0.05
