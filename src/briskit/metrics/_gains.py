"""How many of the positive rows are found by going down a ranking."""

from typing import Any

import numpy as np

from briskit._errors import InputError
from briskit._table import row_weights
from briskit.metrics._outcomes import positive_class, read_labels, read_values, refuse_other_lengths
from briskit.metrics._tally import Tally

Curve = tuple[np.ndarray, np.ndarray, np.ndarray]


def cumulative_gain_curve(
    y_true: Any, y_score: Any, *, pos_label: Any = None, sample_weight: Any = None, shares: Any = None
) -> Curve:
    """The share of all positive rows that lies in each top share of the rows, ranked by score.

    Rows of one score are taken together. Among them the gain is a straight line, the mean over all their orders.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
    y_score : array-like of shape (rows,)
        Higher for the positive class: its probability, or a decision function.
    pos_label : label, optional
        By default the later of two labels in sorted order. With more classes, it stands against all the others.
    sample_weight : array-like of shape (rows,), optional
        Both shares are then shares of weight.
    shares : float or array-like, optional
        Where to measure, in (0, 1]. By default at 0 and after each different score.

    Returns
    -------
    shares, gains, thresholds : ndarray
        A threshold is the lowest score among the rows taken, and infinity where there are none.

    Examples
    --------
    >>> shares, gains, _ = cumulative_gain_curve(["yes", "no", "yes", "no"], [0.9, 0.6, 0.6, 0.1])
    >>> shares.tolist(), gains.tolist()
    ([0.0, 0.25, 0.75, 1.0], [0.0, 0.5, 1.0, 1.0])
    """
    return _gains(y_true, y_score, pos_label, sample_weight, shares, "cumulative_gain_curve")


def lift_curve(
    y_true: Any, y_score: Any, *, pos_label: Any = None, sample_weight: Any = None, shares: Any = None
) -> Curve:
    """How many times as common the positive class is in each top share of the rows as in all of them.

    That is the cumulative gain over the share. The parameters are those of `cumulative_gain_curve`.

    Returns
    -------
    shares, lifts, thresholds : ndarray
        Without the share 0, which has no lift.

    Examples
    --------
    >>> lift_curve(["yes", "no", "yes", "no"], [0.9, 0.6, 0.6, 0.1], shares=[0.25, 0.5, 1])[1].tolist()
    [2.0, 1.5, 1.0]
    """
    taken, gains, thresholds = _gains(y_true, y_score, pos_label, sample_weight, shares, "lift_curve")
    some = taken > 0
    return taken[some], gains[some] / taken[some], thresholds[some]


def _gains(y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any, shares: Any, owner: str) -> Curve:
    (classes, codes), scores = read_labels(y_true, "y_true", owner), read_values(y_score, "y_score", owner)
    refuse_other_lengths(y_true=codes, y_score=scores)
    tally = Tally.of(codes == positive_class(classes, pos_label), scores, row_weights(sample_weight, len(codes)))
    if shares is None:
        return tally.shares, tally.recall, tally.thresholds
    chosen = read_values(np.atleast_1d(shares), "shares", owner)
    if len(outside := chosen[(chosen <= 0) | (chosen > 1)]):
        raise InputError(f"shares must lie in (0, 1], as 0.1 does for the top tenth. Got {outside[0]:g}.")
    reached = np.searchsorted(tally.shares, chosen * (1 - 1e-12))  # 3 * 0.1 is a hair more than three rows in ten
    return chosen, tally.gain_at(chosen), tally.thresholds[reached]
