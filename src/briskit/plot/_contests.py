"""The ways of giving scores to a plot of a ranking, each read as one class against the rest."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from briskit._errors import InputError
from briskit._look import literal, literals
from briskit._table import row_weights
from briskit._table.cells import Cells
from briskit._table.targets import target_outputs
from briskit.metrics._outcomes import called, listed, positive_class, read_labels, read_values, refuse_other_lengths
from briskit.metrics._tally import Tally
from briskit.plot._axes import LONGEST_IN_LEGEND, check_top
from briskit.plot._columns import name_of


class Contest(NamedTuple):
    """`name` is empty for the only one."""

    name: str
    is_positive: np.ndarray
    scores: np.ndarray
    weights: np.ndarray | None

    def tally(self) -> Tally:
        return Tally.of(self.is_positive, self.scores, self.weights)

    def label(self, figure: str) -> str:
        return f"{self.name} ({figure})" if self.name else figure


class Contests:
    """One for each model, or for each class of one model. They are read one at a time, to spare memory."""

    def __init__(
        self, y_true: Any, y_score: Any, pos_label: Any, labels: Any, sample_weight: Any, top: int | None, owner: str
    ) -> None:
        check_top(owner, top)
        self._owner, self._labels = owner, None if labels is None else np.asarray(labels, object).tolist()
        self._classes, self._codes = read_labels(y_true, "y_true", owner)
        self._weights = row_weights(sample_weight, len(self._codes))
        models = y_score if isinstance(y_score, Mapping) else {"": y_score}
        if not models:
            raise InputError("y_score is an empty dict. Give scores for at least one model.")
        with called("y_score"):
            tables = [target_outputs(scores, owner) for scores in models.values()]
        self.by_class = pos_label is None and len(self._classes) > 2 and len(tables) == 1 and len(tables[0]) > 1
        if self.by_class:
            totals = np.bincount(self._codes, self._weights)
            self._positives = np.flatnonzero(totals).tolist()
            self._names = literals((name_of(self._classes[code]) for code in self._positives), LONGEST_IN_LEGEND)
            self._columns = [self._column(tables[0], code) for code in self._positives]
        else:
            self._positives = [positive_class(self._classes, pos_label)] * len(tables)
            self._names = literals(models, LONGEST_IN_LEGEND) if isinstance(y_score, Mapping) else [""]
            self._columns = [self._column(table, self._positives[0]) for table in tables]

    def _column(self, table: list[Cells], code: int) -> Cells:
        if len(table) == 1:
            return table[0]
        labels = self._labels or self._as_named(table) or self._classes
        if len(labels) != len(table) or self._classes[code] not in labels:
            raise InputError(
                f"y_score has {len(table)} columns, for the classes {listed(labels)}; y_true has "
                f"{listed(self._classes)}. Give the class of each column, as in labels=model.classes_."
            )
        return table[labels.index(self._classes[code])]

    def _as_named(self, table: list[Cells]) -> list[Any] | None:
        """The class of each column, if they bear the classes' names, bare or as `briskit predict` writes them."""
        by_name = {name_of(label): label for label in self._classes}
        names = [cells.name.removeprefix("probability_") for cells in table]
        if [cells.name for cells in table] == list(map(str, range(len(table)))):  # pandas' numbering names nothing
            return None
        return [by_name[name] for name in names] if sorted(names) == sorted(by_name) else None

    def __iter__(self) -> Iterator[Contest]:
        for name, code, cells in zip(self._names, self._positives, self._columns, strict=True):
            scores = read_values(cells.source, "y_score", self._owner)
            refuse_other_lengths(y_true=self._codes, y_score=scores)
            yield Contest(name, self._codes == code, scores, self._weights)

    @property
    def noun(self) -> str:
        return "class" if self.by_class else "model"

    @property
    def subject(self) -> str:
        """What the title says is sought."""
        if self.by_class:
            return "each class against the rest"
        return f"class “{literal(name_of(self._classes[self._positives[0]]), 24)}”"

    def interest(self, merit: float) -> float:
        """Among too many, the weakest classes are named, but the strongest models."""
        return -merit if self.by_class else merit

    def legend_title(self, top: int | None, meaning: str = "") -> str:
        if top is None or len(self._names) <= top:
            return meaning
        return f"{meaning}\nThe {top} {'weakest' if self.by_class else 'strongest'}".strip()
