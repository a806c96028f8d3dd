"""For an estimator that wraps a single other one, its `estimator`."""

from collections.abc import Callable, Mapping
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import process_routing

from briskit._members.composite import is_routing


def takes_what(estimator: Any, tags: Tags) -> Tags:
    """`tags`, for the kinds of input that the estimator takes. Nobody may have checked that it is one."""
    if isinstance(estimator, BaseEstimator):
        for name in ("sparse", "allow_nan", "positive_only"):
            setattr(tags.input_tags, name, getattr(get_tags(estimator).input_tags, name))
    return tags


def estimator_has(method: str) -> Callable[[Any], bool]:
    """For `available_if`, which gives the estimator's own AttributeError as the cause of the wrapper's."""
    return lambda wrapper: bool(getattr(vars(wrapper).get("estimator_", wrapper.estimator), method))


def routed_to_estimator(wrapper: Any, method: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for its method of the same name: without metadata routing, all of them."""
    return dict(process_routing(wrapper, method, **params)["estimator"][method] if params and is_routing() else params)
