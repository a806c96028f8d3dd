"""The learner inside whatever holds it, and the names of the columns that reach it."""

from typing import Any

from sklearn.pipeline import Pipeline

from briskit.inspection._arguments import check_fitted
from briskit.inspection._lineage import working_steps


def learner_of(model: Any) -> Any:
    """What stands at the end of any fitted pipelines, searches and transformations of the target."""
    check_fitted(model)
    return _steps(model)[-1]


def input_names(model: Any) -> Any:
    """None if nobody knows them."""
    *transformers, learner = _steps(model)
    names = None
    for step in transformers:
        try:
            names = step.get_feature_names_out(getattr(step, "feature_names_in_", names))
        except AttributeError:  # it does not name its output, but the next step may have seen a frame
            names = None
    return getattr(learner, "feature_names_in_", names)


def _steps(model: Any) -> list[Any]:
    if isinstance(model, Pipeline):
        return [step for member in working_steps(model.steps) for step in _steps(member)]
    inner = getattr(model, "best_estimator_", getattr(model, "regressor_", None))
    return [model] if inner is None else _steps(inner)
