"""Growing members that are ID3 or C4.5 trees, on a table that is read once."""

from functools import partial
from typing import Any

import numpy as np

from briskit._engines.trees.recipe import Targets
from briskit._members.lessons import Lesson
from briskit._members.running import Job
from briskit._members.trainer import Course, Trainer, narrowed
from briskit._table import class_weights_by_row, count_rows, take_columns, take_rows
from briskit.tree import C45Classifier, ID3Classifier
from briskit.tree._multiway import read_categories

MULTIWAYS = (ID3Classifier, C45Classifier)


class MultiwayTrainer(Trainer):
    """Each member is what its own `fit` would make of its lesson, except that it knows all the table's categories."""

    def __init__(self, course: Course) -> None:
        self.course = course
        codes = np.zeros(count_rows(course.X), np.int32) if course.y is None else course.y
        weights = course.params.get("sample_weight", course.weights)
        examples = read_categories(course.reading.owner, course.X, codes, weights, None, None)
        self._examples = examples._replace(targets=Targets(codes[:, None]), classes=[np.asarray(course.labels)])
        self.reading = course.reading._replace(schema=examples.schema)

    def fit_and_answer(self, lesson: Lesson) -> tuple[Any, np.ndarray]:
        member = self._fit(lesson)
        return member, member._predictor.winners(self._examples.X)

    def _job(self, lesson: Lesson) -> Job:
        return partial(self._fit, lesson)

    def _fit(self, lesson: Lesson) -> Any:
        member, (schema, X, targets, classes, weights) = self.course.template.new(), self._examples
        weights, codes = weights if lesson.weights is None else lesson.weights.astype(np.float64), targets.y
        if (rows := lesson.listed_rows()) is not None:
            X, codes, weights = take_rows(X, rows), codes[rows], None if weights is None else weights[rows]
        if lesson.columns is not None:
            schema, X = narrowed(schema, lesson.columns), take_columns(X, lesson.columns)
        codes = (codes if lesson.y is None else lesson.y[:, None]).astype(np.int32)
        weights = class_weights_by_row(member.class_weight, classes, codes, weights)
        targets = Targets(codes, (len(classes[0]),))
        return member._grow(self._examples._replace(schema=schema, X=X, targets=targets, weights=weights))
