"""Trees that an ensemble cannot tell from another library's, so that it takes its general way; and tables for both."""

import numpy as np
import polars as pl
from scipy import sparse

from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor


class PlainClassifier(DecisionTreeClassifier):
    pass


class PlainRegressor(DecisionTreeRegressor):
    pass


def table(form="array", n_classes=3, rows=400, seed=0):
    """Each category and each gap is common enough for any sample to have it. No classes means a number."""
    draw = np.random.default_rng(seed)
    X = draw.normal(size=(rows, 6))
    X[:, 3] = draw.integers(4, size=rows)
    signal = X[:, 0] - X[:, 1] * X[:, 2] + (X[:, 3] == 1) + draw.normal(0, 0.5, rows)
    y = np.digitize(signal, np.quantile(signal, np.arange(1, n_classes) / n_classes)) if n_classes else signal
    if form == "sparse":
        return sparse.csr_array(np.where(np.abs(X) < 0.5, 0, X)), y
    if form != "array":
        X[draw.random(rows) < 0.2, 0] = np.nan
    if form == "frame":
        return pl.DataFrame(X, schema=list("abcdef")).with_columns(pl.format("town {}", "d").alias("d")), y
    return X, y
