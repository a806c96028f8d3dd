"""Every selector finds real columns, and none makes noise look like signal."""

from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from briskit import feature_selection as ours
from briskit.ensemble import RandomForestClassifier
from briskit.impute import KNNImputer
from briskit.linear_model import LogisticRegression, Ridge
from briskit.neighbors import KNeighborsClassifier


def choosers(k):
    scores = [ours.f_classif, ours.chi2, ours.f_regression, ours.pearson_scores, ours.spearman_scores]
    scores += [partial(each, random_state=0) for each in (ours.mutual_info_classif, ours.mutual_info_regression)]
    return [
        *(ours.SelectKBest(score, k=k) for score in scores),
        ours.SelectFromModel(RandomForestClassifier(20, random_state=0), max_features=k),
        ours.RFE(LogisticRegression(), n_features_to_select=k, step=0.2),
        ours.SequentialFeatureSelector(Ridge(), n_features_to_select=k, cv=2),
        ours.SequentialFeatureSelector(LogisticRegression(), n_features_to_select=k, cv=2, scoring="neg_log_loss"),
    ]


def name_of(selector):
    inner = getattr(selector, "score_func", getattr(selector, "estimator", ""))
    return f"{type(selector).__name__}-{getattr(getattr(inner, 'func', inner), '__name__', inner)}"


@pytest.mark.parametrize(
    "selector",
    [
        *choosers(3),
        ours.SelectPercentile(percentile=25),
        ours.SelectFwe(alpha=0.001),
        ours.SequentialFeatureSelector(Ridge(), n_features_to_select=3, direction="backward"),
        ours.SequentialFeatureSelector(KNeighborsClassifier(15), n_features_to_select=3),
    ],
    ids=name_of,
)
def test_the_informative_columns_are_recovered(selector):
    X = np.random.default_rng(0).random((1500, 12))
    assert selector.fit(X, X[:, 2] - X[:, 5] + X[:, 9] > 0.5).get_support(indices=True).tolist() == [2, 5, 9]


def noise(seed):
    draw = np.random.default_rng(seed)
    return draw.random((100, 120)), draw.permutation(100) < 20


def mean_auc(model, prepare=lambda X, y: X):
    """Over four tables, whose standard error is about 0.04."""
    tables = map(noise, range(4))
    return np.mean([cross_val_score(model, prepare(X, y), y, scoring="roc_auc", cv=2) for X, y in tables])


@pytest.mark.parametrize(
    "step",
    [
        *choosers(6)[:-2],
        *choosers(2)[-2:],
        ours.SelectPercentile(),
        ours.SelectFpr(alpha=0.1),
        ours.RFECV(Ridge(), step=0.3, cv=2),
        ours.SequentialFeatureSelector(KNeighborsClassifier(), n_features_to_select=2, cv=2),
        ours.VarianceThreshold(0.085),
        ours.MissingThreshold(),
        ours.CorrelationFilter(0.3),
        KNNImputer(),
    ],
    ids=name_of,
)
def test_random_labels_stay_at_chance(step):
    assert mean_auc(make_pipeline(step, LogisticRegression())) == pytest.approx(0.5, abs=0.1)


def test_choosing_before_the_folds_would_have_been_caught():
    assert mean_auc(LogisticRegression(), ours.SelectKBest(k=6).fit_transform) > 0.75
