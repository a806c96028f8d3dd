"""Why each row got its prediction."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from briskit._errors import InputError
from briskit._table.tables import as_frame
from briskit.inspection._arguments import check_fitted
from briskit.inspection._lineage import sources_through, working_steps
from briskit.inspection._linear import linear_contributions
from briskit.inspection._views import Contributions, view_of
from briskit.linear_model._base import LinearModel
from briskit.resampling import ResampledClassifier


def contributions(model: Any, X: Any) -> Contributions:
    """How much each column moves each row's prediction away from the mean prediction.

    These are exact Shapley values in the game of path-dependent TreeSHAP (Lundberg et al., 2020, "From local
    explanations to global understanding with explainable AI for trees"): where a column is unknown, a row goes both
    ways at each split on it, as the training weight did. For a linear model it takes its training mean instead.

    Parameters
    ----------
    model : fitted estimator
        A CART tree, forest, booster, linear model or Auto estimator of briskit's. Or a search over one, or a pipeline
        that ends in one and makes each of its columns from a single column of `X`.
    X : frame, array or sparse matrix
        Whatever `model.predict` takes.

    Returns
    -------
    Contributions
        Its `baseline + values.sum(axis=1)` is `predict_proba` for a tree or forest classifier, `decision_function` for
        any other classifier, and `predict` for a regressor (its logarithm under a booster's Poisson or gamma loss).

    Examples
    --------
    >>> import polars as pl
    >>> from briskit.tree import DecisionTreeRegressor
    >>> flats = pl.DataFrame({"town": ["Ayr", "Ayr", "Bath", "Bath"], "rooms": [1, 3, 1, 3]})
    >>> model = DecisionTreeRegressor().fit(flats, [500, 700, 1100, 1300])
    >>> why = contributions(model, flats[2])
    >>> why.baseline, why.columns, why.values.round().tolist()
    (900.0, ['town', 'rooms'], [[300.0, -100.0]])
    """
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise InputError(f"contributions takes a fitted model and then a table, but got {type(model).__name__} first.")
    check_fitted(model)
    # Each family of models has a branch here.
    if view := view_of(model):
        return view.contributions(X)
    if isinstance(model, LinearModel):
        return linear_contributions(model, X)
    if isinstance(model, Pipeline):
        return _through_pipeline(model, X)
    if isinstance(model, ResampledClassifier):
        if model.prior_factors_ is not None:
            raise InputError(
                "With correct_priors=True the probabilities are no sum over the columns. "
                "contributions(model.estimator_, X) explains them as they are before that correction."
            )
        return contributions(model.estimator_, X)
    if hasattr(model, "best_estimator_"):
        return contributions(model.best_estimator_, X)
    if hasattr(model, "cv_results_"):
        raise InputError(f"This {type(model).__name__} kept no best model to explain. Fit it with refit=True.")
    package = type(model).__module__.partition(".")[0]
    raise InputError(
        f"contributions explains briskit's own CART trees, forests, boosters and linear models, not {package}'s "
        f"{type(model).__name__}. permutation_importance and partial_dependence take any model."
    )


def _through_pipeline(pipeline: Pipeline, X: Any) -> Contributions:
    """A column of `X` gets the sum over the columns that are made from it."""
    steps = working_steps(pipeline.steps[:-1])
    sources, table = sources_through(steps), X
    for step in steps:
        table = step.transform(table)
    inner = contributions(pipeline.steps[-1][1], table)
    if sources is None:
        return inner
    names = getattr(steps[0], "feature_names_in_", None)
    if names is None:
        frame = as_frame(X)
        names = frame.names if frame else [f"x{position}" for position in range(steps[0].n_features_in_)]

    def by_source(values: np.ndarray) -> np.ndarray:
        summed = np.zeros((len(values), len(names), *values.shape[2:]))
        for column, source in enumerate(sources):
            summed[:, source] += values[:, column]
        return summed

    values = list(map(by_source, inner.values)) if isinstance(inner.values, list) else by_source(inner.values)
    return replace(inner, values=values, columns=list(names))
