"""Any raw table as numbers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from briskit._errors import InputError
from briskit._parameters import BOOLEAN, DATE_FORMAT, KINDS, RANDOM_STATE, Choice, one_of, whole
from briskit._table import Kind, Schema, result_frame, settle_columns
from briskit._table.features import Features, Readout, choose_features
from briskit._table.schema import refuse_empty
from briskit._table.settling import warn_of_strays
from briskit._table.tables import Table, as_frame, dense_table
from briskit._transformer import Transformer
from briskit.preprocessing._free_text import Vocabulary
from briskit.preprocessing._outcomes import read_outcomes
from briskit.preprocessing._table_inputs import input_matrix, list_inputs
from briskit.preprocessing._table_output import Layout
from briskit.preprocessing._table_plan import Amounts, Gaps, Indicators, Plan, Statistics, choose_slots
from briskit.preprocessing._table_report import describe_columns

_COMMON_SHARE = 0.01  # beside the target's means, only a level this common is worth a column
_MOST_DENSE_CELLS, _SPARSE_SHARE = 1 << 25, 0.1


class TableEncoder(Transformer):
    """Turns a raw table into finite numbers that any learner takes.

    Numbers are standardized, and their gaps filled and flagged. Categories become indicators, with rare levels pooled;
    one with many levels also gives the target's mean for each. Dates are split into parts, free text becomes TF-IDF,
    and identifiers are dropped. Cells may be text as a file holds it. `describe` says what became of each column.

    Parameters
    ----------
    kinds : dict, optional
        From a column's name to "number", "category", "date", "text" or "identifier". Overrules the guess.
    date_format : str, optional
        In strftime's codes, for dates that do not show whether the day or the month comes first.
    max_levels : int, default=50
        The most levels of a category that get a column of their own. A category with more has many levels.
    max_words : int, default=2000
        The most columns of TF-IDF, shared equally by the columns of free text.
    sparse_output : bool or "auto", default="auto"
        "auto" gives arrays, unless that of the training table would pass 256 MiB by its words alone, or would pass it
        and be nine tenths zeros.
    random_state : int, RandomState or None, default=0
        Seeds the folds of `fit_transform`.

    Attributes
    ----------
    schema_ : Schema
        Its `columns` say how each column is read.
    columns_left_out_ : dict
        The reason for each unused column. A table that is matched by name need not hold these.
    sources_ : ndarray of int
        For each output column, the position of the training column that it is made from.
    sparse_output_ : bool
        Whether the output is a CSR matrix. Frames from `set_output` are always dense.

    Examples
    --------
    >>> import polars as pl
    >>> from briskit.preprocessing import TableEncoder
    >>> flats = pl.DataFrame({"id": [7, 8, 9], "rent": ["$900", "$1,100", None], "town": ["Ayr", " AYR", "Bath"]})
    >>> encoder = TableEncoder()
    >>> encoder.fit_transform(flats)
    array([[-1.,  0.,  1.,  0.],
           [ 1.,  0.,  1.,  0.],
           [ 0.,  1.,  0.,  1.]])
    >>> encoder.get_feature_names_out().tolist()
    ['rent', 'rent_missing', 'town=AYR', 'town=Bath']
    """

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        "kinds": KINDS,
        "date_format": DATE_FORMAT,
        "max_levels": (whole(1),),
        "max_words": (whole(1),),
        "sparse_output": (BOOLEAN, one_of("auto")),
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        *,
        kinds: Mapping[str, str] | None = None,
        date_format: str | None = None,
        max_levels: int = 50,
        max_words: int = 2000,
        sparse_output: bool | str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.kinds = kinds
        self.date_format = date_format
        self.max_levels = max_levels
        self.max_words = max_words
        self.sparse_output = sparse_output
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn how to encode each column. `y` is used only for categories with many levels."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and encode the training rows.

        A row's target means come from the other four fifths of the rows, so they do not give its own target away.
        Train a learner on this, as a pipeline does, and not on `fit(X, y).transform(X)`.
        """
        return self._output(*self._fit(X, y))

    def transform(self, X: Any) -> Any:
        """Encode rows. Columns are matched by name, and extra ones ignored."""
        if "_plan" not in vars(self):
            check_is_fitted(self)
        table = dense_table(X, type(self).__name__)
        matrix, texts = self._features.read(table, type(self).__name__, lenient=True)
        words = [each.weigh(column) for each, column in zip(self._vocabularies, texts.values(), strict=True)]
        return self._output(input_matrix(matrix, self._features, self._inputs, table), words)

    def describe(self) -> Any:
        """A frame that gives each `column`, what it was `read_as`, its count of `outputs` and its `treatment`."""
        check_is_fitted(self)
        columns = describe_columns(self._features, self._inputs, self._plan, self._vocabularies, self.sources_)
        return result_frame(columns, self._frame_like)

    def _fit(self, X: Any, y: Any) -> tuple[np.ndarray, list[Any], np.ndarray | None]:
        self._check_parameters()
        table = dense_table(X, type(self).__name__)
        features, (matrix, texts) = self._read(table)
        inputs = list_inputs(features)
        matrix = input_matrix(matrix, features, inputs)
        plan, crossed = self._learn_plan(matrix, features, y)
        learned = [Vocabulary.learn(each, max(1, self.max_words // len(texts))) for each in texts.values()]
        words = [tfidf for _, tfidf in learned]

        self._forget_fit()
        self._adopt(features, plan, [vocabulary for vocabulary, _ in learned])
        self._frame_like = None if as_frame(X) is None else result_frame({}, X)
        self.sparse_output_ = self._suits_sparse(len(matrix), words)
        return matrix, words, crossed

    def _read(self, table: Table) -> tuple[Features, Readout]:
        refuse_empty(table.shape, type(self).__name__)
        columns = settle_columns(table, kinds=self.kinds, date_format=self.date_format)
        warn_of_strays(columns)
        return choose_features(table, columns, type(self).__name__)

    def _learn_plan(self, matrix: np.ndarray, features: Features, y: Any) -> tuple[Plan, np.ndarray | None]:
        inputs = list_inputs(features)
        amounts = [at for at, each in enumerate(inputs) if not each.levels]
        counts = {
            at: np.bincount(matrix[:, at].astype(np.intp), minlength=each.n_slots)
            for at, each in enumerate(inputs)
            if each.levels
        }
        many = [at for at in features.by_kind[Kind.CATEGORY] if len(inputs[at].levels) > self.max_levels]
        if many and y is not None:
            names, outcomes = read_outcomes(y, type(self).__name__)
            if len(outcomes) != len(matrix):
                raise InputError(f"X has {len(matrix)} rows, but y has {len(outcomes)}. Give one target for each row.")
            seed = self.random_state if isinstance(self.random_state, int) else self._draw_seed()
            n_slots = {at: inputs[at].n_slots for at in many}
            statistics, crossed = Statistics.of_outcomes(matrix, n_slots, names, outcomes, seed)
        else:
            statistics, crossed = Statistics.of_counts(many, [counts[at] for at in many]), None

        shown = {}
        for at, each in counts.items():
            if inputs[at].part:  # of a date, whose gaps are flagged once
                shown[at] = np.append(each[:-2] > 0, [False, False]) & (np.count_nonzero(each[:-2]) > 1)
            else:
                has_means = crossed is not None and len(inputs[at].levels) > self.max_levels
                shown[at] = choose_slots(each, self.max_levels, _COMMON_SHARE * has_means)
        shown = {at: slots for at, slots in shown.items() if slots.any()}
        gaps = Gaps.learn(matrix, [at for at in amounts if at < features.used.n_columns])
        indicators = Indicators(np.array(list(shown), np.intp), list(shown.values()))
        return Plan(Amounts.learn(matrix, amounts), gaps, indicators, statistics), crossed

    def _draw_seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _adopt(self, features: Features, plan: Plan, vocabularies: list[Vocabulary]) -> None:
        self._adopt_schema(features.schema)
        self._features, self._plan, self._vocabularies = features, plan, vocabularies
        self._inputs = list_inputs(features)
        self._layout = Layout(plan, self._inputs)
        self.sources_ = np.array([source for source, _ in self._labels()], np.intp)

    def _labels(self) -> Iterator[tuple[int, str]]:
        """For each output, its training column and what it adds to that one's name."""
        positions = self._features.positions
        for group in self._plan:
            for at, ending in group.labels(self._inputs):
                source, part, _ = self._inputs[at]
                yield positions[source], ending if ending == "_missing" else part + ending
        for at, vocabulary in zip(self._features.by_kind[Kind.TEXT], self._vocabularies, strict=True):
            yield from ((positions[at], f"_word={word}") for word in vocabulary.words)

    def _names_out(self, names_in: list[str]) -> list[str]:
        names: dict[str, None] = {}
        for source, ending in self._labels():
            name = names_in[source] + ending
            while name in names:  # the user may have a column called age_missing
                name += "_"
            names[name] = None
        return list(names)

    def _suits_sparse(self, n_rows: int, words: list[Any]) -> bool:
        if self.sparse_output != "auto":
            return bool(self.sparse_output)
        if n_rows * sum(each.shape[1] for each in words) > _MOST_DENSE_CELLS:
            return True
        n_cells = n_rows * len(self.sources_)
        n_filled = n_rows * self._layout.n_filled + sum(each.nnz for each in words)
        return bool(n_cells > _MOST_DENSE_CELLS and n_filled < _SPARSE_SHARE * n_cells)

    def _output(self, matrix: np.ndarray, words: list[Any], crossed: np.ndarray | None = None) -> Any:
        make = self._layout.sparse if self.sparse_output_ and not self._gives_frames() else self._layout.dense
        return make(matrix, crossed, words)

    def _gives_frames(self) -> bool:
        return self._output_library() != "default"

    @property
    def schema_(self) -> Schema:
        return self._features.schema

    @property
    def columns_left_out_(self) -> dict[str, str]:
        return dict(self._features.unused)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fitted_state(self) -> dict[str, Any]:
        return {
            "features": self._features.to_state(),
            "plan": {
                name: {field.name: getattr(group, field.name) for field in fields(group)}
                for name, group in self._plan._asdict().items()
            },
            "vocabularies": [vocabulary.to_state() for vocabulary in self._vocabularies],
            "sparse": self.sparse_output_,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        features = Features.from_state(state["features"])
        plan = Plan.from_state(state["plan"], list_inputs(features))
        self._adopt(features, plan, list(map(Vocabulary.from_state, state["vocabularies"])))
        self._frame_like, self.sparse_output_ = None, bool(state["sparse"])
