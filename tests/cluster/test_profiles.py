import doctest
import json
from dataclasses import asdict
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import briskit
from briskit.cluster import _profiles, profile_clusters


def traits(cluster):
    return {trait.column: trait for trait in cluster.traits}


def test_the_example_runs():
    outcome = doctest.testmod(_profiles)
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize("seed", range(5))
def test_figures_are_those_of_the_cluster_and_of_all_other_rows(seed):
    draw = np.random.default_rng(seed)
    labels = draw.integers(3, size=400 + seed)
    spend = (draw.lognormal(size=len(labels)) * (1 + 3 * (labels == 2))).round(1)
    spend[draw.random(len(labels)) < 0.1] = np.nan
    cluster = profile_clusters(pd.DataFrame({"spend": spend}), labels)[2]
    inside, outside = (each[each == each] for each in (spend[labels == 2], spend[labels != 2]))
    trait = traits(cluster)["spend"]
    assert (cluster.size, trait.direction) == ((labels == 2).sum(), "high")
    assert (trait.value, trait.elsewhere) == pytest.approx((np.median(inside), np.median(outside)))
    wins = stats.mannwhitneyu(inside, outside).statistic / len(inside) / len(outside)
    assert trait.strength == pytest.approx(2 * wins - 1)


def test_each_kind_of_column_gets_its_own_words():
    group = np.repeat([0, 1, 2], 30)
    step = np.tile(np.arange(30), 3)
    table = {
        "id": range(90),
        "age": 20 + 20 * group + step % 10,
        "joined": [date(2020, 1, 1) + timedelta(days) for days in (step + 400 * (group == 0)).tolist()],
        "town": np.where(group == 0, np.array(["Ayr", "Bath"])[step % 2], "Cork"),
        "channel": 1 + (group == 2),
        "refund": np.where((group == 2) & (step < 14), step + 1, 0),
        "score": np.where(group == 1, np.nan, step),
    }
    first, second, third = profile_clusters(pl.DataFrame(table), group)
    assert traits(first)["joined"].text.startswith("joined is late: typically 2021-02-18 (most are 2021-02-07 to")
    assert traits(first)["town"].text == "town is Ayr or Bath in 100% of rows, against 0% elsewhere"
    assert traits(second)["age"].text == "age is middling: typically 44.5 (most are 41 to 48)"
    assert traits(second)["score"].text == "score is missing in 100% of rows, against 0% elsewhere"
    assert traits(third)["channel"].text == "channel is 2 in 100% of rows, against 0% elsewhere"
    assert traits(third)["refund"].text == "refund is high: on average 3.5 (most are 0 to 11), against 0 elsewhere"
    assert (second.typical["town"], second.typical["score"], "id" in second.typical) == ("Cork", None, False)


def test_random_groups_have_no_traits():
    draw = np.random.default_rng(0)
    profiles = profile_clusters(draw.normal(size=(2000, 5)), draw.integers(4, size=2000))
    assert [cluster.sentences for cluster in profiles] == [["No single column sets it apart."]] * 4


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([2, -1, 10, 2], [2, 10, -1]),
        (pd.Series(list("bacb"), dtype="category"), ["a", "b", "c"]),
        (pl.Series([1.0] * 4), [1]),
    ],
)
def test_labels_keep_their_values_and_noise_comes_last(labels, expected):
    profiles = profile_clusters([[1, np.nan], [np.inf, np.nan], [3, np.nan], [4, np.nan]], labels)
    assert [
        cluster["label"] for cluster in json.loads(json.dumps(asdict(profiles), allow_nan=False))["clusters"]
    ] == expected


@pytest.mark.parametrize(("labels", "cause"), [([0, 1], "3 rows"), ([0, None, 1], "Row 2"), ([[0], [1], [1]], "shape")])
def test_labels_that_do_not_fit_are_refused(labels, cause):
    with pytest.raises(briskit.InputError, match=cause):
        profile_clusters([[1], [2], [3]], labels)
