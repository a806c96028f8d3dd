"""Files of format 1, kept for good: every later release must open them and give the answers recorded here.

They were fitted on examples/penguins.csv, with the `tag` column that `penguins` adds. Never write them again.
"""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import briskit

FILES = Path(__file__).parent / "format_1"


def penguins():
    table = briskit.read_table(Path(__file__).parents[3] / "examples" / "penguins.csv").drop_nulls("body_mass_g")
    return table.with_columns(tag=pl.format("tag {}", pl.col("body_mass_g") // 25))  # a column of many levels


def answers(model, table):
    found = {"predict": np.asarray(model.predict(table).tolist())}
    scores = "decision_function" if hasattr(model, "decision_function") else "predict_proba"  # exp differs by machine
    for method in (scores, "predict_quantiles"):
        if hasattr(model, method):
            found[method] = getattr(model, method)(table)
    return found


@pytest.mark.parametrize(
    "name",
    [
        "auto_classifier",
        "auto_clusterer",
        "auto_regressor",
        "binned_boosting",
        "exact_boosting",
        "forest",
        "pipeline",
        "tree",
    ],
)
def test_a_file_of_format_1_still_gives_its_answers(name):
    found = answers(briskit.load(FILES / f"{name}.brisk"), penguins()[::7])
    with np.load(FILES / f"{name}.npz") as recorded:
        assert found.keys() == set(recorded)
        for method, values in found.items():
            np.testing.assert_array_equal(values, recorded[method])


def penguins_with_dates_and_text():
    return penguins().with_columns(
        seen=pl.datetime(2008, 1, 1) + pl.duration(hours=pl.col("body_mass_g") * pl.col("flipper_length_mm") // 50),
        note=pl.format(
            "A {} bird was seen on {} island, {}", pl.col("sex").cast(str).fill_null("shy"), "island", "tag"
        ),
    )


def test_a_file_of_every_transformer_still_makes_its_columns():
    model, table = briskit.load(FILES / "preparing.brisk"), penguins_with_dates_and_text()[::29]
    with np.load(FILES / "preparing.npz") as recorded:
        assert model[0].get_feature_names_out().tolist() == recorded["names"].tolist()
        np.testing.assert_allclose(
            model[0].transform(table), recorded["transform"], rtol=1e-12
        )  # log differs by machine
        np.testing.assert_array_equal(model.predict(table), recorded["predict"])


def test_a_file_that_reads_dates_and_text_still_gives_its_answers():
    model, table = briskit.load(FILES / "auto_dates_and_text.brisk"), penguins_with_dates_and_text()[::7]
    with np.load(FILES / "auto_dates_and_text.npz") as recorded:
        np.testing.assert_array_equal(model.predict(table), recorded["predict"])


@pytest.mark.parametrize(
    "name",
    [
        "least_squares",
        "projections",
        "ridge",
        "dbscan",
        "kmeans",
        "mini_batch_kmeans",
        "bisecting_kmeans",
        "kernel_kmeans",
        "canopy",
        "isodata",
        "grnn",
        "neighbors",
        "pnn",
        "sparse_neighbors",
        "mixed_nb",
        "c45",
        "bernoulli_nb",
        "categorical_nb",
        "elastic_net_cv",
        "logistic",
        "linear_svc",
        "svc",
        "svr",
        "sgd",
        "gradient_descent",
        "network",
        "selecting",
        "stacking",
        "voting",
    ],
)
def test_a_file_whose_sums_may_round_otherwise_on_another_machine_still_gives_its_answers(name):
    found = answers(briskit.load(FILES / f"{name}.brisk"), penguins()[::7])
    with np.load(FILES / f"{name}.npz") as recorded:
        assert found.keys() == set(recorded)
        for method, values in found.items():
            if values.dtype.kind == "f":
                np.testing.assert_allclose(values, recorded[method], 1e-10, 1e-12)
            else:
                np.testing.assert_array_equal(values, recorded[method])


def test_a_file_of_a_search_still_gives_its_answers_and_results():
    search = briskit.load(FILES / "search.brisk")
    with np.load(FILES / "search.npz") as recorded:
        np.testing.assert_array_equal(search.predict_proba(penguins()[::7]), recorded["predict_proba"])
        np.testing.assert_array_equal(search.cv_results_["mean_test_score"], recorded["mean_test_score"])
    assert search.cv_results_["param_max_depth"].tolist() == [1, 3, None]
    assert search.best_params_ == {"max_depth": 3}


def test_a_file_of_an_svc_still_gives_its_probabilities():
    found = briskit.load(FILES / "svc.brisk").predict_proba(penguins()[::7])
    np.testing.assert_allclose(found, np.load(FILES / "svc_probabilities.npy"), atol=1e-6)  # the coupling's tolerance


def test_a_file_of_a_hierarchy_still_holds_it():
    model = briskit.load(FILES / "hierarchy.brisk")
    with np.load(FILES / "hierarchy.npz") as recorded:
        for name in ("labels_", "linkage_matrix_", "children_", "n_clusters_"):
            np.testing.assert_array_equal(getattr(model, name), recorded[name])
