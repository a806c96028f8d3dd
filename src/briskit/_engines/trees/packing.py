"""Trees as a model file stores them: what they are, in few bytes, with nothing that a kernel must take on trust.

The nodes of all trees follow each other in preorder, so one bit for each says all there is to say about the links.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.state import (
    FLAG_BITS,
    GAPS_GO_LEFT,
    HAS_MANY_LEVELS,
    IS_CATEGORICAL,
    LEVELS_IN_MASK,
    SPLIT,
    STATISTICS,
)
from briskit._engines.trees.tree import NO_LEVELS, Tree, concatenated, layers_from, starts_of


def pack_trees(trees: Sequence[Tree]) -> dict[str, Any]:
    splits, statistics = concatenated([t.splits for t in trees]), concatenated([t.statistics for t in trees])
    is_inner = splits["right"] > 0
    flags = splits["column"][is_inner]
    is_categorical = splits["column"] & IS_CATEGORICAL > 0
    level_counts = [np.diff(t.level_starts) if len(t.level_starts) else np.zeros(t.n_nodes, np.int32) for t in trees]
    return {
        "n_nodes": np.array([tree.n_nodes for tree in trees], np.int64),
        "is_inner": np.packbits(is_inner),
        "columns": narrowed(flags >> FLAG_BITS),
        "gaps_go_left": np.packbits(flags & GAPS_GO_LEFT > 0),
        "thresholds": narrowed(splits["threshold"][is_inner & ~is_categorical]),
        "level_counts": narrowed(np.concatenate(level_counts)[is_categorical]),
        "levels": narrowed(np.concatenate([tree.levels for tree in trees])),
        "leaf_rows": _squeezed(statistics["n_rows"][~is_inner], usual=1),
        "leaf_weights": _squeezed(statistics["weight"][~is_inner], usual=1),
        "impurities": _squeezed(statistics["impurity"], usual=0),
        "value_counts": _squeezed(np.concatenate([np.diff(tree.value_starts) for tree in trees]) - ~is_inner, usual=0),
        "value_channels": _squeezed(np.concatenate([tree.value_channels for tree in trees]), usual=0),
        "values": _squeezed(np.concatenate([tree.values for tree in trees]), usual=1),
    }


def unpack_trees(state: Mapping[str, Any], n_levels: NDArray[np.int64], n_channels: int) -> list[Tree]:
    """The inverse of `pack_trees`. Raises ValueError unless the trees are whole and every index is in range."""
    sizes = checked_array(state["n_nodes"], None, np.int64)
    require(len(sizes) and sizes.min() > 0 and sizes.max() < 2**31, "sizes")
    tree_starts = np.concatenate([[0], np.cumsum(sizes)])
    is_inner = _bits(state["is_inner"], int(tree_starts[-1]))
    inner, n_nodes = np.flatnonzero(is_inner), len(is_inner)
    right = _right_children(is_inner, tree_starts)

    columns = checked_array(state["columns"], len(inner), np.int64)
    require(((columns >= 0) & (columns < len(n_levels))).all(), "columns")
    splits, on_levels = np.zeros(n_nodes, SPLIT), n_levels[columns] > 0
    has_many = n_levels[columns] > LEVELS_IN_MASK
    flags = (
        _bits(state["gaps_go_left"], len(inner)) * GAPS_GO_LEFT
        | on_levels * IS_CATEGORICAL
        | has_many * HAS_MANY_LEVELS
    )
    splits["column"][inner], splits["right"][inner] = columns << FLAG_BITS | flags, right[inner] - inner
    splits["threshold"] = np.nan
    splits["threshold"][inner[~on_levels]] = checked_array(
        state["thresholds"], np.count_nonzero(~on_levels), np.float64
    )

    level_counts = np.zeros(n_nodes, np.int64)
    level_counts[inner[on_levels]] = _counts(state["level_counts"], np.count_nonzero(on_levels), n_levels.max())
    levels = checked_array(state["levels"], level_counts.sum(), np.int64)
    owners = np.repeat(inner[on_levels], level_counts[inner[on_levels]])
    require(((levels >= 0) & (levels < n_levels[splits["column"][owners] >> FLAG_BITS])).all(), "levels")
    require(((np.diff(levels) > 0) | (np.diff(owners) > 0)).all(), "levels")
    masks = splits["threshold"].view(np.int64)
    masks[inner[on_levels]] = 0
    in_mask = splits["column"][owners] & HAS_MANY_LEVELS == 0
    np.bitwise_or.at(masks, owners[in_mask], 1 << levels[in_mask])

    rows, weights = np.zeros(n_nodes, np.int64), np.zeros(n_nodes)
    rows[~is_inner] = _unsqueezed(state["leaf_rows"], n_nodes - len(inner), np.int64)
    weights[~is_inner] = _unsqueezed(state["leaf_weights"], n_nodes - len(inner), np.float64)
    for layer in reversed(list(layers_from(tree_starts[:-1], np.arange(1, n_nodes + 1), right, is_inner))):
        rows[layer], weights[layer] = rows[layer + 1] + rows[right[layer]], weights[layer + 1] + weights[right[layer]]
    statistics = np.empty(n_nodes, STATISTICS)
    statistics["n_rows"], statistics["weight"] = rows, weights
    statistics["impurity"] = _unsqueezed(state["impurities"], n_nodes, np.float64)

    value_counts = _counts(_unsqueezed(state["value_counts"], n_nodes, np.int64), n_nodes, n_channels) + ~is_inner
    channels = _unsqueezed(state["value_channels"], value_counts.sum(), np.int64)
    require(((channels >= 0) & (channels < n_channels)).all(), "channels")
    values = _unsqueezed(state["values"], len(channels), np.float64)

    trees, first_value, first_level = [], 0, 0
    for start, end in pairwise(tree_starts):
        value_starts = starts_of(value_counts[start:end])
        level_starts = starts_of(level_counts[start:end]) if n_levels.any() else NO_LEVELS
        own_values = slice(first_value, first_value := first_value + int(value_counts[start:end].sum()))
        own_levels = slice(first_level, first_level := first_level + int(level_counts[start:end].sum()))
        require(max(own_values.stop - own_values.start, own_levels.stop - own_levels.start) < 2**31, "sizes")
        trees.append(
            Tree(
                splits[start:end],
                statistics[start:end],
                value_starts,
                channels[own_values].astype(np.int32),
                values[own_values],
                level_starts,
                levels[own_levels].astype(np.int32),
                n_channels,
            )
        )
    return trees


def _right_children(is_inner: NDArray[np.bool_], tree_starts: np.ndarray) -> NDArray[np.intp]:
    """Count the subtrees still owed before each node. An inner node's right child is the next with the same count."""
    right = np.zeros(len(is_inner), np.intp)
    for start, end in pairwise(tree_starts):
        steps = is_inner[start:end] * 2 - 1
        owed = 1 + np.cumsum(steps) - steps
        require(owed.min() > 0 and owed[-1] + steps[-1] == 0, "links")
        order = start + np.argsort(owed.astype(np.min_scalar_type(owed.max())), kind="stable")
        right[order[:-1]] = order[1:]
    return right


def narrowed(values: np.ndarray) -> np.ndarray:
    """In the smallest type that holds every bit."""
    with np.errstate(all="ignore"):
        for dtype in (np.uint8, np.uint16, np.uint32, np.float32)[: 4 if values.dtype.kind == "f" else 3]:
            if all(
                part.astype(dtype).astype(values.dtype).tobytes() == part.tobytes() for part in (values[:64], values)
            ):
                return values.astype(dtype)
    return np.ascontiguousarray(values)


def _squeezed(values: np.ndarray, usual: int) -> dict[str, Any]:
    differs = values != usual
    return {"usual": usual, "differs": np.packbits(differs), "others": narrowed(values[differs])}


def _unsqueezed(state: Mapping[str, Any], length: int, dtype: Any) -> np.ndarray:
    differs = _bits(state["differs"], length)
    require(state["usual"] in (0, 1), "values")
    values = np.full(length, state["usual"], dtype)
    values[differs] = checked_array(state["others"], np.count_nonzero(differs), dtype)
    return values


def checked_array(value: Any, length: Any, dtype: Any) -> np.ndarray:
    is_vector = isinstance(value, np.ndarray) and value.ndim == 1 and np.can_cast(value.dtype, dtype)
    require(is_vector and length in (None, len(value)), "arrays")
    return value.astype(dtype, copy=False)


def _bits(value: Any, length: int) -> NDArray[np.bool_]:
    return np.unpackbits(checked_array(value, (length + 7) // 8, np.uint8), count=length).view(np.bool_)


def _counts(value: Any, length: Any, most: Any) -> np.ndarray:
    counts = checked_array(value, length, np.int64)
    require(((counts >= 0) & (counts <= most)).all(), "counts")
    return counts


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"the trees' {what} do not fit together")
