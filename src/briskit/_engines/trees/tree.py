"""A grown tree: flat arrays with the nodes in preorder."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.state import FLAG_BITS, Nodes

Indices = NDArray[np.intp]

NO_LEVELS = np.zeros(0, np.int32)
_ROOT = np.zeros(1, np.intp)


@dataclass(eq=False)
class Tree:
    """`splits` and `statistics` have a record for each node; `state` describes them.

    A node's value is a sparse vector of `n_channels` numbers, stored as in a CSR matrix. Inner nodes have none where it
    follows from their leaves. The levels that a categorical split sends left are stored the same way, in order.
    """

    splits: NDArray[np.void]
    statistics: NDArray[np.void]
    value_starts: NDArray[np.int32]
    value_channels: NDArray[np.int32]
    values: NDArray[np.float64]
    level_starts: NDArray[np.int32]  # empty if the table has no categories
    levels: NDArray[np.int32]
    n_channels: int

    @classmethod
    def copy_of(cls, nodes: Nodes, n_channels: int, has_levels: bool) -> Self:
        n_nodes = nodes.n_nodes
        n_values = nodes.value_starts[n_nodes]
        return cls(
            _copied(nodes.splits[:n_nodes]),
            _copied(nodes.statistics[:n_nodes]),
            nodes.value_starts[: n_nodes + 1].copy(),
            nodes.value_channels[:n_values].copy(),
            nodes.values[:n_values].copy(),
            nodes.level_starts[: n_nodes + 1].copy() if has_levels else NO_LEVELS,
            nodes.levels[: nodes.level_starts[n_nodes]].copy() if has_levels else NO_LEVELS,
            n_channels,
        )

    @classmethod
    def join(cls, pieces: Mapping[str, Self]) -> Self:
        """Subtrees and single inner nodes, keyed by their paths from the root, as one tree. The pieces are used up."""
        if len(pieces) == 1:
            return pieces[""]
        paths = sorted(pieces)
        starts = dict(zip(paths, np.cumsum([0] + [pieces[path].n_nodes for path in paths]), strict=False))
        for path in paths:
            if path + "1" in pieces:
                pieces[path].splits["right"][0] = starts[path + "1"] - starts[path]

        def joined(name: str) -> Any:
            parts = [vars(pieces[path]).pop(name) for path in paths]  # freed as we go
            if name.endswith("_starts") and len(parts[0]):
                return starts_of(np.concatenate([np.diff(part) for part in parts]))
            return parts[0] if name == "n_channels" else concatenated(parts)

        return cls(*(joined(field.name) for field in fields(cls)))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))  # addresses do not travel

    @cached_property
    def nodes(self) -> Nodes:
        """The arrays as kernels see them."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "n_channels"}
        return Nodes(n_nodes=self.n_nodes, **arrays)

    @property
    def n_nodes(self) -> int:
        return len(self.splits)

    @property
    def is_inner(self) -> NDArray[np.bool_]:
        return self.splits["right"] > 0

    @property
    def columns(self) -> NDArray[np.int32]:
        return self.splits["column"] >> FLAG_BITS

    def children(self) -> tuple[Indices, Indices]:
        """Left and right; they mean nothing at a leaf."""
        index = np.arange(self.n_nodes)
        return index + 1, index + self.splits["right"]

    def parents(self) -> Indices:
        """The root is its own."""
        inner, parents = np.flatnonzero(self.is_inner), np.zeros(self.n_nodes, np.intp)
        for children in self.children():
            parents[children[inner]] = inner
        return parents

    def on_columns(self, kept: NDArray[np.int32]) -> Self:
        """The same tree for a table of only the columns `kept`, which are in order and include all that it uses."""
        splits = concatenated([self.splits])
        splits["column"] += (np.searchsorted(kept, self.columns) - self.columns) << FLAG_BITS
        return replace(self, splits=splits)

    def with_leaf_values(self, values: NDArray[np.float64], channel: int, n_channels: int) -> Self:
        """The same splits, with one number for each leaf, all in one channel."""
        channels, starts = np.full(len(values), channel, np.int32), starts_of(~self.is_inner)
        return replace(self, value_starts=starts, value_channels=channels, values=values, n_channels=n_channels)

    def has_leaf_values(self, channel: int) -> bool:
        """Whether it is as `with_leaf_values` leaves a tree."""
        return np.array_equal(np.diff(self.value_starts), ~self.is_inner) and bool(
            (self.value_channels == channel).all()
        )

    def inner_nodes_by_depth(self) -> list[Indices]:
        return list(layers_from(_ROOT, *self.children(), self.is_inner))

    def dense_values(self) -> NDArray[np.float64]:
        """Every node's value, as (nodes, channels)."""
        dense, counts = np.zeros((self.n_nodes, self.n_channels)), np.diff(self.value_starts)
        dense[np.repeat(np.arange(self.n_nodes), counts), self.value_channels] = self.values
        if not counts[0]:
            (left, right), weights = self.children(), self.statistics["weight"][:, None]
            for inner in reversed(self.inner_nodes_by_depth()):
                share = weights[left[inner]] / weights[inner]
                dense[inner] = share * dense[left[inner]] + weights[right[inner]] / weights[inner] * dense[right[inner]]
        return dense

    def impurity_decreases(self, n_columns: int) -> NDArray[np.float64]:
        """How much the splits on each column lower the weighted impurity."""
        inner, (left, right) = np.flatnonzero(self.is_inner), self.children()
        loss = self.statistics["weight"] / self.statistics["weight"][0] * self.statistics["impurity"]
        decreases = np.maximum(loss[inner] - loss[left[inner]] - loss[right[inner]], 0)
        return np.bincount(self.columns[inner], decreases, n_columns).astype(np.float64)

    def with_inner_values(self) -> Self:
        """The same tree with a value in every node."""
        if self.value_starts[1]:
            return self
        dense, weights = self.dense_values(), self.statistics["weight"][:, None]
        with np.errstate(over="ignore"):
            counts = np.rint(dense * weights) / weights
        dense = np.where(np.isclose(counts, dense, 1e-13, 0), counts, dense)  # or rounding would break ties of classes
        is_stored = dense != 0
        is_stored[:, 0] |= ~is_stored.any(axis=1)
        starts, channels = starts_of(is_stored.sum(axis=1)), is_stored.nonzero()[1].astype(np.int32)
        return replace(self, value_starts=starts, value_channels=channels, values=dense[is_stored])

    def cut_back(self, is_inner: NDArray[np.bool_]) -> Self:
        """With leaves in place of the other inner nodes."""
        return self.with_inner_values().rearranged(*self.children(), self.is_inner & is_inner)

    def rearranged(self, left: Indices, right: Indices, is_inner: NDArray[np.bool_]) -> Self:
        """The tree that these links describe from node 0, in preorder. Its new leaves must have values."""
        layers = list(layers_from(_ROOT, left, right, is_inner))
        sizes, places = np.ones(self.n_nodes, np.intp), np.zeros(self.n_nodes, np.intp)
        for inner in reversed(layers):
            sizes[inner] += sizes[left[inner]] + sizes[right[inner]]
        order = np.zeros(sizes[0], np.intp)
        for inner in layers:
            places[left[inner]] = places[inner] + 1
            places[right[inner]] = places[inner] + 1 + sizes[left[inner]]
            order[places[left[inner]]], order[places[right[inner]]] = left[inner], right[inner]

        splits, stays_inner = self.splits[order], is_inner[order]
        splits["right"][stays_inner] = 1 + sizes[left[order[stays_inner]]]
        splits[~stays_inner] = (np.nan, 0, 0)
        value_starts, values = _chosen_runs(self.value_starts, order, True)
        level_starts, levels = NO_LEVELS, NO_LEVELS
        if len(self.level_starts):
            level_starts, kept = _chosen_runs(self.level_starts, order, stays_inner)
            levels = self.levels[kept]
        parts = (value_starts, self.value_channels[values], self.values[values], level_starts, levels)
        return type(self)(splits, self.statistics[order], *parts, self.n_channels)


def concatenated(parts: list[np.ndarray]) -> np.ndarray:
    """As bytes: NumPy copies records one field at a time."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def _copied(records: np.ndarray) -> np.ndarray:
    return np.frombuffer(bytearray(records.data), records.dtype)


def layers_from(layer: Indices, left: Indices, right: Indices, is_inner: NDArray[np.bool_]) -> Iterator[Indices]:
    """The inner nodes at each depth, from the roots in `layer` down."""
    while len(layer := layer[is_inner[layer]]):
        yield layer
        layer = np.concatenate([left[layer], right[layer]])


def starts_of(counts: np.ndarray) -> NDArray[np.int32]:
    starts = np.zeros(len(counts) + 1, np.int32)
    np.cumsum(counts, out=starts[1:])
    return starts


def _chosen_runs(starts: NDArray[np.int32], order: Indices, keep: Any) -> tuple[NDArray[np.int32], Indices]:
    """New starts for the runs of the nodes in `order`, and the indices of their items."""
    counts = np.diff(starts)[order] * keep
    new_starts = starts_of(counts)
    return new_starts, np.arange(new_starts[-1]) + np.repeat(starts[order] - new_starts[:-1], counts)
