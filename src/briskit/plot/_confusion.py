"""Which classes are taken for which."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from sklearn.metrics import confusion_matrix

from briskit._errors import InputError
from briskit._look import axes_or_new, literal
from briskit._parameters import NONE, one_of
from briskit._table import row_weights
from briskit._table.wording import counted
from briskit.inspection._arguments import check
from briskit.metrics._outcomes import listed, read_labels, refuse_other_lengths
from briskit.plot._axes import brief, finish, percent
from briskit.plot._colors import RISING, color_key, draw_cells, side_for
from briskit.plot._columns import name_of

MOST_CLASSES = 1000

_FEW_CLASSES = 5
_WHOLES = {"true": (1, "Share of the actual class"), "pred": (0, "Share of the prediction"), "all": (None, "Share")}


def plot_confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    normalize: str | None = None,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A row for each actual class and a column for each predicted one.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (rows,)
    labels : array-like, optional
        The classes to draw, in order. Shares and the title still count all rows.
    normalize : {"true", "pred", "all"}, optional
        Write shares of the row, the column or the whole. By default the cells hold counts, and are coloured by their
        share of the row, so that a rare class shows as clearly as a common one.
    sample_weight : array-like of shape (rows,), optional
    ax : Axes, optional
    """
    owner = "plot_confusion_matrix"
    check(owner, "normalize", normalize, one_of(*_WHOLES), NONE)
    classes, actual, predicted = _shared_codes(y_true, y_pred, owner)
    shown = np.arange(len(classes)) if labels is None else _positions(labels, classes)
    weights = row_weights(sample_weight, len(actual))
    counts = confusion_matrix(actual, predicted, labels=np.arange(len(classes) + 1), sample_weight=weights)
    across, meaning = _WHOLES[normalize or "true"]
    totals = counts.sum(axis=across, keepdims=True)
    shares = (counts / np.where(totals, totals, 1))[np.ix_(shown, shown)]
    title = f"Accuracy {percent(counts.trace() / counts.sum(), decimals=1)} on {counted(len(actual), 'row')}"
    names = list(map(name_of, classes if labels is None else labels))
    errors, counts = counts - np.diag(counts.diagonal()), counts[np.ix_(shown, shown)]
    are_many = len(names) > _FEW_CLASSES

    def text_of(row: int, column: int) -> str:
        if are_many and not counts[row, column]:
            return ""
        return percent(shares[row, column]) if normalize else brief(counts[row, column])

    ax = axes_or_new(ax, side_for(len(names)) + 1, side_for(len(names)))
    # Among many classes errors are spread thin, and would not show on an even scale.
    norm = PowerNorm(0.5 if are_many else 1, 0, shares.max() or 1 if normalize == "all" else 1)
    cells = draw_cells(ax, shares, (names, names), text_of, cmap=RISING, norm=norm)
    color_key(ax, cells, meaning, [0, 0.05, 0.25, 0.5, 1] if are_many and across is not None else None, in_percent=True)
    if are_many and errors.any():
        pair = np.unravel_index(errors.argmax(), errors.shape)
        title += "\nCommonest error: “{}” taken for “{}”".format(*(literal(name_of(classes[at]), 16) for at in pair))
    return finish(ax, title, "Predicted", "Actual", grid=None)


def _shared_codes(y_true: Any, y_pred: Any, owner: str) -> tuple[list[Any], np.ndarray, np.ndarray]:
    (actual, true_codes), (predicted, codes) = (
        read_labels(y_true, "y_true", owner),
        read_labels(y_pred, "y_pred", owner),
    )
    refuse_other_lengths(y_true=true_codes, y_pred=codes)
    try:
        classes = sorted({*actual, *predicted})
    except TypeError:
        raise InputError(
            f"y_true has labels like {actual[0]!r} and y_pred like {predicted[0]!r}. Give both one type."
        ) from None
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"There are {len(classes):,} classes, and {owner} takes up to {MOST_CLASSES:,}. "
            "Merge the rare ones or, if they are quantities, use plot_residuals."
        )
    places = {label: place for place, label in enumerate(classes)}
    return classes, np.take([places[at] for at in actual], true_codes), np.take([places[at] for at in predicted], codes)


def _positions(labels: Any, classes: list[Any]) -> np.ndarray:
    """A label that no row has gets the place after the last class, which stays empty."""
    positions = np.array([classes.index(label) if label in classes else len(classes) for label in labels], int)
    if (positions == len(classes)).all():
        raise InputError(f"labels holds none of the classes, which are {listed(classes)}.")
    return positions
