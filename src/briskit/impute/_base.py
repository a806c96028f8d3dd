"""What the imputers share: the mark of a gap, columns without any value, and flags."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from briskit._engines.columns.numbers import Numbers, in_parallel, row_ranges
from briskit._errors import InputError
from briskit._parameters import BOOLEAN
from briskit._table import Schema
from briskit._table.values import is_gap
from briskit._table_estimator import are_positions, require
from briskit._table_transformer import TableTransformer
from briskit.impute import _gaps
from briskit.impute._indicator import MissingIndicator


class Imputer(TableTransformer):
    """Its output is the columns at `_kept`, and then a flag for each of those at `_flagged`."""

    _choices: ClassVar[dict[str, Any]] = {
        "missing_values": (_gaps.MISSING_VALUES,),
        **dict.fromkeys(("copy", "add_indicator", "keep_empty_features"), (BOOLEAN,)),
    }
    _keeps_float32 = True
    missing_values: Any
    copy: bool
    keep_empty_features: bool
    indicator_: Any
    _flagged: np.ndarray | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = is_gap(self.missing_values)
        return tags

    def _with_nan(self, numbers: Numbers) -> Numbers:
        """With NaN for `missing_values`."""
        if is_gap(self.missing_values):
            return numbers
        if place := numbers.locate(np.isnan):
            raise InputError(
                f"Input X contains NaN in row {place[0] + 1} of column {place[1] + 1} (both count from 1), "
                f"which would stay unfilled: missing_values is {self.missing_values!r}."
            )
        blocks = [np.where(block == self.missing_values, np.nan, block) for block in numbers.blocks]
        return Numbers(blocks, numbers.infinite)

    def _lay_out(self, schema: Schema, is_empty: np.ndarray) -> None:
        self._kept = np.flatnonzero(~is_empty | self.keep_empty_features)
        self._width, self.indicator_ = len(self._kept), None
        if self._flagged is not None:
            indicator = MissingIndicator(missing_values=self.missing_values, error_on_new=False)
            self.indicator_ = indicator._adopt(schema, np.isin(np.arange(schema.n_columns), self._flagged))
            self._width += len(self._flagged)

    def _flagged_output(self, X: Any, numbers: Numbers, dtype: Any) -> np.ndarray:
        """Room for the filled columns, with the flags already beside it. It is `X` itself if that was given up."""
        n_kept = len(self._kept)
        is_given_up = not self.copy and type(X) is np.ndarray and X.flags.writeable and X.dtype == dtype
        out = X if is_given_up and n_kept == self._width == X.shape[1] else numbers.empty(dtype, self._width)
        if self._flagged is not None and len(self._flagged):
            flags = self.indicator_._flags(_gaps.missing_numbers(numbers, self.missing_values))
            parts = row_ranges(len(out), self._width)
            in_parallel(lambda rows: np.copyto(out[rows, n_kept:], flags[rows]), parts, out.size)
        return out

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        yield from (names_in[position] for position in self._kept)
        if self.indicator_ is not None:
            yield from self.indicator_._names_out(names_in)

    def _parameters_to_save(self) -> dict[str, Any]:
        return super()._parameters_to_save() | {"missing_values": _gaps.as_saved(self.missing_values)}

    def _check_flags(self) -> None:
        """Those from a file."""
        require(self._flagged is None or are_positions(self._flagged, self.n_features_in_))
        require(self._flagged is None or (np.diff(self._flagged) > 0).all())
