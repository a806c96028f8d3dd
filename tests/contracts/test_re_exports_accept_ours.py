"""After replacing `sklearn` with `briskit`, scikit-learn's tools are handed our estimators. They must take them."""

import re

import numpy as np
import pytest
import sklearn.tree
from sklearn import ensemble, feature_selection, multiclass

from briskit import calibration, inspection, tree
from tests.contracts.subjects import LEARNERS, each, numbers, quick

X, LABELS = numbers(tree.DecisionTreeClassifier, 300)


@pytest.mark.parametrize("export", ["export_text", "export_graphviz"])
def test_a_tree_is_printed_as_that_of_scikit_learn_is(export):
    ours, theirs = (
        getattr(module, export)(module.DecisionTreeClassifier(max_depth=2).fit(X.astype(np.float32), LABELS))
        for module in (tree, sklearn.tree)
    )
    assert without_zero_fractions(ours) == without_zero_fractions(theirs)


def without_zero_fractions(text):
    """A count prints as 61 or 61.0, by the last bit of a share times a weight."""
    return re.sub(r"\.0\b", "", text)


@pytest.mark.parametrize(
    "wrap",
    [
        ensemble.AdaBoostClassifier,
        ensemble.BaggingClassifier,
        calibration.CalibratedClassifierCV,
        multiclass.OneVsRestClassifier,
        feature_selection.RFE,
        lambda member: ensemble.VotingClassifier([("only", member)], voting="soft"),
        lambda member: ensemble.StackingClassifier([("only", member)]),
    ],
)
def test_a_meta_estimator_learns_with_our_tree_as_with_its_own(wrap):
    ours, theirs = (wrap(module.DecisionTreeClassifier(max_depth=3, random_state=0)) for module in (tree, sklearn.tree))
    for model in (ours, theirs):
        if "random_state" in model.get_params(deep=False):
            model.set_params(random_state=0)
    assert ours.fit(X, LABELS).score(X, LABELS) == pytest.approx(theirs.fit(X, LABELS).score(X, LABELS), abs=0.05)


@each(LEARNERS)
def test_inspection_finds_the_column_that_matters(cls):
    X, y = numbers(cls, 1000)
    model = quick(cls, radius=4.5).fit(X, y)
    assert inspection.permutation_importance(model, X, y, random_state=0).importances_mean.argmax() == 0
    if type(model).__name__ in ("VotingClassifier", "OutputCodeClassifier"):
        return  # as in scikit-learn, they give only labels
    curves = inspection.partial_dependence(model, X, [0], grid_resolution=3)["average"]
    rises = np.diff(curves[-1][[0, -1]] if cls.__name__ == "BernoulliNB" else curves[-1])  # it sees only two values
    assert np.all(rises > 0)
