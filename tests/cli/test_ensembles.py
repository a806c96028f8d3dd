import io

import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

import briskit
from briskit.ensemble import AdaBoostClassifier, VotingClassifier
from briskit.feature_selection import VarianceThreshold
from briskit.multiclass import OneVsRestClassifier
from briskit.preprocessing import OneHotEncoder
from briskit.resampling import ResampledClassifier
from briskit.tree import DecisionTreeClassifier


@pytest.fixture
def penguins(run):
    return pd.read_csv("penguins.csv")


def test_a_hard_vote_of_a_pipeline_gives_its_labels_and_no_probabilities(run, penguins):
    encoder = make_column_transformer((OneHotEncoder(), ["flipper_length_mm", "island"]))
    members = [
        ("coded", make_pipeline(encoder, DecisionTreeClassifier())),
        ("boost", AdaBoostClassifier(n_estimators=3)),
    ]
    vote = VotingClassifier(members, weights=[2, 1]).fit(penguins.drop(columns="species"), penguins["species"])
    briskit.save(vote, "vote.brisk")
    predicted = pd.read_csv(io.StringIO(run("predict vote.brisk penguins.csv").out))
    assert predicted["prediction"].tolist() == vote.predict(penguins).tolist()
    scores = run("evaluate vote.brisk penguins.csv --target species --json").json()["scores"]
    assert (scores["accuracy"], scores["log_loss"]) == (pytest.approx(vote.score(penguins, penguins["species"])), None)
    refused = run("predict vote.brisk penguins.csv --proba")
    assert (refused.status, "only labels" in " ".join(refused.err.split())) == (2, True)


def test_a_file_reaches_an_encoder_behind_a_selector_and_inside_a_resampler(run, penguins):
    X, y = penguins[["flipper_length_mm", "island"]], penguins["species"]
    coded = make_pipeline(VarianceThreshold(), OneHotEncoder(), DecisionTreeClassifier())
    briskit.save(model := ResampledClassifier(coded).fit(X, y), "model.brisk")
    predicted = pd.read_csv(io.StringIO(run("predict model.brisk penguins.csv").out))
    assert predicted["prediction"].tolist() == model.predict(X).tolist()


def test_a_model_of_several_labels_is_refused(run, penguins):
    labels = pd.get_dummies(penguins["species"])
    briskit.save(OneVsRestClassifier(DecisionTreeClassifier()).fit(penguins[["island"]], labels), "labels.brisk")
    refused = run("predict labels.brisk penguins.csv")
    assert (refused.status, "one column" in " ".join(refused.err.split())) == (2, True)
