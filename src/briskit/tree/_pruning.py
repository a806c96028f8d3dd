"""The pruning that every kind of tree offers: tests that stop a split, and reduced-error pruning on validation rows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import kl_div

from briskit._engines.trees.recipe import Loss
from briskit._errors import InputError
from briskit._parameters import Choice, number
from briskit._table import encode_labels, numeric_targets, row_weights
from briskit._table.targets import refuse_other_length

STOPPING_CHOICES: Mapping[str, Sequence[Choice]] = {
    "min_impurity_split": (number("[0, inf)"),),
    "max_p_value": (number("(0, 1]"),),
}

_LOSSES: dict[Loss, Callable[[Any, Any], Any]] = {
    Loss.GINI: np.not_equal,
    Loss.ENTROPY: np.not_equal,
    Loss.SQUARED_ERROR: lambda y, predicted: (y - predicted) ** 2,
    Loss.ABSOLUTE_ERROR: lambda y, predicted: abs(y - predicted),
    Loss.POISSON: kl_div,
}
_TIE = 1e-11  # of a loss: sums of the same terms in another order


class Validation(NamedTuple):
    """Where validation rows, or parts of them, end: an item for each."""

    nodes: np.ndarray
    targets: np.ndarray  # (items, outputs): numbers, or positions among the classes with -1 for a label that is none
    weights: NDArray[np.float64]

    def chosen(self, items: np.ndarray) -> "Validation":
        return Validation(*(each[items] for each in self))


def read_validation(
    owner: str, leaves: np.ndarray, y: Any, sample_weight: Any, classes: list[np.ndarray], n_outputs: int
) -> Validation:
    found, targets = encode_labels(y, owner) if classes else ([], numeric_targets(y, owner))
    refuse_other_length(len(leaves), len(targets))
    if targets.shape[1] != n_outputs:
        raise InputError(f"y has {targets.shape[1]} outputs, but {owner} was fitted on {n_outputs}.")
    for codes, labels, known in zip(targets.T, found, classes, strict=False):
        positions = {label: position for position, label in enumerate(known)}
        codes[:] = np.array([positions.get(label, -1) for label in labels])[codes]
        if codes.max() < 0:
            raise InputError(f"No label in y, such as {labels.tolist()[0]!r}, is among the classes {known}.")
    weights = row_weights(sample_weight, len(targets))
    return Validation(leaves, targets, np.ones(len(targets)) if weights is None else weights / weights.max())


def helpful_splits(parents: np.ndarray, answers: np.ndarray, rows: Validation, loss: Loss) -> NDArray[np.bool_]:
    """The nodes that, once all below them is pruned, lose less than a leaf would (Quinlan, 1987).

    `answers` is what each node would predict as a leaf, in the terms of `rows.targets`.
    """

    def losses_at(rows: Validation) -> np.ndarray:
        losses = _LOSSES[loss](rows.targets, answers[rows.nodes]).sum(axis=1)
        return np.bincount(rows.nodes, losses * rows.weights, len(parents))

    rows = rows.chosen(rows.weights > 0)
    of_leaves = losses_at(rows)
    as_branch = of_leaves.tolist()
    while len((rows := rows.chosen(rows.nodes > 0)).nodes):
        rows = rows._replace(nodes=parents[rows.nodes])
        of_leaves += losses_at(rows)
    as_leaf, parent_of = of_leaves.tolist(), parents.tolist()
    for node in range(len(parents) - 1, 0, -1):
        as_branch[parent_of[node]] += min(as_leaf[node], as_branch[node])
    return np.array(as_branch) < of_leaves * (1 - _TIE)
