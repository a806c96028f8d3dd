"""What candidate trees share in a search: one deep tree serves every depth, least size of a split, and pruning."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from functools import cache, partial
from math import inf
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import get_config

from briskit._engines.trees.cutting import UNLIMITED, Cut, DeepTrees
from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.tree import Tree
from briskit._sharing import Fits, Sharing, StandIn, changed, fitted_like, once_a_table
from briskit.tree._base import as_rows

LIMITS = ("max_depth", "min_samples_split", "ccp_alpha")
# With these, a node's split is the same in a deep tree as in a shallow one. Any other must be at its default.
LOCAL = (
    *LIMITS,
    *("criterion", "splitter", "min_samples_leaf", "min_weight_fraction_leaf", "min_impurity_decrease"),
    *("max_features", "class_weight", "random_state"),
)


def most_to_cut(local: Collection[str], model: Any) -> float:
    def is_default(name: str, default: Any) -> bool:
        return type(value := getattr(model, name)) is type(default) and value == default

    kind: Any = type(model)
    return inf if all(is_default(name, default) for name, default in _defaults(kind) if name not in local) else 1


@cache
def _defaults(kind: type) -> list[tuple[str, Any]]:
    return [(field.name, field.default) for field in fields(kind)]


def loosest_limits(candidates: Sequence[Any]) -> dict[str, Any]:
    """The parameters of a model that all of these can be cut from."""
    depths, sizes = [each.max_depth for each in candidates], [each.min_samples_split for each in candidates]
    return {
        "max_depth": None if None in depths else max(depths),
        "min_samples_split": min(sizes) if all(issubclass(kind, Integral) for kind in {*map(type, sizes)}) else 2,
        "ccp_alpha": 0.0,
        "_will_be_cut": True,
    }


def stand_ins(
    candidates: list[Any],
    counts: list[int],
    like: Any,
    predictor: Predictor,
    n_rows: int,
    adopt: Callable[[Any, list[Tree]], Any],
) -> Fits:
    """Each candidate is the mean of its count of the predictor's first trees, cut back. `adopt` makes it of those.

    `like` knows the columns and classes, and the trees were grown on `n_rows`.
    """
    trees, n_channels = DeepTrees(predictor.trees), predictor.trees[0].n_channels
    cuts = [_cut_of(candidate, n_rows) for candidate in candidates]
    most_rows = get_config()["working_memory"] * 2**20 / (8 * len(predictor.trees))
    sums: dict[int, tuple[Cut, int, np.ndarray]] = {}  # by table: under which cut, and over how many trees so far
    latest: dict[Cut, list[Tree]] = {}  # the trees made for one cut

    @once_a_table
    def leaves_of(X: Any) -> np.ndarray | None:
        """As (trees, rows), if there is room for that."""
        encoded, n_jobs = like._encode(X), getattr(like, "n_jobs", None)
        return np.ascontiguousarray(predictor.leaves(encoded, n_jobs).T) if encoded.shape[0] <= most_rows else None

    def estimator(at: int) -> Any:
        keeps_inner_values = cuts[at].prune_alpha > 0 or like.criterion == "absolute_error"
        if cuts[at] not in latest:
            latest.clear()
        made = latest.setdefault(cuts[at], [])
        made += [trees.cut_back(number, cuts[at], keeps_inner_values) for number in range(len(made), counts[at])]
        return adopt(candidates[at], made[: counts[at]])

    def answer(at: int, method: str, X: Any) -> Any:
        if method not in ("predict", "predict_proba") or (leaves := leaves_of(X)) is None:
            return getattr(estimator(at), method)(X)
        cut, n_added, totals = sums.get(id(X), (None, 0, None))
        if totals is None or cut != cuts[at]:
            n_added, totals = 0, np.zeros((leaves.shape[1], n_channels))
        trees.add_values(range(n_added, counts[at]), cuts[at], leaves, totals)
        sums[id(X)], means = (cuts[at], counts[at], totals), totals / counts[at]
        return like._answers(means) if method == "predict" else like._shares(means)

    for at in sorted(range(len(candidates)), key=lambda at: (cuts[at], counts[at])):
        yield at, StandIn(like, partial(answer, at), partial(estimator, at))


def _cut_of(model: Any, n_rows: int) -> Cut:
    depth, rows = model.max_depth or UNLIMITED, as_rows(model.min_samples_split, n_rows)
    return Cut(int(min(depth, UNLIMITED)), min(rows, UNLIMITED), float(model.ccp_alpha))


def _fit_together(candidates: list[Any], X: Any, y: Any, sample_weight: Any = None) -> Fits:
    deep = changed(candidates[0], **loosest_limits(candidates)).fit(X, y, sample_weight)
    del deep._will_be_cut

    def adopt(candidate: Any, trees: list[Tree]) -> Any:
        fitted_like(candidate, deep)._adopt_tree(trees[0], deep._columns_with_gaps)
        return candidate

    n_rows = int(deep.tree_._tree.statistics["n_rows"][0])
    yield from stand_ins(candidates, [1] * len(candidates), deep, deep._predictor(), n_rows, adopt)


TREES = Sharing(LIMITS, _fit_together, draws=True, most_together=partial(most_to_cut, LOCAL))
