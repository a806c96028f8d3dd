"""Which columns matter: to a model as a whole, and to one row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from briskit._errors import InputError
from briskit._look import BLUE, GREY, RED, axes_or_new, literal, shorten
from briskit._parameters import whole
from briskit._table import count_rows, take_rows
from briskit._table.tables import as_frame, as_table, is_a, is_sparse
from briskit._table.wording import counted
from briskit.inspection._arguments import check, target_index
from briskit.inspection._contributions import contributions
from briskit.inspection._views import Contributions
from briskit.plot._axes import (
    REFERENCE,
    as_names,
    brief,
    check_top,
    finish,
    height_for,
    ink,
    largest,
    note,
    room_for,
)
from briskit.plot._columns import name_of, names_for, rows_numbered
from briskit.plot._models import input_names, learner_of

_UNITS = {"target": "Prediction", "log of target": "Logarithm of the prediction"}


def plot_importances(
    importances: Any, *, feature_names: Any = None, top: int | None = 20, ax: Axes | None = None
) -> Axes:
    """A bar for each column, the largest first.

    Parameters
    ----------
    importances : fitted estimator, result of `permutation_importance` or `contributions`, dict or array-like
        An estimator needs `feature_importances_`, and may be in a pipeline or a search. Permutations get a line of one
        standard deviation each way. Of contributions the mean size is drawn.
    feature_names : list of str, or a frame with those columns, optional
        For whatever does not carry its own names.
    top : int or None, default=20
        How many columns are drawn.
    ax : Axes, optional
    """
    check_top("plot_importances", top)
    values, deviations, own_names, meaning = _read_importances(importances)
    if values.ndim != 1 or not np.isfinite(values).any() or np.isinf(values).any():
        raise InputError(
            f"importances must have one finite number or NaN for each column. Its shape is {values.shape}."
        )
    names, order = names_for(len(values), feature_names, own_names), largest(values, top)
    ax, rows, shown = axes_or_new(ax, height=height_for(len(order))), np.arange(len(order)), values[order]
    ax.barh(rows, shown, height=0.72, color=BLUE)
    ends = shown if deviations is None else shown + deviations[order]
    if deviations is not None:
        ax.hlines(rows, shown - deviations[order], ends, color=ink(), linewidth=1)
    if room_for(ax.yaxis, len(rows)) > 8:
        for row, value, end in zip(rows, shown, np.fmax(ends, 0), strict=True):
            note(ax, "no value" if np.isnan(value) else brief(value, shown), (end, row), (4, 0), color=GREY)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.margins(x=0.13)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    as_names(ax.yaxis, [names[position] for position in order])
    title = (
        "Importance of each column" if len(order) == len(values) else f"The top {len(order)} of {len(values):,} columns"
    )
    return finish(ax, title, meaning, "", grid="x")


def _read_importances(source: Any) -> tuple[np.ndarray, Any, Any, str]:
    """The values; their deviations and names, if known; and what they mean."""
    if isinstance(source, Contributions):
        sizes = np.abs(_single_output(source).values).mean(axis=0)
        return sizes.reshape(len(sizes), -1).mean(axis=1), None, source.columns, f"Mean size of effect ({source.unit})"
    if isinstance(source, Mapping) and "importances_mean" in source:
        meaning = "Fall in score when shuffled, ± one standard deviation"
        return source["importances_mean"], source["importances_std"], None, meaning
    if hasattr(source, "fit"):
        return _of_model(source)
    names = list(source.keys()) if isinstance(source, Mapping) or is_a(source, "pandas", "Series") else None
    try:
        values = np.array(list(source.values()) if isinstance(source, Mapping) else source, np.float64)
    except (TypeError, ValueError):
        raise InputError("importances must hold a number for each column. Of several scorers, pick one.") from None
    return values, None, names, "Importance"


def _of_model(model: Any) -> tuple[np.ndarray, Any, Any, str]:
    last = learner_of(model)
    if not hasattr(last, "feature_importances_"):
        raise InputError(
            f"{type(last).__name__} has no feature_importances_. Pass the result of permutation_importance instead."
        )
    return np.asarray(last.feature_importances_, np.float64), None, input_names(model), "Importance"


def _single_output(why: Contributions) -> Contributions:
    if isinstance(why.values, list):
        raise InputError("A classifier with several outputs cannot be drawn. Fit a model for each output.")
    return why


def plot_contributions(
    estimator: Any,
    X: Any,
    row: int = 0,
    *,
    target: Any = None,
    feature_names: Any = None,
    top: int | None = 10,
    ax: Axes | None = None,
) -> Axes:
    """The steps from the mean prediction to that of one row: an arrow for each column, the largest first.

    Parameters
    ----------
    estimator : fitted estimator that `briskit.inspection.contributions` takes
    X : frame, array or sparse matrix
    row : int, default=0
        A position in `X`. Only this row is computed.
    target : label or int, optional
        The class, by default the later of two or else the predicted one; or a regressor's output.
    feature_names : list of str, optional
    top : int or None, default=10
        How many columns get their own arrow. The others, and any without effect, share one, so the steps add up.
    ax : Axes, optional
    """
    owner, n_rows = "plot_contributions", count_rows(X)
    if not n_rows:
        raise InputError("X has no rows, so there is none to explain.")
    check(owner, "row", row, whole(-n_rows, n_rows - 1))
    check_top(owner, top)
    one_row = take_rows(X, rows := np.array([row % n_rows]))
    with rows_numbered(rows):
        why = _single_output(contributions(estimator, one_row))
    effects, baseline, meaning = _for_target(why, estimator, target)
    n_shown = min(top or len(effects), int(np.count_nonzero(effects)))
    order = largest(abs(effects), None if len(effects) == n_shown + 1 else n_shown)
    names, cells = names_for(len(effects), feature_names, why.columns), _cells_by_column(one_row, why.columns)
    labels, steps = [f"{shorten(names[at], 24)} = {shorten(cells[at], 16)}" for at in order], effects[order]
    if len(order) < len(effects):
        labels.append(counted(len(effects) - len(order), "other column"))
        steps = np.append(steps, np.delete(effects, order).sum())

    ax, ends = axes_or_new(ax, 7, height_for(len(steps) + 3)), baseline + steps.cumsum()
    _draw_steps(ax, baseline, steps, ends)
    as_names(ax.yaxis, ["Mean prediction", *labels, "This row"], np.arange(-1, len(steps) + 1), longest=44)
    ax.set_ylim(len(steps) + 0.6, -1.6)
    ax.margins(x=0.18)
    return finish(ax, f"What moves the prediction for row {row % n_rows:,}", meaning, "", grid="x")


def _for_target(why: Contributions, model: Any, target: Any) -> tuple[np.ndarray, float, str]:
    values, baseline = why.values[0], why.baseline
    if why.classes is None:
        if values.ndim == 1:
            return values, baseline, _UNITS[why.unit]
        index = target_index(model, target, values.shape[1])
        return values[:, index], baseline[index], f"{_UNITS[why.unit]} of output {index}"
    if values.ndim == 1:  # whatever speaks for the second class speaks against the first
        values, baseline = np.column_stack([-values, values]), np.array([-baseline, baseline])
    if target is not None:
        index = target_index(model, target, len(baseline))
    else:
        index = 1 if len(baseline) == 2 else int(np.argmax(baseline + values.sum(axis=0)))
    return values[:, index], baseline[index], f"{why.unit.capitalize()} of “{literal(name_of(why.classes[index]))}”"


def _cells_by_column(one_row: Any, columns: list[str]) -> list[str]:
    table = as_table(one_row.toarray() if is_sparse(one_row) else one_row)
    cells = list(table.rows()[0])
    if as_frame(one_row) and not (by_name := dict(zip(table.names, cells, strict=True))).keys().isdisjoint(columns):
        cells = [by_name.get(name) for name in columns]  # an Auto estimator does without those that it left out
    return [_written(cell) for cell in cells]


def _written(cell: Any) -> str:
    has_decimals = isinstance(cell, float | np.floating) and np.isfinite(cell) and not cell.is_integer()
    return brief(cell, among=cell / 10) if has_decimals and len(str(cell)) > 7 else name_of(cell)


def _draw_steps(ax: Axes, baseline: float, steps: np.ndarray, ends: np.ndarray) -> None:
    starts, rows = np.append(baseline, ends[:-1]), np.arange(len(steps))
    point = 0.012 * np.ptp([baseline, *ends])
    for row, start, end in zip(rows, starts, ends, strict=True):
        neck = end - np.clip(end - start, -point, point)
        outline = [start, neck, end, neck, start], row + np.array([-0.34, -0.34, 0, 0.34, 0.34])
        ax.fill(*outline, color=BLUE if end >= start else RED, linewidth=0.5)
        note(ax, brief(end - start, steps, "+"), (max(start, end), row), (4, 0))
    joints = np.append(baseline, ends)
    ax.vlines(
        joints, np.arange(-1, len(steps)), np.arange(len(steps) + 1), **REFERENCE | {"linestyle": "-", "zorder": 0.9}
    )
    ax.plot([baseline, ends[-1]], [-1, len(steps)], "o", color=ink(), markersize=5)
    for value, place in ((baseline, -1), (ends[-1], len(steps))):
        note(ax, brief(value, steps), (value, place), (7, 0), fontweight="bold")
