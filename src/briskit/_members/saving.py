"""Members in a model file. Trees that differ only in their nodes and seeds are stored together, as a forest's are."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from briskit._engines.trees.packing import pack_trees, unpack_trees
from briskit._members.answers import Constant
from briskit._members.jury import have_one_schema
from briskit._members.template import altered
from briskit._members.tree_trainer import CARTS
from briskit._table_estimator import is_array, require


def members_to_state(members: Sequence[Any]) -> Any:
    """A list, in which a number stands for a constant member; or the first tree, and what sets the others apart."""
    first, *others = members
    if others and type(first) in CARTS and all(_is_twin(first, other) for other in others):
        seeds = [other.random_state for other in others]
        if all(type(seed) is int for seed in seeds) or all(seed is first.random_state for seed in seeds):
            trees = pack_trees([other.tree_._tree for other in others])
            return {"first": first, "trees": trees, "seeds": np.array(seeds) if type(seeds[0]) is int else None}
    return [member.label if type(member) is Constant else member for member in members]


def _is_twin(first: Any, other: Any) -> bool:
    def agree(name: str) -> bool:
        one, another = getattr(first, name), getattr(other, name)
        return name == "random_state" or one is another or (type(one) in (int, float, str) and one == another)

    if type(other) is not type(first) or not all(agree(field.name) for field in fields(first)):
        return False
    same_classes = all(map(np.array_equal, first._classes, other._classes))
    return same_classes and first.n_outputs_ == other.n_outputs_ and have_one_schema([first, other])


def members_from_state(state: Any, takes_constants: bool) -> list[Any]:
    """The inverse of `members_to_state`, with at least one member, and all fitted."""
    if isinstance(state, dict):
        first, seeds = state["first"], state["seeds"]
        require(type(first) in CARTS)
        trees = unpack_trees(state["trees"], first._schema.n_levels, first._n_channels())
        require(seeds is None or is_array(seeds, (len(trees),), "i"))
        seeds = [first.random_state] * len(trees) if seeds is None else seeds.tolist()
        others = [altered(first, random_state=seed) for seed in seeds]
        for member, tree in zip(others, trees, strict=True):
            member._adopt_tree(tree)
        return [first, *others]
    require(isinstance(state, list) and state)
    members = [Constant(each) if takes_constants and type(each) is int and each in (0, 1) else each for each in state]
    for member in members:
        require(isinstance(member, BaseEstimator) and hasattr(member, "predict"))
        check_is_fitted(member)
    return members


def knows_only(member: Any, labels: np.ndarray) -> bool:
    """Whether a member from a file has a single output, and no classes but these."""
    known = getattr(member, "classes_", None)
    if not (isinstance(known, np.ndarray) and known.ndim == 1 and 0 < len(known) <= len(labels)):
        return False
    return bool(np.array_equal(labels.take(np.searchsorted(labels, known), mode="clip"), known))
