"""How much a model's score falls when one column is shuffled (Breiman, 2001)."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from itertools import islice, repeat
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.random import sample_without_replacement

from briskit._engines.trees.detours import at_once, sums_of_variants
from briskit._errors import InputError
from briskit._members.template import altered
from briskit._parameters import N_JOBS, RANDOM_STATE, number, whole
from briskit._table import Matrix
from briskit._table.tables import as_frame, as_series, is_sparse
from briskit.inspection._arguments import check
from briskit.inspection._editing import Editor, as_given_to, editor_of
from briskit.inspection._views import TreeView, blank_table, view_of

# One number, or a dict of them by name.
Score = Any

_MOST_DONORS_KEPT = 1 << 23


def permutation_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    n_jobs: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    max_samples: float = 1.0,
) -> Any:
    """How much the score of a fitted model falls when each column in turn is shuffled.

    The parameters and results are those of scikit-learn's function, and the same seed gives the same shuffles.

    Parameters
    ----------
    estimator : fitted estimator
        Of any library.
    X : frame, array or sparse matrix
        A frame reaches the model as the kind of frame that it is, text and gaps included.
    y : array-like or None
    scoring : str, callable, list, tuple or dict, optional
        One scorer or several. By default the model's `score`.
    n_repeats : int, default=5
        How often each column is shuffled.
    n_jobs : int, optional
        For briskit's models, a cap on the threads. For others, the number of joblib workers; by default one.
    random_state : int, RandomState or None
    sample_weight : array-like, optional
        Weighs the rows in each score.
    max_samples : int or float, default=1.0
        The count or share of rows that are shuffled and scored. The score to compare with is that of all rows.

    Returns
    -------
    Bunch, or a dict of them if there are several scorers
        `importances` is (columns of `X`, repeats); `importances_mean` and `importances_std` summarise each column.

    Examples
    --------
    >>> import polars as pl
    >>> from briskit.tree import DecisionTreeClassifier
    >>> flats = pl.DataFrame({"town": ["Ayr", "Bath"] * 50, "lift": ["yes", "yes", "no", None] * 25})
    >>> model = DecisionTreeClassifier().fit(flats, ["cheap", "dear"] * 50)
    >>> permutation_importance(model, flats, ["cheap", "dear"] * 50, random_state=0).importances_mean.round(1)
    array([0.6, 0. ])
    """
    name = "permutation_importance"
    check(name, "n_repeats", n_repeats, whole(1))
    check(name, "n_jobs", n_jobs, *N_JOBS)
    check(name, "random_state", random_state, *RANDOM_STATE)
    check(name, "max_samples", max_samples, whole(1), number("(0, 1]", ints=False))
    X = as_given_to(estimator, X)
    n_rows, n_columns = X.shape
    n_drawn = int(max_samples if isinstance(max_samples, Integral) else max_samples * n_rows)
    if n_rows and not 1 <= n_drawn <= n_rows:
        raise InputError(f"max_samples must be <= n_samples and leave a row, but asks for {n_drawn} of {n_rows}.")

    random = np.random.RandomState(check_random_state(random_state).randint(2**31))
    judge = _Judge(check_scoring(estimator, scoring=scoring), y, sample_weight)
    baseline = judge.score(estimator, X)
    if n_drawn < n_rows:
        rows = sample_without_replacement(n_rows, n_drawn, random_state=random)
        X, judge = editor_of(X).rows(rows), judge._replace(y=_take(y, rows), weights=_take(sample_weight, rows))
    shuffles, view = _Shuffles(random, n_drawn, n_repeats), view_of(estimator)
    found: dict[int, list[Score]] = {}
    if view and view.follows_its_trees and _only_predicts(scoring):
        unshuffled = judge.score(estimator, X) if n_drawn < n_rows else baseline
        view, judge = _with_numbered_classes(view, judge, scoring)
        found = dict.fromkeys(range(n_columns), [unshuffled] * n_repeats)
        found |= _scores_by_detours(view, X, judge, shuffles, n_jobs, shows_table=False)
    elif view and view.follows_its_trees and not is_sparse(X):
        found = _scores_by_detours(view, X, judge, shuffles, n_jobs, shows_table=True)
    if others := [position for position in range(n_columns) if position not in found]:
        jobs = (delayed(_scores_by_predicting)(estimator, X, position, judge, shuffles) for position in others)
        found |= zip(others, Parallel(n_jobs=None if view else n_jobs)(jobs), strict=True)
    scores = [found[position] for position in range(n_columns)]
    if not isinstance(baseline, dict):
        return _summary(baseline - np.array(scores))
    return {
        key: _summary(baseline[key] - np.array([[each[key] for each in row] for row in scores])) for key in baseline
    }


class _Judge(NamedTuple):
    scorer: Callable[..., Score]
    y: Any
    weights: Any

    def score(self, model: Any, X: Any) -> Score:
        return self.scorer(model, X, self.y, **({} if self.weights is None else {"sample_weight": self.weights}))


class _Shuffles:
    """For each repeat, the row whose cell each row gets. As in scikit-learn, every column gets the same ones."""

    def __init__(self, random: np.random.RandomState, n_rows: int, n_repeats: int) -> None:
        self._random, self.n_rows, self.n_repeats = random, n_rows, n_repeats
        self._kept = list(self._draw(random)) if n_rows * n_repeats <= _MOST_DONORS_KEPT else []

    def donors(self) -> Iterator[NDArray[np.intp]]:
        return iter(self._kept) if self._kept else self._draw(deepcopy(self._random))

    def _draw(self, random: np.random.RandomState) -> Iterator[NDArray[np.intp]]:
        order, donors = np.arange(self.n_rows), np.arange(self.n_rows)
        for _ in range(self.n_repeats):
            random.shuffle(order)
            donors = donors[order]
            yield donors


def _scores_by_predicting(model: Any, X: Any, position: int, judge: _Judge, shuffles: _Shuffles) -> list[Score]:
    editor = editor_of(X)
    return [judge.score(model, editor.shuffled(position, rows)) for rows in shuffles.donors()]


def _scores_by_detours(
    view: TreeView, X: Any, judge: _Judge, shuffles: _Shuffles, n_jobs: int | None, shows_table: bool
) -> dict[int, list[Score]]:
    """Of the columns that the trees use. The scorer gets a model that has its answers ready."""
    matrix, positions, scores = view.matrix(X), view.positions(X), dict[int, list[Score]]()
    for column, all_donors, all_sums in _shuffled_sums(view, matrix, shuffles, view.count_threads(n_jobs)):
        position, editor, encoded = positions[column], editor_of(X) if shows_table else None, Editor(matrix)
        for donors, sums in zip(all_donors, all_sums, strict=True):
            if editor:
                model = view.answering(sums, only_for=encoded.shuffled(column, donors))
                score = judge.score(model, editor.shuffled(position, donors))
            else:
                with config_context(skip_parameter_validation=True):  # the first score has checked them
                    score = judge.score(view.answering(sums), blank_table(len(sums)))
            scores.setdefault(position, []).append(score)
    return scores


def _shuffled_sums(view: TreeView, matrix: Matrix, shuffles: _Shuffles, n_threads: int) -> Iterator[tuple[Any, ...]]:
    """A column, the donors of some repeats, and the trees' sums in each of those."""
    trees, all_donors = view.trees(), shuffles.donors()
    n_repeats, n_columns = at_once(trees, shuffles.n_rows, shuffles.n_repeats)
    for _ in range(0, shuffles.n_repeats, n_repeats):
        donors = np.array(list(islice(all_donors, n_repeats)))
        for first in range(0, len(trees.used), n_columns):
            columns = trees.used[first : first + n_columns]
            cells = np.ascontiguousarray(matrix[:, columns].toarray() if is_sparse(matrix) else matrix[:, columns])

            def substitutes(rows: slice, cells: np.ndarray = cells, donors: np.ndarray = donors) -> np.ndarray:
                return cells.take(donors[:, rows], axis=0).transpose(1, 2, 0)

            sums = sums_of_variants(trees, matrix, view.start, columns[:, None], len(donors), substitutes, n_threads)
            yield from zip(columns.tolist(), repeat(donors), sums)


def _with_numbered_classes(view: TreeView, judge: _Judge, scoring: Any) -> tuple[TreeView, _Judge]:
    """Scorers sort text labels again and again, which outlasts predicting. One given by name knows no label."""
    names = scoring if isinstance(scoring, list | tuple | set) else [scoring or ""]
    classes = vars(view.model).get("classes_")
    if all(isinstance(name, str) for name in names) and isinstance(classes, np.ndarray) and classes.dtype.kind in "OU":
        labels, codes = np.unique(np.asarray(judge.y), return_inverse=True)
        if np.array_equal(labels, classes):
            numbers = np.arange(len(classes))
            model = altered(view.model, classes_=numbers, _classes=[numbers])
            return TreeView(model, model), judge._replace(y=codes)
    return view, judge


def _only_predicts(scoring: Any) -> bool:
    """True of scikit-learn's scorers, which use `X` only to ask for predictions. Any other callable may read it."""
    if isinstance(scoring, Mapping | list | tuple | set):
        return all(map(_only_predicts, scoring.values() if isinstance(scoring, Mapping) else scoring))
    return scoring is None or isinstance(scoring, str) or type(scoring) is type(get_scorer("r2"))


def _take(values: Any, rows: NDArray[np.intp]) -> Any:
    if values is None:
        return None
    if as_frame(values) or is_sparse(values):
        return editor_of(values).rows(rows)
    return values.take(rows) if as_series(values, "y") and hasattr(values, "take") else np.asarray(values)[rows]


def _summary(importances: np.ndarray) -> Bunch:
    return Bunch(
        importances_mean=importances.mean(axis=1), importances_std=importances.std(axis=1), importances=importances
    )
