"""`cv_results_`: a column for each parameter, score and time, with a row for each candidate."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def tabulate(arrays: Mapping[str, np.ndarray], candidates: list[dict[str, Any]], n_folds: int) -> dict[str, Any]:
    """`arrays` are those of `as_arrays`."""
    results: dict[str, Any] = {}
    for key, values in arrays.items():
        by_fold, is_score = values.reshape(len(candidates), n_folds), key.startswith(("test_", "train_"))
        if is_score:
            results |= {f"split{fold}_{key}": by_fold[:, fold] for fold in range(n_folds)}
        results[f"mean_{key}"] = means = by_fold.mean(axis=1)
        with np.errstate(invalid="ignore"):
            results[f"std_{key}"] = np.sqrt(np.square(by_fold - means[:, None]).mean(axis=1))
        if key.startswith("test_"):
            results[f"rank_{key}"] = _ranks(means)
        if is_score and not np.isfinite(means).all():
            part, n_lost = key.partition("_")[0], np.count_nonzero(~np.isfinite(means))
            message = (
                f"One or more of the {part} scores are non-finite: mean_{key} of {n_lost} of {len(means)} candidates."
            )
            warnings.warn(message, stacklevel=5)
        if key == "score_time":
            results |= parameter_columns(candidates) | {"params": candidates}
    return results


def _ranks(means: np.ndarray) -> np.ndarray:
    """Equal scores share the better rank, and NaN comes last."""
    losses = -means
    return (np.sort(losses).searchsorted(losses) + 1).astype(np.int32)


def parameter_columns(candidates: Sequence[Mapping[str, Any]]) -> dict[str, np.ma.MaskedArray]:
    """Masked where a candidate does not set the parameter."""
    columns = {}
    for name in dict.fromkeys(name for parameters in candidates for name in parameters):
        is_set = np.array([name in parameters for parameters in candidates])
        values = [parameters[name] for parameters in candidates if name in parameters]
        are_numbers = all(isinstance(value, int | float | np.number | np.bool_) for value in values)
        cells = np.array(values) if are_numbers else np.fromiter(values, object, len(values))
        column = np.zeros(len(candidates), cells.dtype)
        column[is_set] = cells
        columns[f"param_{name}"] = np.ma.MaskedArray(column, mask=~is_set)
    return columns
