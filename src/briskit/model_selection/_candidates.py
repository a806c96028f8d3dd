"""Candidates as steps, and the groups of them that are fitted together.

A candidate is a chain of steps, of which the last is the learner. Chains that begin alike form a tree, whose *nodes*
are the tables that a fold passes through. A *group* has one chain up to its learners, and those can share their work.
"""

import inspect
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from briskit._estimator import Estimator
from briskit._sharing import sharing_of

_SCALARS = frozenset({type(None), bool, int, float, str, *(np.dtype(code).type for code in "?bhiqlBHIQLefdU")})
_PLAIN_PIPELINE = {"memory": None, "transform_input": None, "verbose": False}


class Step(NamedTuple):
    name: str | None  # in the pipeline. None stands for the whole estimator.
    prototype: Any  # an unfitted estimator, or what a pipeline passes over
    changes: dict[str, Any]

    @property
    def is_passed_over(self) -> bool:
        return self.prototype is None or isinstance(self.prototype, str)

    @property
    def spares_its_input(self) -> bool:
        """Whether it is sure to leave a table as it is, so that others can be given the same one."""
        return self.is_passed_over or _spares_its_input(self.prototype, self.changes)

    def build(self) -> Any:
        return self.prototype if self.is_passed_over else fresh(self.prototype, self.changes)


class Group(NamedTuple):
    numbers: list[int]  # of its candidates
    learners: list[Step]
    prefix: tuple[Step, ...]
    nodes: tuple[int, ...]  # of the table before each step of the prefix, and after the last
    wanted_later: tuple[bool, ...]  # for each node, whether a later group sets out from it
    pipeline: Pipeline | None  # that the steps go back into
    is_pairwise: bool  # so that the columns of X are rows too

    def assembled(self, steps: Sequence[Any]) -> Any:
        """The whole estimator, from one for each step."""
        if self.pipeline is None:
            return steps[-1]
        whole = copy(self.pipeline)
        whole.steps = [(name, step) for (name, _), step in zip(whole.steps, steps, strict=True)]
        return whole

    def build(self, number: int) -> Any:
        return self.assembled([step.build() for step in (*self.prefix, self.learners[self.numbers.index(number)])])

    def with_only(self, numbers: Collection[int]) -> "Group":
        kept = [at for at, number in enumerate(self.numbers) if number in numbers]
        return self._replace(numbers=[self.numbers[at] for at in kept], learners=[self.learners[at] for at in kept])

    @property
    def can_share(self) -> bool:
        return sharing_of(self.learners[0].prototype) is not None


def _spares_its_input(estimator: Any, changes: dict[str, Any]) -> bool:
    if not _is_ours(estimator):
        return False
    parameters = vars(estimator) | changes
    others = [each for each in parameters.values() if type(each) not in _SCALARS]
    if sharing_of(estimator):  # but its members get the table too
        are_as_given = not any("__" in name for name in changes)
        return all(are_as_given and _spares_its_input(each, {}) for each in others if hasattr(each, "fit"))
    return not others and bool(parameters.get("copy", True))


def fresh(estimator: Any, changes: Mapping[str, Any]) -> Any:
    """A clone with these changes. Cloning takes longer than a small fit, so ours, if unfitted, are just copied."""
    kind: Any = type(estimator)
    if (
        _is_ours(estimator)
        and _holds_only_settings(estimator, names := _parameter_names(kind))
        and names >= changes.keys()
    ):
        state = {**vars(estimator), **changes}
        if not _SCALARS.issuperset(map(type, state.values())):
            state = {name: each if type(each) in _SCALARS else clone(each, safe=False) for name, each in state.items()}
        other = object.__new__(kind)
        other.__dict__ = state
        return other
    other = clone(estimator)
    return other.set_params(**clone(dict(changes), safe=False)) if changes else other


def _holds_only_settings(estimator: Any, parameters: frozenset[str]) -> bool:
    """Beside its parameters it may have constants, as a lasso has its `l1_ratio`."""
    state = vars(estimator)
    return all(name == name.strip("_") and type(state[name]) in _SCALARS for name in state.keys() - parameters)


def _is_ours(estimator: Any) -> bool:
    return isinstance(estimator, Estimator) and type(estimator).__module__.startswith("briskit.")


@cache
def _parameter_names(kind: type) -> frozenset[str]:
    return frozenset(inspect.signature(kind).parameters)


def plan(
    estimator: Any, candidates: Sequence[Mapping[str, Any]], *, in_steps: bool = True, shares: bool = True
) -> list[Group]:
    """The groups, in an order in which those that pass through a node follow each other."""
    planner = _Planner(estimator, in_steps and shares, shares)
    for number, parameters in enumerate(candidates):
        planner.add(number, parameters)
    groups = sorted((part for group in planner.groups.values() for part in _parts(group)), key=lambda each: each.nodes)
    later = Counter(node for group in groups for node in group.nodes)
    for at, group in enumerate(groups):
        for node in group.nodes:
            later[node] -= 1
        counts = [later[node] for node in group.nodes]
        groups[at] = group._replace(wanted_later=tuple(map(int.__gt__, counts, [*counts[1:], 0])))
    return groups


def _parts(group: Group) -> list[Group]:
    """Of a size that its learners can share at."""
    if (count := len(group.numbers)) == 1 or not (sharing := sharing_of(group.learners[0].prototype)):
        return [group]
    first = group.learners[0].build()
    try:
        size = int(min(sharing.most_together(first), count))
    except (TypeError, ValueError):  # a faulty parameter, which each fit will report
        size = 1
    runs = (slice(start, start + size) for start in range(0, count, size))
    return [group._replace(numbers=group.numbers[run], learners=group.learners[run]) for run in runs]


class _Planner:
    def __init__(self, estimator: Any, in_steps: bool, shares: bool) -> None:
        self._estimator, self._shares = estimator, shares
        self._pipeline = estimator if in_steps and _is_plain_pipeline(estimator) else None
        self._prototypes: dict[int, Any] = {}  # by the id of what the user gave, which outlives this
        self._nodes: dict[Any, int] = {}
        self._verdicts: dict[Any, bool] = {}
        self.groups: dict[Any, Group] = {}

    def add(self, number: int, parameters: Mapping[str, Any]) -> None:
        steps = self._steps(parameters) or [Step(None, self._prototype(self._estimator), dict(parameters))]
        *prefix, learner = steps
        chain = tuple(_identity(step, ()) for step in prefix)
        varying = self._varying(learner)
        key = (chain, _identity(learner, varying) if varying else number)
        if key not in self.groups:
            is_pairwise = _is_pairwise(steps[0])
            paths = [(is_pairwise, chain[:length]) for length in range(len(steps))]
            nodes = tuple(self._nodes.setdefault(path, len(self._nodes)) for path in paths)
            pipeline = None if learner.name is None else self._pipeline
            self.groups[key] = Group([], [], tuple(prefix), nodes, (), pipeline, is_pairwise)
        self.groups[key].numbers.append(number)
        self.groups[key].learners.append(learner)

    def _steps(self, parameters: Mapping[str, Any]) -> list[Step] | None:
        """None unless the pipeline can be taken apart. Left whole, it reports any fault itself."""
        if self._pipeline is None:
            return None
        given = dict(self._pipeline.steps)
        changes: dict[str, dict[str, Any]] = {name: {} for name in given}
        for key, value in parameters.items():
            name, _, inner = key.partition("__")
            if name not in given:
                return None
            if inner:
                changes[name][inner] = value
            else:
                given[name] = value
        steps: list[Step] = []
        for name, step in given.items():
            is_last = len(steps) == len(given) - 1
            if not self._suits(step, is_last) or (changes[name] and not hasattr(step, "fit")):
                return None
            steps.append(Step(name, self._prototype(step), changes[name]))
        return steps

    def _suits(self, step: Any, is_last: bool) -> bool:
        if (key := (id(step), is_last)) not in self._verdicts:
            if step is None or isinstance(step, str):
                self._verdicts[key] = not is_last and step in (None, "passthrough")
            else:
                needs = ("fit", "get_params") if is_last else ("fit", "get_params", "transform")
                self._verdicts[key] = not isinstance(step, type) and all(hasattr(step, name) for name in needs)
        return self._verdicts[key]

    def _prototype(self, given: Any) -> Any:
        if id(given) not in self._prototypes:
            self._prototypes[id(given)] = given if given is None or isinstance(given, str) else fresh(given, {})
        return self._prototypes[id(given)]

    def _varying(self, learner: Step) -> tuple[str, ...]:
        """The parameters in which it may differ from the others of its group. With a faulty one it stays alone."""
        prototype, sharing = learner.prototype, sharing_of(learner.prototype)
        if not (self._shares and sharing) or "_skl_callbacks" in vars(prototype):
            return ()
        for name in sharing.varying:
            value = learner.changes[name] if name in learner.changes else getattr(prototype, name)
            if (key := (type(prototype), name, _token(value))) not in self._verdicts:
                self._verdicts[key] = any(choice.allows(value) for choice in prototype._choices[name])
            if not self._verdicts[key]:
                return ()
        return sharing.varying


def _is_plain_pipeline(estimator: Any) -> bool:
    if type(estimator) is not Pipeline or type(estimator.steps) is not list:
        return False
    if {name: value for name, value in vars(estimator).items() if name != "steps"} != _PLAIN_PIPELINE:
        return False
    if not all(type(step) is tuple and len(step) == 2 and isinstance(step[0], str) for step in estimator.steps):
        return False
    names = {name for name, _ in estimator.steps if "__" not in name and name not in vars(estimator)}
    return len(names) == len(estimator.steps) > 0


def _is_pairwise(first: Step) -> bool:
    if first.is_passed_over:
        return False
    return get_tags(first.build() if first.changes else first.prototype).input_tags.pairwise


def _identity(step: Step, ignored: Sequence[str]) -> Any:
    changes = [(name, _token(value)) for name, value in step.changes.items() if name not in ignored]
    return step.name, id(step.prototype), frozenset(changes)


def _token(value: Any) -> Any:
    """Equal only for values that mean the same: 1 is a count, and 1.0 a share."""
    kind = type(value)
    if kind in _SCALARS:
        return kind, value
    return tuple(map(_token, value)) if kind is tuple else id(value)
