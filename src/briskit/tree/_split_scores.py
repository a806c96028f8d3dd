"""The figures by which trees choose a column, as a table."""

from typing import Any

import numpy as np
from scipy.special import entr

from briskit._engines.trees.grower import grow_tree
from briskit._engines.trees.recipe import Loss, Recipe, Targets, Training
from briskit._errors import InputError
from briskit._parameters import check_choices, one_of
from briskit._runtime import count_threads, run_tasks
from briskit._table import result_frame
from briskit.tree._multiway import nominal_training, read_categories

_FIGURES = "threshold known entropy_before entropy information_gain split_information gain_ratio gini gini_gain"
_ROWS_WORTH_THREADS = 20_000


def split_scores(
    X: Any, y: Any, sample_weight: Any = None, *, criterion: str = "entropy", categorical_features: Any = None
) -> Any:
    """How well a split on each column would part the classes: what a textbook works out by hand at a tree's root.

    A category gets a branch for each level, and a number is cut in two at its best midpoint.

    Parameters
    ----------
    X, y, sample_weight, categorical_features
        As for `C45Classifier`.
    criterion : {"entropy", "gini"}
        Whose gain picks the threshold of a number.

    Returns
    -------
    frame of the kind of `X`, else Polars
        A row for each `column`. Entropies are in bits.

        threshold : NaN for a category, or a column that cannot be split.
        known : the share of the rows that have no gap in the column. The next two and `gini` are of those rows.
        entropy_before : of the classes, before the split.
        entropy : of the classes after it, as the weighted mean over the branches.
        information_gain : `known` times the difference of those two.
        split_information : the entropy of the branches' own sizes, with the gaps as one more branch.
        gain_ratio : the gain over that, or 0.
        gini, gini_gain : as `entropy` and `information_gain`, for Gini's impurity.

    Examples
    --------
    >>> import polars as pl
    >>> days = pl.DataFrame({"sky": ["sun", "sun", "rain", "fog"], "wind": [2, 9, 4, 7]})
    >>> split_scores(days, ["out", "out", "in", "in"])["column", "information_gain", "gain_ratio"].rows()
    [('sky', 1.0, 0.666...), ('wind', 0.311..., 0.383...)]
    """
    check_choices({"criterion": (one_of("entropy", "gini"),)}, lambda _: criterion, "split_scores")
    examples = read_categories("split_scores", X, y, sample_weight, None, categorical_features)
    if len(examples.classes) > 1:
        raise InputError(f"y should be a 1d array, got {len(examples.classes)} columns: split_scores has one output.")
    training = nominal_training(examples)
    n_rows, n_columns = training.X.shape
    n_threads = count_threads() if n_rows > _ROWS_WORTH_THREADS else 1
    rows = run_tasks(lambda column, _: _scores_of(training, column, Loss(criterion)), n_columns, n_threads)
    figures = dict(zip(_FIGURES.split(), np.array(rows).T, strict=True))
    return result_frame({"column": [column.name for column in examples.schema.columns]} | figures, X)


def _scores_of(training: Training, column: int, loss: Loss) -> list[float]:
    is_known, [n_classes] = ~np.isnan(training.X[:, column]), training.targets.n_classes
    if not is_known.any():
        return [np.nan, 0, np.nan, np.nan, 0, 0, 0, np.nan, 0]
    all_weights = np.ones(len(is_known)) if training.weights is None else training.weights
    values, labels = training.X[is_known, column].astype(np.float64), training.targets.y[is_known]
    weights, threshold = all_weights[is_known], np.nan
    if not training.n_levels[column]:
        alone = Training(values[:, None], np.zeros(1, np.int64), Targets(labels, (n_classes,)), weights)
        threshold = grow_tree(alone, Recipe(loss, 1, max_depth=1), 0, 1).splits["threshold"][0]
        values = values > threshold

    cells, cell_of_row = np.unique(values.astype(np.int64) * n_classes + labels[:, 0], return_inverse=True)
    shares, known = np.bincount(cell_of_row, weights) / weights.sum(), weights.sum() / all_weights.sum()
    branches, classes = np.bincount(cells // n_classes, shares), np.bincount(cells % n_classes, shares)
    of_branch = branches[cells // n_classes]
    before, after = entr(classes).sum() / np.log(2), of_branch @ entr(shares / of_branch) / np.log(2)
    gini_before, gini = classes @ (1 - classes), shares @ (1 - shares / of_branch)
    sizes = np.append(branches / branches.sum() * known, all_weights[~is_known].sum() / all_weights.sum())
    gain, information = known * max(before - after, 0), entr(sizes).sum() / np.log(2)
    ratio = gain / information if information > 0 else 0
    return [threshold, known, before, after, gain, information, ratio, gini, known * max(gini_before - gini, 0)]
