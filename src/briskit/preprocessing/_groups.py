"""Statistics of each row's group as new columns."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from briskit._engines.columns.groups import STATISTICS, statistics_by_group
from briskit._engines.columns.hashing import number_items
from briskit._engines.columns.spreading import spread
from briskit._errors import InputError
from briskit._parameters import NONE, Choice
from briskit._table import Schema
from briskit._table.quantities import learn_numbers
from briskit._table.schema import learn_names
from briskit._table.tables import dense_table
from briskit._table_estimator import are_positions, is_array, require
from briskit._table_transformer import TableTransformer, position_of
from briskit.preprocessing._categories import (
    UNKNOWN,
    Categories,
    Found,
    are_categories,
    find_in_table,
    observe_checked,
    sorted_categories,
)


def _listed(value: Any) -> list[Any]:
    return list(value) if np.iterable(value) and not isinstance(value, str) else [value]


def _one_or_more(description: str, allows: Any) -> Choice:
    return Choice(
        f"{description}, or a list of them", lambda value: (items := _listed(value)) and all(map(allows, items))
    )


_COLUMNS = _one_or_more("a column's name or position", lambda value: isinstance(value, str | Integral))


class GroupAggregator(TableTransformer):
    """Give each row statistics of its group, such as the mean price in its town, named like `price_mean_by_town`.

    They are those of the training rows, so a row's result never depends on the rest of its batch. Only the new
    columns come out. For statistics of the target use TargetEncoder, which keeps a row's own target out of them.

    Parameters
    ----------
    by : str, int or list of them, default=0
        The columns whose values make a group, by name or position. A gap is a value like any other.
    columns : str, int or list of them, optional
        The columns of numbers to summarise, whose gaps are skipped. By default all the others.
    statistics : str or list of str, default="mean"
        Any of "mean", "median", "std" (of the population), "min", "max", "sum" and "count". A group that is new, or
        has only gaps, gets a sum and count of 0, and for the others the statistic of all training rows.

    Attributes
    ----------
    categories_ : list of ndarray
        The values of each column in `by`.
    groups_ : ndarray of shape (n_groups, len(by))
        Each group, as indices into `categories_`.
    aggregates_ : ndarray of shape (n_groups + 1, n_features_out)
        Each group's new columns, and last those of a new group.

    Examples
    --------
    >>> sales = [["Ayr", 10], ["Ayr", 20], ["Cork", 60]]
    >>> GroupAggregator(by=0).fit(sales).transform([["Ayr", 99], ["Ely", 99]]).ravel()
    array([15., 30.])
    """

    _choices: ClassVar = {
        "by": (_COLUMNS,),
        "columns": (_COLUMNS, NONE),
        "statistics": (_one_or_more(", ".join(map(repr, STATISTICS)), lambda value: value in STATISTICS),),
    }
    _saved = ("categories_", "groups_", "aggregates_")

    def __init__(self, by: Any = 0, columns: Any = None, *, statistics: Any = "mean") -> None:
        self.by = by
        self.columns = columns
        self.statistics = statistics

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each group's statistics."""
        self._start_fit()
        table = dense_table(X, self._name)
        self._find_columns(learn_names(table, self._name))
        schema, numbers = learn_numbers(table, self._name, self._summarised)
        numbers.refuse_infinity()
        keys = observe_checked(table, self._keys)
        named = zip(keys, self._keys, strict=True)
        self.categories_ = [sorted_categories(key.values, table.names[position]) for key, position in named]
        self._lookups = list(map(Categories, self.categories_))
        combinations, codes = _combinations(list(map(Categories.find_observed, self._lookups, keys)))
        self.groups_, ranks = np.unique(combinations, axis=0, return_inverse=True)
        groups = ranks.take(codes)

        def summarise(column: int) -> np.ndarray:
            return statistics_by_group(numbers.column(column), groups, len(self.groups_), self._statistics)

        self.aggregates_ = np.concatenate(numbers.each_column(summarise)).T
        self._index_groups()
        self._adopt_schema(schema)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The statistics of each row's group."""
        table, positions = self._fitted_schema().locate(dense_table(X, self._name), self._name)
        keys = find_in_table(table, [positions[key] for key in self._keys], self._lookups)
        combinations, codes = _combinations(keys)
        groups = [self._groups.get(tuple(each), UNKNOWN) for each in combinations.tolist()]
        return spread([(values, codes) for values in self.aggregates_[groups].T], np.float64)

    def _find_columns(self, schema: Schema) -> None:
        self._keys = list(dict.fromkeys(position_of(column, schema, "by") for column in _listed(self.by)))
        if self.columns is None:
            self._summarised = [position for position in range(schema.n_columns) if position not in self._keys]
        else:
            self._summarised = list(
                dict.fromkeys(position_of(each, schema, "columns") for each in _listed(self.columns))
            )
        if not self._summarised:
            raise InputError(f"X has {schema.n_columns} feature(s), all of them in `by`, so none is left to summarise.")
        self._statistics = list(dict.fromkeys(_listed(self.statistics)))

    def _index_groups(self) -> None:
        self._groups = {tuple(group): index for index, group in enumerate(self.groups_.tolist())}

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        keys = "_".join(names_in[key] for key in self._keys)
        return (f"{names_in[at]}_{statistic}_by_{keys}" for at in self._summarised for statistic in self._statistics)

    def _revive(self) -> None:
        self._find_columns(self._schema)
        require(
            are_categories(self.categories_, len(self._keys)) and is_array(self.groups_, (None, len(self._keys)), "i")
        )
        require(all(map(are_positions, self.groups_.T, map(len, self.categories_))))
        require(is_array(self.aggregates_, (len(self.groups_) + 1, len(self._summarised) * len(self._statistics))))
        self._lookups = list(map(Categories, self.categories_))
        self._index_groups()


def _combinations(keys: Sequence[Found]) -> tuple[np.ndarray, np.ndarray]:
    """The combinations of categories that occur, a row each, and each row's index among them."""
    combinations, codes = keys[0].indices[:, None], keys[0].codes
    for key in keys[1:]:
        firsts, joint = number_items(codes * len(key.indices) + key.codes)
        combinations, codes = np.column_stack([combinations[codes[firsts]], key.indices[key.codes[firsts]]]), joint
    return combinations, codes
