"""Contributions to a linear model's scores."""

from typing import Any

import numpy as np

from briskit._engines.columns.numbers import row_ranges
from briskit._engines.moments.centred import dense_rows
from briskit._errors import InputError
from briskit._table.quantities import read_matrix, refuse_non_finite
from briskit.inspection._views import Contributions, column_names
from briskit.linear_model._base import LinearModel


def linear_contributions(model: LinearModel, X: Any) -> Contributions:
    """Each coefficient times its column's distance from the training mean."""
    schema, classes = model._fitted_schema(), getattr(model, "classes_", None)
    if not hasattr(model, "_means"):
        raise InputError(f"This {model._name} was never fitted, so it has no training means to explain a row against.")
    matrix = read_matrix(X, schema, model._name)
    refuse_non_finite(matrix, schema, model._name)
    factors, offsets = model._coefficients(schema.n_columns)
    values, baseline = np.empty((*matrix.shape, len(factors))), offsets + np.vecdot(factors, model._means)
    for rows in row_ranges(len(values), values[0].size, 1 << 16):
        np.multiply((dense_rows(matrix, rows) - model._means)[:, :, None], factors.T, out=values[rows])
    if len(factors) == 1:
        return Contributions(values[:, :, 0], float(baseline[0]), column_names(schema, X), classes, model._unit)
    return Contributions(values, baseline, column_names(schema, X), classes, model._unit)
