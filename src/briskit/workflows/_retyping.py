"""A file's cells as the values that a pipeline was fitted on.

Learners, scalers and TableEncoder read text as a file holds it. Encoders and imputers take values as they come, so to
them the text 3 is not the category 3, and NA is no gap. Their columns are put back into the training table's terms.
"""

from collections import defaultdict
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from briskit._members.composite import Composite
from briskit._table import Column, Kind, parse_columns
from briskit._table.cells import Cells, PolarsCells
from briskit._table.distinct import objects, python_values
from briskit._table.survey import Survey
from briskit._table.values import TEXT_GAPS, is_gap, spell
from briskit.feature_selection import RFE
from briskit.feature_selection._base import Selector
from briskit.impute import MissingIndicator, SimpleImputer
from briskit.inspection._lineage import chosen_positions, working_steps
from briskit.preprocessing import GroupAggregator
from briskit.preprocessing._encoder import Encoder
from briskit.resampling import ResampledClassifier

# By position in a step's input or output, the file's column whose cells stand there unread.
Unread = dict[int, str]


def retyped(pipeline: Any, batch: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """`names` are those of the pipeline's input columns, in order."""
    needs, present = _Needs(), set(batch.columns)
    needs.follow(pipeline, {at: name for at, name in enumerate(names) if name in present})
    columns = {column.name: column for column in batch}
    for name, known in needs.values.items():
        columns[name] = _as_known(PolarsCells(name, columns[name]), known)
    if needs.numbers:
        columns |= parse_columns(batch, [Column(name, Kind.NUMBER) for name in sorted(needs.numbers)]).to_dict()
    return pl.DataFrame(columns)


class _Needs:
    """The `values` that steps look for in each column, and the columns that must be `numbers`."""

    def __init__(self) -> None:
        self.values: dict[str, list[Any]] = defaultdict(list)
        self.numbers: set[str] = set()

    def follow(self, step: Any, unread: Unread) -> Unread:
        """Note what `step` needs, and return what it passes on."""
        match step:
            case "passthrough" | FunctionTransformer():  # a model file holds only the one that passes through
                return unread
            case Pipeline():
                for each in working_steps(step.steps):
                    unread = self.follow(each, unread)
                return unread
            case FeatureUnion():
                return self._follow_union(step, unread)
            case ColumnTransformer():
                return self._follow_columns(step, unread)
            case Composite():
                columns = step._columns_of_members() or repeat(None)
                for member, own in zip(step.estimators_, columns, strict=False):
                    self.follow(member, unread if own is None else _taken(unread, own))
            case ResampledClassifier():
                self.follow(step.estimator_, unread)
            case Selector():
                kept = _taken(unread, step.get_support(indices=True))
                if isinstance(step, RFE):  # which may also predict
                    self.follow(step.estimator_, kept)
                return kept
            case SimpleImputer() if step._holds_objects:
                self._look_for(unread, dict.fromkeys(unread, (step.missing_values,)))
                return _taken(unread, step._kept)
            case MissingIndicator():
                self._look_for(unread, dict.fromkeys(unread, (step.missing_values,)))
            case Encoder():
                self._look_for(unread, dict(enumerate(map(python_values, step.categories_))))
            case GroupAggregator():
                self._look_for(unread, dict(zip(step._keys, map(python_values, step.categories_), strict=True)))
            case _ if hasattr(step, "_schema"):  # after an imputer, a level such as NA must not become a gap
                if imputed := {at: name for at, name in unread.items() if name in self.values}:
                    self._look_for(imputed, {at: each.levels for at, each in enumerate(step._schema.columns)})
        return {}

    def _look_for(self, unread: Unread, values: dict[int, Any]) -> None:
        for at in unread.keys() & values.keys():
            self.values[unread[at]] += [value for value in values[at] if not is_gap(value)]

    def _follow_union(self, union: FeatureUnion, unread: Unread) -> Unread:
        passed: Unread = {}
        start = 0
        for _, member in union.transformer_list:
            if member != "drop":
                passed |= {start + at: name for at, name in self.follow(member, unread).items()}
                start += union.n_features_in_ if member == "passthrough" else len(member.get_feature_names_out())
        return passed

    def _follow_columns(self, transformer: ColumnTransformer, unread: Unread) -> Unread:
        passed: Unread = {}
        for label, member, columns in transformer.transformers_:
            if len(positions := chosen_positions(transformer, columns)):
                kept = self.follow(member, _taken(unread, positions))
                passed |= {transformer.output_indices_[label].start + at: name for at, name in kept.items()}
        if transformer.sparse_output_:  # which holds no text
            self.numbers.update(passed.values())
        return passed


def _taken(unread: Unread, positions: np.ndarray) -> Unread:
    return {new: unread[old] for new, old in enumerate(positions.tolist()) if old in unread}


def _as_known(cells: Cells, known: list[Any]) -> pl.Series:
    """Each cell as the known value that it spells, else as a gap if it spells one, else as it is."""
    exact, spelled = {value: value for value in known}, {spell(value): value for value in known}
    levels = Column(cells.name, Kind.CATEGORY, levels=tuple(spelled))
    typed = [value for value in exact if not isinstance(value, str | bytes)]
    reading = Survey(Cells(cells.name, objects(typed))).by_type() if typed else None
    by_number = {reading.encode(value): value for value in typed} if reading else {}

    def read(cell: Any) -> Any:
        if cell in exact:
            return exact[cell]
        if (level := levels.find_level(spell(cell))) is not None:
            return spelled[levels.levels[level]]
        if reading is None:
            return None if spell(cell) in TEXT_GAPS else cell
        return None if is_gap(number := reading.encode(cell)) else by_number.get(number, cell)

    return pl.Series(cells.map(read, object, (reading or levels).unreadable).tolist(), dtype=pl.Object)
