"""What the encoders of categories share: learning and finding the categories, and pooling the infrequent ones."""

from collections.abc import Sequence
from itertools import compress
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from briskit._errors import InputError
from briskit._parameters import NONE, NUMBER_TYPE, instance_of, number, one_of, whole
from briskit._table import Schema
from briskit._table.schema import learn_names
from briskit._table.tables import as_table, dense_table, is_sparse
from briskit._table_estimator import are_positions, require
from briskit._table_transformer import TableTransformer
from briskit.preprocessing._categories import (
    UNKNOWN,
    Categories,
    Found,
    are_categories,
    find_in_table,
    observe_checked,
    sorted_categories,
    stated_categories,
)

INFREQUENT = "infrequent_sklearn"  # the pool's name is scikit-learn's, so that the names of columns agree
CATEGORIES = (one_of("auto"), instance_of("a list with the categories of each column", list))


class Encoder(TableTransformer):
    categories: Any
    categories_: list[np.ndarray]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _learn_categories(self, X: Any) -> tuple[Schema, list[Found]]:
        table = dense_table(X, self._name)
        schema = learn_names(table, self._name)
        columns = observe_checked(table, range(schema.n_columns))
        named = [(each.values, name) for each, name in zip(columns, table.names, strict=True)]
        if isinstance(self.categories, str):
            self.categories_ = [sorted_categories(values, name) for values, name in named]
        elif len(self.categories) == len(columns):
            pairs = zip(self.categories, named, strict=True)
            self.categories_ = [stated_categories(stated, values.dtype, name) for stated, (values, name) in pairs]
        else:
            raise InputError(
                f"Shape mismatch: categories has {len(self.categories)} lists, but X has {len(columns)} columns."
            )
        self._lookups = list(map(Categories, self.categories_))
        return schema, list(map(Categories.find_observed, self._lookups, columns))

    def _find(self, X: Any) -> list[Found]:
        table, positions = self._fitted_schema().locate(dense_table(X, self._name), self._name)
        return find_in_table(table, positions, self._lookups)

    def _revive(self) -> None:
        require(are_categories(self.categories_, self.n_features_in_))
        self._lookups = list(map(Categories, self.categories_))


class PoolingEncoder(Encoder):
    """Numbers each column's frequent categories in order, and gives all the infrequent ones the next number."""

    _choices: ClassVar = {
        "categories": CATEGORIES,
        "dtype": (NUMBER_TYPE,),
        "min_frequency": (whole(1), number("(0, 1)", ints=False), NONE),
        "max_categories": (whole(1), NONE),
    }
    _saved: ClassVar[tuple[str, ...]] = ("categories_", "_infrequent")
    _lenient: ClassVar[str]  # the parameters with which an unknown category is no error
    handle_unknown: str
    min_frequency: float | None
    max_categories: int | None
    _infrequent: list[np.ndarray] | None  # by column, the indices of its infrequent categories

    @property
    def infrequent_categories_(self) -> list[np.ndarray | None]:
        """By column, the categories that are pooled, or None. Only with `min_frequency` or `max_categories`."""
        if self._infrequent is None or not self.__sklearn_is_fitted__():
            raise AttributeError("infrequent_categories_ is set by a fit with min_frequency or max_categories")
        return [
            each[rare] if len(rare) else None for each, rare in zip(self.categories_, self._infrequent, strict=True)
        ]

    def _learn(self, X: Any) -> list[Found]:
        self._start_fit()
        schema, columns = self._learn_categories(X)
        if self.handle_unknown == "error":
            self._refuse_unknown(columns, schema, "fit")
        self._infrequent = None
        if self.min_frequency is not None or self.max_categories is not None:
            self._infrequent = [
                self._rare(found.counts(len(each))[: self._n_ranked(each)], len(found.codes))
                for found, each in zip(columns, self.categories_, strict=True)
            ]
        self._lay_out(schema)
        self._adopt_schema(schema)
        return columns

    def _n_ranked(self, categories: np.ndarray) -> int:
        """How many of the categories, from the first on, get a number."""
        return len(categories)

    def _lay_out(self, schema: Schema) -> None:
        """Work out what each category becomes."""
        raise NotImplementedError

    def _rare(self, counts: np.ndarray, n_rows: int) -> np.ndarray:
        least = self.min_frequency or 0
        is_rare = counts < (least if isinstance(least, Integral) else least * n_rows)
        if self.max_categories is not None and np.count_nonzero(~is_rare) >= self.max_categories:
            is_rare[counts.argsort(kind="stable")[: len(counts) - self.max_categories + 1]] = True
        return np.flatnonzero(is_rare)

    def _rare_in(self, column: int) -> np.ndarray:
        return np.empty(0, np.intp) if self._infrequent is None else self._infrequent[column]

    def _ranks(self, column: int) -> np.ndarray:
        """Each category's number."""
        is_frequent = np.ones(self._n_ranked(self.categories_[column]), bool)
        is_frequent[self._rare_in(column)] = False
        return np.where(is_frequent, is_frequent.cumsum() - 1, is_frequent.sum())

    def _labels(self, column: int) -> np.ndarray:
        """What each number stands for."""
        categories, rare = self.categories_[column], self._rare_in(column)
        frequent = np.delete(categories[: self._n_ranked(categories)], rare)
        return np.append(frequent.astype(object), INFREQUENT) if len(rare) else frequent

    def _refuse_unknown(self, columns: Sequence[Found], schema: Schema, stage: str) -> None:
        for position, found in enumerate(columns):
            if found.has_unknown:
                unknown = list(dict.fromkeys(compress(found.values, found.indices == UNKNOWN)))
                more = f" and {len(unknown) - 10:,} more" if unknown[10:] else ""
                raise InputError(
                    f"Found unknown categories {unknown[:10]}{more} in column {position} during {stage}. The first is "
                    f"in row {found.by_row().argmin() + 1} of {schema.columns[position].name!r} (rows count from 1). "
                    f"To allow for them, pass {self._lenient}."
                )

    def _revive(self) -> None:
        super()._revive()
        if self._infrequent is not None:
            require(isinstance(self._infrequent, list))
            for rare, categories in zip(self._infrequent, self.categories_, strict=True):
                require(are_positions(rare, self._n_ranked(categories)))
        self._lay_out(self._schema)


def encoded_matrix(X: Any, width: int) -> Any:
    """The argument of an `inverse_transform`: an array of floats, or a CSR matrix."""
    matrix = X.tocsr() if is_sparse(X) else np.asarray(as_table(X).source, np.float64)
    if matrix.shape[1] != width:
        raise InputError(f"Shape of the passed X data is not correct. Expected {width} columns, got {matrix.shape[1]}.")
    return matrix


def decoded_table(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Side by side, as objects unless all are numbers or all are of one kind."""
    kinds = {column.dtype.kind for column in columns}
    dtype = np.result_type(*{column.dtype for column in columns}) if len(kinds) == 1 or kinds <= set("biuf") else object
    return np.stack(columns, axis=1, dtype=dtype)
