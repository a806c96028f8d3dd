"""How a fit changes with its rounds, its penalty, its rows or a parameter."""

from collections.abc import Mapping
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from briskit._errors import InputError
from briskit._look import GREY, axes_or_new, literal, literals
from briskit._parameters import NONE, number
from briskit._table.wording import counted
from briskit.inspection._arguments import check
from briskit.inspection._views import view_of
from briskit.plot._axes import (
    LONGEST_IN_LEGEND,
    N_STYLES,
    REFERENCE,
    SMALL,
    as_logarithms,
    as_names,
    as_numbers,
    brief,
    check_top,
    finish,
    legend,
    note,
    room_for,
    spread,
)
from briskit.plot._columns import names_for
from briskit.plot._lines import UNJOINED, Curve, draw_curves
from briskit.plot._models import learner_of


def plot_loss_curve(estimator: Any, *, top: int | None = N_STYLES, ax: Axes | None = None) -> Axes:
    """The loss after each epoch or round and, where a booster held rows out, theirs with its lowest point.

    Parameters
    ----------
    estimator : fitted estimator with `loss_curve_`, or a sequence of losses, or a dict of either by name
        It may be in a pipeline, a search or an Auto estimator.
    top : int or None, default=7
        Of more curves, those that end lowest are named.
    ax : Axes, optional
    """
    check_top("plot_loss_curve", top)
    models = estimator if isinstance(estimator, Mapping) else {"": estimator}
    if not models:
        raise InputError("estimator is an empty dict. Give at least one model.")
    curves, held_out, units = [], [], set()
    for name, model in zip(
        literals(models, LONGEST_IN_LEGEND) if models is estimator else [""], models.values(), strict=True
    ):
        training, validation = _losses(model)
        units.add("Epoch" if validation is None else "Round")
        steps = np.arange(len(training)) + (validation is None)  # a booster's first loss is from before any round
        if validation is None or not len(validation):
            curves.append(Curve(name, steps, training, -training[-1]))
            continue
        curves.append(Curve(f"{name}, training" if name else "Training", steps, training, -training[-1]))
        curves.append(Curve(f"{name}, held out" if name else "Held out", steps, validation, -validation[-1]))
        held_out.append(len(curves) - 1)

    ax = axes_or_new(ax)
    lines = draw_curves(ax, curves, top, "curve")
    title = f"Training loss ends at {brief(curves[0].y[-1])}" if len(models) == 1 else "Loss during training"
    for position in lines.keys() & held_out:
        losses = curves[position].y
        ax.scatter(losses.argmin(), losses.min(), color=lines[position].get_color(), zorder=3)
        if len(models) == 1:
            title = f"Held-out loss is lowest at round {losses.argmin():,}: {brief(losses.min())}"
    losses = np.concatenate([curve.y[np.isfinite(curve.y)] for curve in curves])
    if is_logarithmic := 0 < 50 * losses.min() < losses.max():
        as_logarithms(ax.yaxis, losses)
    as_numbers(ax.xaxis, are_whole=True)
    legend(ax)
    return finish(ax, title, " or ".join(sorted(units)).capitalize(), "Loss" + " (log scale)" * bool(is_logarithmic))


def _losses(model: Any) -> tuple[np.ndarray, np.ndarray | None]:
    validation = None
    if hasattr(model, "fit"):
        model = learner_of(model)
        if (view := view_of(model)) and view.learner is not None:  # the winner of an Auto estimator
            model = view.learner
        if not hasattr(model, "loss_curve_"):
            raise InputError(
                f"This {type(model).__name__} has no loss_curve_. briskit's boosters, gradient descent and networks "
                "(unless solved by L-BFGS) keep one."
            )
        model, validation = model.loss_curve_, getattr(model, "validation_loss_curve_", None)
    if (training := np.asarray(model, np.float64)).ndim != 1 or not np.isfinite(training).any():
        raise InputError(f"A loss curve must be one finite number for each step. Its shape is {training.shape}.")
    return training, None if validation is None else np.asarray(validation, np.float64)


def plot_regularization_path(
    alphas: Any,
    coefs: Any,
    *,
    chosen: float | None = None,
    param_name: str = "alpha",
    feature_names: Any = None,
    top: int | None = 10,
    ax: Axes | None = None,
) -> Axes:
    """Each coefficient as the penalty weakens from left to right, named at its end.

    Parameters
    ----------
    alphas : array-like of shape (penalties,)
    coefs : array-like of shape (columns, penalties)
        Both as from `lasso_path` or `enet_path`.
    chosen : float, optional
        A penalty to mark, such as a `LassoCV`'s `alpha_`.
    param_name : str, default="alpha"
    feature_names : list of str, or a frame with those columns, optional
    top : int or None, default=10
        How many of the coefficients that grow largest are named. The rest are grey.
    ax : Axes, optional
    """
    owner = "plot_regularization_path"
    check(owner, "chosen", chosen, number("[0, inf)"), NONE)
    check_top(owner, top)
    alphas, coefs = np.asarray(alphas, np.float64), np.asarray(coefs, np.float64)
    if coefs.ndim != 2 or alphas.shape != coefs.shape[1:] or not coefs.size or not np.isfinite(coefs + alphas).all():
        raise InputError(
            f"coefs must be finite, with a column for each of alphas. Its shape is {coefs.shape}, "
            f"and that of alphas {alphas.shape}."
        )
    order, names = np.argsort(alphas), literals(names_for(len(coefs), feature_names), 24)
    alphas, coefs, sizes = alphas[order], coefs[:, order], abs(coefs).max(axis=1)
    used = np.flatnonzero(sizes)
    ax = axes_or_new(ax, 7)
    lines = draw_curves(ax, [Curve(names[at], alphas, coefs[at], sizes[at]) for at in used], top, "column")
    ax.axhline(0, color=GREY, linewidth=0.8)
    if alphas[0] > 0 and alphas[-1] >= 10 * alphas[0]:
        as_logarithms(ax.xaxis, alphas)
    title = f"{np.count_nonzero(coefs[:, 0]):,} of {counted(len(coefs), 'column')} in use at the weakest penalty"
    if chosen is not None:
        ax.axvline(chosen, **REFERENCE)
        n_used = np.count_nonzero(coefs[:, abs(alphas - chosen).argmin()])
        title = f"{n_used:,} of {counted(len(coefs), 'column')} in use near {literal(param_name)} = {brief(chosen)}"
    ax.margins(x=0)
    ax.xaxis.set_inverted(True)
    _name_ends(ax, list(lines.values()))
    return finish(ax, title, f"{literal(param_name)}: the penalty weakens to the right", "Coefficient")


def _name_ends(ax: Axes, lines: list[Any]) -> None:
    """To the right of the axes, where each line has its first point."""
    (low, high), ends = ax.get_ylim(), np.array([line.get_ydata()[0] for line in lines])
    heights = spread((ends - low) / (high - low), 1.1 * SMALL / room_for(ax.yaxis, 1), 0.01, 0.99)
    for line, end, height in zip(lines, ends, heights, strict=True):
        leader = {"arrowstyle": "-", "color": line.get_color(), "linewidth": 0.8, "relpos": (0, 0.5), "shrinkA": 0}
        places = {"xycoords": ax.get_yaxis_transform(), "textcoords": "axes fraction"}
        note(ax, line.get_label(), (1, end), (1.05, height), arrowprops=leader, **places)


def plot_learning_curve(
    train_sizes: Any,
    train_scores: Any,
    test_scores: Any,
    *,
    score_name: str = "Score",
    negate_score: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The score on training and on held-out rows as the training rows grow, with a standard deviation over the folds.

    Parameters
    ----------
    train_sizes : array-like of shape (sizes,)
    train_scores, test_scores : array-like of shape (sizes, folds)
        All as from `learning_curve`. A fold that failed is left out.
    score_name : str, default="Score"
    negate_score : bool, default=False
        For scorers like "neg_log_loss": draw the loss.
    ax : Axes, optional
    """
    sizes = np.asarray(train_sizes).tolist()
    ax, held_out = _draw_folds(ax, sizes, train_scores, test_scores, negate_score)
    last = max(np.flatnonzero(~np.isnan(held_out)), key=sizes.__getitem__)
    title = f"Held out: {brief(held_out[last], held_out)} after training on {counted(sizes[last], 'row')}"
    return finish(ax, title, "Training rows", _with_band(score_name))


def plot_validation_curve(
    param_range: Any,
    train_scores: Any,
    test_scores: Any,
    *,
    param_name: str = "parameter",
    score_name: str = "Score",
    negate_score: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The score on training and on held-out rows for each value of a parameter, with the best one marked.

    Parameters
    ----------
    param_range : sequence
        Numbers get a log scale if they are spread more evenly on one. Any other values stand side by side.
    train_scores, test_scores : array-like of shape (values, folds)
        As from `validation_curve`.
    param_name : str, default="parameter"
    score_name, negate_score, ax
        As in `plot_learning_curve`.
    """
    values = param_range.tolist() if isinstance(param_range, np.ndarray) else list(param_range)
    ax, held_out = _draw_folds(ax, values, train_scores, test_scores, negate_score)
    best = int(np.nanargmin(held_out) if negate_score else np.nanargmax(held_out))
    ax.axvline(values[best] if _are_numbers(values) else best, **REFERENCE)
    value = brief(values[best]) if isinstance(values[best], float) else literal(values[best], 20)
    title = f"Best held out: {brief(held_out[best], held_out)} at {literal(param_name, 24)} = {value}"
    return finish(ax, title, literal(param_name, 48), _with_band(score_name))


def _with_band(score_name: str) -> str:
    return f"{literal(score_name)}, ± one standard deviation"


def _are_numbers(values: list[Any]) -> bool:
    return all(isinstance(value, Real) and not isinstance(value, bool) and isfinite(value) for value in values)


def _draw_folds(
    ax: Axes | None, values: list[Any], train_scores: Any, test_scores: Any, negate: bool
) -> tuple[Axes, np.ndarray]:
    """Also returns the mean held-out score of each value."""
    are_numbers = _are_numbers(values)
    places = np.array(values, np.float64) if are_numbers else np.arange(len(values))
    order = np.argsort(places, kind="stable")
    summaries = [
        _over_folds(scores, name, len(values), negate)
        for name, scores in (("train_scores", train_scores), ("test_scores", test_scores))
    ]
    names, places = ("Training", "Held out"), places[order]
    curves = [Curve(name, places, means[order]) for name, (means, _) in zip(names, summaries, strict=True)]
    ax = axes_or_new(ax)
    look: Any = {"has_markers": len(values) <= 30} if are_numbers else UNJOINED
    band, width = (ax.fill_between, 0) if are_numbers else (ax.vlines, 5)
    for position, line in draw_curves(ax, curves, None, "", **look).items():
        means, deviations = (part[order] for part in summaries[position])
        band(places, means - deviations, means + deviations, color=line.get_color(), alpha=0.18, linewidth=width)
    if not are_numbers:
        as_names(ax.xaxis, values)
        ax.set_xlim(-0.5, len(values) - 0.5)
    elif _suits_logarithms(places):
        as_logarithms(ax.xaxis, places)
        if np.diff(np.log(places)).min() > np.ptp(np.log(places)) / 8:
            ax.set_xticks(places)
    else:
        as_numbers(ax.xaxis, are_whole=not (places % 1).any())
    legend(ax)
    return ax, summaries[1][0]


def _over_folds(scores: Any, name: str, n_values: int, negate: bool) -> tuple[np.ndarray, np.ndarray]:
    known = np.ma.masked_invalid(np.asarray(scores, np.float64)) * (-1 if negate else 1)
    if known.ndim != 2 or len(known) != n_values:
        raise InputError(
            f"{name} must have a row for each of {n_values} values and a column for each fold: {known.shape}."
        )
    if not known.count():
        raise InputError(f"{name} has no finite score: every fit failed. Run it with error_score='raise' to see why.")
    return known.mean(axis=1).filled(np.nan), known.std(axis=1).filled(np.nan)


def _suits_logarithms(rising: np.ndarray) -> bool:
    """If the widest gap takes less of the axis then."""
    if not 0 < 20 * rising[0] <= rising[-1]:
        return False
    on_logs, on_values = (np.diff(places).max() / np.ptp(places) for places in (np.log(rising), rising))
    return bool(on_logs < on_values)
