import numpy as np
import pytest
from sklearn import metrics

from briskit.workflows.metrics import Outcome, all_scores


@pytest.mark.parametrize(("n_classes", "positive"), [(2, 0), (2, 1), (4, None)])
def test_class_scores_are_those_of_scikit_learn(n_classes, positive):
    draw = np.random.default_rng(0)
    y, answers, weights = draw.integers(n_classes, size=99), draw.dirichlet(np.ones(n_classes), 99), draw.random(99)
    labels = answers.argmax(axis=1)
    average = {"average": "macro"} if positive is None else {"pos_label": positive}
    ranked = (np.eye(n_classes)[y], answers) if positive is None else (y == positive, answers[:, positive])
    expected = {
        "log_loss": metrics.log_loss(y, answers, sample_weight=weights),
        "auc": metrics.roc_auc_score(*ranked, sample_weight=weights),
        "average_precision": metrics.average_precision_score(*ranked, sample_weight=weights),
        "accuracy": metrics.accuracy_score(y, labels, sample_weight=weights),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, labels, sample_weight=weights),
        "f1": metrics.f1_score(y, labels, sample_weight=weights, **average),
        "precision": metrics.precision_score(y, labels, sample_weight=weights, **average),
        "recall": metrics.recall_score(y, labels, sample_weight=weights, **average),
    }
    assert all_scores(Outcome(y, answers, weights, positive)) == pytest.approx(expected)


def test_number_scores_agree_with_a_calculation_by_hand():
    scores = all_scores(Outcome(np.array([0.0, 10.0]), np.array([1.0, 3.0])))
    assert scores == pytest.approx({"rmse": 5, "mae": 4, "r2": 0})


@pytest.mark.filterwarnings("error")
def test_a_score_that_the_rows_do_not_define_is_none():
    scores = all_scores(Outcome(np.zeros(3, int), np.full((3, 2), [0.8, 0.2]), None, 1))
    assert {name for name, score in scores.items() if score is not None} == {
        "log_loss",
        "accuracy",
        "balanced_accuracy",
    }
    assert all_scores(Outcome(np.ones(3), np.zeros(3)))["r2"] is None
