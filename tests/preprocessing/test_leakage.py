"""Random labels stay unpredictable through every transformer. Leaky twins show that these tests can fail."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from briskit import cluster
from briskit import feature_selection as selection
from briskit import preprocessing as steps
from briskit.decomposition import PCA
from briskit.discriminant_analysis import LinearDiscriminantAnalysis
from briskit.feature_extraction import DictVectorizer
from briskit.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from briskit.impute import KNNImputer, MissingIndicator, SimpleImputer
from tests.contracts.subjects import TRANSFORMERS

ROWS = 3000
CHANCE = pytest.approx(0.5, abs=0.05)  # nearly four standard errors
LEAKING = 0.7
NUMBERS = ["a", "b"]
JUDGE = LogisticRegression(solver="liblinear")

_draw = np.random.default_rng(0)
y = (_draw.random(ROWS) < 0.2).astype(int)
X = pd.DataFrame(
    {
        "a": _draw.normal(size=ROWS),
        "b": _draw.lognormal(size=ROWS),
        "gappy": np.where(_draw.random(ROWS) < 0.3, np.nan, _draw.normal(size=ROWS)),
        "code": [f"c{code}" for code in _draw.integers(ROWS, size=ROWS)],  # most levels have one row or two
        "day": np.datetime64("2020-01-01") + _draw.integers(2000, size=ROWS),
        "text": [" ".join(f"w{word}" for word in words) for words in _draw.integers(5000, size=(ROWS, 8))],
    }
)

# The columns that each gets, and its steps.
CASES = {
    "standard": (NUMBERS, steps.StandardScaler()),
    "min-max": (NUMBERS, steps.MinMaxScaler()),
    "robust": (NUMBERS, steps.RobustScaler()),
    "polynomial": (NUMBERS, steps.PolynomialFeatures()),
    "bins": (NUMBERS, steps.KBinsDiscretizer(200)),
    "smoothing": (NUMBERS, steps.BinMeanSmoother(200)),
    "clipping": (NUMBERS, steps.OutlierClipper()),
    "ratios": (NUMBERS, steps.RatioFeatures()),
    "components": (NUMBERS, PCA()),
    "discriminants": (NUMBERS, LinearDiscriminantAnalysis()),
    "imputing": (["gappy"], SimpleImputer(add_indicator=True)),
    "neighbours": (["gappy", *NUMBERS], KNNImputer()),
    "gaps": (["gappy"], MissingIndicator()),
    "one-hot": (["code"], steps.OneHotEncoder(handle_unknown="ignore")),
    "ordinal": (["code"], steps.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)),
    "target": (["code"], steps.TargetEncoder(cv=StratifiedKFold(5))),
    "groups": (["code", *NUMBERS], steps.GroupAggregator("code", statistics=["mean", "count"])),
    "dicts": (["code", "a"], FunctionTransformer(lambda X: X.to_dict("records")), DictVectorizer()),
    "counts": ("text", CountVectorizer(), TfidfTransformer()),
    "chosen words": ("text", TfidfVectorizer(), SelectKBest(chi2, k=500)),
    "spread": (NUMBERS, selection.VarianceThreshold()),
    "filled": (["gappy", *NUMBERS], selection.MissingThreshold(0.1)),
    "repeats": (NUMBERS, selection.CorrelationFilter()),
    "best words": ("text", TfidfVectorizer(), selection.SelectKBest(selection.chi2, k=500)),
    "best share": ("text", TfidfVectorizer(), selection.SelectPercentile()),
    "false positives": ("text", TfidfVectorizer(), selection.SelectFpr()),
    "false discoveries": ("text", TfidfVectorizer(), selection.SelectFdr(alpha=0.9)),
    "any false one": ("text", TfidfVectorizer(), selection.SelectFwe(alpha=0.9)),
    "any filter": ("text", TfidfVectorizer(), selection.GenericUnivariateSelect(mode="k_best", param=500)),
    "heavy words": ("text", TfidfVectorizer(), selection.SelectFromModel(JUDGE)),
    "elimination": ("text", TfidfVectorizer(), selection.RFE(JUDGE, step=0.25)),
    "validated elimination": (NUMBERS, selection.RFECV(JUDGE, cv=2)),
    "forward": (NUMBERS, selection.SequentialFeatureSelector(JUDGE, n_features_to_select=1, cv=2)),
    "k-means": (NUMBERS, cluster.KMeans(random_state=0)),
    "mini-batch": (NUMBERS, cluster.MiniBatchKMeans(random_state=0)),
    "bisecting": (NUMBERS, cluster.BisectingKMeans(random_state=0)),
    "table": (list(X), steps.TableEncoder(kinds={"code": "category"}, sparse_output=True)),
}


def preparation(case):
    columns, *members = CASES[case]
    return make_column_transformer((make_pipeline(*members), columns))


def cross_validated_auc(features, *first_steps):
    model = make_pipeline(*first_steps, JUDGE)
    return cross_val_score(model, features, y, cv=3, scoring="roc_auc", error_score="raise").mean()


def test_every_transformer_has_a_case():
    assert set(TRANSFORMERS) <= {type(member) for _, *members in CASES.values() for member in members}


@pytest.mark.parametrize("case", CASES)
def test_random_labels_stay_at_chance(case):
    assert cross_validated_auc(X, preparation(case)) == CHANCE


@pytest.mark.parametrize("case", ["target", "chosen words", "best words", "heavy words", "table"])
def test_a_twin_that_learns_from_all_rows_before_the_split_leaks(case):
    assert cross_validated_auc(preparation(case).fit(X, y).transform(X)) > LEAKING


def test_a_twin_that_aggregates_the_target_leaks():
    assert cross_validated_auc(steps.GroupAggregator("code").fit_transform(X[["code"]].assign(y=y))) > LEAKING


@pytest.mark.parametrize("encoder", [CASES["target"][1], steps.TableEncoder(kinds={"code": "category"})], ids=repr)
def test_a_training_row_does_not_see_its_own_label_unless_cross_fitting_is_skipped(encoder):
    """Cross-validation would not show this leak, which spoils the learner and not its score."""
    assert roc_auc_score(y, encoder.fit_transform(X[["code"]], y)[:, -1]) == CHANCE
    assert roc_auc_score(y, encoder.transform(X[["code"]])[:, -1]) > LEAKING
