"""Slow, plain versions of what inspection computes, and tables to try it on."""

from itertools import combinations
from math import comb

import numpy as np
import polars as pl

from briskit._engines.trees.state import GAPS_GO_LEFT, IS_CATEGORICAL


def expected_value(tree, row, known, node=0):
    """The tree's value for a row of which only the `known` columns are."""
    threshold, flags, right = tree.splits[node].item()
    if not right:
        stored = slice(*tree.value_starts[node : node + 2])
        return np.bincount(tree.value_channels[stored], tree.values[stored], tree.n_channels)
    children, column = [node + 1, node + right], tree.columns[node]
    if column not in known:
        values = [expected_value(tree, row, known, child) for child in children]
        return np.average(values, axis=0, weights=tree.statistics["weight"][children])
    if np.isnan(row[column]):
        goes_left = flags & GAPS_GO_LEFT
    elif flags & IS_CATEGORICAL:
        goes_left = row[column] in tree.levels[slice(*tree.level_starts[node : node + 2])]
    else:
        goes_left = row[column] <= threshold
    return expected_value(tree, row, known, children[not goes_left])


def shapley_values(trees, row):
    """By the definition, over every subset of the columns, as (columns, channels)."""
    n = len(row)
    subsets = [frozenset(subset) for size in range(n + 1) for subset in combinations(range(n), size)]
    worth = {known: sum(expected_value(tree, row, known) for tree in trees) for known in subsets}
    return np.array(
        [
            sum(
                (worth[known | {i}] - worth[known]) / (n * comb(n - 1, len(known)))
                for known in subsets
                if i not in known
            )
            for i in range(n)
        ]
    )


def flats(rows=400, seed=0):
    """Numbers, few levels and many levels, all with gaps, and a quantity that depends on them jointly."""
    draw = np.random.default_rng(seed)
    size, rooms = draw.normal(size=rows), draw.integers(1, 6, rows)
    town, street = draw.integers(4, size=rows), draw.integers(70, size=rows)
    y = size * (1 + town % 2) + 0.4 * rooms + 5 * (street % 3 == 0) + draw.normal(0, 0.2, rows)
    columns = {
        "size": pl.Series(size),
        "town": pl.Series(np.array(["Derry", "Ayr", "Cork", "Bath"])[town]),
        "rooms": pl.Series(rooms),
        "street": pl.Series([f"s{number}" for number in street]),
    }
    return pl.DataFrame({name: each.scatter(draw.choice(rows, rows // 12), None) for name, each in columns.items()}), y


def classes_of(y, n_classes):
    names = np.array(["low", "mid", "high", "top"])
    return names[np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))]


def numbers(rows=300, columns=5, seed=0):
    draw = np.random.default_rng(seed)
    X = draw.normal(size=(rows, columns)).astype(np.float32).astype(np.float64)  # scikit-learn's trees see the same
    return X, X[:, 0] - X[:, 1] * X[:, 2] + draw.normal(0, 0.3, rows)


LIBRARIES = {"polars": lambda frame: frame, "pandas": pl.DataFrame.to_pandas, "arrow": pl.DataFrame.to_arrow}
