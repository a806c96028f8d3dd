import numpy as np
import pytest
from scipy.cluster.hierarchy import dendrogram, fcluster, linkage
from sklearn.metrics import pairwise_distances, silhouette_samples

from briskit import InputError, plot
from briskit.cluster import AgglomerativeClustering, choose_k
from tests.plot.drawn import curves, draw, names_on, notes

X = np.random.default_rng(0).normal(size=(60, 2))
LABELS, MERGES = np.digitize(X[:, 0], [-1, 0]) - 1, linkage(X, "average")


@pytest.mark.parametrize("metric", ["manhattan", "precomputed"])
def test_silhouettes_are_scikit_learns_without_the_noise(metric):
    table = pairwise_distances(X, metric="manhattan") if metric == "precomputed" else X
    ax, labels = draw(plot.plot_silhouette, table, LABELS, metric=metric), LABELS[LABELS >= 0]
    expected = silhouette_samples(X[LABELS >= 0], labels, metric="manhattan")
    drawn = np.concatenate([band.get_paths()[0].vertices[:, 0] for band in ax.collections])
    np.testing.assert_allclose(np.unique(drawn[drawn != 0]), np.sort(expected))
    assert ax.lines[0].get_xdata()[0] == pytest.approx(expected.mean())
    assert names_on(ax.yaxis) == [f"{label} ({np.sum(labels == label)} rows)" for label in (0, 1)]
    assert f"{np.sum(LABELS < 0)} of noise" in ax.get_title()


def test_the_elbow_of_three_groups_is_at_three():
    rows = np.array([0, 1, 2, 20, 21, 22, 40, 41, 42.0])[:, None]
    choice = choose_k(rows, range(1, 6))
    ax = draw(plot.plot_elbow, choice)
    np.testing.assert_allclose(curves(ax)[0].get_xydata()[[0, 2]], [[1, 2406], [3, 6]])
    np.testing.assert_allclose(ax.collections[0].get_offsets(), [[3, 6]])
    assert (ax.get_title(), ax.get_yscale()) == ("Elbow at k = 3; best silhouette at k = 3", "log")
    ring = draw(plot.plot_elbow, choice, score="silhouette").collections[0]
    np.testing.assert_allclose(ring.get_offsets(), [[3, silhouette_samples(rows, np.arange(9) // 3).mean()]])
    assert draw(plot.plot_elbow, choose_k(rows, [1])).get_title() == "No elbow"


def test_a_sample_is_declared():
    assert "on 20 of 60 rows" in draw(plot.plot_silhouette, X, LABELS + 1, subsample=20).get_title()


@pytest.mark.parametrize("top", [None, 9])
def test_the_dendrogram_has_scipys_layout(top):
    ax = draw(plot.plot_dendrogram, MERGES, top=top, row_names=[f"r{row}" for row in range(60)])
    expected = dendrogram(MERGES, p=top or 60, truncate_mode="lastp", no_plot=True)
    links = np.dstack([expected["dcoord"], (np.array(expected["icoord"]) - 5) / 10])
    elbows = np.array(ax.collections[0].get_segments())
    assert {*map(tuple, elbows[:, :2].reshape(-1, 2).round(9))} == {*map(tuple, links.reshape(-1, 2).round(9))}
    assert names_on(ax.yaxis) == [f"{name[1:-1]} rows" if "(" in name else f"r{name}" for name in expected["ivl"]]


def test_the_colours_and_the_line_are_those_of_the_cut():
    ax = draw(plot.plot_dendrogram, MERGES, n_clusters=4, top=None)
    lines, rows = ax.collections[0], [int(name.split()[1]) for name in names_on(ax.yaxis)]
    clusters = fcluster(MERGES, ax.lines[0].get_xdata()[0], "distance")
    starts = np.array(lines.get_segments())[:, 0]
    pairs = {
        (clusters[rows[int(y)]], *color) for (x, y), color in zip(starts, lines.get_color(), strict=True) if x == 0
    }
    assert len(pairs) == len({pair[1:] for pair in pairs}) == clusters.max() == 4


def test_the_clusters_of_an_estimator_carry_its_labels():
    model = AgglomerativeClustering(3).fit(X)
    ax = draw(plot.plot_dendrogram, model, top=None)
    rows = [int(name.split()[1]) for name in names_on(ax.yaxis)]
    assert sorted(notes(ax)) == ["cluster 0", "cluster 1", "cluster 2"]
    assert notes(ax) == [f"cluster {model.labels_[rows[round(text.xy[1])]]}" for text in ax.texts]


def test_a_chain_of_thousands_of_rows_needs_no_recursion():
    n = 3000
    chain = np.column_stack([[0, *range(n, 2 * n - 2)], range(1, n), range(1, n), range(2, n + 1)])
    ax = draw(plot.plot_dendrogram, chain, top=None)
    assert len(ax.collections[0].get_segments()) == 2 * (n - 1) and not names_on(ax.yaxis)
    assert names_on(draw(plot.plot_dendrogram, chain, top=3).yaxis) == ["2,998 rows", "row 2998", "row 2999"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: draw(plot.plot_silhouette, X, LABELS.clip(max=0)), "two clusters or more, noise aside"),
        (lambda: draw(plot.plot_elbow, X), "result of briskit.cluster.choose_k"),
        (lambda: draw(plot.plot_dendrogram, X), "or a linkage matrix"),
        (lambda: draw(plot.plot_dendrogram, MERGES, row_names=["a"]), "each of 60 rows"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
