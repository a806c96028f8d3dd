"""The two searches: over every combination of values, and over some that are drawn."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import ParameterGrid, ParameterSampler

from briskit._parameters import RANDOM_STATE, instance_of, whole
from briskit.model_selection._search import Search

_GRID = (instance_of("a dict from parameter to values, or a list of such dicts", Mapping, list, tuple),)


@dataclass(eq=False, repr=False, kw_only=True)
class _Options(Search):
    scoring: Any = None
    n_jobs: int | None = None
    refit: Any = True
    cv: Any = None
    verbose: int = 0
    pre_dispatch: Any = "2*n_jobs"
    error_score: Any = np.nan
    return_train_score: bool = False
    time_limit: float | None = None
    checkpoint: Any = None


@dataclass(eq=False, repr=False)
class GridSearchCV(_Options):
    """Cross-validate every combination of some parameters' values, and fit the best one on all rows.

    The scores are those of fitting each candidate alone, but work is done once wherever candidates allow it. A
    pipeline's first steps are fitted once on each fold, and briskit's learners share much more: one deep tree serves
    every depth, one query every number of neighbours, and so on.

    Parameters
    ----------
    estimator : estimator
        Any, from any library.
    param_grid : dict or list of dicts
        For each parameter, the values to try. A step's parameter is written as in "pca__n_components".
    scoring : str, callable, list or dict, optional
        A scorer's name, `scorer(estimator, X, y)`, or several of those. Higher is better. By default, `score`.
    n_jobs : int, optional
        The processes that may share the fits. briskit's learners use every core without it.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all rows. With several scores, the name of the one to choose by. A
        function gets `cv_results_`, and returns the position of its choice.
    cv : int, splitter or iterable of (train, test) rows, optional
        By default five folds in the rows' order, stratified for a classifier.
    verbose : int, default=0
        1 shows progress even where no terminal is watching, and 2 prints a line for each fit.
    pre_dispatch : int or str, default="2*n_jobs"
        How many tasks are handed to the processes ahead of time.
    error_score : float or "raise", default=nan
        The score of a fit that fails. NaN ranks last.
    return_train_score : bool, default=False
        Also score the training rows.
    time_limit : float, optional
        Seconds, after which no further fit is begun once some candidate is finished. The refit comes on top.
    checkpoint : path, optional
        A file that keeps the scores so far. Run again, the search goes on from there. It refuses a file that was made
        with other data or settings.

    Attributes
    ----------
    cv_results_ : dict of arrays
        The parameters, scores, ranks and times of the finished candidates. It is also set after Ctrl-C, as are the
        next three, before the `KeyboardInterrupt` goes on its way.
    best_index_, best_params_, best_score_
    best_estimator_, refit_time_
        With `refit`. `predict` and the other methods are those of this estimator.
    is_complete_ : bool
        False if `time_limit` or Ctrl-C has left some candidates out.
    n_splits_, multimetric_, scorer_, classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from briskit.datasets import load_iris
    >>> from briskit.neighbors import KNeighborsClassifier
    >>> search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 31)}).fit(*load_iris(return_X_y=True))
    >>> search.best_params_, round(float(search.best_score_), 2)
    ({'n_neighbors': 6}, 0.98)
    """

    estimator: Any
    param_grid: Any

    _choices: ClassVar = {**Search._choices, "param_grid": _GRID}

    def _candidates(self, seed: int | None) -> Iterable[dict[str, Any]]:
        return ParameterGrid(self.param_grid)


@dataclass(eq=False, repr=False)
class RandomizedSearchCV(_Options):
    """A `GridSearchCV` over candidates that are drawn at random (Bergstra and Bengio, 2012).

    Parameters
    ----------
    param_distributions : dict or list of dicts
        For each parameter, a list of values or a SciPy distribution. If all are lists, no candidate is drawn twice.
    n_iter : int, default=10
        The number of candidates.
    random_state : int or RandomState, optional
        A seed draws the same candidates as in scikit-learn.

    The other parameters and the attributes are those of `GridSearchCV`.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from briskit.datasets import load_diabetes
    >>> from briskit.linear_model import Ridge
    >>> search = RandomizedSearchCV(Ridge(), {"alpha": loguniform(1e-3, 1e3)}, n_iter=40, random_state=0)
    >>> round(float(search.fit(*load_diabetes(return_X_y=True)).best_score_), 2)
    0.48
    """

    estimator: Any
    param_distributions: Any
    _: KW_ONLY
    n_iter: int = 10
    random_state: Any = None

    _choices: ClassVar = {
        **Search._choices,
        "param_distributions": _GRID,
        "n_iter": (whole(1),),
        "random_state": RANDOM_STATE,
    }

    def _candidates(self, seed: int | None) -> Iterable[dict[str, Any]]:
        random_state = seed if self.random_state is None else self.random_state
        return ParameterSampler(self.param_distributions, self.n_iter, random_state=random_state)

    def _parameters_to_save(self) -> dict[str, Any]:
        """A distribution is code: the candidates that it gave stand in for it."""
        parameters, given = super()._parameters_to_save(), self.param_distributions
        values = [each for grid in ([given] if isinstance(given, Mapping) else given) for each in grid.values()]
        if "cv_results_" in vars(self) and any(hasattr(each, "rvs") for each in values):
            tried = self.cv_results_["params"]
            parameters["param_distributions"] = [{name: [value] for name, value in each.items()} for each in tried]
        return parameters
