"""Fitted members that answer for the same rows. Sums run through them in order, so threads change no bit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from operator import is_
from typing import Any

import numpy as np
from sklearn import config_context, get_config

from briskit._engines.moments.products import NotFiniteError
from briskit._engines.moments.projection import project
from briskit._members.answers import class_columns, score
from briskit._members.lessons import columns_of
from briskit._members.reading import Reading
from briskit._members.template import is_ours, is_simple
from briskit._runtime import capped, count_threads, run_tasks
from briskit._table import Schema, count_rows, take_rows
from briskit._table.quantities import read_matrix, refuse_non_finite
from briskit.linear_model._base import LinearClassifier

Finish = Callable[[np.ndarray], np.ndarray]
Positions = Sequence[np.ndarray] | None

_ROWS_WORTH_THREADS = 2000
_SCORES_AT_ONCE = 1 << 19


class Jury:
    """For any members. Each sees only its `columns`, if there are such."""

    def __init__(self, members: Sequence[Any], columns: Positions, reading: Reading) -> None:
        self.members, self.columns, self.reading = list(members), None if columns is None else list(columns), reading

    def stands_for(self, members: Sequence[Any], columns: Positions) -> bool:
        return are_same(self.members, members) and (columns is None or are_same(self.columns or (), columns))

    def table(self, X: Any) -> Any:
        return self.reading.table(X, is_strict=self.columns is not None, likes_arrays=self._likes_arrays)

    def each(self, X: Any, answer: Callable[[Any, Any], Any], n_jobs: int | None = None) -> Iterator[Any]:
        """`answer(member, table)` for each member. Ours use threads by themselves, and others only with `n_jobs`."""
        table, count = self.table(X), len(self.members)

        def ask(index: int) -> Any:
            with capped(n_jobs):
                return answer(self._juror(index), columns_of(table, self.columns[index] if self.columns else None))

        if not n_jobs or self._are_ours or count_rows(table) < _ROWS_WORTH_THREADS:
            return map(ask, range(count))
        return _in_waves(ask, count, count_threads(n_jobs))

    def mean(self, X: Any, method: str, n_classes: int, n_jobs: int | None, **params: Any) -> np.ndarray:
        """Of predictions, or of answers with a column for each class."""
        answers = self.each(X, partial(class_columns, n_classes=n_classes, method=method, **params), n_jobs)
        total = np.array(next(answers), np.float64)
        for answer in answers:
            total += answer
        return total / len(self.members)

    def mean_of_unseen(
        self, X: Any, method: str, n_classes: int, unseen_rows: Callable[[int], np.ndarray], n_jobs: int | None
    ) -> np.ndarray:
        """`mean` as (rows, channels), each row over only the members that did not see it; NaN if all did."""
        table, counts = self.table(X), np.zeros((count_rows(X), 1))
        totals = np.zeros((len(counts), max(1, n_classes)))
        for index in range(len(self.members)):
            if len(rows := unseen_rows(index)):
                part = columns_of(take_rows(table, rows), self.columns[index] if self.columns else None)
                with capped(n_jobs):
                    answers = class_columns(self._juror(index), part, n_classes, method).reshape(len(rows), -1)
                totals = totals if counts.any() else np.zeros((len(counts), answers.shape[1]))
                totals[rows] += answers
                counts[rows] += 1
        return np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0)

    def choices(self, X: Any, labels: np.ndarray) -> Iterator[np.ndarray]:
        """The position among `labels` of each member's prediction."""
        return self.each(X, lambda member, table: np.searchsorted(labels, np.ravel(member.predict(table))))

    def votes(self, X: Any, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weight of the members that predict each label, as (rows, labels)."""
        *_, votes = running_votes(self.choices(X, labels), len(labels), weights)
        return votes

    def scores(self, X: Any, method: str, n_jobs: int | None, finish: Finish = np.asarray) -> np.ndarray:
        """Each member's `score` as (rows, members), after a `finish` that treats each row by itself."""
        if method == "decision_function" and self._are_linear:
            with capped(n_jobs):
                return self._linear_scores(X, finish)
        return finish(np.stack(list(self.each(X, partial(score, method=method), n_jobs)), axis=1, dtype=np.float64))

    def _juror(self, index: int) -> Any:
        """The member, as it answers for what `table` gives."""
        return self.members[index]

    def _linear_scores(self, X: Any, finish: Finish) -> np.ndarray:
        """One product for all. The coefficients are gathered afresh, since a user may edit them."""
        schema, owner = self.members[0]._schema, self.reading.owner
        matrix = read_matrix(X, schema, owner)
        coefficients = [member.coef_ for member in self.members]
        if any(type(each) is not np.ndarray or each.shape != (1, schema.n_columns) for each in coefficients):
            coefficients = [member._coefficients(schema.n_columns)[0] for member in self.members]
        factors = np.concatenate(coefficients, dtype=np.float64)
        offsets = np.concatenate([member.intercept_ for member in self.members], axis=None, dtype=np.float64)
        try:
            return self._by_blocks(matrix, lambda block: finish(project(block, factors, offsets)), n_threads=1)
        except NotFiniteError:
            refuse_non_finite(matrix, schema, owner)
            raise

    def _by_blocks(self, matrix: Any, answer: Callable[[Any], np.ndarray], n_threads: int) -> np.ndarray:
        """So that the scores of many members are never all in memory."""
        n_rows = matrix.shape[0]
        n_blocks = min(n_rows, n_threads * -(-n_rows * len(self.members) // (_SCORES_AT_ONCE * n_threads)))
        if n_blocks == 1:
            return answer(matrix)
        bounds = np.arange(n_blocks + 1) * n_rows // n_blocks
        return np.concatenate(run_tasks(lambda at, _: answer(matrix[bounds[at] : bounds[at + 1]]), n_blocks, n_threads))

    @cached_property
    def are_simple(self) -> bool:
        return all(map(is_simple, self.members))

    @cached_property
    def _are_ours(self) -> bool:
        return all(map(is_ours, self.members))

    @cached_property
    def _likes_arrays(self) -> bool:
        """Whether a frame of plain numbers may be read once for all: each member takes its columns in that order."""

        def agrees(index: int, whole: Schema) -> bool:
            own = vars(self.members[index]).get("_schema")
            if own is None or not own._all_numbers:
                return False
            return own.n_columns == len(self.columns[index]) if self.columns else own._names == whole._names

        schema = self.reading.schema
        if schema is None or schema.names is None or not self.are_simple:
            return False
        return all(agrees(index, schema) for index in range(len(self.members)))

    @cached_property
    def _are_linear(self) -> bool:
        def is_linear(member: Any) -> bool:
            decides = getattr(type(member), "decision_function", None) is LinearClassifier.decision_function
            return decides and is_ours(member) and "_schema" in vars(member) and len(member.classes_) == 2

        return self.columns is None and all(map(is_linear, self.members)) and have_one_schema(self.members)


def have_one_schema(members: Sequence[Any]) -> bool:
    def essence(schema: Any) -> Any:
        return schema._listed, schema.n_columns, schema.match  # `==` would list a sparse matrix's million columns

    first = members[0]._schema
    return all(member._schema is first or essence(member._schema) == essence(first) for member in members)


def running_votes(choices: Iterable[np.ndarray], n_labels: int, weights: Iterable[float]) -> Iterator[np.ndarray]:
    """The votes after each member, always in the same array."""
    for index, (chosen, weight) in enumerate(zip(choices, weights, strict=False)):
        if not index:
            votes, starts = np.zeros((len(chosen), n_labels)), np.arange(len(chosen)) * n_labels
        votes.ravel()[starts + chosen] += weight
        yield votes


def _in_waves(ask: Callable[[int], Any], count: int, n_threads: int) -> Iterator[Any]:
    config, step = get_config(), 4 * n_threads

    def ask_as_configured(first: int, offset: int, _: int) -> Any:
        with config_context(**config):
            return ask(first + offset)

    for first in range(0, count, step):
        yield from run_tasks(partial(ask_as_configured, first), min(step, count - first), n_threads)


def are_same(some: Sequence[Any], others: Sequence[Any]) -> bool:
    return len(some) == len(others) and all(map(is_, some, others))
