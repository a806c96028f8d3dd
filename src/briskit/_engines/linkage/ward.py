"""Ward's linkage (1963) in linear memory: a cluster is its centroid and its size.

A scan over the centroids finds the nearest, and any others within rounding of it. Those are decided by `_height`. For
small clusters that takes the steps of Lance and Williams from the rows, as SciPy does, so that a table full of ties
gets SciPy's hierarchy. Between larger ones, rounding may decide a tie the other way.
"""

import math

import numpy as np

from briskit._engines.distance.index import Index
from briskit._engines.distance.panels import middle_of, sample_of
from briskit._engines.linkage.chain import follow_chain
from briskit._engines.linkage.measuring import new_work, set_points, squares_at
from briskit._engines.linkage.screening import may_be_under_bar, put_on_grid, set_grid
from briskit._engines.linkage.state import (
    FAILED,
    Centroids,
    Hand,
    Work,
    ask_for,
    give_up,
    lane_at,
    places_of,
    share_parts,
)
from briskit._engines.linkage.stored import ward_step
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, bits, lowest_bit, panel_of, smaller, smallest
from briskit._runtime.structs import tail

_MOST_ROWS_BY_STEPS = 64  # of two clusters together
_MOST_TIES = 32
_SAMPLE = 64
_LEAST_COLUMNS_FOR_GRID, _LEAST_ROWS_FOR_GRID = 32, 512
_ROUNDING = 1e-11


def centroids_of(index: Index, sizes: np.ndarray) -> tuple[Centroids, float]:
    """Of the single rows of a Euclidean index, and the unit of their heights."""
    points, scales = index.placed(index.rows), index.metric.formula.scales
    points = points if scales is None else points * scales
    centroids = Centroids(n_columns=points.shape[1], points=points, offsets=np.zeros_like(points), sizes=sizes)
    return centroids, float(index.metric.to_distance(np.ones(1))[0])


def merge_by_variance(index: Index) -> tuple[np.ndarray, np.ndarray, bool]:
    """Pairs of rows and their heights, in no order, and whether SciPy might have broken a tie otherwise."""
    n_rows, work = index.n_rows, new_work(index.n_rows)
    work.centroids, unit = centroids_of(index, work.sizes)
    work.centre = middle_of(sample_of(work.centroids.points, _SAMPLE))
    set_points(work, centred := work.centroids.points - work.centre)
    if work.n_columns >= _LEAST_COLUMNS_FOR_GRID and n_rows >= _LEAST_ROWS_FOR_GRID:
        set_grid(work, centred)
    work.marks[:n_rows], work.nodes, work.node_sizes = 1, np.arange(n_rows, dtype=np.int32), np.ones(2 * n_rows)
    work.children, work.frames = np.empty_like(work.pairs), np.empty(6 * _MOST_ROWS_BY_STEPS, np.int64)
    work.results = np.empty(_MOST_ROWS_BY_STEPS)
    follow_chain(work, task=_scan_by_grid if work.n_cells else _scan, find_nearest=_find_nearest, merge=_merge)
    order = work.heights.argsort()
    heights, is_large = work.heights[order], work.node_sizes[n_rows + order] > _MOST_ROWS_BY_STEPS
    may_swap = (heights[1:] < heights[:-1] * (1 + _ROUNDING)) & (is_large[1:] | is_large[:-1])
    return work.pairs, work.heights * unit, bool(work.is_in_doubt or may_swap.any())


@routine
def _scan(hand: Hand, part: int) -> int:
    """What each merge with the query would add to the sum of squared errors."""
    work, least = hand.work, panel_of(np.inf)
    panels, query, n_columns, values, marks = work.panels, work.query, work.n_columns, work.values, work.marks
    inverse_size = work.inverse_size
    for place in places_of(work, part):
        costs = squares_at(panels, query, n_columns, place) / (load_panel(marks, place) + inverse_size)
        store(values, place, costs)
        least = smaller(costs, least)
    work.least[part] = smallest(least)
    return 0


@routine
def _scan_by_grid(hand: Hand, part: int) -> int:
    """The same wherever a cost is under the bar. Others may be left at infinity."""
    work, least = hand.work, np.inf
    for place in places_of(work, part):
        costs = panel_of(np.inf)
        if may_be_under_bar(work, place):
            squares = squares_at(work.panels, work.query, work.n_columns, place)
            costs = squares / (load_panel(work.marks, place) + work.inverse_size)
            least = smallest(smaller(costs, least))
            if _bar_for(work, least) < work.bar:
                work.bar = _bar_for(work, least)
        store(work.values, place, costs)
    work.least[part] = least
    return 0


@inlined
def _bar_for(work: Work, least: float) -> float:
    return (math.sqrt(least) + work.slack) ** 2 * (1 + _ROUNDING)


@routine
def _find_nearest(leader: Hand, before: int) -> int:
    work = leader.work
    slot, length = work.chain[work.depth - 1], 0.0
    ask_for(work, slot)
    for column in range(work.n_columns):
        length += abs(work.query[column])
    work.slack, work.bar = length * math.sqrt(work.sizes[slot]) * 2e-15, np.inf
    work.inverse_size, work.marks[work.places[slot]] = work.marks[work.places[slot]], np.nan
    n_parts, least = share_parts(leader), np.inf
    work.marks[work.places[slot]] = work.inverse_size
    for part in range(n_parts):
        least = smaller(work.least[part], least)
    return FAILED if least == np.inf else _settle(work, slot, before, n_parts, _bar_for(work, least))


@inlined
def _settle(work: Work, slot: int, before: int, n_parts: int, bar: float) -> int:
    """The nearest of the clusters whose costs are under the bar. Mostly there is one, and nothing is measured."""
    nearest, height, n_ties = before if before >= 0 and work.values[work.places[before]] <= bar else -1, -1.0, 0
    for part in range(n_parts):
        if work.least[part] > bar:
            continue
        for first in places_of(work, part):
            lanes = bits(load_panel(work.values, first) <= bar)
            while lanes:
                other, lanes = work.slots[first + lowest_bit(lanes)], lanes & lanes - 1
                if nearest < 0:
                    nearest = other
                elif other != before:
                    height = _height(work, slot, nearest) if height < 0 else height
                    n_rows = work.sizes[slot] + max(work.sizes[nearest], work.sizes[other])
                    work.is_in_doubt |= height > 0 and (n_ties == _MOST_TIES or n_rows > _MOST_ROWS_BY_STEPS)
                    if height == 0 or n_ties == _MOST_TIES:
                        return nearest
                    other_height, n_ties = _height(work, slot, other), n_ties + 1
                    if other_height < height:
                        nearest, height = other, other_height
    return nearest


@routine
def _merge(leader: Hand, merge: int) -> int:
    work, centroids = leader.work, leader.work.centroids
    low, high, node = work.pairs[2 * merge], work.pairs[2 * merge + 1], work.n_rows + merge
    work.heights[merge] = _height(work, low, high)
    work.children[2 * merge], work.children[2 * merge + 1] = work.nodes[low], work.nodes[high]
    work.nodes[high], work.node_sizes[node] = node, work.sizes[low] + work.sizes[high]
    absorb(centroids, low, high)
    lane, work.marks[work.places[high]] = lane_at(work, work.places[high]), 1 / work.node_sizes[node]
    for column in range(work.n_columns):
        at = high * work.n_columns + column
        lane[column * PANEL] = work.query[column] = centroids.points[at] - work.centre[column] + centroids.offsets[at]
    if work.n_cells:
        put_on_grid(work, high)
    give_up(work, work.places[low])
    return 0


@inlined
def _difference(centroids: Centroids, one: int, other: int, column: int) -> float:
    one, other = one * centroids.n_columns + column, other * centroids.n_columns + column
    return (centroids.points[one] - centroids.points[other]) + (centroids.offsets[one] - centroids.offsets[other])


@routine
def absorb(centroids: Centroids, gone: int, kept: int) -> None:
    """Before their sizes change."""
    share = centroids.sizes[gone] / (centroids.sizes[gone] + centroids.sizes[kept])
    for column in range(centroids.n_columns):
        centroids.offsets[kept * centroids.n_columns + column] += share * _difference(centroids, gone, kept, column)


@routine
def height_by_centroids(centroids: Centroids, one: int, other: int) -> float:
    square, sizes = 0.0, centroids.sizes
    for column in range(centroids.n_columns):
        square += _difference(centroids, one, other, column) ** 2
    return math.sqrt(2 * sizes[one] * sizes[other] / (sizes[one] + sizes[other]) * square)


@routine
def _height(work: Work, one: int, other: int) -> float:
    """Of two slots. A frame is two nodes, and whether the results for the later one's children are ready."""
    if work.sizes[one] + work.sizes[other] > _MOST_ROWS_BY_STEPS:
        return height_by_centroids(work.centroids, one, other)
    frames, results, n_results = work.frames, work.results, 0
    frames[0], frames[1], frames[2], top = work.nodes[one], work.nodes[other], False, 0
    while top >= 0:
        later, earlier = max(frames[top], frames[top + 1]), min(frames[top], frames[top + 1])
        merge = later - work.n_rows
        if merge < 0:
            results[n_results], n_results, top = _between_rows(work.centroids, later, earlier), n_results + 1, top - 3
        elif frames[top + 2]:
            results[n_results - 2] = _step(work, merge, earlier, results[n_results - 2], results[n_results - 1])
            n_results, top = n_results - 1, top - 3
        else:
            frames[top + 2] = True
            for side in (1, 0):
                top += 3
                frames[top], frames[top + 1], frames[top + 2] = work.children[2 * merge + side], earlier, False
    return results[0]


@inlined
def _between_rows(centroids: Centroids, one: int, other: int) -> float:
    first, second = (
        tail(centroids.points, one * centroids.n_columns),
        tail(centroids.points, other * centroids.n_columns),
    )
    square = 0.0
    for column in range(centroids.n_columns):
        square += (first[column] - second[column]) ** 2
    return math.sqrt(square)


@inlined
def _step(work: Work, merge: int, node: int, to_low: float, to_high: float) -> float:
    """A node's distance to a merged cluster, from those to its two children."""
    low, high = work.node_sizes[work.children[2 * merge]], work.node_sizes[work.children[2 * merge + 1]]
    return ward_step(to_low, to_high, work.heights[merge], low, high, work.node_sizes[node])
