from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

import briskit
from briskit.ensemble import RandomForestClassifier
from briskit.feature_extraction.text import TfidfVectorizer
from briskit.inspection import contributions
from briskit.linear_model import LogisticRegression, Ridge
from briskit.neighbors import KNeighborsClassifier
from briskit.resampling import ResampledClassifier
from briskit.svm import LinearSVC
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only

each_method = pytest.mark.parametrize("method", ["under", "over", "smote"])


class Witness(ClassifierMixin, BaseEstimator):
    """Keeps what it is shown."""

    def fit(self, X, y, **params):
        self.X_, self.y_, self.params_, self.classes_ = X, y, params, np.unique(y)
        return self

    def predict(self, X):
        raise NotImplementedError


def shown(X, y, method, fit_params=None, **parameters):
    return ResampledClassifier(Witness(), method, random_state=0, **parameters).fit(X, y, **fit_params or {}).estimator_


def rare(rows, seed=0):
    """About one row in twelve is positive, by a logistic law."""
    draw = np.random.default_rng(seed)
    X = draw.normal(size=(rows, 3))
    chances = 1 / (1 + np.exp(3.2 - 1.5 * X[:, 0]))
    return X, draw.random(rows) < chances, chances


@pytest.mark.parametrize(
    ("method", "ratio", "counts"),
    [("under", 1, [7, 7, 7]), ("under", 0.2, [35, 20, 7]), ("over", 1, [73] * 3), ("smote", 0.2, [73, 20, 15])],
)
def test_classes_reach_the_ratio_and_keywords_follow_their_rows(method, ratio, counts):
    X, y = np.arange(100.0)[:, None], np.repeat(["a", "b", "c"], [73, 20, 7])
    seen = shown(X, y, method, {"sample_weight": X[:, 0] + 1, "kind": list(y), "note": "x"}, ratio=ratio)
    assert np.unique(seen.y_, return_counts=True)[1].tolist() == counts
    assert (seen.params_["kind"], seen.params_["note"]) == (seen.y_.tolist(), "x")
    np.testing.assert_allclose(seen.params_["sample_weight"], seen.X_[:, 0] + 1, atol=2.5 * (method == "smote"))
    if method != "smote":
        copies = np.unique(seen.X_[seen.y_ == "b"], return_counts=True)[1]
        assert set(copies) == ({1} if method == "under" else {3, 4})


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.coo_matrix, pd.DataFrame, pl.DataFrame])
def test_smote_makes_the_rows_of_the_published_method(form):
    X, y, _ = rare(400)
    own, draw, count = X[y], np.random.RandomState(0), (~y).sum() - y.sum()
    nearest = cdist(own, own).argsort(axis=1)[:, 1:6]
    rows, ranks = np.divmod(draw.randint(nearest.size, size=count), 5)
    new = own[rows] + draw.uniform(size=(count, 1)) * (own[nearest[rows, ranks]] - own[rows])
    seen = shown(form(X), y, "smote").X_
    np.testing.assert_allclose(seen.toarray() if sparse.issparse(seen) else seen, np.vstack([X, new]), atol=1e-14)


@pytest.mark.parametrize(
    "kind",
    [
        pd.DataFrame,
        pl.DataFrame,
        pa.table,
        lambda columns: pd.DataFrame(columns, np.arange(1200)[::-1]).convert_dtypes(),
    ],
)
def test_smote_keeps_types_blends_only_numbers_and_has_gaps_as_often(kind):
    draw, y = np.random.default_rng(0), np.arange(1200) < 200
    town = draw.integers(2, size=1200)
    columns = {
        "^size.*$": [None if draw.random() < 0.3 else draw.random() + 10 * each for each in town.tolist()],
        "town": np.array(["Ayr", "Bath"])[town].tolist(),
        "rooms": draw.choice([1, 9], 1200).tolist(),
        "code": draw.choice([1, 9], 1200).tolist(),
        "seen": [date(2024, 1, 1 + 10 * each) for each in town.tolist()],
        "age": [None if draw.random() < 0.1 else int(draw.integers(90)) for _ in town],
    }
    given = kind(columns)
    seen = shown(given, y, "smote", k_neighbors=40, categorical_features=["code"]).X_
    assert type(seen) is type(given)
    assert pa.table(seen[:1200]).select(list(columns)).equals(pa.table(given).select(list(columns)))
    new = pa.table(seen).to_pandas()[1200:]
    sizes = new["^size.*$"].astype(float)
    assert sizes.isna().mean() == pytest.approx(0.3, abs=0.07)
    assert sizes.nunique() > 200
    assert ((sizes > 5) == (new["town"] == "Bath"))[sizes.notna()].all()
    assert (new["rooms"].nunique(), new["code"].nunique(), new["seen"].nunique()) == (9, 2, 2)


def test_smote_takes_rows_of_objects_and_keeps_small_integers_in_range():
    rows = [[1.0, "tea"], [3.0, "tea"], *[[9.0, "milk"]] * 8]
    new = shown(rows, [1, 1] + [0] * 8, "smote").X_[10:]
    assert all(1 < size < 3 and drink == "tea" for size, drink in new)
    pixels = shown(np.array([[250], [10], *[[0]] * 50], np.uint8), [1, 1] + [0] * 50, "smote").X_[52:]
    assert pixels.dtype == np.uint8
    assert 10 <= pixels.min() < np.median(pixels) < pixels.max() <= 250


@each_method
@pytest.mark.parametrize("correct_priors", [False, True])
def test_classes_of_one_row_and_of_fewer_than_k_keep_their_columns(method, correct_priors):
    X, y = np.random.default_rng(0).normal(size=(30, 2)), np.repeat(["many", "few", "one"], [26, 3, 1])
    model = ResampledClassifier(LogisticRegression(), method, correct_priors=correct_priors, random_state=0).fit(X, y)
    probabilities = model.predict_proba(X)
    assert model.classes_.tolist() == ["few", "many", "one"]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(model.predict(X), model.classes_[probabilities.argmax(axis=1)])


@each_method
def test_random_labels_stay_at_chance_even_with_a_nearly_unique_category(method):
    draw = np.random.default_rng(0)
    frame = pl.DataFrame(draw.normal(size=(1500, 4))).with_columns(
        tag=pl.Series(draw.integers(1500, size=1500)).cast(str) + "t"
    )
    model = ResampledClassifier(RandomForestClassifier(10, random_state=0), method, random_state=0)
    scores = cross_val_score(model, frame, draw.random(1500) < 0.2, scoring="roc_auc", cv=3)
    assert scores.mean() == pytest.approx(0.5, abs=0.05)


@each_method
@pytest.mark.parametrize("learner", [LogisticRegression(), RandomForestClassifier(30, random_state=0)], ids=type)
def test_corrected_probabilities_are_calibrated(method, learner):
    (X, y, _), (tests, _, chances) = rare(4000), rare(4000, seed=1)
    model = ResampledClassifier(learner, method, correct_priors=True, random_state=0).fit(X, y)
    probabilities = model.predict_proba(tests)
    assert probabilities[:, 1].mean() == pytest.approx(chances.mean(), rel=0.15)
    np.testing.assert_array_equal(model.predict(tests), probabilities[:, 1] > 0.5)
    assert not hasattr(model, "decision_function")
    if isinstance(learner, LogisticRegression):
        assert abs(probabilities[:, 1] - chances).mean() < 0.015
        assert model.estimator_.predict_proba(tests)[:, 1].mean() > 3 * chances.mean()


@each_method
def test_recall_rises_on_mammography(method, data_dir):
    table = pl.read_csv(data_dir / "mammography.csv")
    X, y, folds = table.drop("Class"), table["Class"].to_numpy(), StratifiedKFold(3, shuffle=True, random_state=0)
    models = LogisticRegression(), ResampledClassifier(LogisticRegression(), method, random_state=0)
    plain, resampled = (recall_score(y, cross_val_predict(model, X, y, cv=folds)) for model in models)
    assert plain < 0.5 < 0.8 < resampled


def test_an_estimator_that_needs_all_the_rows_gets_the_textbook_factors():
    model = ResampledClassifier(KNeighborsClassifier(), "under", correct_priors=True)
    with pytest.warns(UserWarning, match="class shares alone.*n_neighbors = 5"):
        model.fit(rare(33)[0], np.arange(33) < 3)
    assert model.prior_factors_.tolist() == [10, 1]


def test_contributions_add_up_to_its_decisions_unless_priors_are_corrected():
    X, y, _ = rare(200)
    model = ResampledClassifier(LogisticRegression()).fit(X, y)
    why = contributions(model, X)
    np.testing.assert_allclose(why.baseline + why.values.sum(axis=1), model.decision_function(X))
    with pytest.raises(briskit.InputError, match=r"model\.estimator_"):
        contributions(model.set_params(correct_priors=True).fit(X, y), X)


def test_smote_gives_pandas_the_cells_that_it_gives_polars():
    X, y, _ = rare(300)
    columns = {
        "a": X[:, 0],
        "b": (X[:, 1] * 9).astype(np.int16),
        "c": X[:, 2] > 0,
        "d": X[:, 2],
        "e": np.float32(X[:, 1]),
    }
    by_type, by_column = (shown(kind(columns), y, "smote").X_ for kind in (pd.DataFrame, pl.DataFrame))
    pd.testing.assert_frame_equal(by_type, by_column.to_pandas(), check_exact=True)


def test_documents_and_estimators_without_probabilities(tmp_path):
    documents, y = ["see you soon"] * 9 + ["win cash"], ["ham"] * 9 + ["spam"]
    model = ResampledClassifier(make_pipeline(TfidfVectorizer(), LinearSVC())).fit(documents, y)
    briskit.save(model, tmp_path / "model.brisk")
    assert briskit.load(tmp_path / "model.brisk").predict(["cash", "soon"]).tolist() == ["spam", "ham"]
    with pytest.raises(briskit.InputError, match="no predict_proba"):
        model.set_params(correct_priors=True).fit(documents, y)
    with pytest.raises(briskit.InputError, match="must be a classifier"):
        ResampledClassifier(Ridge()).fit([[0], [1]], [0, 1])


@posix_only
def test_ctrl_c_ends_a_long_search_for_neighbours():
    X = np.random.default_rng(0).random((120_000, 16), np.float32)
    X[::9, 0], y = np.nan, np.arange(len(X)) % 3 == 0
    shown(X[:100], y[:100], "smote")
    assert_ctrl_c_ends(lambda: shown(X, y, "smote"), after=0.2)
