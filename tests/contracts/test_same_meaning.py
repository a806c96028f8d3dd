"""Contract 1: a class with a scikit-learn name means what scikit-learn's does, and works wherever that one does."""

import inspect
import pickle

import joblib
import numpy as np
import pytest
from sklearn import clone, config_context
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.contracts.subjects import (
    CLASSES,
    ESTIMATORS,
    LEARNERS,
    OWN,
    WEIGHTED,
    WORKFLOWS,
    answers,
    assert_same,
    blank,
    each,
    namesake,
    numbers,
    quick,
)

NAMESAKES = [cls for cls in ESTIMATORS if namesake(cls)]


@each([cls for cls in CLASSES if namesake(cls)])
def test_parameters_and_defaults_are_those_of_scikit_learn(cls):
    ours, theirs = (inspect.signature(each).parameters for each in (cls, namesake(cls)))
    for name, parameter in theirs.items():
        default = parameter.default
        if inspect.isfunction(default):  # ours of the same name
            default = OWN.get(default.__name__, default)
        assert (ours[name].kind, ours[name].default) == (parameter.kind, default), name
    assert positional(ours) == positional(theirs)


def positional(parameters):
    return [name for name, parameter in parameters.items() if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]


@each(NAMESAKES)
def test_public_methods_and_fitted_attributes_are_those_of_scikit_learn(cls):
    X, y = numbers(cls)
    ours, theirs = (
        quick(each, oob_score=True, bootstrap=True, n_estimators=30).fit(X, y) for each in (cls, namesake(cls))
    )
    expected = [name for name in dir(theirs) if name[0] != "_" and hasattr(theirs, name)]
    wanted = [name for name in expected if name.endswith("_") or inspect.ismethod(getattr(theirs, name))]
    assert [name for name in wanted if not hasattr(ours, name)] == []
    for name in wanted:
        if isinstance(value := getattr(theirs, name), np.ndarray):
            assert getattr(ours, name).shape == value.shape, name


def expected_failures(estimator):
    if type(estimator).__name__.startswith(("SGD", "GradientDescent")):
        reason = "A row of weight two takes one step of twice the length, which is not the same as two steps."
        failures = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
        if type(estimator).__name__ == "SGDRegressor":
            reason = "On columns near 100 the default steps diverge, which is an error here and silent there."
            failures |= dict.fromkeys(
                ("check_fit_idempotent", "check_fit_check_is_fitted", "check_n_features_in"), reason
            )
        return failures
    if estimator.get_params().get("bootstrap"):
        reason = "A bootstrap draws rows at random, and draws differently from a table with repeated rows."
        return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    if type(estimator).__name__ == "ResampledClassifier":
        reason = "Classes are evened out by their numbers of rows, so a repeated row is not the same as a heavy one."
        return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    if type(estimator) in WORKFLOWS:
        reason = "Folds and held-out rows are drawn at random, and differently from a table with repeated rows."
        return {"check_sample_weight_equivalence_on_dense_data": reason}
    return {}


@parametrize_with_checks([quick(cls) for cls in ESTIMATORS], expected_failed_checks=expected_failures)
def test_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@each(ESTIMATORS)
def test_pickle_and_joblib_keep_the_answers_and_a_clone_forgets_them(cls, tmp_path):
    X, y = numbers(cls)
    model = quick(cls).fit(X, y)
    expected = answers(model, X)
    assert_same(answers(pickle.loads(pickle.dumps(model)), X), expected)
    joblib.dump(model, tmp_path / "model")
    assert_same(answers(joblib.load(tmp_path / "model", mmap_mode="r"), X), expected)
    with pytest.raises(NotFittedError):
        answers(clone(model), X)


@each([cls for cls in ESTIMATORS if "random_state" in blank(cls).get_params()])
def test_works_at_the_end_of_a_searched_pipeline(cls):
    X, y = numbers(cls)
    grid = {f"{cls.__name__.lower()}__random_state": [1, 2]}
    search = GridSearchCV(make_pipeline(StandardScaler(), quick(cls)), grid, cv=2, error_score="raise").fit(X, y)
    scaled = StandardScaler().fit_transform(X)
    alone = quick(cls, random_state=search.best_estimator_[-1].random_state).fit(scaled, y)
    assert_same(answers(search, X), answers(alone, scaled))


@each([cls for cls in LEARNERS if cls in WEIGHTED])
def test_weights_reach_fit_through_metadata_routing(cls):
    X, y = numbers(cls)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(quick(cls).set_fit_request(sample_weight=True))
        routed = cross_val_predict(pipeline, X, y, cv=KFold(2), params={"sample_weight": weights})
    for train, test in KFold(2).split(X):
        direct = quick(cls).fit(X[train], y[train], sample_weight=weights[train])
        np.testing.assert_array_equal(routed[test], direct.predict(X[test]))
