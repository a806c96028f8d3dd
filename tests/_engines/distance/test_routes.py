"""Every route gives the bits of a plain search, on tables that are made to trouble each."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import briskit
from briskit._engines.distance import index as driver
from briskit._engines.distance import metrics
from briskit._engines.distance.index import Index
from briskit._engines.distance.kd_tree import Tree
from briskit._engines.distance.keeping import start_nearest
from briskit._engines.distance.ordering import kd_order
from briskit._engines.distance.routes import Routes
from briskit._engines.distance.screen import Screen
from briskit._engines.distance.tiles import Fold, Formula, Tiles


def with_outliers(X, draw):
    X[draw.integers(len(X), size=5)] *= 1e7
    return X


TABLES = {
    "normal": lambda X, draw: X,
    "ties": lambda X, draw: X.round(),
    "two values": lambda X, draw: X[:, :1].repeat(X.shape[1], axis=1) > 0,
    "constant": lambda X, draw: X * 0 + 14.62,
    "far from zero": lambda X, draw: (X * 3).round() + 1.7e9,
    "far clusters": lambda X, draw: X + 1e8 * draw.integers(3, size=(len(X), 1)),
    "outliers": with_outliers,
    "heavy tails": lambda X, draw: X / draw.normal(size=(len(X), 1)) ** 2,
    "mixed units": lambda X, draw: X * np.geomspace(1e-6, 1e6, X.shape[1]),
    "sorted": lambda X, draw: np.sort(X, axis=0),
}


def table(name, n_rows, n_columns):
    draw = np.random.default_rng(n_rows)
    X = TABLES[name](draw.normal(size=(n_rows + 41, n_columns)), draw).astype(np.float64)
    is_query = np.zeros(len(X), bool)
    is_query[draw.choice(len(X), 41, replace=False)] = True
    return X[~is_query], np.vstack([X[is_query], X[:1] * 1e3 + 1])


def forced(monkeypatch, route):
    monkeypatch.setattr(Routes, "choose", lambda self, *_, **__: (getattr(self, route), 1e5))


def all_values(rows, queries, formula):
    values = np.empty((len(queries), len(rows)))
    Tiles(rows, formula).fill(queries, values)
    return values


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("shape", [(1, 1), (33, 2), (1025, 1), (2500, 7), (1300, 33)], ids=str)
def test_all_routes_find_the_same_neighbours_with_ties_by_row(name, shape, monkeypatch):
    rows, queries = table(name, *shape)
    values = all_values(rows, queries, Formula(Fold.SQUARES))
    np.testing.assert_allclose(values, ((queries[:, None] - rows) ** 2).sum(axis=2), rtol=1e-14)
    order, distances = values.argsort(axis=1, kind="stable"), np.sqrt(values)
    radii = np.sort(distances, axis=1)[:, min(9, len(rows) - 1)]
    for route in ("tiles", "screen", "tree"):
        forced(monkeypatch, route)
        index = Index(rows, metrics.minkowski(rows, 2))
        for k in {1, min(6, len(rows)), min(70, len(rows))}:
            found, positions = index.nearest(queries, k)
            np.testing.assert_array_equal(positions, order[:, :k], route)
            np.testing.assert_array_equal(found, np.take_along_axis(distances, positions, 1), route)
        within = np.concatenate(index.within(queries, radii, lambda found: found.rows))
        np.testing.assert_array_equal(within, np.nonzero(distances <= radii[:, None])[1], route)


@pytest.mark.parametrize("route", ["tiles", "screen", "tree"])
def test_float32_rows_get_the_bits_of_their_float64_twins(route, monkeypatch):
    rows, queries = (each.astype(np.float32) for each in table("mixed units", 2000, 5))
    forced(monkeypatch, route)
    found = [Index(each, metrics.minkowski(each, 2)).nearest(queries, 5) for each in (rows, rows.astype(np.float64))]
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("power", [1, 2, 3, 1.5, 0.5, np.inf])
def test_a_tree_serves_every_weighted_power(power, monkeypatch):
    rows, queries = table("ties", 40_000, 3)  # three levels of nodes
    for scales in (None, np.array([1, 0, 2.5])):
        index = Index(rows, metrics.minkowski(rows, power, scales))
        found = []
        for route in ("tiles", "tree"):
            forced(monkeypatch, route)
            found.append(index.nearest(queries, 7))
        np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("route", ["tiles", "screen", "tree"])
def test_a_row_is_left_out_by_its_position_and_its_copies_are_not(route, monkeypatch):
    rows, _ = table("ties", 1500, 3)
    distances = cdist(rows, rows)
    np.fill_diagonal(distances, np.inf)
    forced(monkeypatch, route)
    index = Index(rows, metrics.minkowski(rows, 2))
    np.testing.assert_array_equal(index.nearest(None, 4)[1], distances.argsort(axis=1, kind="stable")[:, :4])
    within = np.concatenate(index.within(None, np.zeros(len(rows)), lambda found: found.rows))
    np.testing.assert_array_equal(within, np.nonzero(distances == 0)[1])


@pytest.mark.parametrize("name", ["normal", "outliers", "far from zero", "mixed units"])
def test_the_screen_settles_nearly_all_queries_itself(name):
    rows, queries = table(name, 5000, 12)
    unsettled = Screen(rows, Formula(Fold.SQUARES)).feed(start_nearest(len(queries), len(rows), 5), queries)
    assert len(unsettled) <= 1  # the last query is far from all rows


@pytest.mark.parametrize("name", ["two values", "constant", "sorted", "ties"])
def test_a_tree_visits_few_leaves_among_copies_and_sorted_rows(name):
    rows, queries = table(name, 200_000, 2)
    n_visits = Tree(rows, Formula(Fold.SQUARES)).feed(start_nearest(len(queries), len(rows), 5), queries)
    assert n_visits / len(queries) < 60  # of 6,250 leaves


@pytest.mark.parametrize("n_rows", [1, 32, 33, 100, 1024, 1025, 70_001])
def test_the_order_of_a_single_column_sorts_it_by_panels(n_rows):
    column = np.random.default_rng(0).permutation(n_rows).astype(np.float64)
    order = kd_order(column[:, None], None)
    np.testing.assert_array_equal(column[order] // 32, np.arange(n_rows) // 32)
    np.testing.assert_array_equal(np.sort(order), np.arange(n_rows))


@pytest.mark.parametrize(("filled", "n_columns", "expected"), [(2, 2, Tree), (2, 40, Tree), (40, 40, Screen)])
def test_the_route_follows_the_dimensions_that_the_rows_fill(filled, n_columns, expected):
    draw = np.random.default_rng(0)
    rows = draw.normal(size=(50_000, filled)) @ draw.normal(size=(filled, n_columns))
    routes = Routes(rows, Formula(Fold.SQUARES), "auto")
    assert type(routes.choose(1, k=5)[0]) is Screen  # one query does not pay for a tree
    assert type(routes.choose(10_000, k=5)[0]) is expected


@pytest.mark.parametrize("n_queries", [5, 6, 13])
def test_wide_rows_get_the_same_bits_alone_and_in_a_batch(n_queries):
    rows, queries = table("mixed units", 75, 130)
    alone = [all_values(rows, query[None], Formula(Fold.SQUARES))[0] for query in queries[:n_queries]]
    np.testing.assert_array_equal(all_values(rows, queries[:n_queries], Formula(Fold.SQUARES)), alone)


@pytest.mark.parametrize("n_rows", [1, 33, 333])
def test_a_mirrored_matrix_has_the_bits_of_a_whole_one(n_rows):
    rows, _ = table("normal", n_rows, 130)
    for metric in (metrics.minkowski(rows, 2), metrics.minkowski(rows, 1), metrics.cosine(rows)):
        index = Index(rows, metric)
        np.testing.assert_array_equal(index.matrix(None, np.float64), index.matrix(rows, np.float64))


def test_many_ties_go_from_the_screen_to_a_tree_but_a_few_build_none(monkeypatch):
    rows = (np.random.default_rng(0).random((20_000, 50)) < 0.02).astype(np.float64)
    forced(monkeypatch, "screen")
    index, expected = Index(rows, metrics.minkowski(rows, 2)), cdist(rows[:50], rows).argsort(axis=1, kind="stable")
    for n_queries, has_tree in ((50, False), (2000, True)):
        np.testing.assert_array_equal(index.nearest(rows[:n_queries], 5)[1][:50], expected[:, :5])
        assert ("tree" in vars(index.routes)) == has_tree


@pytest.mark.parametrize("largest", [5, 2**62])
def test_equal_keys_keep_their_order(largest):
    keys = np.random.default_rng(0).choice([0, 3, largest], 500)
    np.testing.assert_array_equal(driver._stable_order(keys), keys.argsort(kind="stable"))


def test_blocks_and_threads_change_nothing(monkeypatch):
    rows, _ = table("normal", 50_000, 3)
    index, queries, radii = Index(rows, metrics.minkowski(rows, 2)), rows[:3000] + 0.01, np.full(3000, 0.2)

    def answers():
        return *index.nearest(queries, 5), np.concatenate(index.within(queries, radii, lambda found: found.rows))

    with briskit.threads(1):
        expected = answers()
    monkeypatch.setattr(driver, "_MOST_CELLS", 2000)
    monkeypatch.setattr(driver, "_MOST_PAIRS", 2000)
    for found, wanted in zip(answers(), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)
    np.testing.assert_array_equal(expected[1][::50], cdist(queries[::50], rows).argsort(axis=1)[:, :5])
