"""Rules are applied here by an interpreter that knows nothing of trees."""

import json
import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import sklearn.tree
from scipy import sparse

import briskit
from briskit.ensemble import RandomForestClassifier
from briskit.tree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ID3Classifier,
    export_rules,
)
from tests.tree.tables import messy

TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[(){},\[\]]|[^\s(){},\[\]]+')
MODELS = [
    ID3Classifier(),
    C45Classifier(),
    DecisionTreeClassifier(random_state=0),
    ExtraTreeClassifier(random_state=0),
    DecisionTreeRegressor(random_state=0),
]
AWKWARD = ['say "hi"', "a AND b", "back\\slash", "{x}, y", "AND", "or", "two\nlines", "\x1b[31m", "is", "3", "北京"]


def text_of(token):
    return json.loads(token) if token[0] == '"' else token


def value_of(token):
    return datetime.fromisoformat(token) if re.match(r"\d{4}-", token) else float(token)


def parse_condition(tokens):
    """Its column, a test of a value, and whether a gap meets it."""
    if tokens[0] == "(":
        assert tokens[-3:] == ["or", "missing", ")"]
        return *parse_condition(tokens[1:-3])[:2], True
    match tokens:
        case [name, "is", "missing"]:
            return text_of(name), lambda value: False, True
        case [name, "is", "not", "missing"]:
            return text_of(name), lambda value: True, False
        case [low, "<", name, "<=", high]:
            low, high = value_of(low), value_of(high)
            return text_of(name), lambda value: low < value <= high, False
        case [name, "<=" | ">" as sign, bound]:
            bound = value_of(bound)
            return text_of(name), lambda value: (value > bound) == (sign == ">"), False
    name, sign = text_of(tokens[0]), tokens[1]
    listed = {text_of(token) for token in (tokens[2:] if sign == "=" else tokens[tokens.index("{") + 1 : -1 : 2])}
    return name, lambda value: (str(value) in listed) != (sign == "not"), False


def parse(text):
    rules = []
    for line in text.splitlines():
        first, *tokens = TOKEN.findall(line)
        assert first == "IF"
        then, groups = tokens.index("THEN"), [[]]
        for token in tokens[:then]:
            groups.append([]) if token == "AND" else groups[-1].append(token)
        rules.append(([parse_condition(group) for group in groups if group != ["TRUE"]], text_of(tokens[then + 1])))
    return rules


def from_records(records):
    def test_of(condition):
        if "categories" in condition:
            return lambda value: str(value) in condition["categories"]
        above, at_most = condition["above"], condition["at_most"]
        return lambda value: (above is None or value > above) and (at_most is None or value <= at_most)

    return [
        ([(each["column"], test_of(each), each["missing"]) for each in rule["conditions"]], str(rule["prediction"]))
        for rule in records
    ]


def rules_met(rules, table):
    """For each row, the number of the one rule that it meets."""
    rows = table.to_dicts()
    met = []
    for row in rows:
        [only] = (
            number
            for number, (conditions, _) in enumerate(rules)
            if all(takes_gaps if row[name] is None else test(row[name]) for name, test, takes_gaps in conditions)
        )
        met.append(only)
    return np.array(met)


def assert_rules_predict(model, table, **options):
    expected = model.predict(table.to_numpy() if type(model).__module__.startswith("sklearn") else table)
    for rules in (parse(export_rules(model, **options)), from_records(export_rules(model, as_records=True))):
        found = np.array([rules[number][1] for number in rules_met(rules, table)])
        np.testing.assert_array_equal(found.astype(expected.dtype), expected)


def fit(model, table):
    y = table["y"].rank("dense") / 7 if isinstance(model, DecisionTreeRegressor) else table["y"]
    return model.fit(table.drop("y"), y)


def around_thresholds(model, table, name):
    """Rows that reach each rule's bounds on the column, with the bound itself and its two neighbours in it."""
    records = export_rules(model, as_records=True)
    rows, values = [], []
    for row, number in enumerate(rules_met(from_records(records), table)):
        for condition in records[number]["conditions"]:
            for bound in (condition.get("above"), condition.get("at_most")) * (condition["column"] == name):
                if bound is not None:
                    rows += [row] * 3
                    values += [np.nextafter(bound, -np.inf), bound, np.nextafter(bound, np.inf)]
    assert len(rows) > 20
    return table[rows].with_columns(pl.Series(name, values))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_rules_reproduce_predict_also_one_step_from_a_threshold(model):
    table = messy(250, seed=0)
    fit(model, table)
    new = messy(150, seed=1, gaps=0).filter(pl.col("town").is_in(table["town"].drop_nulls().implode()))
    assert_rules_predict(model, pl.concat([new, around_thresholds(model, new[:40], "size")]))


@pytest.mark.parametrize("model", MODELS[2:], ids=repr)
def test_carts_rules_also_say_where_gaps_go(model):
    table = messy(200, seed=0, gaps=0.25)
    assert_rules_predict(fit(model, table), table)
    assert "is missing" in export_rules(model) or "or missing" in export_rules(model)
    assert "missing" not in export_rules(fit(model, messy(200, seed=0, gaps=0)))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_rule_names_the_gaps_in_its_support_also_on_the_heavier_side(form, tmp_path):
    X, y = np.array([[1, 1], [1, 2], [1, 2], [1, 2], [1, np.nan], [9, 2], [9, 2], [9, 2]]), [0, 1, 1, 1, 1, 2, 2, 2]
    model = DecisionTreeClassifier().fit(form(X), y)
    briskit.save(model.prune(X, y), tmp_path / "tree.brisk")
    for each in model, briskit.load(tmp_path / "tree.brisk"):
        assert "IF x0 <= 5 AND (x1 > 1.5 or missing) THEN 1 [support 4," in export_rules(each)
    [member] = RandomForestClassifier(1, bootstrap=False, max_features=None).fit(X, y)
    for without_a_record in member, sklearn.tree.DecisionTreeClassifier().fit(X, y):
        assert "or missing) THEN 1 [support 4," in export_rules(without_a_record, class_names=[0, 1, 2])


def test_a_rule_with_one_error_in_thousands_does_not_claim_100_percent():
    assert export_rules(ID3Classifier().fit([[0], [0]], [0, 1], [9999, 1])).endswith("accuracy 99.9%]\n")


def test_rules_of_scikit_learns_tree_allow_for_its_rounding():
    X = np.random.default_rng(0).normal(size=(150, 2))
    model, table = sklearn.tree.DecisionTreeClassifier(random_state=0), pl.DataFrame(X, ["x0", "x1"])
    model.fit(X, (X[:, 0] * X[:, 1] > 0.1).astype(int))
    assert_rules_predict(model, around_thresholds(model, table, "x0"))


@pytest.mark.parametrize("model", MODELS[:3], ids=repr)
def test_any_name_can_be_read_back(model):
    codes = np.arange(330) % 11
    noise = np.random.default_rng(0).random(330)
    for name in ("my column", "THEN", "2020", 'a "b" <= 3', "TRUE"):
        table = pl.DataFrame({name: np.array(AWKWARD)[codes], "x\ty": noise})
        model.fit(table, np.array(AWKWARD, object)[(codes + (noise > 0.5) * (codes < 3)) % 11])
        assert_rules_predict(model, table[:60])
        assert all(line.isprintable() for line in export_rules(model).split("\n"))


@pytest.mark.parametrize("model", MODELS[:3], ids=repr)
def test_dates_are_written_as_dates(model):
    steps = [timedelta(days=40), timedelta(microseconds=1), timedelta(hours=5, seconds=1)]
    moments = np.cumsum([datetime(2020, 1, 1), *steps * 12]).tolist()
    table = pl.DataFrame({"seen": moments * 4})
    model.fit(table, [at // 4 % 2 for at in range(37)] * 4)
    assert model.get_n_leaves() > 4
    assert "seen <= 2020-" in export_rules(model)
    assert_rules_predict(model, table[:37])


@pytest.mark.parametrize("model", [C45Classifier(), DecisionTreeClassifier(max_depth=4)], ids=repr)
def test_support_and_accuracy_are_those_of_the_training_rows(model):
    table = messy(300, seed=2, gaps=0)
    records = export_rules(fit(model, table), as_records=True)
    met, is_right = rules_met(from_records(records), table), model.predict(table) == table["y"].to_numpy()
    assert json.loads(json.dumps(records)) == records
    for number, (rule, line) in enumerate(zip(records, export_rules(model).splitlines(), strict=True)):
        covered = is_right[met == number]
        assert rule["support"] == len(covered)
        assert rule["accuracy"] == (pytest.approx(covered.mean()) if len(covered) else None)
        accuracy = f", accuracy {round(100 * covered.mean(), 1):g}%" if len(covered) else ""
        assert line.endswith(f"[support {len(covered)}{accuracy}]")


def test_a_regressor_a_single_leaf_several_outputs_and_rounding():
    X, y = [[0.123], [0.2], [1], [2]], [1, 3, 20, 20]
    assert export_rules(DecisionTreeRegressor(max_depth=1).fit(X, y), feature_names=["dose"]).splitlines() == [
        "IF dose <= 0.6 THEN 2 [support 2, rmse 1]",
        "IF dose > 0.6 THEN 20 [support 2, rmse 0]",
    ]
    assert "0.16 < x0 <= 0.6 THEN 3" in export_rules(DecisionTreeRegressor().fit(X, y), decimals=2)
    assert export_rules(C45Classifier().fit(X, ["a"] * 4)) == "IF TRUE THEN a [support 4, accuracy 100%]\n"
    both = DecisionTreeClassifier(max_depth=1).fit(X, [[0, 5], [0, 6], [1, 7], [1, 7]])
    assert export_rules(both).startswith("IF x0 <= 0.6 THEN 0, 5 [support 2, accuracy 100% and 50%]")
