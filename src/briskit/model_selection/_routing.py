"""Which of a call's keywords go to the estimator, which to the splitter, and which to each scorer."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from briskit._errors import InputError
from briskit.model_selection._scoring import Keywords, Scoring


class Routed(NamedTuple):
    fit: dict[str, Any]
    split: dict[str, Any]
    score: Keywords
    is_by_request: bool = False

    def reach_steps_of(self, estimator: Any) -> bool:
        """Whether a pipeline's steps can be given their keywords without asking the pipeline."""
        if self.is_by_request:
            return not (self.fit or self.score)
        names = [step[0] for step in getattr(estimator, "steps", ())] if self.fit else []
        return all("__" in key and key.partition("__")[0] in names for key in self.fit)


def is_routing_enabled() -> bool:
    return get_config()["enable_metadata_routing"]


def router_for(owner: Any, estimator: Any, cv: Any, scoring: Scoring | None, method: str = "fit") -> MetadataRouter:
    """`method` is the estimator's."""
    router = MetadataRouter(owner=owner)
    router.add(estimator=estimator, method_mapping=MethodMapping().add(caller="fit", callee=method))
    router.add(splitter=cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
    to_score = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
    for name, scorer in scoring.scorers.items() if scoring else ():
        router.add(method_mapping=to_score, **{_key_of(name): scorer})
    return router


def for_scorers(routed: Any, scoring: Scoring | None) -> Keywords:
    """From what `process_routing` returns."""
    found = {name: dict(routed[_key_of(name)]["score"]) for name in (scoring.given if scoring else ())}
    return {name: keywords for name, keywords in found.items() if keywords}


def route(
    owner: Any,
    estimator: Any,
    cv: Any,
    scoring: Scoring | None,
    params: Mapping[str, Any],
    groups: Any = None,
    method: str = "fit",
) -> Routed:
    """Without scikit-learn's metadata routing, all `params` are the estimator's."""
    if not is_routing_enabled():
        return Routed(dict(params), {"groups": groups}, {})
    if groups is not None:
        raise InputError("`groups` can only be passed if metadata routing is not enabled. Put it into params instead.")
    if not params:
        return Routed({}, {}, {}, is_by_request=True)
    routed = process_routing(router_for(owner, estimator, cv, scoring, method), "fit", **params)
    fit, split = dict(routed["estimator"][method]), dict(routed["splitter"]["split"])
    return Routed(fit, split, for_scorers(routed, scoring), is_by_request=True)


def weighing_scores(routed: Routed, scoring: Scoring) -> Routed:
    """A search, unlike the functions, also hands its `sample_weight` to the scorers."""
    if routed.is_by_request or (weights := routed.fit.get("sample_weight")) is None:
        return routed
    names = [name for name in scoring.given if scoring.takes_weights(name)]
    for name in scoring.given.keys() - set(names):
        message = f"The scorer {scoring.scorers[name]} does not support sample_weight, so its scores are not weighted."
        warnings.warn(message, stacklevel=4)
    return routed._replace(score={name: {"sample_weight": weights} for name in names})


def _key_of(name: str) -> str:
    return f"scorer_{name}" if name else "scorer"
