"""Keeping the columns that one fitted model leans on."""

import re
from copy import deepcopy
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from briskit._errors import InputError
from briskit._members.template import having
from briskit._members.wrapping import estimator_has, routed_to_estimator
from briskit._parameters import BOOLEAN, CALLABLE, NONE, Choice, number, whole
from briskit._table import Column, Kind, Schema
from briskit._table.schema import learn_names
from briskit._table_estimator import is_array, require
from briskit.feature_selection._wrapper import IMPORTANCE_GETTER, Wrapper, importances_of

_RELATIVE = re.compile(r"\s*(?:([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\*\s*)?(mean|median)\s*")
_LEAST_UNDER_L1 = 1e-5


class SelectFromModel(Wrapper):
    """Keep the columns whose importance in a model reaches a threshold.

    Coefficients depend on their columns' units, so scale the columns before a linear model.

    Parameters
    ----------
    estimator : estimator
        With `coef_` or `feature_importances_` once fitted. It gets the table as it is.
    threshold : float or str, optional
        A number, "mean", "median", or a multiple such as "1.25*mean". By default 1e-5 under a pure L1 penalty, and
        otherwise "mean".
    prefit : bool, default=False
        Whether the estimator is already fitted. Then the selector needs no `fit`.
    norm_order : int, inf or -inf, default=1
        Of the norm that sums up a column's coefficients for several classes or outputs.
    max_features : int or callable, optional
        The most columns to keep, or a function from `X` to that. To go by this alone, set `threshold=-numpy.inf`.
    importance_getter : str or callable, default="auto"
        The path of an attribute, such as "named_steps.ridge.coef_", or a function of the fitted estimator.

    Attributes
    ----------
    estimator_ : estimator
    threshold_ : float
    max_features_ : int
        Only with `max_features`.

    Examples
    --------
    >>> from briskit.linear_model import Lasso
    >>> X, y = [[1, 5], [2, 7], [3, 7], [4, 5]], [10, 20, 30, 40]
    >>> SelectFromModel(Lasso()).fit(X, y).get_support()
    array([ True, False])
    """

    _choices: ClassVar = {
        "estimator": (having("fit"),),
        "threshold": (
            NONE,
            number("[-inf, inf]"),
            Choice(
                "'mean', 'median', the like of '1.25*mean'", lambda x: isinstance(x, str) and _RELATIVE.fullmatch(x)
            ),
        ),
        "prefit": (BOOLEAN,),
        "norm_order": (whole(1), whole(most=-1), Choice("inf, -inf", lambda order: order in (np.inf, -np.inf))),
        "max_features": (NONE, whole(0), CALLABLE),
        "importance_getter": IMPORTANCE_GETTER,
    }
    _callables_used_only_in_fit = ("max_features", "importance_getter")
    _saved = ("estimator_", "_importances", "_most")

    def __init__(
        self,
        estimator: Any,
        *,
        threshold: Any = None,
        prefit: bool = False,
        norm_order: float = 1,
        max_features: Any = None,
        importance_getter: Any = "auto",
    ) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.prefit = prefit
        self.norm_order = norm_order
        self.max_features = max_features
        self.importance_getter = importance_getter

    def get_metadata_routing(self) -> MetadataRouter:
        """The keywords of `fit` and `partial_fit` go to the estimator's."""
        return self._router("fit", "partial_fit")

    def fit(self, X: Any, y: Any = None, **fit_params: Any) -> Self:
        """Fit a clone of the estimator, with `fit_params`; or with `prefit`, take a copy."""
        self._start_fit()
        schema = learn_names(X, self._name)
        if self.prefit:
            fitted = deepcopy(self._prefitted())
            schema = self._own_schema(fitted) or schema
        else:
            fitted = clone(self.estimator)
            fitted.fit(X, y, **routed_to_estimator(self, "fit", fit_params))
        return self._adopt(fitted, schema, self._most_columns(X))

    @available_if(estimator_has("partial_fit"))
    def partial_fit(self, X: Any, y: Any = None, **partial_fit_params: Any) -> Self:
        """Show the estimator one more batch."""
        is_first = "estimator_" not in vars(self)
        if self.prefit:
            return self.fit(X, y) if is_first else self
        self._check_parameters()
        if is_first:
            fitted, schema, most = clone(self.estimator), learn_names(X, self._name), self._most_columns(X)
        else:
            fitted, schema, most = self.estimator_, self._schema, self._most
        fitted.partial_fit(X, y, **routed_to_estimator(self, "partial_fit", partial_fit_params))
        return self._adopt(fitted, schema, most)

    @property
    def threshold_(self) -> float:
        return self._threshold(self.estimator_, self._sizes(self._importances))

    @property
    def max_features_(self) -> int:
        if "estimator_" not in vars(self) or self._most is None:
            raise AttributeError("max_features_ exists only after a fit with max_features.")
        return self._most

    def _adopt(self, fitted: Any, schema: Schema, most: int | None) -> Self:
        self._importances = importances_of(fitted, self.importance_getter, schema.n_columns).copy()
        self.estimator_, self._most = fitted, most
        self._adopt_schema(schema)
        return self

    def _most_columns(self, X: Any) -> int | None:
        most = self.max_features(X) if callable(self.max_features) else self.max_features
        if self.max_features is not None and not whole(0).allows(most):
            raise InputError(f"max_features must give an int from 0 up, but gave {most!r}.")
        return most

    def _prefitted(self) -> Any:
        try:
            check_is_fitted(self.estimator)
        except NotFittedError:
            raise NotFittedError("When `prefit=True`, `estimator` is expected to be a fitted estimator.") from None
        return self.estimator

    def _own_schema(self, fitted: Any) -> Schema | None:
        """The importances are in the order of the estimator's training columns, whatever table comes later."""
        names = getattr(fitted, "feature_names_in_", None)
        return None if names is None else Schema([Column(name, Kind.NUMBER) for name in names], "name")

    def _fitted_schema(self) -> Schema:
        if "estimator_" in vars(self) or not self.prefit:
            return super()._fitted_schema()
        self._check_parameters()
        fitted = self._prefitted()
        return self._own_schema(fitted) or Schema(importances_of(fitted, self.importance_getter, None).shape[1])

    def _choose(self) -> np.ndarray:
        if "estimator_" in vars(self):
            fitted, importances, most = self.estimator_, self._importances, self._most
        elif callable(self.max_features):
            raise NotFittedError("With `prefit=True` and a callable as `max_features`, call `fit` before `transform`.")
        else:
            fitted, most = self.estimator, self.max_features
            importances = importances_of(fitted, self.importance_getter, self._fitted_schema().n_columns)
        sizes = self._sizes(importances)
        kept = sizes >= self._threshold(fitted, sizes)
        if most is not None and self.max_features is not None:
            kept[np.argsort(-sizes, kind="stable")[most:]] = False
        return kept

    def _sizes(self, importances: np.ndarray) -> np.ndarray:
        return abs(importances[0]) if len(importances) == 1 else np.linalg.norm(importances, self.norm_order, axis=0)

    def _threshold(self, fitted: Any, sizes: np.ndarray) -> float:
        threshold = self.threshold
        if threshold is None:
            threshold = _LEAST_UNDER_L1 if _has_pure_l1(fitted) else "mean"
        if not isinstance(threshold, str):
            return float(threshold)
        if (parts := _RELATIVE.fullmatch(threshold)) is None:
            raise InputError(f"threshold must be 'mean', 'median' or the like of '1.25*mean', not {threshold!r}.")
        return float(parts[1] or 1) * float(getattr(np, parts[2])(sizes))

    def _revive(self) -> None:
        require(hasattr(self.estimator_, "fit") and (self._most is None or isinstance(self._most, Integral)))
        require(is_array(self._importances, (None, self.n_features_in_)) and len(self._importances))


def _has_pure_l1(fitted: Any) -> bool:
    """No tag says so, and SGD has an `l1_ratio` that it may not use."""
    name, ratio = type(fitted).__name__, getattr(fitted, "l1_ratio_", getattr(fitted, "l1_ratio", 0))
    is_by_ratio = name.removesuffix("CV") in ("ElasticNet", "LogisticRegression") and np.all(ratio == 1)
    return getattr(fitted, "penalty", None) == "l1" or "Lasso" in name or bool(is_by_ratio)
