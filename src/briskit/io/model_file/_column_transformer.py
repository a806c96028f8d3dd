"""A fitted ColumnTransformer, saved and restored through its public attributes.

It keeps its map from members to columns in private. So `restore` has it work the map out again, by a fit on one blank
row with its members dropped, and then puts the saved members in their places.
"""

from typing import Any

import numpy as np
from sklearn import config_context


def take_apart(transformer: Any) -> tuple[list[tuple[str, Any, Any]], dict[str, Any]]:
    """Its `transformers` parameter, with each column selector replaced by the columns it chose, and its state."""
    chosen = {name: columns for name, _, columns in transformer.transformers_}
    members = [(name, member, chosen[name]) for name, member, _ in transformer.transformers]
    return members, {
        "columns": getattr(transformer, "feature_names_in_", np.arange(transformer.n_features_in_)),
        "members": transformer.transformers_,
        "output_indices": getattr(transformer, "output_indices_", {}),  # neither is set if no column comes out
        "sparse_output": bool(getattr(transformer, "sparse_output_", False)),
    }


def restore(transformer: Any, state: dict[str, Any]) -> None:
    parameters = transformer.get_params(deep=False)
    transformer.set_params(
        transformers=[(name, "drop", columns) for name, _, columns in transformer.transformers],
        remainder="drop",
        n_jobs=None,
        verbose=False,
    )
    with config_context(transform_output="default"):
        transformer.fit(_blank_row(state["columns"]))
    transformer.set_params(**parameters)
    transformer.transformers_ = state["members"]
    transformer.output_indices_ = state["output_indices"]
    transformer.sparse_output_ = state["sparse_output"]


def _blank_row(columns: np.ndarray) -> Any:
    row = np.zeros((1, columns.size))
    if columns.dtype != object:
        return row
    import polars as pl  # only for named columns: arrays never pay for this import

    return pl.DataFrame(row, schema=columns.tolist(), orient="row")
