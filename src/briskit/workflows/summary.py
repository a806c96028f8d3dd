"""What a model is and how it was chosen, as JSON values."""

from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from briskit._table import Column, Kind
from briskit._table.values import spell
from briskit.workflows._expansion import Expansion
from briskit.workflows._portfolio import BASELINE
from briskit.workflows._selection import FEWEST_FOR_HOLDOUT
from briskit.workflows._targets import Classes
from briskit.workflows.auto import AutoModel
from briskit.workflows.metrics import METRICS

_FEW_HELD_OUT = 100


def summarize(model: Any) -> dict[str, Any]:
    """For a model that was not chosen by briskit, only its class, parameters, columns and classes."""
    summary: dict[str, Any] = {"estimator": type(model).__name__, "task": task_of(model)}
    if is_classifier(model) and isinstance(model.classes_, np.ndarray):
        summary["classes"] = spell_labels(model.classes_)
    if not isinstance(model, AutoModel):
        summary["definition"] = " ".join(repr(model).split())
        return summary | {"columns": [{"name": str(name)} for name in getattr(model, "feature_names_in_", ())]}

    target, (predictor, leaderboard, n_folds, holdout, _) = model._target, model._selection
    summary["target"] = target.name
    if isinstance(target, Classes):
        summary["positive"] = None if target.positive is None else summary["classes"][target.positive]
    else:
        summary["target_read_as"] = target.column.describe()
    return summary | {
        "rows": predictor.n_rows,
        "rows_left_out": model.rows_left_out_,
        "columns": [_column(column, model._features.unused.get(column.name)) for column in model.schema_.columns],
        "metric": model._metric_name,
        "folds": n_folds,
        "leaderboard": [standing._asdict() for standing in leaderboard],
        "holdout": holdout and asdict(holdout),
        "notes": _notes(model),
    }


def task_of(model: Any) -> str | None:
    return "classification" if is_classifier(model) else "regression" if is_regressor(model) else None


def spell_labels(labels: np.ndarray) -> list[str]:
    if labels.dtype.kind in "mM":
        labels = labels.astype(f"{labels.dtype.kind}8[us]").astype(object)
    return [str(label).lower() if isinstance(label, bool | np.bool_) else spell(label) for label in labels]


def _column(column: Column, left_out: str | None) -> dict[str, Any]:
    return {"name": column.name, "kind": column.kind.value, "read_as": column.describe(), "left_out": left_out}


def _notes(model: AutoModel) -> list[str]:
    """What a reader must know to weigh the scores."""
    notes = []
    leaderboard, holdout = model._selection.leaderboard, model._selection.holdout
    metric = METRICS[model._metric_name]
    if leaderboard[0].model == BASELINE:
        notes.append("No learner beat the baseline, so this model gives every row the same answer.")
    elif holdout:
        ours, constant = holdout.scores[metric.name], holdout.baseline[metric.name]
        if ours is not None and constant is not None and metric.loss(ours) >= metric.loss(constant):
            notes.append("On the held-out rows, the winner is no better than the baseline.")
    if holdout is None:
        notes.append(
            f"With fewer than {FEWEST_FOR_HOLDOUT} rows or groups, none were held out. "
            "The winner's score flatters it, since it was chosen by that score."
        )
    elif holdout.rows < _FEW_HELD_OUT:
        notes.append(f"Only {holdout.rows} rows were held out, so their scores are rough.")
    if model._n_copies:
        notes.append(
            f"Rows that repeat another in every used column: {model._n_copies:,}. "
            "Such copies were kept together, so they do not flatter the scores."
        )
    return notes + _about_made_columns(model._selection.expansion)


def _about_made_columns(expansion: Expansion) -> list[str]:
    names, kinds = expansion.features.used._names, expansion.features.by_kind
    notes = []
    if dates := ", ".join(repr(names[at]) for at in kinds[Kind.DATE]):
        notes.append(
            f"Dates ({dates}) are used by their time, month, day, weekday and hour. "
            "Rows were split at random, so the scores do not show how well later dates are forecast."
        )
    for at, wording in zip(kinds[Kind.TEXT], expansion.wordings, strict=True):
        notes.append(
            f"The text in {names[at]!r} is used by its length and {wording.vocabulary.describe()}, "
            "learned anew in each fold."
        )
    return notes
