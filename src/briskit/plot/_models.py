"""The learner inside whatever holds it, and the names of the columns that reach it."""

from typing import Any

from sklearn.pipeline import Pipeline

from briskit.feature_selection import RFE
from briskit.inspection._arguments import check_fitted
from briskit.inspection._lineage import working_steps
from briskit.resampling import ResampledClassifier


def learner_of(model: Any) -> Any:
    """What stands at the end of any fitted pipelines, searches and wrappers of a single estimator."""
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


def _steps(model: Any, is_last: bool = True) -> list[Any]:
    if isinstance(model, Pipeline):
        members = working_steps(model.steps)
        return [step for member in members for step in _steps(member, is_last and member is members[-1])]
    if isinstance(model, ResampledClassifier):
        return _steps(model.estimator_)
    if isinstance(model, RFE) and is_last:  # elsewhere it only selects
        return [model, *_steps(model.estimator_)]
    inner = getattr(model, "best_estimator_", getattr(model, "regressor_", None))
    return [model] if inner is None else _steps(inner, is_last)
