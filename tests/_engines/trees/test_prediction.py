import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from briskit._engines.trees import prediction
from briskit._engines.trees.mesh import mesh_of
from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.routes import Sifter, Walker
from briskit._engines.trees.state import (
    FLAG_BITS,
    GAPS_GO_LEFT,
    HAS_MANY_LEVELS,
    IS_CATEGORICAL,
    LEVELS_IN_MASK,
    SPLIT,
    STATISTICS,
)
from briskit._engines.trees.tree import NO_LEVELS, Tree, starts_of

NUMBERS, MIXED = (0, 0, 0, 0), (0, 2, 63, 0, 64, 3000)
# The numbers of levels by column, of trees, of channels, and of leaves in the largest tree.
MODELS = {
    "stumps": (NUMBERS, 3, 1, 2),
    "over 255 thresholds in a column": (NUMBERS, 130, 1, 60),
    "classes": (NUMBERS, 300, 3, 8),
    "256 leaves": (NUMBERS, 4, 2, 256),
    "wide": ((0,) * 300, 20, 1, 8),
    "categories": (MIXED, 40, 2, 31),
    "only categories": ((5, 100), 10, 1, 8),
}


def random_table(random, n_levels, n_rows):
    """Numbers are float32 values, so that both precisions meet the thresholds exactly."""
    X = random.normal(size=(n_rows, len(n_levels))).astype(np.float32).astype(np.float64)
    X = np.where(np.array(n_levels) > 0, np.floor(random.random(X.shape) * n_levels), X)
    return np.select([random.random(X.shape) < 0.1, random.random(X.shape) < 0.2], [np.nan, 0.0], X)


def random_tree(random, X, n_levels, n_leaves, channel, n_channels):
    splits, levels, waiting, is_chain = [], [], [n_leaves], random.random() < 0.3
    while waiting:
        n_below, listed = waiting.pop(), []
        if n_below == 1:
            splits.append((np.nan, 0, 0))
        else:
            n_left = random.choice([1, n_below - 1]) if is_chain else random.integers(1, n_below)
            column, flags = random.integers(len(n_levels)), GAPS_GO_LEFT * random.integers(2)
            cell = np.nan_to_num(random.choice(X[:, column]), nan=np.inf)
            threshold = random.choice([cell, np.nextafter(cell, -np.inf)])
            if n_levels[column]:
                listed = np.flatnonzero(random.random(n_levels[column]) < random.choice([0.02, 0.5])).tolist()
                has_many = n_levels[column] > LEVELS_IN_MASK
                flags |= IS_CATEGORICAL | HAS_MANY_LEVELS * has_many
                threshold = np.int64(0 if has_many else sum(1 << level for level in listed)).view(np.float64)
            splits.append((threshold, column << FLAG_BITS | flags, 2 * n_left))
            waiting += [n_below - n_left, n_left]
        levels.append(listed)
    splits = np.array(splits, SPLIT)
    return Tree(
        splits,
        np.zeros(len(splits), STATISTICS),
        starts_of(splits["right"] == 0),
        np.full(n_leaves, channel, np.int32),
        random.normal(size=n_leaves) * 10.0 ** random.integers(-5, 5),  # so that the order of adding shows
        starts_of(list(map(len, levels))) if any(n_levels) else NO_LEVELS,
        np.concatenate(levels).astype(np.int32),
        n_channels,
    )


def random_model(n_levels, n_trees, n_channels, most_leaves):
    random = np.random.default_rng(n_trees)
    X = random_table(random, n_levels, 600)
    sizes = [most_leaves, 1, *random.integers(1, most_leaves + 1, n_trees - 2)]
    return [random_tree(random, X, n_levels, n, i % n_channels, n_channels) for i, n in enumerate(sizes)], X


def naive_leaves(tree, X):
    at = np.zeros(len(X), np.int32)
    for node in np.flatnonzero(tree.is_inner):
        threshold, flags, right = tree.splits[node]
        values = X[at == node, flags >> FLAG_BITS]
        if flags & IS_CATEGORICAL:
            goes_left = np.isin(values, tree.levels[tree.level_starts[node] : tree.level_starts[node + 1]])
        else:
            goes_left = values <= threshold
        at[at == node] += np.where(np.where(np.isnan(values), flags & GAPS_GO_LEFT, goes_left), 1, right)
    return at


def naive_stages(trees, X, start):
    totals = np.zeros((len(X), trees[0].n_channels)) + start
    for tree in trees:
        totals = totals + tree.dense_values()[naive_leaves(tree, X)]
        yield totals


@pytest.fixture(scope="module", params=MODELS)
def case(request):
    trees, X = random_model(*MODELS[request.param])
    start = np.random.default_rng(0).normal(size=(len(X), trees[0].n_channels))
    for tree in trees:
        tree.statistics["weight"] = 1
    leaves = np.column_stack([naive_leaves(tree, X) for tree in trees])
    return trees, X, start, list(naive_stages(trees, X, start)), leaves


def layouts(X, trees):
    read_only = X.copy()
    read_only.flags.writeable = False
    yield from (read_only, X.astype(np.float32), np.asfortranarray(X), np.asfortranarray(X, np.float32))
    yield np.repeat(X[::-1], 2, axis=1)[::-1, ::2]
    if not len(trees[0].level_starts):
        wide_indices = sparse.csr_array(X, dtype=np.float32)
        wide_indices.indices = wide_indices.indices.astype(np.int64)
        yield from (sparse.csr_matrix(X), wide_indices)


@pytest.mark.parametrize("make_route", [Walker, lambda trees: Sifter(mesh_of(trees))], ids=["walk", "sift"])
def test_each_route_equals_the_naive_twin_for_any_rows_and_layout(case, make_route):
    trees, X, start, stages, leaves = case
    route = make_route(trees)
    for table in layouts(X, trees):
        for rows in (slice(0, 600), slice(7, 8), slice(598, 600), slice(3, 260), slice(100, 137)):
            route.fill(table, rows, totals := start[rows].copy())
            assert_array_equal(totals, stages[-1][rows])
            route.fill(table, rows, found := np.full_like(leaves[rows], -1))
            assert_array_equal(found, leaves[rows])
    route.add_few(X, totals := start.copy())
    assert_array_equal(totals, stages[-1])


def test_a_row_has_the_same_bits_in_any_batch_and_on_any_threads(case, monkeypatch):
    trees, X, start, stages, leaves = case
    monkeypatch.setattr(prediction, "_COST_WORTH_THREADS", 0)
    monkeypatch.setattr(prediction, "_COST_OF_A_BLOCK", 20_000)
    predictor = Predictor(trees)
    for table in layouts(X, trees):
        for n_rows, n_jobs in ((1, 1), (1, 2), (0, 2), (5, 2), (600, 1), (600, 2)):
            assert_array_equal(predictor.sums(table[:n_rows], start[:n_rows], n_jobs), stages[-1][:n_rows])
            assert_array_equal(predictor.leaves(table[:n_rows], n_jobs), leaves[:n_rows])
    assert_array_equal(pickle.loads(pickle.dumps(predictor)).sums(X[:1], start[0], 1), stages[-1][:1])


@pytest.mark.parametrize("leaves_at_once", [1, 5000, 10**9])
def test_stages_are_the_sums_after_each_round(case, monkeypatch, leaves_at_once):
    trees, X, start, stages, _ = case
    monkeypatch.setattr(prediction, "_LEAVES_AT_ONCE", leaves_at_once)
    n_channels = trees[0].n_channels
    rounds = zip(Predictor(trees).staged_sums(X, start, 1), stages[n_channels - 1 :: n_channels], strict=True)
    for found, expected in rounds:
        assert_array_equal(found, expected)
        found[:] = 0  # the caller's own


def test_threads_may_share_a_new_predictor(case):
    trees, X, start, stages, _ = case
    predictor, counts = Predictor(trees), [1, 600, 3, 50] * 10
    with ThreadPoolExecutor(4) as pool:
        for totals in pool.map(lambda count: predictor.sums(X[:count], start[:count], 1), counts):
            assert_array_equal(totals, stages[-1][: len(totals)])


def test_trees_that_no_mesh_can_hold_are_walked():
    too_large, X = random_model(NUMBERS, 3, 1, 257)
    two_channels, _ = random_model(NUMBERS, 3, 2, 8)
    two_channels[0].value_channels[0] = 1
    for trees in (too_large, two_channels, too_large[1:2]):
        assert mesh_of(trees) is None
        predictor = Predictor(trees)
        for _ in range(2):
            assert_array_equal(predictor.leaves(X, 1).T, [naive_leaves(tree, X) for tree in trees])


def test_a_sparse_index_outside_the_table_is_never_followed():
    trees, _ = random_model(NUMBERS, 5, 1, 8)
    X = sparse.csr_array(([1.0, 1.0], [-(2**30), 2**30], [0, 2]), shape=(1, 4))
    for route in (Walker(trees), Sifter(mesh_of(trees))):
        route.fill(X, slice(0, 1), found := np.empty((1, 5), np.int32))
        assert_array_equal(found.T, [naive_leaves(tree, np.zeros((1, 4))) for tree in trees])
