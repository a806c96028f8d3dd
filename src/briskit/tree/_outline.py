"""Any fitted tree as the exports see it: nodes with their figures, and branches with their conditions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from briskit._errors import InputError
from briskit._table import Column, Kind
from briskit._table.numbers import TRUTH_VALUE
from briskit.tree._multiway import MultiwayClassifier

_MOST_EMPTY_BRANCHES = 10  # a node with more shows them as one


@dataclass(frozen=True)
class Condition:
    """A number is `above` one bound and `at_most` another; a category has its bit in `levels`."""

    column: int
    above: float = -inf
    at_most: float = inf
    levels: int | None = None
    takes_gaps: bool = False

    def __and__(self, other: "Condition") -> "Condition":
        levels = None if self.levels is None or other.levels is None else self.levels & other.levels
        above, at_most = max(self.above, other.above), min(self.at_most, other.at_most)
        return Condition(self.column, above, at_most, levels, self.takes_gaps and other.takes_gaps)


Branch = tuple[Condition, int | None]  # with its node, if any training row took it


class Visit(NamedTuple):
    """A node on a walk. An empty branch is visited too: it has a `name` beyond the nodes, and its parent's `node`."""

    name: int
    node: int
    parent: int | None
    depth: int
    condition: Condition | None
    path: Mapping[int, Condition]  # all the conditions from the root, as one for each column
    branches: list[Branch]

    @property
    def is_empty(self) -> bool:
        return self.name != self.node


class Outline:
    values: np.ndarray  # (nodes, outputs, classes): the shares of the classes, or the prediction
    weights: np.ndarray
    samples: np.ndarray
    impurities: np.ndarray
    parents: np.ndarray
    criterion: str
    is_binary: bool  # or a split has a branch for each category, and shares out the rows with a gap

    def __init__(self, model: Any) -> None:
        self.model, self.schema = model, getattr(model, "_schema", None)
        classes = getattr(model, "classes_", []) if is_classifier(model) else []
        self.classes: list[np.ndarray] = classes if isinstance(classes, list) else [classes]

    def reading(self, column: int) -> Column:
        listed = self.schema and self.schema._listed
        return listed[column] if listed else Column(f"x{column}", Kind.NUMBER)

    def levels(self, column: int) -> tuple[str, ...]:
        reading = self.reading(column)
        return ("False", "True") if reading.unit == TRUTH_VALUE else reading.levels

    def winners(self, node: int) -> list[int]:
        """The position of the most probable class of each output."""
        return self.values[node].argmax(axis=1).tolist()

    @cached_property
    def heights(self) -> list[int]:
        """The most splits below each node."""
        parents, heights = self.parents.tolist(), [0] * len(self.parents)
        for node in range(len(parents) - 1, 0, -1):
            heights[parents[node]] = max(heights[parents[node]], heights[node] + 1)
        return heights

    @cached_property
    def columns_with_gaps(self) -> frozenset[int]:
        """Those in which training rows with a gap took one side."""
        return frozenset()

    def walk(self, max_depth: float | None = None) -> Iterator[Visit]:
        """In preorder, down to the nodes just below `max_depth`."""
        waiting, n_names = [Visit(0, 0, None, 0, None, {}, self._branches(0, {}))], len(self.weights)
        while waiting:
            yield (visit := waiting.pop())
            if max_depth is not None and visit.depth > max_depth:
                continue
            children = []
            for condition, node in visit.branches:
                column, depth = condition.column, visit.depth + 1
                path = {**visit.path, column: condition & visit.path.get(column, condition)}
                if node is None:
                    children.append(Visit(n_names, visit.node, visit.name, depth, condition, path, []))
                    n_names += 1
                else:
                    children.append(Visit(node, node, visit.name, depth, condition, path, self._branches(node, path)))
            waiting += reversed(children)

    def _branches(self, node: int, path: Mapping[int, Condition]) -> list[Branch]:
        raise NotImplementedError

    def _sides(self, column: int, threshold: float, left_gaps: bool, right_gaps: bool) -> list[Condition]:
        if self.reading(column).unit == TRUTH_VALUE:
            left = (threshold >= 0) | (threshold >= 1) << 1
            return [
                Condition(column, levels=each, takes_gaps=gaps)
                for each, gaps in ((left, left_gaps), (left ^ 3, right_gaps))
            ]
        return [
            Condition(column, at_most=threshold, takes_gaps=left_gaps),
            Condition(column, above=threshold, takes_gaps=right_gaps),
        ]


class _BinaryOutline(Outline):
    """Of a CART tree, ours or scikit-learn's: both have the same arrays."""

    is_binary = True

    def __init__(self, model: Any, exact: bool) -> None:
        super().__init__(model)
        self._nodes = nodes = model.tree_
        self._is_exact = exact
        self.values, self.impurities = nodes.value, nodes.impurity
        self.weights, self.samples = nodes.weighted_n_node_samples, nodes.n_node_samples
        self.criterion = model.criterion if isinstance(model.criterion, str) else "impurity"
        self._inner, self.parents = np.flatnonzero(nodes.children_left >= 0), np.zeros(nodes.node_count, np.intp)
        self.parents[nodes.children_left[self._inner]] = self.parents[nodes.children_right[self._inner]] = self._inner
        self._thresholds = _before_rounding(nodes.threshold) if exact and self.schema is None else nodes.threshold

    @cached_property
    def columns_with_gaps(self) -> frozenset[int]:
        """A tree that has no record of them shows some: gaps go to the heavier child unless it learned otherwise.

        That will not do for `exact` rules, whose support must be of the rows that meet them. So any column may be one.
        """
        if (recorded := getattr(self.model, "_columns_with_gaps", None)) is not None:
            return frozenset(recorded)
        if self._is_exact:
            return frozenset(self._nodes.feature[self._inner].tolist())
        nodes, inner, sizes = self._nodes, self._inner, self.weights if self.schema else self.samples
        left, right = sizes[nodes.children_left[inner]], sizes[nodes.children_right[inner]]
        is_telling = np.where(nodes.missing_go_to_left[inner], left <= right, right < left * (1 - 1e-9))
        return frozenset(nodes.feature[inner[is_telling | np.isinf(nodes.threshold[inner])]].tolist())

    def _branches(self, node: int, path: Mapping[int, Condition]) -> list[Branch]:
        nodes = self._nodes
        if nodes.children_left[node] < 0:
            return []
        column, threshold = int(nodes.feature[node]), float(self._thresholds[node])
        left_gaps = bool(nodes.missing_go_to_left[node])
        if threshold == threshold:
            sides = self._sides(column, threshold, left_gaps, not left_gaps)
        else:
            tree = nodes._tree
            left = _mask_of(tree.levels[tree.level_starts[node] : tree.level_starts[node + 1]])
            possible = path[column].levels if column in path else (1 << len(self.levels(column))) - 1
            right = Condition(column, levels=(possible or 0) & ~left, takes_gaps=not left_gaps)
            sides = [Condition(column, levels=left, takes_gaps=left_gaps), right]
        return list(zip(sides, (int(nodes.children_left[node]), int(nodes.children_right[node])), strict=True))


class _MultiwayOutline(Outline):
    is_binary, criterion = False, "entropy"

    def __init__(self, model: MultiwayClassifier) -> None:
        super().__init__(model)
        self._tree = model._tree()
        self.parents, self.weights, self.impurities, values = self._tree.summary()
        self.values, self.samples = values[:, None], self.weights

    def _branches(self, node: int, path: Mapping[int, Condition]) -> list[Branch]:
        tree, column = self._tree, int(self._tree.columns[node])
        if column < 0:
            return []
        children = tree.children[tree.child_starts[node] : tree.child_starts[node + 1]]
        by_branch = dict(zip(tree.branches[children].tolist(), children.tolist(), strict=True))
        if not (n_levels := int(tree.n_levels[column])):
            sides = self._sides(column, float(tree.thresholds[node]), False, False)
            return [(side, by_branch.get(branch)) for branch, side in enumerate(sides)]
        if n_levels - len(children) <= _MOST_EMPTY_BRANCHES:
            return [(Condition(column, levels=1 << level), by_branch.get(level)) for level in range(n_levels)]
        others = Condition(column, levels=(1 << n_levels) - 1 - _mask_of(tree.branches[children]))
        return [*((Condition(column, levels=1 << level), child) for level, child in by_branch.items()), (others, None)]


def outline_of(model: Any, owner: str, *, exact: bool = False) -> Outline:
    """With `exact`, the thresholds of scikit-learn's trees are those that hold for float64."""
    if hasattr(model, "fit") and not isinstance(model, type):
        check_is_fitted(model)
    if isinstance(model, MultiwayClassifier):
        return _MultiwayOutline(model)
    if hasattr(model, "tree_") and hasattr(model, "criterion"):
        return _BinaryOutline(model, exact)
    parts = {
        "estimators_": "one of its estimators_",
        "best_estimator_": "its best_estimator_",
        "steps": "its last step",
    }
    advice = "".join([f" Pass {part}." for name, part in parts.items() if hasattr(model, name)][:1])
    raise InputError(f"{owner} takes a single fitted tree, not a {type(model).__name__}.{advice}")


def _mask_of(levels: np.ndarray) -> int:
    flags = np.zeros(levels.max(initial=0) + 1, np.bool_)
    flags[levels] = True
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def levels_in(mask: int) -> list[int]:
    if mask.bit_count() == 1:
        return [mask.bit_length() - 1]
    packed = np.frombuffer(mask.to_bytes((mask.bit_length() + 7) // 8, "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little")).tolist()


def _before_rounding(thresholds: np.ndarray) -> np.ndarray:
    """scikit-learn rounds a value to float32 first. These are the largest values that then still go left."""
    below = thresholds.astype(np.float32)
    below = np.where(below > thresholds, np.nextafter(below, -np.float32(inf)), below)
    middle = below.astype(np.float64) / 2 + np.nextafter(below, np.float32(inf)).astype(np.float64) / 2
    return np.where(middle.astype(np.float32) > below, np.nextafter(middle, -inf), middle)
