"""How well scores rank rows, and whether they are true probabilities."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import auc

from briskit._look import GREY, axes_or_new
from briskit._parameters import one_of, whole
from briskit.inspection._arguments import check
from briskit.metrics._reliability import Reliability
from briskit.plot._axes import N_STYLES, REFERENCE, SMALL, as_percentages, brief, finish, legend, note, percent
from briskit.plot._contests import Contests
from briskit.plot._lines import Curve, draw_curves, thinned

_TENTH = np.array(0.1)
_IDEAL = "perfect calibration"
_WHOLE_RANGE = (-0.02, 1.02)


def plot_roc_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    top: int | None = N_STYLES,
    ax: Axes | None = None,
) -> Axes:
    """The true against the false positive rate at every threshold, with the area under the curve.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
    y_score : array-like of shape (rows,) or (rows, classes), or a dict of them by the model's name
        The positive class's score, or all of `predict_proba`. With more than two classes and no `pos_label`, each
        class gets a curve against the rest.
    pos_label : label, optional
        By default the later of two labels in sorted order.
    labels : array-like, optional
        The class of each column of `y_score`. By default the columns' names if those are the classes of `y_true`,
        or else its sorted classes.
    sample_weight : array-like of shape (rows,), optional
    top : int or None, default=7
        Of more curves, only so many are named: the weakest classes, or the strongest models. The rest are grey.
    ax : Axes, optional
        By default those of a new pyplot figure.

    Examples
    --------
    >>> ax = plot_roc_curve(["no", "yes", "no", "yes"], {"forest": [0.1, 0.4, 0.6, 0.8]})
    >>> ax.get_legend_handles_labels()[1]
    ['forest (AUC 0.750)']
    """
    contests, curves = Contests(y_true, y_score, pos_label, labels, sample_weight, top, "plot_roc_curve"), []
    for contest in contests:
        tally = contest.tally()
        points = tally.false_positive_rate, tally.recall
        area = auc(*points)
        curves.append(Curve(contest.label(f"AUC {area:.3f}"), *thinned(*points), contests.interest(area)))
    ax = _draw(ax, contests, curves, top, "lower right")
    _chance(ax)
    return finish(ax, f"ROC: {contests.subject}", "False positive rate", "True positive rate")


def plot_precision_recall_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    top: int | None = N_STYLES,
    ax: Axes | None = None,
) -> Axes:
    """Precision against recall, in steps whose area is the average precision (AP).

    The parameters are those of `plot_roc_curve`.
    """
    owner = "plot_precision_recall_curve"
    contests, curves = Contests(y_true, y_score, pos_label, labels, sample_weight, top, owner), []
    for contest in contests:
        tally = contest.tally()
        recall, precision = tally.recall, tally.precision
        area = float(np.sum(np.diff(recall) * precision[1:]))
        recall, precision = thinned(recall, precision)
        steps = recall.repeat(2)[:-1], precision.repeat(2)[1:]
        curves.append(Curve(contest.label(f"AP {area:.3f}"), *steps, contests.interest(area)))
    ax = _draw(ax, contests, curves, top, "best")
    if not contests.by_class:
        _level(ax, tally.prevalence, f"chance, {percent(tally.prevalence)}")
    return finish(ax, f"Precision and recall: {contests.subject}", "Recall", "Precision")


def plot_cumulative_gain_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    top: int | None = N_STYLES,
    ax: Axes | None = None,
) -> Axes:
    """The share of the positive rows found in each top share of the ranking, between chance and the best possible.

    The parameters are those of `plot_roc_curve`.
    """
    owner = "plot_cumulative_gain_curve"
    contests, curves = Contests(y_true, y_score, pos_label, labels, sample_weight, top, owner), []
    for contest in contests:
        tally = contest.tally()
        gain = float(tally.gain_at(_TENTH))
        points = thinned(tally.shares, tally.recall)
        curves.append(Curve(contest.label(percent(gain)), *points, contests.interest(gain)))
    ax = _draw(ax, contests, curves, top, "lower right", "Found in the top tenth")
    _chance(ax)
    if not contests.by_class:
        ax.plot([0, tally.prevalence, 1], [0, 1, 1], **REFERENCE)
        _remark(ax, "best possible", (tally.prevalence, 1), (0, 3), ha="right" if tally.prevalence > 0.7 else "left")
        ax.set_ylim(top=1.07)
    return finish(ax, f"Cumulative gain: {contests.subject}", "Rows taken, highest scores first", "Positives found")


def plot_lift_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    top: int | None = N_STYLES,
    ax: Axes | None = None,
) -> Axes:
    """How many times as common the positive class is in each top share of the ranking, from 1% on.

    The parameters are those of `plot_roc_curve`.
    """
    contests, curves = Contests(y_true, y_score, pos_label, labels, sample_weight, top, "plot_lift_curve"), []
    shares = np.arange(4, 401) / 400
    for contest in contests:
        tally = contest.tally()
        lift = float(tally.gain_at(_TENTH) / _TENTH)
        label = contest.label(f"{lift:.1f}×")
        curves.append(Curve(label, shares, tally.gain_at(shares) / shares, contests.interest(lift)))
    ax = axes_or_new(ax)
    draw_curves(ax, curves, top, contests.noun)
    _level(ax, 1, "chance")
    ax.update_datalim([(0, 0)])
    ax.autoscale_view()
    ax.set_xlim(_WHOLE_RANGE)
    as_percentages(ax.xaxis)
    legend(ax, title=contests.legend_title(top, "Lift in the top tenth"))
    return finish(ax, f"Lift: {contests.subject}", "Rows taken, highest scores first", "Lift")


def plot_calibration_curve(
    y_true: Any,
    y_score: Any,
    *,
    n_bins: int = 10,
    strategy: str = "uniform",
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    top: int | None = N_STYLES,
    ax: Axes | None = None,
) -> Axes:
    """How often the positive class occurs against its predicted probability, in bins.

    Up to three curves get 95% intervals, which are long where a bin has few rows. The legend gives a row's mean
    distance from the diagonal. The other parameters are those of `plot_roc_curve`.

    Parameters
    ----------
    n_bins : int, default=10
    strategy : {"uniform", "quantile"}, default="uniform"
        Bins of equal width, or of equal weight.
    """
    owner = "plot_calibration_curve"
    check(owner, "n_bins", n_bins, whole(1, 1000))
    check(owner, "strategy", strategy, one_of("uniform", "quantile"))
    contests, curves, found = Contests(y_true, y_score, pos_label, labels, sample_weight, top, owner), [], []
    for contest in contests:
        found.append(bins := Reliability.of(contest.is_positive, contest.scores, contest.weights, n_bins, strategy))
        label = contest.label(f"off by {brief(100 * bins.error, among=10)} points")
        curves.append(Curve(label, bins.predicted, bins.observed, contests.interest(-bins.error)))
    ax = _square(ax)
    lines = draw_curves(ax, curves, top, contests.noun, has_markers=True)
    for position, line in lines.items() if len(curves) <= 3 else ():
        bins = found[position]
        ax.vlines(bins.predicted, bins.low, bins.high, color=line.get_color(), alpha=0.35, linewidth=2)
    ax.plot([0, 1], [0, 1], label=None if _IDEAL in ax.get_legend_handles_labels()[1] else _IDEAL, **REFERENCE)
    legend(ax, title=contests.legend_title(top))
    ylabel = "Observed share" + (", with 95% interval" if len(curves) <= 3 else "")
    return finish(ax, f"Calibration: {contests.subject}", "Predicted probability", ylabel)


def _square(ax: Axes | None) -> Axes:
    ax = axes_or_new(ax, 5.4, 5.2)
    ax.set(xlim=_WHOLE_RANGE, ylim=_WHOLE_RANGE)
    as_percentages(ax.xaxis)
    as_percentages(ax.yaxis)
    return ax


def _draw(
    ax: Axes | None, contests: Contests, curves: list[Curve], top: int | None, corner: str, meaning: str = ""
) -> Axes:
    ax = _square(ax)
    draw_curves(ax, curves, top, contests.noun)
    legend(ax, corner, title=contests.legend_title(top, meaning))
    return ax


def _chance(ax: Axes) -> None:
    ax.plot([0, 1], [0, 1], **REFERENCE)
    slope: Any = {"rotation": 45, "rotation_mode": "anchor", "transform_rotates_text": True}
    ax.text(0.8, 0.78, "chance", color=GREY, fontsize=SMALL, ha="center", va="top", **slope)


def _level(ax: Axes, height: float, text: str) -> None:
    ax.plot([0, 1], [height, height], **REFERENCE)
    _remark(ax, text, (0.02, height), (0, 3))


def _remark(ax: Axes, text: str, at: tuple[float, float], offset: tuple[float, float], **options: Any) -> None:
    note(ax, text, at, offset, color=GREY, va="bottom", zorder=1.9, **options)
