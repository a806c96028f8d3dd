"""From what was read to the learners' columns: the used ones, then the parts of dates, then those made of texts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from briskit._table import Kind
from briskit._table.calendar import DATE_PARTS, with_date_parts
from briskit._table.features import Features, Readout
from briskit.preprocessing._outcomes import class_outcomes, count_class_outcomes, standardized
from briskit.workflows._examples import Examples
from briskit.workflows._splits import split_rows
from briskit.workflows._words import Wording

_MOST_WORDS = 24  # with columns of their own, over all texts
_ROWS_FOR_A_WORD = 100
_MOST_SCORES = 32
_N_FOLDS = 5


@dataclass(frozen=True)
class Expansion:
    """It has a wording for each column of free text."""

    features: Features
    wordings: list[Wording]

    @cached_property
    def sources(self) -> np.ndarray:
        """For each of the learners' columns, the used column that it is made from."""
        kinds = self.features.by_kind
        counts = [len(DATE_PARTS)] * len(kinds[Kind.DATE]) + [wording.width for wording in self.wordings]
        made = np.repeat(np.array(kinds[Kind.DATE] + kinds[Kind.TEXT], np.intp), counts)
        return np.append(np.arange(self.features.used.n_columns), made)

    @property
    def adds_columns(self) -> bool:
        return len(self.sources) > self.features.used.n_columns

    def apply(self, readout: Readout) -> Any:
        pairs = zip(self.wordings, readout.texts.values(), strict=True)
        return self.join(readout.matrix, [wording.columns(texts) for wording, texts in pairs])

    def join(self, matrix: np.ndarray, of_texts: list[np.ndarray]) -> Any:
        """A matrix, or a typed frame where that is needed to tell categories from numbers."""
        used = self.features.used
        if self.adds_columns:
            matrix = np.hstack([with_date_parts(matrix, self.features.by_kind[Kind.DATE]), *of_texts])
        if not used.n_levels.any():
            return matrix
        import polars as pl

        columns = [pl.Series(values, nan_to_null=True) for values in matrix.T]
        for at, column in enumerate(used.columns):
            if column.levels:
                columns[at] = pl.Series(column.levels, dtype=pl.Enum(column.levels)).gather(columns[at].cast(pl.UInt32))
        return pl.DataFrame(dict(zip(self._names, columns, strict=True)))

    @cached_property
    def _names(self) -> list[str]:
        """Those of added columns are longer than any of the user's, and so differ from them."""
        names = self.features.used._names
        stem = max(names, key=len)
        return names + [f"{stem}+{at}" for at in range(len(names), len(self.sources))]

    def to_state(self) -> list[Any]:
        return [wording.to_state() for wording in self.wordings]

    @classmethod
    def from_state(cls, features: Features, state: list[Any]) -> Self:
        wordings = list(map(Wording.from_state, state))
        if len(wordings) != len(features.by_kind[Kind.TEXT]):
            raise ValueError("the vocabularies do not fit the columns")
        if any(each.n_words > _MOST_WORDS or each.slopes.shape[1] > _MOST_SCORES for each in wordings):
            raise ValueError("a text makes too many columns")
        return cls(features, wordings)


class Expander:
    """Learns an expansion from any part of one table. All have the same `width`, so one setting suits every fold."""

    def __init__(self, features: Features, examples: Examples) -> None:
        self.features = features
        n_texts, n_dates = len(features.by_kind[Kind.TEXT]), len(features.by_kind[Kind.DATE])
        self._n_words = min(_MOST_WORDS, len(examples.y) // _ROWS_FOR_A_WORD) // max(n_texts, 1)
        n_scores = count_class_outcomes(examples.n_classes, _MOST_SCORES) if examples.n_classes else 1
        self.width = features.used.n_columns + len(DATE_PARTS) * n_dates + (n_scores + self._n_words) * n_texts

    def learn(self, examples: Examples, groups: np.ndarray, seed: int) -> tuple[Expansion, Examples]:
        """With the same examples, as learners take them."""
        (matrix, texts), y, weights, n_classes = examples
        learned = []
        if texts:
            targets = class_outcomes(y, n_classes, _MOST_SCORES)[1] if n_classes else standardized(y[:, None])
            folds = split_rows(groups, None, _N_FOLDS, seed)
            weights = np.ones(len(y)) if weights is None else weights
            learned = [Wording.learn(each, targets, weights, folds, self._n_words) for each in texts.values()]
        expansion = Expansion(self.features, [wording for wording, _ in learned])
        return expansion, examples._replace(X=expansion.join(matrix, [columns for _, columns in learned]))
