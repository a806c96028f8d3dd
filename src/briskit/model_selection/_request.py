"""From the arguments of a public call to its outcomes."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from briskit._parameters import CV, Choice, check_choices, instance_of, one_of
from briskit.model_selection._candidates import Group, plan
from briskit.model_selection._folds import Fold, by_rows, make_folds
from briskit.model_selection._progress import Progress
from briskit.model_selection._record import Record
from briskit.model_selection._routing import Routed, route
from briskit.model_selection._schedule import WORKERS, Workers, run_units, units_of
from briskit.model_selection._scoring import Scoring
from briskit.model_selection._units import Job, Outcome

CHOICES: Mapping[str, Sequence[Choice]] = {
    "estimator": (Choice("an estimator", lambda value: hasattr(value, "fit") and not isinstance(value, type)),),
    "cv": CV,
    "error_score": (instance_of("a number", float, Real), one_of("raise")),
    **WORKERS,
}


def check_arguments(owner: str, arguments: Mapping[str, Any], **more: Sequence[Choice]) -> None:
    choices = {name: each for name, each in CHOICES.items() if name in arguments} | more
    check_choices(choices, arguments.__getitem__, owner)


def job_for(X: Any, y: Any, scoring: Scoring | None, routed: Routed, error_score: Any, **options: Any) -> Job:
    return Job(X, y, scoring, routed.fit, routed.score, is_strict=isinstance(error_score, str), **options)


def groups_for(
    estimator: Any, candidates: Sequence[Mapping[str, Any]], routed: Routed, shares: bool = True
) -> list[Group]:
    return plan(estimator, candidates, in_steps=routed.reach_steps_of(estimator), shares=shares)


class Request:
    """A call of one of the functions, whose `arguments` have been checked. `method` is what fits the estimator."""

    def __init__(self, owner: str, arguments: Mapping[str, Any], method: str = "fit") -> None:
        self._arguments, self.estimator = arguments, arguments["estimator"]
        self.X, self.y = by_rows(arguments["X"], arguments["y"])
        self.scoring = Scoring(self.estimator, arguments["scoring"]) if "scoring" in arguments else None
        cv, params = arguments["cv"], arguments["params"] or {}
        self.routed = route(owner, self.estimator, cv, self.scoring, params, arguments["groups"], method)
        self.folds: list[Fold] = make_folds(cv, self.estimator, self.X, self.y, **self.routed.split)

    def outcomes(self, candidates: Sequence[Mapping[str, Any]] = ({},), **options: Any) -> list[Outcome]:
        """Candidate after candidate, each on every fold. The `options` are those of a `Job`."""
        arguments, record = self._arguments, Record(len(candidates), len(self.folds))
        job = job_for(self.X, self.y, self.scoring, self.routed, arguments.get("error_score", "raise"), **options)
        units = units_of(groups_for(self.estimator, candidates, self.routed), self.folds, record)
        with Progress(record, candidates, arguments["verbose"]) as progress:
            run_units(job, units, record, Workers(arguments["n_jobs"], arguments["pre_dispatch"]), progress)
        return record.outcomes()
