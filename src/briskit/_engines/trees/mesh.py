"""Laying small trees out for `sifting`, which defines the terms."""

from collections.abc import Sequence

import numpy as np

from briskit._engines.trees.sifting import COLUMN, RUN, SOURCE, TEST, TOP, TREE, TREES_IN_A_RUN, Mesh
from briskit._engines.trees.state import FLAG_BITS, GAPS_GO_LEFT, IS_CATEGORICAL
from briskit._engines.trees.tree import Tree, concatenated, starts_of
from briskit._runtime.lanes import STRIP, WIDTH
from briskit._runtime.structs import aligned

MOST_NODES = 2 * (TOP + 1) - 1  # a leaf's number is a byte
_MOST_NODES_IN_ALL = 1 << 23  # laying out takes about 100 bytes for each
_MOST_BYTES = 1 << 26  # of strips, and of levels' bits


def mesh_of(trees: Sequence[Tree]) -> Mesh | None:
    """None unless the mesh fits in memory, and each tree is small, with one value in each leaf, all in one channel."""
    sizes = np.array([tree.n_nodes for tree in trees])
    if not 1 < sizes.max() <= MOST_NODES or sizes.max() * len(trees) > _MOST_NODES_IN_ALL:
        return None
    splits = concatenated([tree.splits for tree in trees])
    is_inner, owners = splits["right"] > 0, np.repeat(np.arange(len(trees)), sizes)
    leaves, inner, first_leaves = np.flatnonzero(~is_inner), np.flatnonzero(is_inner), starts_of((sizes + 1) // 2)

    value_starts, at = np.concatenate([tree.value_starts for tree in trees]), leaves + owners[leaves]
    if (value_starts[at + 1] - value_starts[at] != 1).any():
        return None
    at = value_starts[at] + starts_of(np.array([len(tree.values) for tree in trees]))[owners[leaves]]
    leaf_channels = np.concatenate([tree.value_channels for tree in trees])[at]
    channels = leaf_channels[first_leaves[:-1]]
    if (leaf_channels != channels[owners[leaves]]).any():
        return None

    mesh = Mesh(n_channels=trees[0].n_channels, leaf_values=np.concatenate([tree.values for tree in trees])[at])
    mesh.leaf_nodes = (leaves - starts_of(sizes)[owners[leaves]]).astype(np.int32)
    mesh.tests = tests = np.zeros(len(inner), TEST)
    first_tests = starts_of(sizes // 2)
    leftmost = inner - np.arange(len(inner)) - first_leaves[owners[inner]]
    tests["left_leaves"], tests["advance"] = splits["right"][inner] // 2, np.roll(leftmost, -1) - leftmost

    order = np.argsort(channels, kind="stable")
    mesh.trees = _records(TREE, order, first_tests[order], first_tests[order + 1], first_leaves[order])
    firsts = np.flatnonzero(_places_in_groups(channels[order]) % TREES_IN_A_RUN == 0)
    mesh.runs = _records(RUN, channels[order[firsts]], firsts, np.append(firsts[1:], len(trees)))
    if not _plan_strips(mesh, splits["column"][inner], splits["threshold"][inner], trees):
        return None

    across = np.zeros((sizes.max() // 2, len(trees)), TEST)  # a test of zeros moves nothing
    across[np.arange(len(inner)) - first_tests[owners[inner]], np.argsort(order)[owners[inner]]] = tests
    mesh.strips_across = across["at"] // STRIP
    fields = [across[name].ravel() for name in ("mask", "limit", "left_leaves", "advance")]
    mesh.tests_across = np.concatenate([*fields, np.zeros(STRIP, np.uint8)])  # a strip may be read from any test on
    return mesh


def _plan_strips(mesh: Mesh, flags: np.ndarray, thresholds: np.ndarray, trees: Sequence[Tree]) -> bool:
    """Give each test its strip: one serves 255 thresholds whose gaps go the same way, or 8 sets of levels."""
    used, places = np.unique(flags >> FLAG_BITS, return_inverse=True)
    on_levels, gaps_go_right = flags & IS_CATEGORICAL > 0, flags & GAPS_GO_LEFT == 0
    mesh.columns = columns = np.zeros(len(used), COLUMN)
    columns["column"] = used

    ranks = np.empty(len(flags), np.int64)
    ranks[~on_levels], zero_ranks = _plant_keys(mesh, places[~on_levels], thresholds[~on_levels])
    sets = np.flatnonzero(on_levels)
    by_column = sets[np.argsort(places[sets], kind="stable")]
    ranks[by_column] = _places_in_groups(places[by_column])
    parts = np.where(on_levels, ranks // 8, ranks // TOP * 2 + gaps_go_right)
    strip_places, strip_parts, strips = _distinct_pairs(places, parts)
    bounds = np.searchsorted(strip_places, np.arange(len(used) + 1))
    columns["first_strip"], columns["end_strip"] = bounds[:-1], bounds[1:]
    mesh.sources = _records(SOURCE, strip_parts // 2 * TOP, strip_parts % 2 * TOP)
    mesh.zeros = np.clip(zero_ranks[strip_places] - mesh.sources["start"], 0, TOP).astype(np.uint8)
    mesh.tests["at"], mesh.tests["mask"] = strips * STRIP, np.where(on_levels, 1 << ranks % 8, TOP)
    mesh.tests["limit"] = np.where(on_levels, 0, ranks % TOP)
    if len(strip_places) * STRIP > _MOST_BYTES:
        return False
    if not len(sets):
        return True

    with_sets = [tree for tree in trees if len(tree.level_starts)]
    counts = np.concatenate([np.diff(t.level_starts)[t.splits["column"] & IS_CATEGORICAL > 0] for t in with_sets])
    levels, owners = np.concatenate([tree.levels for tree in with_sets]), np.repeat(sets, counts)
    last_ranks = np.zeros(len(used), np.int64)
    last_ranks[places[sets]] = 1
    np.maximum.at(last_ranks, places[owners], levels + np.int64(2))
    columns["last_rank"], has_levels = last_ranks, last_ranks[strip_places] > 0
    lengths = (last_ranks[strip_places] + 1) * has_levels
    if lengths.sum() > _MOST_BYTES:
        return False
    starts = starts_of(lengths)[:-1]
    mesh.sources["start"][has_levels] = starts[has_levels]
    mesh.level_bits = np.full(lengths.sum(), TOP, np.uint8)
    gaps = sets[~gaps_go_right[sets]]
    np.subtract.at(mesh.level_bits, starts[strips[owners]] + 1 + levels, mesh.tests["mask"][owners])
    np.subtract.at(mesh.level_bits, starts[strips[gaps]], mesh.tests["mask"][gaps])
    return True


def _plant_keys(mesh: Mesh, places: np.ndarray, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Make each column's distinct thresholds a search tree. Return each threshold's rank, and each column's of 0."""
    values, codes = np.unique(np.fmax(thresholds, -np.inf), return_inverse=True)  # NaN sends every number right
    places, codes, distinct = _distinct_pairs(places, codes)
    ranks, counts = _places_in_groups(places), np.bincount(places, minlength=len(mesh.columns))
    depths = np.searchsorted(WIDTH ** np.arange(12), counts, side="right")
    starts = starts_of(_keys_above(depths))
    mesh.columns["depth"], mesh.columns["start"] = depths, starts[:-1]
    mesh.keys = aligned(starts[-1], np.float64)
    mesh.keys[:] = np.inf
    for height in range(depths.max()):  # a key is the largest threshold under it
        step = WIDTH**height
        chosen = np.flatnonzero((ranks + 1) % step == 0)
        layers = starts[places[chosen]] + _keys_above(depths[places[chosen]] - 1 - height)
        mesh.keys[layers + ranks[chosen] // step] = values[codes[chosen]]
    return ranks[distinct], np.bincount(places[values[codes] < 0], minlength=len(counts))


def _keys_above(level: np.ndarray) -> np.ndarray:
    return (WIDTH**level - 1) // (WIDTH - 1) * WIDTH


def _distinct_pairs(firsts: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct pairs in order, and which of them each given pair is."""
    pairs, which = np.unique(firsts << 32 | seconds, return_inverse=True)
    return pairs >> 32, pairs & 0xFFFFFFFF, which


def _places_in_groups(ordered: np.ndarray) -> np.ndarray:
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def _records(dtype: np.dtype, *fields: np.ndarray) -> np.ndarray:
    return np.stack(fields, axis=1, dtype=np.int64).view(dtype).ravel()
