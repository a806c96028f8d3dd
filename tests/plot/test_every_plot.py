"""What holds for all of them."""

import inspect
import re
import subprocess
import sys
from io import StringIO
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.cluster.hierarchy import linkage
from sklearn.decomposition import PCA

from briskit import plot
from briskit.cluster import choose_k
from briskit.plot._axes import brief, percent
from briskit.tree import DecisionTreeClassifier
from tests.plot.drawn import draw, names_on

ROOT = Path(__file__).parents[2]
NAME = "_$^^$<\x01"  # hidden from a legend, a broken formula, and not fit for XML
X = pl.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), schema=[NAME, "b"])
Y, SCORES, FOLDS = ["A", NAME] * 6, np.linspace(0, 1, 12), np.eye(2)
RANKING = {"y_true": Y, "y_score": {NAME: SCORES}}
CALLS = {
    "plot_biplot": lambda: {"estimator": PCA().fit(X), "X": X, "y": Y},
    "plot_calibration_curve": lambda: RANKING,
    "plot_confusion_matrix": lambda: {"y_true": Y, "y_pred": Y},
    "plot_contributions": lambda: {"estimator": DecisionTreeClassifier().fit(X, Y), "X": X},
    "plot_correlation_matrix": lambda: {"X": X},
    "plot_cumulative_gain_curve": lambda: RANKING,
    "plot_decision_boundary": lambda: CALLS["plot_contributions"]() | {"y": Y, "grid_resolution": 20},
    "plot_dendrogram": lambda: {"estimator": linkage(X.to_numpy()), "row_names": Y},
    "plot_elbow": lambda: {"choice": choose_k(X, [1, 2, 3], n_init=1)},
    "plot_importances": lambda: {"importances": {NAME: 1}},
    "plot_learning_curve": lambda: {
        "train_sizes": [1, 2],
        "train_scores": FOLDS,
        "test_scores": FOLDS,
        "score_name": NAME,
    },
    "plot_lift_curve": lambda: RANKING,
    "plot_loss_curve": lambda: {"estimator": {NAME: SCORES}},
    "plot_partial_dependence": lambda: CALLS["plot_contributions"]() | {"features": NAME},
    "plot_precision_recall_curve": lambda: RANKING,
    "plot_regularization_path": lambda: {"alphas": [1, 2], "coefs": FOLDS, "feature_names": X},
    "plot_residuals": lambda: {"y_true": SCORES, "y_pred": SCORES},
    "plot_roc_curve": lambda: RANKING,
    "plot_scatter": lambda: {"X": X, "y": Y},
    "plot_scree": lambda: {"estimator": PCA().fit(X)},
    "plot_silhouette": lambda: {"X": X, "labels": Y},
    "plot_validation_curve": lambda: {"param_range": Y[:2], "train_scores": FOLDS, "test_scores": FOLDS},
}
WITHOUT_NAMES = {"plot_residuals", "plot_scree", "plot_elbow"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", plot.__all__)
def test_it_draws_any_name_as_svg_without_pyplot_and_changes_nothing_else(name, monkeypatch):
    monkeypatch.delattr(matplotlib, "pyplot", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    function, settings, figure, file = getattr(plot, name), matplotlib.rcParams.copy(), Figure(), StringIO()
    ax = figure.subplots()
    place = ax.get_position(original=True).bounds
    assert function(**CALLS[name](), ax=ax) is ax
    figure.savefig(file, format="svg")
    ElementTree.fromstring(file.getvalue())
    assert name in WITHOUT_NAMES or any(r"_\$^^\$<" in text.get_text() for text in ax.findobj(Text))
    assert figure.axes == [ax] and ax.get_position(original=True).bounds == place
    assert dict.__eq__(matplotlib.rcParams.copy(), settings)
    assert inspect.signature(function).parameters["ax"].default is None
    assert f"`{name}(" in (ROOT / "docs" / "plots.md").read_text("utf-8")


def test_the_example_in_the_manual_runs(monkeypatch):
    from matplotlib import pyplot

    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(Figure, "savefig", lambda *_: None)
    matplotlib.use("agg")
    found = {}
    for program in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "plots.md").read_text("utf-8"), re.DOTALL):
        exec(program, found)
    assert pyplot.gca() is found["ax"]
    assert all(ax.has_data() for ax in found["figure"].axes)
    pyplot.close("all")


def test_the_colours_come_without_matplotlib():
    program = "import sys, briskit._look; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_numbers_are_written_for_readers():
    assert [brief(value) for value in (1234567.8, -0.012345, 20.0, 0, 3e-9)] == [
        "1,234,568",
        "−0.0123",
        "20",
        "0",
        "3e−09",
    ]
    assert [percent(share) for share in (0, 1e-5, 0.034, 0.5, 0.9999, 1)] == [
        "0%",
        "<0.1%",
        "3.4%",
        "50%",
        ">99.9%",
        "100%",
    ]
    ax = draw(plot.plot_scatter, [[2000, 1e6], [2020, 1e6 + 20]])
    assert "2010" in names_on(ax.xaxis) and "1,000,010" in names_on(ax.yaxis)
