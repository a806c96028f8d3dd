import numpy as np
import polars as pl
import pytest
import sklearn.tree
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from briskit import tree


def test_a_drawn_tree_has_the_boxes_that_scikit_learn_draws():
    X = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    ours, theirs = (
        module.plot_tree(
            module.DecisionTreeRegressor(max_depth=2).fit(X, X[:, 0]),
            ax=FigureCanvasAgg(Figure()).figure.subplots(),
            filled=True,
        )
        for module in (tree, sklearn.tree)
    )
    assert [box.get_text() for box in ours] == [box.get_text() for box in theirs]


def test_a_split_on_categories_is_never_printed_as_a_threshold():
    model = tree.DecisionTreeClassifier().fit(pl.DataFrame({"sky": ["sun", "rain"]}), [0, 1])
    with pytest.raises(ValueError, match="categories of 'sky'"):
        tree.export_text(model)
