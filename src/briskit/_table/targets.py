"""Labels, numeric targets and row weights as plain arrays."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from briskit._errors import InputError
from briskit._table.cells import Cells, Distinct, unique_with_codes
from briskit._table.parsing import encode_cells
from briskit._table.settling import settle_number
from briskit._table.tables import as_array, as_frame, as_series, is_sparse
from briskit._table.values import is_gap, quote


def encode_labels(y: Any, owner: str, takes_fractions: bool = False) -> tuple[list[np.ndarray], np.ndarray]:
    """The sorted classes of each output, and each label's index among them as int32 (rows, outputs)."""
    outputs = target_outputs(y, owner)
    classes = []
    codes = np.empty((len(outputs[0]), len(outputs)), dtype=np.int32)
    for position, cells in enumerate(outputs):
        found, codes[:, position] = _object_classes(cells) if cells.typed is None else _typed_classes(cells.typed)
        if not takes_fractions and found.dtype.kind == "f" and (found != np.floor(found)).any():
            raise InputError(
                f"Unknown label type: continuous. {owner} needs classes, but y holds numbers such as "
                f"{found[found != np.floor(found)][0]}. Use a regressor, or give the labels as text."
            )
        classes.append(found)
    if isinstance(y, list | tuple):  # as NumPy would type them, which is what scikit-learn gives
        classes = [np.array(found.tolist()) if found.dtype == object else found for found in classes]
    return classes, codes


def target_outputs(y: Any, owner: str) -> list[Cells]:
    if y is None:
        raise InputError(f"{owner} requires y to be passed, but the target y is None.")
    if is_sparse(y):
        raise InputError(f"{owner} does not take a sparse y. Pass y.toarray().")
    if (frame := as_frame(y)) is not None:
        outputs = [frame.cells(position) for position in range(frame.shape[1])]
    elif (series := as_series(y, "y")) is not None:
        outputs = [series]
    else:
        array = as_array(y, "y")
        if array.ndim not in (1, 2):
            raise InputError(
                f"y should be a 1d array, or 2d with a column for each output; its shape is {array.shape}."
            )
        outputs = [Cells("y", column) for column in np.atleast_2d(array.T)]
    if not outputs or not len(outputs[0]):
        raise InputError(f"y is empty: found 0 sample(s) while a minimum of 1 is required by {owner}.")
    return outputs


def _typed_classes(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if labels.dtype.kind in "fmM":
        _refuse_gaps(labels)
    return unique_with_codes(labels)


def _object_classes(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    values, codes = distinct = _distinct_labels(cells)
    used = np.flatnonzero(distinct.counts()).tolist()
    if gaps := [position for position in used if is_gap(values[position])]:
        raise _gap_error(int(np.isin(codes, gaps).argmax()), "NaN")
    try:
        used.sort(key=values.__getitem__)
    except TypeError:
        types = " and ".join(sorted({type(values[position]).__name__ for position in used}))
        raise InputError(f"Unknown label type: y mixes {types}. Give all labels one type.") from None
    indices = np.zeros(len(values), dtype=np.int32)
    indices[used] = np.arange(len(used))
    labels = [values[position] for position in used]
    if isinstance(cells.source, np.ndarray) and cells.source.dtype != object:
        return np.array(labels, dtype=cells.source.dtype), indices[codes]
    if all(isinstance(label, int | float | np.number | np.bool_) for label in labels):
        return np.array(labels), indices[codes]
    return np.fromiter(labels, dtype=object, count=len(labels)), indices[codes]


def _distinct_labels(cells: Cells) -> Distinct:
    labels = cells.source
    if not (cells.is_long and isinstance(labels, np.ndarray) and labels.dtype.kind in "US"):
        return cells.distinct
    from briskit._engines.columns.hashing import number_items  # reading a file does not need Numba

    firsts, codes = number_items(labels)
    return Distinct(labels[firsts].tolist(), codes)


def _refuse_gaps(targets: np.ndarray) -> None:
    finite = np.isfinite(targets)
    if not finite.all():
        row = int(finite.argmin())
        raise _gap_error(row, "NaN" if np.isnan(targets[row]) else "infinity")


def _gap_error(row: int, what: str) -> InputError:
    return InputError(f"Input y contains {what} in row {row + 1} (rows count from 1). Fill in or drop such rows.")


def numeric_targets(y: Any, owner: str) -> np.ndarray:
    """Finite float64 (rows, outputs). Numbers written as text are parsed."""
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iuf" and len(y):
        targets = y.astype(np.float64)
        _refuse_gaps(targets)
        return targets[:, None]
    outputs = target_outputs(y, owner)
    targets = np.empty((len(outputs[0]), len(outputs)))
    for values, cells in zip(targets.T, outputs, strict=True):
        values[:] = encode_cells(cells, settle_number(cells))
        _refuse_gaps(values)
    return targets


def refuse_other_length(n_rows: int, n_targets: int) -> None:
    if n_rows != n_targets:
        raise InputError(f"Found inconsistent numbers of samples: X has {n_rows} rows and y has {n_targets}.")


def only_output(y: Any, outputs: np.ndarray, n_rows: int, owner: str) -> np.ndarray:
    refuse_other_length(n_rows, len(outputs))
    if outputs.shape[1] > 1:
        raise InputError(f"y should be a 1d array, got shape {outputs.shape}: {owner} has a single output.")
    warn_of_a_column_vector(y, outputs)
    return outputs[:, 0]


def is_two_dimensional(y: Any) -> bool:
    return len(getattr(y, "shape", None) or np.asarray(y).shape) == 2


def warn_of_a_column_vector(y: Any, outputs: np.ndarray) -> None:
    if outputs.shape[1] == 1 and is_two_dimensional(y):
        from sklearn.exceptions import DataConversionWarning  # reading a file does not need scikit-learn

        message = "A column-vector y was passed when a 1d array was expected. Its one column is used."
        warnings.warn(message, DataConversionWarning, stacklevel=3)


def row_weights(sample_weight: Any, n_rows: int, takes_negative: bool = False) -> np.ndarray | None:
    """Finite float64 weights, not all zero, and as a rule not negative. A single number weighs every row."""
    if sample_weight is None:
        return None
    try:
        weights = np.array(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers: {error}.") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}: one weight for each row.")
    _checked(abs(weights) if takes_negative else weights, "sample_weight")
    return weights


def _checked(weights: np.ndarray, name: str) -> np.ndarray:
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        row = int(valid.argmin())
        raise InputError(f"{name} gives row {row + 1} the weight {weights[row]}. Weights must be finite, not negative.")
    if not weights.any():
        raise InputError(f"{name} gives every row a weight of zero. At least one weight must be above zero.")
    return weights


def class_weights_by_row(
    class_weight: Any, classes: Sequence[np.ndarray], codes: np.ndarray, weights: np.ndarray | None
) -> np.ndarray | None:
    """Each row's weight in the fit: its own in `weights`, times that of its class in every output."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, str):
        class_weight = [class_weight] * len(classes)
    elif isinstance(class_weight, Mapping):
        class_weight = [class_weight]
    if not isinstance(class_weight, Sequence) or len(class_weight) != len(classes):
        raise InputError(f"class_weight must be 'balanced' or one dict for each output; y has {len(classes)}.")
    combined = np.ones(len(codes)) if weights is None else weights.copy()
    for rule, labels, column in zip(class_weight, classes, codes.T, strict=True):
        if rule == "balanced":
            totals = np.bincount(column, weights, minlength=len(labels)).astype(np.float64)
            share = totals.sum() / np.count_nonzero(totals)
            combined *= np.divide(share, totals, out=np.zeros_like(totals), where=totals > 0)[column]
        else:
            combined *= _stated_class_weights(rule, labels.tolist())[column]
    return _checked(combined, "class_weight")


def _stated_class_weights(rule: Any, labels: list[Any]) -> np.ndarray:
    if not isinstance(rule, Mapping):
        raise InputError(f"class_weight must be 'balanced' or a dict from class to weight, not {rule!r}.")
    unknown, unweighted = rule.keys() - set(labels), [label for label in labels if label not in rule]
    if unknown and unweighted:  # either alone is fine: a fold may lack a class, and a class defaults to 1
        raise InputError(
            f"The classes, {unweighted}, are not in class_weight, which names {quote(unknown.pop())} instead."
        )
    stated = np.array([rule.get(label, 1.0) for label in labels], dtype=np.float64)
    for label, weight in zip(labels, stated, strict=True):
        if not 0 <= weight < np.inf:
            raise InputError(
                f"class_weight gives class {quote(label)} the weight {weight}. Weights must be finite, not negative."
            )
    return stated
