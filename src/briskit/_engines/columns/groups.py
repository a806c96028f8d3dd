"""Sums and other statistics of a column for each group of rows."""

from collections.abc import Sequence

import numpy as np

from briskit._engines.columns.order import group_medians
from briskit._runtime.jit import kernel
from briskit._runtime.structs import Floats, Int64s, entry, size

STATISTICS = ("mean", "median", "std", "min", "max", "sum", "count")


def statistics_by_group(values: np.ndarray, groups: np.ndarray, n_groups: int, names: Sequence[str]) -> np.ndarray:
    """(statistic, group), without the gaps. One more group has no rows: like any such, it gets the overall figures."""
    values = values.astype(np.float64)
    if np.isnan(values).any():
        values, groups = values[values == values], groups[values == values]
    counts = np.bincount(groups, minlength=n_groups + 1)
    sums = np.bincount(groups, values, len(counts))
    means = sums / np.maximum(counts, 1)

    def statistic(name: str) -> np.ndarray:
        if name in ("sum", "count"):
            return sums if name == "sum" else counts
        if name == "mean":
            found = means
        elif name == "median":
            found = group_medians(values, groups, counts)
        elif name == "std":
            found = np.sqrt(np.bincount(groups, (values - means[groups]) ** 2, len(counts)) / np.maximum(counts, 1))
        else:
            found = np.full(len(counts), np.inf if name == "min" else -np.inf)
            (np.minimum if name == "min" else np.maximum).at(found, groups, values)
        return np.where(counts > 0, found, getattr(np, name)(values) if len(values) else np.nan)

    return np.array(list(map(statistic, names)), np.float64)


def sums_by_group(groups: np.ndarray, n_groups: int, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(group, 3): the count, sum and sum of squares of `values`, which go with `rows`, not with `groups`."""
    sums = np.zeros((n_groups, 4))  # four, so that a group's sums share a cache line
    entry(_add_values)(groups, rows, values, sums)
    return sums[:, :3]


def classes_by_group(
    groups: np.ndarray, n_groups: int, rows: np.ndarray, labels: np.ndarray, n_classes: int
) -> np.ndarray:
    """(group, class): the count of `labels`, which go with `rows`."""
    counts = np.zeros((n_groups, n_classes), np.int64)
    entry(_count_labels)(groups, rows, labels, n_classes, counts)
    return counts


@kernel
def _add_values(groups: Int64s, rows: Int64s, values: Floats, sums: Floats) -> None:
    for at in range(size(rows)):
        start, value = 4 * groups[rows[at]], values[at]
        sums[start] += 1.0
        sums[start + 1] += value
        sums[start + 2] += value * value


@kernel
def _count_labels(groups: Int64s, rows: Int64s, labels: Int64s, n_classes: int, counts: Int64s) -> None:
    for at in range(size(rows)):
        counts[groups[rows[at]] * n_classes + labels[at]] += 1
