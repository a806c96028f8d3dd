"""Selectors that score each column against the target by itself."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags, check_array, check_consistent_length

from briskit._errors import InputError
from briskit._parameters import CALLABLE, check_choices, number, one_of, whole
from briskit._table.schema import learn_names
from briskit._table.tables import is_sparse
from briskit._table_estimator import is_array, require
from briskit.feature_selection._base import Selector
from briskit.feature_selection._scores import f_classif

ScoreFunction = Callable[..., Any]


def _k_best(scores: np.ndarray, k: int | str) -> np.ndarray:
    """Of equal scores the last are kept."""
    if isinstance(k, str) or k >= len(scores) or k == 0:
        return np.full(len(scores), k != 0)
    least = np.partition(scores, -k)[-k]
    kept = scores > least
    kept[np.flatnonzero(scores == least)[np.count_nonzero(kept) - k :]] = True
    return kept


def _top_percent(scores: np.ndarray, percentile: float) -> np.ndarray:
    """Of equal scores the first are kept."""
    if percentile in (0, 100):
        return np.full(len(scores), percentile == 100)
    rising, place = np.sort(scores), (len(scores) - 1) * ((100 - percentile) / 100)
    below = int(place)
    kept = scores > rising[below]
    if place == below or rising[below] == rising[below + 1]:
        room = int(len(scores) * percentile / 100) - np.count_nonzero(kept)
        kept[np.flatnonzero(scores == rising[below])[: max(room, 0)]] = True
    return kept


def _discoveries(pvalues: np.ndarray, alpha: float) -> np.ndarray:
    rising = np.sort(pvalues)
    passing = rising[rising <= alpha / len(rising) * np.arange(1, len(rising) + 1)]
    return pvalues <= passing.max(initial=-1)


_BY_SCORE = {"k_best": _k_best, "percentile": _top_percent}
_BY_PVALUE = {"fpr": np.less, "fdr": _discoveries, "fwe": lambda pvalues, alpha: pvalues < alpha / len(pvalues)}
_AMOUNTS = {"k_best": (whole(0), one_of("all")), "percentile": (number("[0, 100]"),)}
_ALPHA = (number("[0, 1]"),)


class _Univariate(Selector):
    _callables_used_only_in_fit = ("score_func",)
    _saved = ("scores_", "pvalues_")
    score_func: ScoreFunction
    scores_: np.ndarray
    pvalues_: Any

    def _rule(self) -> tuple[str, Any]:
        """The way of choosing, and its parameter."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = not isinstance(self, SelectKBest | SelectPercentile)
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Score each column."""
        self._start_fit()
        schema = learn_names(X, self._name)
        found = self.score_func(X, y) if _is_built_in(self.score_func) else self.score_func(*self._as_arrays(X, y))
        scores, pvalues = found if isinstance(found, list | tuple) else (found, None)
        scores, pvalues = np.asarray(scores), None if pvalues is None else np.asarray(pvalues)
        mode, amount = self._rule()
        if scores.shape != (schema.n_columns,) or (pvalues is not None and pvalues.shape != scores.shape):
            raise InputError(
                f"score_func must score each of {schema.n_columns} columns, but gave shape {scores.shape}."
            )
        if pvalues is None and mode in _BY_PVALUE:
            raise InputError(f"{self._name} goes by p-values, and this score_func gives none. Use SelectKBest.")
        if mode == "k_best" and amount != "all" and amount > len(scores):
            warnings.warn(f"k={amount} is greater than n_features={len(scores)}, so all are kept.", stacklevel=2)
        self.scores_, self.pvalues_ = scores, pvalues
        self._adopt_schema(schema)
        return self

    def _as_arrays(self, X: Any, y: Any) -> tuple[Any, Any]:
        """As a function written for scikit-learn expects them, but for gaps."""
        X = check_array(X, accept_sparse=("csr", "csc"), ensure_all_finite="allow-nan", estimator=self, input_name="X")
        check_consistent_length(X, y)
        return X, y if y is None or is_sparse(y) else np.asarray(y)

    def _choose(self) -> np.ndarray:
        mode, amount = self._rule()
        if mode in _BY_PVALUE:
            return np.asarray(_BY_PVALUE[mode](self.pvalues_, amount))  # type: ignore[operator]
        return _BY_SCORE[mode](np.fmax(self.scores_, -np.inf), amount)  # type: ignore[operator]  # NaN ranks last

    def _parameters_to_save(self) -> dict[str, Any]:
        is_named = _is_built_in(self.score_func) and not isinstance(self.score_func, partial)
        return super()._parameters_to_save() | ({"score_func": self.score_func} if is_named else {})

    def _revive(self) -> None:
        require(is_array(self.scores_, (self.n_features_in_,), "biuf"))
        is_needless = self.pvalues_ is None and self._rule()[0] in _BY_SCORE
        require(is_needless or is_array(self.pvalues_, (self.n_features_in_,), "iuf"))


def _is_built_in(function: Any) -> bool:
    inner = function.func if isinstance(function, partial) else function
    return str(getattr(inner, "__module__", "")).startswith("briskit.feature_selection.")


class SelectKBest(_Univariate):
    """Keep the `k` columns with the highest scores. A score of NaN ranks last.

    Parameters
    ----------
    score_func : callable, default=f_classif
        From `X` and `y` to the scores, or to the scores and their p-values. For classes: `f_classif`, `chi2` or
        `mutual_info_classif`. For a quantity: `f_regression`, `pearson_scores`, `spearman_scores` or
        `mutual_info_regression`. Only mutual information scores text.
    k : int or "all", default=10

    Attributes
    ----------
    scores_ : ndarray of shape (n_features,)
    pvalues_ : ndarray of shape (n_features,), or None

    Examples
    --------
    >>> from briskit.datasets import load_iris
    >>> SelectKBest(k=2).fit(*load_iris(return_X_y=True)).get_support(indices=True)
    array([2, 3])
    """

    _choices: ClassVar = {"score_func": (CALLABLE,), "k": _AMOUNTS["k_best"]}

    def __init__(self, score_func: ScoreFunction = f_classif, *, k: int | str = 10) -> None:
        self.score_func = score_func
        self.k = k

    def _rule(self) -> tuple[str, Any]:
        return "k_best", self.k


class SelectPercentile(_Univariate):
    """Keep the `percentile` percent of the columns that score highest. The rest is as in `SelectKBest`.

    Examples
    --------
    >>> from briskit.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> SelectPercentile(percentile=30).fit_transform(X, y).shape
    (178, 4)
    """

    _choices: ClassVar = {"score_func": (CALLABLE,), "percentile": _AMOUNTS["percentile"]}

    def __init__(self, score_func: ScoreFunction = f_classif, *, percentile: float = 10) -> None:
        self.score_func = score_func
        self.percentile = percentile

    def _rule(self) -> tuple[str, Any]:
        return "percentile", self.percentile


class _ByPValue(_Univariate):
    _choices: ClassVar = {"score_func": (CALLABLE,), "alpha": _ALPHA}
    _mode: ClassVar[str]

    def __init__(self, score_func: ScoreFunction = f_classif, *, alpha: float = 0.05) -> None:
        self.score_func = score_func
        self.alpha = alpha

    def _rule(self) -> tuple[str, Any]:
        return self._mode, self.alpha


class SelectFpr(_ByPValue):
    """Keep the columns whose p-value is below `alpha`, as that share of useless ones will be. See `SelectKBest`.

    Examples
    --------
    >>> SelectFpr().fit([[1, 5], [2, 7], [7, 5], [8, 7]], [0, 0, 1, 1]).get_support()
    array([ True, False])
    """

    _mode = "fpr"


class SelectFdr(_ByPValue):
    """Keep columns so that at most the share `alpha` of them is expected to be useless. See `SelectKBest`.

    References
    ----------
    Benjamini and Hochberg (1995). Controlling the false discovery rate.

    Examples
    --------
    >>> SelectFdr().fit([[1, 5], [2, 7], [7, 5], [8, 7]], [0, 0, 1, 1]).get_support()
    array([ True, False])
    """

    _mode = "fdr"


class SelectFwe(_ByPValue):
    """Keep columns so that the chance of any useless one is at most `alpha`, by Bonferroni's rule. See `SelectKBest`.

    Examples
    --------
    >>> SelectFwe().fit([[1, 5], [2, 7], [7, 5], [8, 7]], [0, 0, 1, 1]).get_support()
    array([ True, False])
    """

    _mode = "fwe"


class GenericUnivariateSelect(_Univariate):
    """Any of the selectors that score single columns, chosen by a parameter that a search can vary.

    Parameters
    ----------
    score_func : callable, default=f_classif
        As in `SelectKBest`.
    mode : {"percentile", "k_best", "fpr", "fdr", "fwe"}, default="percentile"
    param : number or "all", default=1e-5
        That selector's `percentile`, `k` or `alpha`.

    Examples
    --------
    >>> selector = GenericUnivariateSelect(mode="k_best", param=1)
    >>> selector.fit([[1, 5], [2, 7], [7, 5], [8, 7]], [0, 0, 1, 1]).get_support()
    array([ True, False])
    """

    _choices: ClassVar = {"score_func": (CALLABLE,), "mode": (one_of(*_BY_SCORE, *_BY_PVALUE),)}

    def __init__(self, score_func: ScoreFunction = f_classif, *, mode: str = "percentile", param: Any = 1e-5) -> None:
        self.score_func = score_func
        self.mode = mode
        self.param = param

    def _check_parameters(self, but: Any = ()) -> None:
        super()._check_parameters(but)
        check_choices({"param": _AMOUNTS.get(self.mode, _ALPHA)}, self.__getattribute__, self._name)

    def _rule(self) -> tuple[str, Any]:
        return self.mode, self.param
