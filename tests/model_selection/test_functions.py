"""Folds, cross-validation and curves against scikit-learn's."""

import tracemalloc

import numpy as np
import pytest
import sklearn.model_selection as theirs
from scipy import sparse
from sklearn.pipeline import make_pipeline

from briskit import InputError
from briskit import model_selection as ours
from briskit.linear_model import LogisticRegression, Ridge
from briskit.model_selection._folds import make_folds
from briskit.naive_bayes import GaussianNB
from briskit.neighbors import KNeighborsClassifier
from briskit.preprocessing import StandardScaler
from briskit.tree import DecisionTreeClassifier
from tests.model_selection.searches import table

X, Y = table()
NAMES = np.array(["b", "c", "a"])[Y]
TREE = DecisionTreeClassifier(random_state=0)
WEIGHTS = {"sample_weight": np.arange(90) % 4}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(30))
def test_the_default_folds_are_those_of_scikit_learn(seed):
    draw = np.random.default_rng(seed)
    n_rows, n_folds, model = draw.integers(30, 200), draw.integers(2, 8), TREE if seed % 5 else Ridge()
    codes = draw.choice(5, n_rows, p=draw.dirichlet([3] * 5))
    y = [codes, codes - 2.0, codes / 3, codes.astype(str), codes.astype(str).astype(object), codes.astype(object)][
        seed % 6
    ]
    expected = theirs.check_cv(n_folds, y, classifier=model is TREE).split(y, y)
    np.testing.assert_equal([(fold.train, fold.test) for fold in make_folds(n_folds, model, y, y)], list(expected))


def test_leaving_one_out_takes_no_square_of_memory():
    tracemalloc.start()
    folds = make_folds(ours.LeaveOneOut(), TREE, np.zeros(1500), None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 1500**2 / 10
    assert folds[700].train.tolist() == [*range(700), *range(701, 1500)]


@pytest.mark.parametrize(
    ("name", "model", "options"),
    [
        ("cross_val_score", TREE, {}),
        ("cross_val_score", TREE, {"scoring": "neg_log_loss", "params": WEIGHTS, "cv": ours.TimeSeriesSplit(3)}),
        ("cross_val_score", TREE, {"groups": np.arange(90) // 3, "cv": ours.LeaveOneGroupOut()}),
        ("cross_val_predict", TREE, {"params": WEIGHTS, "cv": ours.KFold(3, shuffle=True, random_state=0)}),
        ("cross_val_predict", make_pipeline(StandardScaler(), LogisticRegression()), {"method": "decision_function"}),
        ("validation_curve", TREE, {"param_name": "max_depth", "param_range": np.arange(1, 5), "cv": 2}),
        ("learning_curve", TREE, {"shuffle": True, "random_state": 0, "params": WEIGHTS, "cv": 3}),
        (
            "learning_curve",
            GaussianNB(),
            {"exploit_incremental_learning": True, "train_sizes": [40, 15], "params": WEIGHTS},
        ),
    ],
)
def test_results_equal_those_of_scikit_learn(name, model, options):
    found, expected = (getattr(module, name)(model, X, NAMES, **options) for module in (ours, theirs))
    assert type(found) is type(expected)
    np.testing.assert_equal(found, expected)


def test_cross_validate_returns_what_it_is_asked_for():
    options = {
        "return_train_score": True,
        "return_estimator": True,
        "return_indices": True,
        "scoring": ["r2", "accuracy"],
    }
    pipeline, rows = make_pipeline(StandardScaler(with_mean=False), TREE), sparse.coo_array(X)
    found, expected = (module.cross_validate(pipeline, rows, Y, cv=3, **options) for module in (ours, theirs))
    assert found.keys() == expected.keys()
    for key in ("indices", "test_r2", "train_accuracy"):
        np.testing.assert_equal(found[key], expected[key])
    for one, other in zip(found["estimator"], expected["estimator"], strict=True):
        np.testing.assert_array_equal(one.predict_proba(X), other.predict_proba(X))
    assert len(ours.learning_curve(TREE, X, Y, train_sizes=[0.5], return_times=True)) == 5


@pytest.mark.parametrize("method", ["predict_proba", "predict_log_proba"])
def test_a_class_with_one_row_keeps_its_column(method):
    y = np.append(Y[1:] * 2, 1)
    with pytest.warns(RuntimeWarning, match="3 of the 4 classes"):
        found = ours.cross_val_predict(GaussianNB(), X, y, cv=ours.KFold(3), method=method)
    with pytest.warns(RuntimeWarning):
        np.testing.assert_array_equal(
            found, theirs.cross_val_predict(GaussianNB(), X, y, cv=ours.KFold(3), method=method)
        )


def test_several_outputs_get_a_list_of_probabilities():
    y = np.column_stack([Y, Y > 0])
    found, expected = (
        m.cross_val_predict(KNeighborsClassifier(), X, y, method="predict_proba") for m in (ours, theirs)
    )
    np.testing.assert_equal(found, expected)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cross_val_predict", {"cv": ours.ShuffleSplit()}, "partitions"),
        ("cross_val_predict", {"method": "apply"}, "'method' parameter"),
        ("cross_val_score", {"scoring": ["accuracy"]}, "'scoring' parameter"),
        ("cross_val_score", {"scoring": lambda *_: {"a": 1}}, "cross_validate"),
        ("cross_validate", {"cv": 1}, "'cv' parameter"),
        ("learning_curve", {"train_sizes": [10, 73]}, r"\(0, 72\]"),
        ("learning_curve", {"exploit_incremental_learning": True}, "partial_fit"),
    ],
)
def test_a_fault_is_named(name, options, message):
    with pytest.raises(InputError, match=message):
        getattr(ours, name)(TREE, X, Y, **options)
