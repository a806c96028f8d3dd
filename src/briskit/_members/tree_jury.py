"""Members that are our own trees: the table is read once and, for CART, the engine answers for all in one pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from briskit._engines.ensembles.joining import by_channel, node_values, on_all_columns, side_by_side, voting
from briskit._engines.trees import out_of_bag
from briskit._engines.trees.prediction import Predictor
from briskit._members.jury import Finish, Jury, Positions, are_same, have_one_schema
from briskit._members.multiway_trainer import MULTIWAYS
from briskit._members.reading import Reading
from briskit._members.template import altered, is_ours
from briskit._members.tree_trainer import CARTS
from briskit._runtime import count_threads
from briskit._table import Matrix, Schema
from briskit._table.tables import dense_table
from briskit.tree._base import TreeModel

_SCORES_WORTH_THREADS = 100_000
_TREES_OF_A_STAGE = 64


def jury_of(members: Sequence[Any], columns: Positions, reading: Reading) -> Jury:
    """The fastest that gives the same answers."""
    if not all(
        isinstance(each, (TreeModel, *MULTIWAYS)) and is_ours(each) and "_schema" in vars(each) for each in members
    ):
        return Jury(members, columns, reading)
    if columns is None:
        schema = members[0]._schema if have_one_schema(members) else None
    else:
        schema = reading.schema
        schema = schema if schema and all(map(partial(_reads_alike, schema=schema), members, columns)) else None
    if schema is None:
        return Jury(members, columns, reading)
    are_carts = all(type(member) in CARTS for member in members)
    are_alike = are_carts and len({(member.n_outputs_, member.tree_._n_classes) for member in members}) == 1
    return (TreeJury if are_alike else EncodingJury)(members, columns, reading, schema)


def _reads_alike(member: Any, positions: np.ndarray, schema: Schema) -> bool:
    own = member._schema
    if own.n_columns != len(positions) or own._listed is schema._listed is None:
        return bool(own.n_columns == len(positions))
    pairs = zip(own.columns, map(schema.columns.__getitem__, positions.tolist()), strict=True)
    return all(column is other or replace(column, name=other.name) == other for column, other in pairs)


class EncodingJury(Jury):
    """For trees and forests of any kind that all read a table by the same `schema`."""

    def __init__(self, members: Sequence[Any], columns: Positions, reading: Reading, schema: Schema) -> None:
        super().__init__(members, columns, reading)
        self._schema, self._schemas = schema, [member._schema for member in members]
        self._takes_sparse = not any(isinstance(member, MULTIWAYS) for member in members)

    def stands_for(self, members: Sequence[Any], columns: Positions) -> bool:
        """A member may have been fitted again."""
        return super().stands_for(members, columns) and are_same([each._schema for each in members], self._schemas)

    def table(self, X: Any) -> Matrix:
        owner = self.reading.owner
        return self._schema.encode(X if self._takes_sparse or type(X) is np.ndarray else dense_table(X, owner), owner)

    def _juror(self, index: int) -> Any:
        return altered(self.members[index], _encode=lambda matrix: matrix)


class TreeJury(EncodingJury):
    """For CART trees with the same classes."""

    def __init__(self, members: Sequence[Any], columns: Positions, reading: Reading, schema: Schema) -> None:
        super().__init__(members, columns, reading, schema)
        self._structures = [member.tree_ for member in members]
        self._n_classes = sum(members[0].tree_._n_classes)
        self._trees = [structure._tree for structure in self._structures]
        if columns is not None:
            self._trees = list(map(on_all_columns, self._trees, columns))
        self._ballot: tuple[bytes, Predictor] | None = None

    def stands_for(self, members: Sequence[Any], columns: Positions) -> bool:
        """A member may have been pruned since, or fitted again."""
        return Jury.stands_for(self, members, columns) and [member.tree_ for member in members] == self._structures

    def mean(self, X: Any, method: str, n_classes: int, n_jobs: int | None, **params: Any) -> np.ndarray:
        if not self._adds_leaves(method, n_classes) or params:
            return super().mean(X, method, n_classes, n_jobs, **params)
        totals = self._adder.sums(self.table(X), np.zeros(self._trees[0].n_channels), n_jobs)
        totals /= len(self._trees)
        return totals if n_classes or totals.shape[1] > 1 else totals[:, 0]

    def mean_of_unseen(
        self, X: Any, method: str, n_classes: int, unseen_rows: Callable[[int], np.ndarray], n_jobs: int | None
    ) -> np.ndarray:
        if not self._adds_leaves(method, n_classes):
            return super().mean_of_unseen(X, method, n_classes, unseen_rows, n_jobs)
        return out_of_bag.mean_values(self._trees, self.table(X), unseen_rows, count_threads(n_jobs))

    def choices(self, X: Any, labels: np.ndarray) -> Iterator[np.ndarray]:
        matrix = self.table(X)
        for first in range(0, len(self._trees), _TREES_OF_A_STAGE):
            trees = self._trees[first : first + _TREES_OF_A_STAGE]
            for member, tree, leaves in zip(
                self.members[first:], trees, Predictor(trees).leaves(matrix, None).T, strict=False
            ):
                yield np.searchsorted(labels, member.classes_)[node_values(tree).argmax(axis=1)].take(leaves)

    def votes(self, X: Any, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        ballot, key = self._ballot, weights.tobytes()
        if ballot is None or ballot[0] != key:
            trees = [
                voting(tree, np.searchsorted(labels, member.classes_), len(labels), weight)
                for member, tree, weight in zip(self.members, self._trees, weights.tolist(), strict=False)
            ]
            self._ballot = ballot = key, Predictor(by_channel(trees))
        return ballot[1].sums(self.table(X), np.zeros(len(labels)), None)

    def scores(self, X: Any, method: str, n_jobs: int | None, finish: Finish = np.asarray) -> np.ndarray:
        if not self._adds_leaves(method, 2 * (method == "predict_proba")) or self.members[0].n_outputs_ > 1:
            return super().scores(X, method, n_jobs, finish)
        matrix, start, predictor = self.table(X), np.zeros(len(self._trees)), self._side_by_side
        n_threads = count_threads(n_jobs) if matrix.shape[0] * len(start) > _SCORES_WORTH_THREADS else 1
        return self._by_blocks(matrix, lambda block: finish(predictor.sums(block, start, 1)), n_threads)

    def _adds_leaves(self, method: str, n_classes: int) -> bool:
        return n_classes == self._n_classes and method == ("predict_proba" if n_classes else "predict")

    @cached_property
    def _adder(self) -> Predictor:
        return Predictor(by_channel(self._trees))

    @cached_property
    def _side_by_side(self) -> Predictor:
        return Predictor(side_by_side(self._trees))
