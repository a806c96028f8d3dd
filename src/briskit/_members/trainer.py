"""Fitting copies of one estimator on parts of one table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from threading import get_ident
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_regressor

from briskit._errors import InputError
from briskit._members.lessons import Lesson, teach
from briskit._members.reading import Reading
from briskit._members.running import Job, run_jobs
from briskit._members.template import Template
from briskit._reuse import Memo, reusing
from briskit._sharing import sharing_of
from briskit._table import Schema
from briskit._table.subsets import told_apart


@dataclass
class Course:
    """What all lessons share. With `labels`, any `y` holds positions among those, and members are shown the labels."""

    template: Template
    reading: Reading
    X: Any
    y: np.ndarray | None  # None if each lesson brings its own
    labels: np.ndarray | None = None
    params: Mapping[str, Any] = field(default_factory=dict)  # for the members' `fit`
    n_jobs: int | None = None
    weights: np.ndarray | None = None  # rows of weight zero are in no lesson

    def __post_init__(self) -> None:
        """Only a problem of two classes, which brings its own `y`, can do with a regressor's scores."""
        member, counts_labels = self.template.estimator, self.y is not None and self.labels is not None
        if counts_labels and isinstance(member, BaseEstimator) and is_regressor(member):
            raise InputError(
                f"{self.reading.owner} counts predicted labels, and {type(member).__name__} is a regressor. Give a "
                "classifier."
            )


class Trainer:
    """For any estimator. Where its class allows, a member reuses the last one's work on a whole table, such as bins."""

    def __init__(self, course: Course) -> None:
        self.course, self.reading = course, course.reading
        self._y, self._memos = self._shown(course.y), dict[int, Memo]()  # by thread

    def fit_all(self, count: int, lesson_of: Callable[[int], Lesson | None]) -> list[Any]:
        """A member for each lesson, and None where there is none."""
        course = self.course

        def job_of(index: int) -> Job:
            return type(None) if (lesson := lesson_of(index)) is None else self._job(lesson)

        are_samples = course.y is not None  # of one problem
        return run_jobs(job_of, course.n_jobs, count, are_ours=course.template.suits_threads, are_even=are_samples)

    def fit_and_answer(self, lesson: Lesson) -> tuple[Any, np.ndarray]:
        """One member, and its predictions for all rows in the terms of `y`."""
        member, labels = self._job(lesson)(), self.course.labels
        answers = np.ravel(member.predict(self.course.X))
        return member, answers if labels is None else np.searchsorted(labels, answers)

    def _job(self, lesson: Lesson) -> Job:
        course, lesson = self.course, lesson._replace(y=self._shown(lesson.y))
        member = course.template.new(lesson.seed)
        job = partial(teach, member, lesson, course.X, self._y, course.params)
        if not course.template.suits_threads:
            return job
        is_whole = lesson.rows is lesson.draws is lesson.columns is None
        memo = self._memos.setdefault(get_ident(), {}) if is_whole and sharing_of(member) else None
        return partial(reusing(memo).run, job)

    def _shown(self, y: np.ndarray | None) -> np.ndarray | None:
        return y if y is None or self.course.labels is None else self.course.labels[y]


def narrowed(schema: Schema, positions: np.ndarray) -> Schema:
    """That of a member which sees only some columns."""
    if schema._listed is None:
        return Schema(len(positions))
    columns = [schema.columns[position] for position in positions.tolist()]
    pairs = zip(columns, told_apart([column.name for column in columns]), strict=True)
    return Schema([each if each.name == name else replace(each, name=name) for each, name in pairs], schema.match)
