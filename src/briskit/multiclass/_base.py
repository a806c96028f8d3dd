"""What the three reductions share: a copy of one estimator for each of several two-class problems."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter

from briskit._members.answers import Constant, scoring_method
from briskit._members.composite import Composite
from briskit._members.jury import Finish
from briskit._members.lessons import Lesson, teach
from briskit._members.reading import Reading, learn_reading
from briskit._members.running import Job, run_jobs
from briskit._members.template import Template, having
from briskit._members.trainer import Course
from briskit._members.tree_trainer import trainer_for
from briskit._parameters import N_JOBS, Choice
from briskit._table import count_rows, row_weights
from briskit._table_estimator import are_positions, require

# A problem's rows, or None for all; and for each of those 1 if it is positive, else 0.
Problem = tuple[np.ndarray | None, np.ndarray]

_ZERO_AND_ONE = np.arange(2)


@dataclass(eq=False, repr=False)
class Reduction(ClassifierMixin, Composite):
    estimator: Any
    _: KW_ONLY
    n_jobs: int | None = None

    _takes_constants: ClassVar[bool] = True
    _unwraps_frames: ClassVar[bool] = False
    _saved: ClassVar[tuple[str, ...]] = ("classes_", "_rows_of_members")
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {"estimator": (having("fit"),), "n_jobs": N_JOBS}

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self.classes_)

    def get_metadata_routing(self) -> MetadataRouter:
        """What a fit is given goes to the members, if they request it."""
        return self._router({"estimator": self.estimator}, {"fit": "fit", "partial_fit": "partial_fit"})

    def _unfitted_members(self) -> list[Any]:
        return [self.estimator]

    def _columns_of_members(self) -> list[np.ndarray] | None:
        return self._rows_of_members

    def _begin(self, X: Any, method: str, params: dict[str, Any]) -> Course:
        template = Template(self.estimator, keeps_seeds=True)
        reading, X = learn_reading(X, self._name, unwrapping_for=template if self._unwraps_frames else None)
        params = self._routed(method, params, "estimator", ["sample_weight"])
        weights = row_weights(params.get("sample_weight"), count_rows(X))
        params |= {} if weights is None else {"sample_weight": weights}
        return Course(template, reading, X, None, _ZERO_AND_ONE, params, self.n_jobs, weights)

    def _solve(self, course: Course, count: int, problem_of: Callable[[int], Problem]) -> tuple[list[Any], Reading]:
        """A member for each problem. One in which all rows with weight are on one side gets a `Constant`."""
        is_pairwise, constants = get_tags(self).input_tags.pairwise, {}
        seeds = course.template.global_seeds(count)
        seen: list[Any] = [None] * count  # with a kernel as `X`, a member's columns are its rows

        def lesson_of(index: int) -> Lesson | None:
            rows, y = problem_of(index)
            if is_pairwise:
                seen[index] = np.arange(len(y)) if rows is None else rows
            counted = y if course.weights is None else y[course.weights[slice(None) if rows is None else rows] > 0]
            if (n_positive := np.count_nonzero(counted)) in (0, len(counted)):
                constants[index] = Constant(int(n_positive > 0))
                return None
            return Lesson(seeds[index], rows, columns=rows if is_pairwise else None, y=y)

        trainer = trainer_for(course)
        members = [constants.get(at, member) for at, member in enumerate(trainer.fit_all(count, lesson_of))]
        self._rows_of_members = seen if is_pairwise else None
        return members, trainer.reading

    def _continue(
        self, X: Any, y: Any, classes: Any, params: dict[str, Any], problems_of: Callable[[np.ndarray, int], Any]
    ) -> None:
        """`partial_fit`. From the codes and the number of classes, `problems_of` makes what `_solve` takes."""
        self._check_parameters()
        classes, members = self._classes_of_batches(classes), vars(self).get("estimators_")
        course = self._begin(X if members is None else self._reading.table(X), "partial_fit", params)
        _, codes = self._read_classes(y, count_rows(course.X), classes)
        count, problem_of = problems_of(codes, len(classes))
        reading = course.reading if members is None else self._reading
        pairs = zip(members or [Constant(0)] * count, course.template.global_seeds(count), strict=True)
        members = [course.template.new(seed) if type(each) is Constant else each for each, seed in pairs]
        keywords = {**course.params, "classes": _ZERO_AND_ONE}

        def job_of(index: int) -> Job:
            rows, y = problem_of(index)
            if not len(y):
                return partial(members.__getitem__, index)
            lesson = Lesson(rows=rows, y=y.astype(np.intp))
            return partial(teach, members[index], lesson, course.X, None, keywords, "partial_fit")

        fitted = run_jobs(job_of, self.n_jobs, count, are_ours=course.template.suits_threads)
        self.classes_, self._rows_of_members = classes, None
        self._adopt_members(fitted, reading)

    def _scores(self, X: Any, finish: Finish = np.asarray, method: str = "") -> np.ndarray:
        """How sure each member is of its positive side, as (rows, members), and then `finish`."""
        return self._jury().scores(X, method or self._scoring_method(), self.n_jobs, finish)

    def _scoring_method(self) -> str:
        members = vars(self).get("estimators_", ())
        return scoring_method(next((each for each in members if type(each) is not Constant), self.estimator))

    def _threshold(self) -> float:
        """The score of a member that is undecided."""
        return 0.0 if self._scoring_method() == "decision_function" else 0.5

    def _check_members(self, count: int) -> None:
        """Of a state from a file."""
        require(len(self.estimators_) == count)
        for member in self.estimators_:
            require(type(member) is Constant or is_regressor(member) or np.shape(member.classes_) == (2,))
            require(hasattr(member, self._scoring_method()))
        if (rows := self._rows_of_members) is not None:
            require(len(rows) == count and all(are_positions(each, self.n_features_in_) for each in rows))
