"""One column divided by another."""

from collections.abc import Iterable
from itertools import combinations
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from briskit._engines.columns.numbers import float_type, in_parallel, row_ranges
from briskit._errors import InputError
from briskit._parameters import NONE, Choice, instance_of
from briskit._table.quantities import learn_numbers
from briskit._table.schema import learn_names
from briskit._table.tables import dense_table
from briskit._table_estimator import are_positions, is_array, require
from briskit._table_transformer import TableTransformer, position_of


def _are_pairs(value: Any) -> bool:
    is_list = isinstance(value, list | tuple) and len(value) > 0
    return is_list and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in value)


class RatioFeatures(TableTransformer):
    """Ratios of pairs of columns, named like `debt/income`. Only the ratios come out; a gap on either side gives a gap.

    Parameters
    ----------
    pairs : list of (numerator, denominator), optional
        Columns by name or position; the table's other columns may hold anything. By default each column is divided
        by each later one.
    zero_division : float, default=numpy.nan
        The result where the denominator is 0.

    Attributes
    ----------
    pairs_ : ndarray of shape (n_pairs, 2)
        The pairs, by position.

    Examples
    --------
    >>> RatioFeatures([(1, 0)]).fit_transform([[4, 2], [0, 5]]).ravel()
    array([0.5, nan])
    """

    _choices: ClassVar = {
        "pairs": (Choice("a list of (numerator, denominator)", _are_pairs), NONE),
        "zero_division": (instance_of("a number or NaN", Real),),
    }
    _saved = ("pairs_",)
    _keeps_float32 = True

    def __init__(self, pairs: Any = None, *, zero_division: float = np.nan) -> None:
        self.pairs = pairs
        self.zero_division = zero_division

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the columns."""
        self._start_fit()
        table = dense_table(X, self._name)
        schema = learn_names(table, self._name)
        if self.pairs is not None:
            self.pairs_ = np.array([[position_of(column, schema, "pairs") for column in pair] for pair in self.pairs])
        elif schema.n_columns > 1:
            self.pairs_ = np.array(list(combinations(range(schema.n_columns), 2)))
        else:
            raise InputError("A ratio needs two columns, but X has 1 feature(s).")
        self._lay_out()
        self._adopt_schema(learn_numbers(table, self._name, self._used)[0])
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The ratios."""
        self._fitted_schema()
        numbers = self._numbers(X, self._used)
        out = np.empty((numbers.shape[0], len(self.pairs_)), float_type(numbers.dtype))

        def work(rows: slice) -> None:
            cells = numbers.rows(rows).matrix(out.dtype)
            if np.isinf(cells).any():
                numbers.refuse_infinity()
            above, below = (cells.take(side, axis=1) for side in self._sides)
            with np.errstate(divide="ignore", invalid="ignore"):
                np.divide(above, below, out=out[rows])
            if (is_zero := below == 0).any():
                out[rows][is_zero & (above == above)] = self.zero_division

        in_parallel(work, row_ranges(len(out), out.shape[1], 1 << 16), out.size)
        return out

    def _lay_out(self) -> None:
        used, sides = np.unique(self.pairs_.T, return_inverse=True)
        self._used, self._sides = used.tolist(), sides

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        return (f"{names_in[above]}/{names_in[below]}" for above, below in self.pairs_)

    def _revive(self) -> None:
        require(is_array(self.pairs_, (None, 2), "i") and len(self.pairs_))
        require(are_positions(self.pairs_.ravel(), self.n_features_in_))
        self._lay_out()
