"""ID3 and C4.5 against the textbook, a naive twin, and Weka."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

import briskit
from briskit.ensemble import AdaBoostClassifier
from briskit.inspection import contributions, partial_dependence
from briskit.tree import C45Classifier, ID3Classifier, export_rules, export_text, split_scores
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only
from tests.tree import weka
from tests.tree.tables import WEATHER, messy

BOTH = pytest.mark.parametrize("cls", [ID3Classifier, C45Classifier])
needs_weka = pytest.mark.skipif(not weka.IS_INSTALLED, reason="needs Debian's weka")


def fitted(model, table):
    return model.fit(table[:, :-1], table[:, -1])


def leaves_and_right(model, table):
    return model.get_n_leaves(), (model.predict(table) == table[:, -1].to_numpy()).sum()


def test_id3_grows_the_textbooks_tree():
    assert export_rules(fitted(ID3Classifier(), WEATHER)).splitlines() == [
        "IF outlook = overcast THEN yes [support 4, accuracy 100%]",
        "IF outlook = rain AND windy = False THEN yes [support 3, accuracy 100%]",
        "IF outlook = rain AND windy = True THEN no [support 2, accuracy 100%]",
        "IF outlook = sunny AND humidity = high THEN no [support 3, accuracy 100%]",
        "IF outlook = sunny AND humidity = normal THEN yes [support 2, accuracy 100%]",
    ]


def test_split_scores_are_the_textbooks():
    """Witten and Frank, "Data Mining", section 4.3. Their ratio of 0.157 comes from rounded figures."""
    scores = split_scores(WEATHER.drop("play"), WEATHER["play"])
    assert scores["column"].to_list() == ["outlook", "temperature", "humidity", "windy"]
    for name, expected in {
        "entropy_before": [0.940] * 4,
        "entropy": [0.693, 0.911, 0.788, 0.892],
        "information_gain": [0.247, 0.029, 0.152, 0.048],
        "split_information": [1.577, 1.557, 1.000, 0.985],
        "gain_ratio": [0.157, 0.019, 0.152, 0.049],
    }.items():
        np.testing.assert_allclose(scores[name], expected, atol=6e-4, err_msg=name)
    assert scores["gini_gain"][0] == pytest.approx(90 / 196 - 10 / 14 * 12 / 25)


def entropy(labels):
    return stats.entropy(list(Counter(labels).values()), base=2)


def gini(labels):
    return 1 - sum((count / len(labels)) ** 2 for count in Counter(labels).values())


def gain(impurity, branches, y):
    return impurity(y) - sum(np.mean(branches == each) * impurity(y[branches == each]) for each in set(branches))


def best_branches(impurity, values, y):
    """Each row's branch, and the threshold."""
    if values.dtype.kind != "f":
        return values, np.nan
    distinct = np.unique(values)
    cut = max((distinct[1:] + distinct[:-1]) / 2, key=lambda cut: round(gain(impurity, values > cut, y), 10))
    return values > cut, cut


@pytest.mark.parametrize("impurity", [entropy, gini])
def test_split_scores_equal_a_naive_twins_with_gaps_and_weights(impurity):
    table, weights = messy(120, seed=1).to_pandas().astype({"colour": object, "town": object}), np.arange(120) % 3
    scores = split_scores(table.drop(columns="y"), table["y"], weights, criterion=impurity.__name__)
    assert isinstance(scores, pd.DataFrame)
    repeated = table.loc[table.index.repeat(weights)]
    for row in scores.itertuples():
        known = repeated.dropna(subset=row.column)
        y, share = known["y"].to_numpy(), len(known) / len(repeated)
        branches, threshold = best_branches(impurity, known[row.column].to_numpy(), y)
        information = entropy([*branches, *[None] * (len(repeated) - len(known))])
        expected = [threshold, share * gain(entropy, branches, y), share * gain(gini, branches, y), information]
        found = [row.threshold, row.information_gain, row.gini_gain, row.split_information]
        np.testing.assert_allclose(found, expected, rtol=1e-9)
        assert row.gain_ratio == pytest.approx(expected[1] / information)


def test_a_column_that_cannot_split_scores_nothing():
    table = pl.DataFrame({"same": [1.0] * 4, "empty": [None] * 4, "one": ["a"] * 4})
    scores = split_scores(table, [0, 1, 0, 1])
    assert scores["information_gain", "gain_ratio", "gini_gain"].rows() == [(0, 0, 0)] * 3
    assert scores["threshold"].is_nan().all()


@pytest.mark.parametrize("seed", range(3))
def test_id3_equals_its_recursive_definition(seed):
    table = messy(90, seed, gaps=0)
    columns, y = [column.to_numpy() for column in table[:, :-1]], table["y"].to_numpy()

    def leaves(rows):
        usable = [values[rows] for values in columns if len(set(values[rows])) > 1]
        if len(set(y[rows])) == 1 or not usable:
            return {tuple(rows)}
        splits = [best_branches(entropy, values, y[rows])[0] for values in usable]
        branches = max(splits, key=lambda branches: round(gain(entropy, branches, y[rows]), 10))
        return set().union(*(leaves(rows[branches == each]) for each in set(branches)))

    found = fitted(ID3Classifier(), table).apply(table)
    assert {tuple(np.flatnonzero(found == leaf)) for leaf in set(found)} == leaves(np.arange(90))


def test_id3_goes_on_where_no_column_gains():
    X = [["a", "a"], ["a", "b"], ["b", "a"], ["b", "b"]]
    assert ID3Classifier().fit(X, [0, 1, 1, 0]).predict(X).tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("name", "of_j48"),
    {
        "weather.nominal": (5, 14),
        "weather.numeric": (5, 14),
        "contact-lenses": (4, 22),
        "iris": (5, 147),
        "labor": (3, 50),
        "vote": (6, 423),
        "soybean": (61, 658),
        "credit-g": (103, 855),
    }.items(),
)
def test_c45_has_j48s_leaves_and_accuracy_on_wekas_files(data_dir, name, of_j48):
    table = briskit.read_table(data_dir / "weka" / f"{name}.arff")
    assert leaves_and_right(fitted(C45Classifier(), table), table) == of_j48


@pytest.mark.parametrize(
    ("file", "target", "of_j48"),
    [
        ("adult.csv.gz", "class", (564, 28607)),
        ("letter.csv", "letter", (1226, 19269)),
        ("titanic.csv", "Survived", (4, 709)),
        ("bank_marketing.csv", "y", (90, 3875)),
        ("winequality_white.csv", "quality", (709, 4394)),
        ("mammography.csv", "Class", (30, 11085)),
        ("california_housing.csv.gz", "ocean_proximity", (257, 20552)),
        ("bfi.csv", "gender", (333, 2615)),
    ],
)
def test_c45_has_j48s_leaves_and_accuracy_on_larger_tables(data_dir, file, target, of_j48):
    """Weka 3.6.14 gave these figures for the files that `weka.write_arff` makes of the tables."""
    table = weka.declared(briskit.read_table(data_dir / file).select(pl.exclude(target), pl.col(target).cast(str)))
    assert leaves_and_right(fitted(C45Classifier(), table), table) == of_j48


@needs_weka
@pytest.mark.parametrize(
    ("parameters", "options"),
    [
        ({}, ""),
        ({"confidence": None, "min_samples_leaf": 30}, "-U -M 30"),
        ({"confidence": 0.125, "subtree_raising": False}, "-C 0.125 -S"),
    ],
)
def test_c45_has_every_threshold_and_leaf_of_j48(parameters, options, tmp_path):
    table = messy(3000, seed=2)
    theirs = weka.j48(weka.write_arff(table, tmp_path / "table.arff"), *options.split())
    model = fitted(C45Classifier(**parameters), table)
    assert leaves_and_right(model, table) == theirs[:2]
    names = [f"x{at}" for at in range(table.width - 1)]
    text, cuts = export_text(model, feature_names=names, max_depth=None, decimals=None), r"(x\d) <= ([-\d.]+)"
    assert re.findall(cuts, text) == re.findall(cuts, theirs.printed)
    their_weights = [float(weight) for weight in re.findall(r": \d \(([\d.]+)", theirs.printed)]
    weights = [rule["support"] for rule in export_rules(model, as_records=True)]
    np.testing.assert_allclose(
        [each for each in weights if each], [each for each in their_weights if each], atol=0.0051
    )


@needs_weka
def test_c45_has_j48s_probabilities_for_new_rows_with_gaps_and_unused_levels(tmp_path):
    table, new = messy(600, seed=3), messy(300, seed=4)
    new = new.with_columns(new["colour"].clone().scatter(range(0, 300, 9), "unused"))
    test_file = weka.write_arff(new, tmp_path / "new.arff")
    printed = weka.run(weka.write_arff(table, tmp_path / "table.arff"), "-T", test_file, "-p", "0", "-distribution")
    rows = [line.split()[-1].replace("*", "").split(",") for line in printed.splitlines() if "*" in line]
    np.testing.assert_allclose(fitted(C45Classifier(), table).predict_proba(new), np.array(rows, float), atol=5.1e-4)


@BOTH
def test_a_row_with_a_gap_goes_down_every_branch_in_part(cls):
    table = pl.DataFrame({"x": ["a"] * 6 + ["b"] * 3 + [None] * 3, "y": [0] * 6 + [1] * 6})
    model = fitted(cls(), table)
    assert [rule["support"] for rule in export_rules(model, as_records=True)] == pytest.approx([8, 4])
    new = pl.DataFrame({"x": ["a", "b", None, "new"]})
    np.testing.assert_allclose(model.predict_proba(new)[:, 1], [0.25, 1, 0.5, 0.5])
    assert model.apply(new).tolist() == [1, 2, 0, 0]


@pytest.mark.parametrize("n_unused", [1, 200])
def test_a_declared_level_without_rows_is_a_leaf_that_answers_as_its_parent(n_unused):
    levels = ["z", *(f"unused {at}" for at in range(n_unused)), "a"]
    table = pd.DataFrame({"x": pd.Categorical(["a"] * 3 + ["z"] * 5, levels)})
    model = C45Classifier().fit(table, [0] * 3 + [1] * 5)
    assert model.get_n_leaves() == 2 + n_unused
    assert export_rules(model).startswith("IF x = z THEN 1")
    assert model.predict_proba(pd.DataFrame({"x": ["a", "unused 0", "z"]}))[:, 1].tolist() == [0, 5 / 8, 1]


def test_numbers_can_be_declared_categories():
    X, y = np.arange(30)[:, None] % 3, np.arange(30) % 3 == 1
    assert (ID3Classifier().fit(X, y).get_depth(), ID3Classifier(categorical_features=[0]).fit(X, y).get_depth()) == (
        2,
        1,
    )


@BOTH
@pytest.mark.parametrize("pair", [(1 + 2**-52, 1 + 2**-51), (1.6e308, 1.7e308), (-1.7e308, 1.7e308), (0, 5e-324)])
def test_any_two_numbers_can_be_parted(cls, pair):
    X, y = np.repeat(pair, 3)[:, None], np.repeat([0, 1], 3)
    assert cls().fit(X, y).predict(X).tolist() == y.tolist()


@pytest.mark.parametrize(("n_close", "weight", "is_parted"), [(4, 1, False), (30, 1, True), (4, 10, True)])
def test_c45_parts_close_numbers_only_where_they_are_much_of_a_column(n_close, weight, is_parted):
    x = np.concatenate([np.repeat([0, 1e-7], n_close), np.arange(1, 200)])
    weights = np.where(x < 1, weight, 1)
    assert C45Classifier().fit(x[:, None], x == 0, weights).predict([[0], [1e-7]]).tolist() == [is_parted, False]


def test_a_small_part_of_a_row_follows_the_heaviest_branch_in_id3():
    """The row with gaps has 1/20 of its weight where `first` is b, and `second` shares that out no further."""
    rows = [["a", "p"]] * 38 + [["a", "q"]] * 38 + [["b", "p"]] * 3 + [["b", "q"], [None, None]]
    model = ID3Classifier().fit(rows, [0] * 76 + [1] * 3 + [2, 0])
    assert [rule["support"] for rule in export_rules(model, as_records=True)] == pytest.approx([76.95, 3.05, 1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_an_infinity_in_any_cell_is_refused(dtype, order):
    model, X = ID3Classifier().fit(np.eye(3), [0, 1, 1]), np.zeros((20_000, 3), dtype, order)
    for row, column in (0, 0), (255, 1), (19_999, 2):
        X[row, column] = -np.inf
        for method in model.predict, model.predict_proba, model.apply:
            with pytest.raises(briskit.InputError, match=f"infinity in row {row + 1} of column 'x{column}'"):
                method(X)
        X[row, column] = np.nan


@BOTH
def test_weights_count_as_rows_unless_they_average_below_one(cls):
    table, weights = messy(300, seed=5), np.arange(300) % 4
    weighted = cls().fit(table[:, :-1], table["y"], weights).predict_proba(table)
    repeated = fitted(cls(), table[np.repeat(np.arange(300), weights)])
    np.testing.assert_allclose(weighted, repeated.predict_proba(table), atol=1e-12)
    shares = cls().fit(table[:, :-1], table["y"], np.full(300, 1 / 300))
    np.testing.assert_allclose(shares.predict_proba(table), fitted(cls(), table).predict_proba(table), atol=1e-12)


def test_boosting_improves_c45():
    X = np.random.default_rng(0).normal(size=(2000, 5))
    y = X.sum(axis=1) > 0
    alone, boosted = (
        model.fit(X[:500], y[:500]).score(X[500:], y[500:])
        for model in (C45Classifier(), AdaBoostClassifier(C45Classifier(), n_estimators=20, random_state=0))
    )
    assert boosted > alone + 0.03


def test_a_chi_square_test_a_floor_and_a_depth_each_stop_the_textbooks_tree():
    at_root = stats.chi2_contingency([[2, 3], [4, 0], [3, 2]]).pvalue
    stopped = [
        fitted(ID3Classifier(**limit), WEATHER).get_n_leaves()
        for limit in (
            {"max_p_value": at_root * 0.999},
            {"max_p_value": at_root * 1.001},
            {"min_impurity_split": 0.941},
            {"min_impurity_split": 0.940},
            {"max_depth": 1},
        )
    ]
    assert stopped == [1, 5, 1, 5, 3]


@BOTH
def test_reduced_error_pruning_leaves_only_splits_that_help(cls):
    table, validation, new = (messy(1500, seed, gaps=0) for seed in (6, 7, 8))
    model = fitted(cls(), table)
    n_leaves, before = model.get_n_leaves(), [model.score(each, each["y"]) for each in (validation, new)]
    model.prune(validation, validation["y"])
    assert 3 < model.get_n_leaves() < n_leaves
    assert model.score(validation, validation["y"]) >= before[0]
    assert model.score(new, new["y"]) > before[1] - 0.01
    assert export_text(model) == export_text(model.prune(validation, validation["y"]))


def test_a_validation_row_with_a_gap_counts_in_part_in_each_branch():
    def n_leaves(weight_of_gap):
        model = ID3Classifier().fit([["a"]] * 3 + [["b"]], [0, 0, 0, 1])
        return model.prune([["b"], [None]], [1, 0], [1, weight_of_gap]).get_n_leaves()

    assert (n_leaves(3.9), n_leaves(4.1)) == (2, 1)  # a quarter of it goes wrong in branch b


def test_pruning_on_many_rows_with_gaps_is_pruning_on_their_weights():
    table, validation = messy(400, seed=6), messy(60, seed=7, gaps=0.4)
    repeated, weights = validation[np.repeat(np.arange(60), 40)], np.full(60, 40)
    pruned = export_text(fitted(ID3Classifier(), table).prune(repeated, repeated["y"]))
    assert pruned == export_text(fitted(ID3Classifier(), table).prune(validation, validation["y"], weights))
    assert 10 < len(pruned.splitlines()) < len(export_text(fitted(ID3Classifier(), table)).splitlines())


def test_importances_are_shares_of_the_entropy_removed():
    at_root, below = 0.94029 - 10 / 14 * 0.97095, 5 / 14 * 0.97095
    expected = np.array([at_root, 0, below, below]) / 0.94029
    np.testing.assert_allclose(fitted(ID3Classifier(), WEATHER).feature_importances_, expected, atol=1e-5)


def test_an_identifier_costs_no_more_than_its_rows():
    names = pl.DataFrame({"name": [f"row {at}" for at in range(70_000)]})  # more than two bytes can number
    model = ID3Classifier().fit(names, y := np.arange(70_000) % 3)
    assert model.get_n_leaves() == 70_000
    np.testing.assert_array_equal(model.predict(names), y)


def test_inspection_works_or_says_why_not():
    model = fitted(C45Classifier(), WEATHER)
    curve = partial_dependence(model, WEATHER.drop("play"), ["outlook"], categorical_features=["outlook"])
    np.testing.assert_allclose(curve["average"][0], [1, 8 / 14, 0.5])
    with pytest.raises(briskit.InputError, match=r"CART.*C45Classifier.*partial_dependence"):
        contributions(model, WEATHER)


def test_a_sparse_matrix_is_refused():
    with pytest.raises(briskit.InputError, match="toarray"):
        C45Classifier().fit(sparse.eye_array(4), [0, 0, 1, 1])


@posix_only
def test_ctrl_c_ends_a_long_fit_of_c45():
    X = np.random.default_rng(0).random((300_000, 20), np.float32)
    y = (X[:, 0] * 20_000).astype(int) % 2  # each split peels off a few rows
    X[:, 1:] += y[:, None] * 0.2
    expected = export_rules(C45Classifier().fit(X[:3000], y[:3000]))
    assert_ctrl_c_ends(lambda: C45Classifier().fit(X, y, np.full(len(y), 1e6)))
    assert export_rules(C45Classifier().fit(X[:3000], y[:3000])) == expected
