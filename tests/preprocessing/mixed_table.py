"""A generated table of mixed columns, and the ColumnTransformer that encodes it as TableEncoder does."""

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder

NUMBERS = ["n0", "n1", "n2", "n3", "n4", "count"]


def mixed_table(n_rows, seed=0):
    """Six numbers (two with gaps), three categories (one with gaps), 1,000 shops, a date and an identifier."""
    draw = np.random.default_rng(seed)
    X = pd.DataFrame({f"n{at}": draw.normal(at, 1 + at, n_rows) for at in range(5)})
    X["count"] = draw.poisson(3, n_rows)
    for name, n_levels in [("plan", 3), ("region", 8), ("channel", 5), ("shop", 1000)]:
        levels = np.array([f"{name} {at:03}" for at in range(n_levels)], dtype=object)
        X[name] = levels[draw.integers(n_levels, size=n_rows)]
    X["day"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(draw.integers(1000, size=n_rows), unit="D")
    X["order_id"] = draw.permutation(n_rows)
    y = (X["n2"] + draw.normal(size=n_rows) > 2).to_numpy().astype(int)
    for name in ("n0", "n1", "channel"):
        X[name] = X[name].mask(draw.random(n_rows) < 0.05)
    return X, y


def equivalent(y):
    def amounts(X):
        return np.column_stack([X["day"].astype("M8[s]").astype(np.int64), X["day"].dt.day])

    def cycles(X):
        return np.column_stack([X["day"].dt.month, X["day"].dt.day_of_week])

    def one_hot():
        return OneHotEncoder(sparse_output=False, handle_unknown="ignore")

    mean, spread = y.mean(), y.std()
    means = TargetEncoder(target_type="continuous", smooth=10.0, cv=KFold(5, shuffle=True, random_state=0))
    return ColumnTransformer(
        [
            ("numbers", make_pipeline(StandardScaler(), SimpleImputer(strategy="constant", fill_value=0)), NUMBERS),
            ("amounts", make_pipeline(FunctionTransformer(amounts), StandardScaler()), ["day"]),
            ("gaps", MissingIndicator(), NUMBERS),
            ("levels", one_hot(), ["plan", "region", "channel"]),
            ("cycles", make_pipeline(FunctionTransformer(cycles), one_hot()), ["day"]),
            ("means", make_pipeline(means, FunctionTransformer(lambda each: (each - mean) / spread)), ["shop"]),
        ]
    )
