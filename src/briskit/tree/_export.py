"""Printing and drawing a tree with scikit-learn's exporters, which read `tree_` but insist on their own classes."""

from typing import Any

import numpy as np
import sklearn.tree
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from briskit._errors import InputError
from briskit.tree._cart import SingleTree


def export_text(decision_tree: Any, **options: Any) -> str:
    """A tree's rules as indented text. The options are those of `sklearn.tree.export_text`."""
    return sklearn.tree.export_text(_as_theirs(decision_tree), **options)


def export_graphviz(decision_tree: Any, out_file: Any = None, **options: Any) -> str | None:
    """A tree in the DOT language. The options are those of `sklearn.tree.export_graphviz`."""
    return sklearn.tree.export_graphviz(_as_theirs(decision_tree), out_file, **options)


def plot_tree(decision_tree: Any, **options: Any) -> list[Any]:
    """Draw a tree with Matplotlib. The options are those of `sklearn.tree.plot_tree`."""
    return sklearn.tree.plot_tree(_as_theirs(decision_tree), **options)


def _as_theirs(model: Any) -> Any:
    if not isinstance(model, SingleTree):
        return model
    check_is_fitted(model)
    if len(on_categories := model.tree_.feature[np.isnan(model.tree_.threshold)]):
        raise InputError(
            f"This tree splits on the categories of {model._schema.columns[on_categories[0]].name!r}, and only "
            "thresholds can be drawn. Read tree_.left_categories, or fit on encoded columns."
        )
    theirs = (sklearn.tree.DecisionTreeClassifier if is_classifier(model) else sklearn.tree.DecisionTreeRegressor)()
    vars(theirs).update(vars(model))
    return theirs
