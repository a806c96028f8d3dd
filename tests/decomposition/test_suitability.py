import numpy as np
import polars as pl
import pytest
from scipy import sparse, stats

from briskit import InputError
from briskit.decomposition import bartlett_sphericity, kmo


def test_the_published_figures_of_the_personality_items(data_dir):
    items = pl.read_csv(data_dir / "bfi.csv", null_values="NA").select("^[ACENO][1-5]$").drop_nulls()
    adequacy, sphericity = kmo(items), bartlett_sphericity(items)
    assert items.shape == (2436, 25)
    assert adequacy.overall == pytest.approx(0.848645, abs=5e-7)
    assert adequacy.per_column[:5].round(2).tolist() == [0.75, 0.84, 0.87, 0.88, 0.90]
    assert adequacy.columns == items.columns
    assert (round(sphericity.statistic, 2), sphericity.dof, sphericity.pvalue) == (18146.07, 300, 0)


def test_both_follow_their_definitions_at_any_scale():
    draw = np.random.default_rng(0)
    X = draw.normal(size=(60, 4)) + 0.4 * draw.normal(size=(60, 1))
    correlations, partial = np.corrcoef(X.T) - np.eye(4), np.zeros((4, 4))
    for pair in zip(*np.nonzero(1 - np.eye(4)), strict=True):
        others = np.column_stack([np.ones(60), np.delete(X, pair, axis=1)])
        partial[pair] = np.corrcoef((X[:, pair] - others @ np.linalg.lstsq(others, X[:, pair])[0]).T)[0, 1]
    shared, paired = np.square(correlations).sum(axis=0), np.square(partial).sum(axis=0)
    statistic = -(59 - 13 / 6) * np.log(np.linalg.det(np.corrcoef(X.T)))
    for table in (X, X * [1e-9, 1, 1e9, 1] + [0, 1e3, 0, 0], sparse.csr_array(X)):
        np.testing.assert_allclose(kmo(table).per_column, shared / (shared + paired))
        assert kmo(table).overall == pytest.approx(shared.sum() / (shared + paired).sum())
        assert bartlett_sphericity(table) == pytest.approx((statistic, 6, stats.chi2.sf(statistic, 6)))


@pytest.mark.parametrize("check", [kmo, bartlett_sphericity])
@pytest.mark.parametrize(
    ("d", "cause"),
    [
        (pl.lit(14.62), "'d' is constant"),
        (pl.col("a") - pl.col("c") + 2, "columns 'a', 'c', 'd', one follows"),
        (pl.when(pl.col("a") > 0).then("b"), "NaN in row .* of column 'd'"),
        (pl.lit("Ayr"), "'d'"),
    ],
)
def test_a_column_without_a_correlation_of_its_own_is_named(check, d, cause):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), list("abc"))
    with pytest.raises(InputError, match=cause):
        check(frame.with_columns(d=d))
    with pytest.raises(InputError, match="more rows than columns"):
        check(frame[:3])
