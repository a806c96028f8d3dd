"""What the jobs on a model file share: the model to use, and its answers for a batch of rows."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier, is_clusterer, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from briskit._errors import InputError
from briskit._table import parse_columns
from briskit.io.model_file import load
from briskit.workflows.auto import AutoModel


def load_fitted(path: Path) -> Any:
    model = load(path)
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"{path} holds a {type(model).__name__} that is not fitted. Fit it, then save it.") from None
    return model


def load_predictor(path: Path) -> Any:
    model = load_fitted(path)
    assigns_rows = is_clusterer(model) and hasattr(model, "predict")
    has_labels = getattr(model, "multilabel_", False) or isinstance(getattr(model, "classes_", None), list)
    has_columns = has_labels or getattr(model, "n_outputs_", 1) > 1
    if not (is_classifier(model) or is_regressor(model) or assigns_rows) or has_columns:
        raise InputError(f"{path} holds a {type(model).__name__} that does not predict one column. Use it from Python.")
    return model


def gives_only_labels(model: Any) -> bool:
    return is_classifier(model) and not hasattr(model, "predict_proba")


def in_training_case(batch: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Another export may write PRICE for price. Only a match that is the sole one, both ways, is renamed."""
    missing, spare = set(names).difference(batch.columns), set(batch.columns).difference(names)
    wanted, offered = Counter(map(str.casefold, missing)), Counter(map(str.casefold, spare))
    spellings = {name.casefold(): name for name in missing if wanted[name.casefold()] == offered[name.casefold()] == 1}
    renamed = {name: spellings[name.casefold()] for name in spare if name.casefold() in spellings}
    return pl.DataFrame([column.alias(renamed.get(column.name, column.name)) for column in batch]) if renamed else batch


def input_names(model: Any) -> list[str]:
    return [str(name) for name in getattr(model, "feature_names_in_", ())]


def as_in_training(model: Any, batch: pl.DataFrame) -> pl.DataFrame:
    """The batch with the names that the model knows and, where a pipeline's steps do not read text, its values."""
    batch = in_training_case(batch, input_names(model))
    if not any(hasattr(model, holder) for holder in ("steps", "_jury", "estimator_")):  # members may be pipelines
        return batch
    from briskit.workflows._retyping import retyped  # other models do not pay for its imports

    return retyped(model, batch, input_names(model) or batch.columns)


def answer_batch(model: Any, batch: pl.DataFrame, first_row: int) -> np.ndarray:
    """A number or a cluster for each row, or a probability for each row and class: 1 or 0 if there are only labels."""
    try:
        batch = as_in_training(model, batch)
        if gives_only_labels(model):
            return (model.predict(batch)[:, None] == model.classes_).astype(np.float64)
        return np.asarray(model.predict_proba(batch) if is_classifier(model) else model.predict(batch))
    except ValueError as error:
        if first_row and isinstance(model, AutoModel):
            parse_columns(batch, model._features.used.columns, first_row=first_row)  # names the row of the whole file
        place = f"In the part that starts at row {first_row + 1:,}, and counting from there: " if first_row else ""
        raise InputError(f"{place}{error}") from None
