import csv
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import briskit
from briskit.cluster import KMeans


def rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_the_species_are_found_without_their_column_and_told_in_plain_words(run):
    done = run("cluster penguins.csv --drop species --drop sex --model groups.brisk")
    assert done.out.startswith("3 clusters in 344 rows, by k-means")
    assert "The rows fall into clear clusters." in done.out
    assert "flipper_length_mm is high: typically 216" in done.out
    written = rows("penguins-clusters.csv")
    assert adjusted_rand_score([row[0] for row in written], [row[-1] for row in written]) > 0.85
    assert run("show groups.brisk").out.partition("Columns")[0] == done.out.partition("Columns")[0]


@pytest.mark.parametrize("method", ["kmeans", "hierarchical", "dbscan"])
@pytest.mark.usefixtures("few_trials")
def test_the_rows_come_back_whole_and_the_model_gives_them_the_same_clusters(run, method):
    result = run(f"cluster penguins.csv --method {method} --out rows.csv --model groups.brisk --json").json()
    written = rows("rows.csv")
    assert [row[:-1] for row in written] == rows("penguins.csv")
    assert run("predict groups.brisk penguins.csv").out.split()[1:] == [row[-1] for row in written[1:]]
    assert (written[0][-1], sum(each["size"] for each in result["clusters"])) == ("cluster", 344)
    assert run("show groups.brisk --json").json()["clusters"] == result["clusters"]


@pytest.mark.usefixtures("few_trials")
def test_cells_keep_their_spelling_and_a_formula_is_reported(run):
    lines = [f'007{row},"$1,{row:03}.50",+1.10,NA,{"=1+1" if row == 3 else "a"}' for row in range(30)]
    Path("odd.csv").write_text("\n".join(["^id.*$,price,*,gap,note", *lines[:9], ",,,,", *lines[9:]]) + "\n")
    done = run("cluster odd.csv --k 2")
    expected = rows("odd.csv")
    expected[4][4] = "'=1+1"
    assert [row[:-1] for row in rows("odd-clusters.csv")] == expected
    assert rows("odd-clusters.csv")[10][-1] == "-1"
    assert "1 cell as a formula" in done.out


@pytest.mark.usefixtures("few_trials")
def test_parquet_keeps_its_types(run):
    table = briskit.read_table("penguins.csv").with_columns(tags=pl.concat_list("year", "year"))
    table.write_parquet("birds.parquet")
    assert run("cluster birds.parquet --k 2").status == 0
    assert pl.read_parquet("birds-clusters.parquet").drop("cluster").equals(table)


@pytest.mark.usefixtures("few_trials")
def test_an_earlier_result_is_kept_and_plays_no_part(run):
    run("cluster penguins.csv --k 7 --out once.csv")
    run("cluster penguins.csv --k 3 --out fresh.csv")
    assert run("cluster once.csv --k 3 --out twice.csv --json").json()["column"] == "cluster_2"
    assert [row[:-1] for row in rows("twice.csv")] == rows("once.csv")
    assert [row[-1] for row in rows("twice.csv")][1:] == [row[-1] for row in rows("fresh.csv")][1:]


@pytest.mark.usefixtures("few_trials")
def test_a_file_that_was_not_named_is_never_replaced(run):
    Path("penguins-clusters.csv").write_text("mine")
    assert run("cluster penguins.csv --json").json()["out"] == "penguins-clusters-2.csv"
    assert Path("penguins-clusters.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--out penguins.csv", "it is an input"),
        ("--model penguins.csv", "with --model"),
        ("--out both.csv --model both.csv", "Name two files"),
        ("--out rows.xlsx --model groups.brisk", "end its name"),
        ("--drop specie", "Did you mean 'species'"),
        ("--method dbscan --k 3", "own number"),
    ],
)
def test_a_faulty_option_writes_nothing(run, options, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = run(f"cluster penguins.csv {options}")
    assert (done.status, cause in done.err) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.usefixtures("few_trials")
def test_clusters_have_no_scores_probabilities_or_reasons(run):
    run("cluster penguins.csv --model groups.brisk")
    for line, cause in [
        ("evaluate", "no true answers"),
        ("predict --proba", "no probabilities"),
        ("predict --explain", "no reasons"),
    ]:
        done = run(line, "groups.brisk", "penguins.csv")
        assert (done.status, done.out, cause in done.err) == (2, "", True)


def test_a_clusterer_that_was_saved_from_python_assigns_rows(run):
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), schema=["p", "q"])
    table.write_csv("points.csv")
    briskit.save(model := KMeans(3, random_state=0).fit(table), "centres.brisk")
    assert run("predict centres.brisk points.csv").out.split()[1:] == list(map(str, model.labels_))
