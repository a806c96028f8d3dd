import doctest
import inspect
import io
import itertools
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sklearn.tree
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.exceptions import NotFittedError

import briskit
from briskit import tree
from briskit.ensemble import RandomForestClassifier
from tests.tree.tables import WEATHER, messy

X = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
LABELS = (X[:, 0] > 0).astype(int) + (X[:, 1] * X[:, 2] > 0.2)
NAMES = {"feature_names": ["a", "b c", "d"], "class_names": ["x", "y", "z"]}
THEIRS = [
    sklearn.tree.DecisionTreeClassifier(random_state=0).fit(X, LABELS),
    sklearn.tree.ExtraTreeClassifier(random_state=0).fit(X, LABELS, 1 + X[:, 0] ** 2),
    sklearn.tree.DecisionTreeRegressor(max_depth=5, random_state=0).fit(X, X[:, 0]),
    sklearn.tree.DecisionTreeRegressor(max_depth=3, random_state=0).fit(X, X[:, :2]),
]
AWKWARD = ['say "hi"', "<b>bold</b>", "back\\N\\", "R&amp;D & co", "$5 or $6", "a]; 9 [label=#x", "größe"]
EXPORTS = [tree.export_text, tree.export_rules, tree.export_graphviz, tree.plot_tree]


def axes(size=(6.4, 4.8)):
    return FigureCanvasAgg(Figure(size)).figure.subplots()


def comparable(text):
    """Ours has other colours, and theirs prints a count as 61 or 61.0 by the last bit of a share times a weight."""
    return re.sub(r'\.0\b|fillcolor="#\w+"', "", text).strip()


@pytest.mark.parametrize("model", THEIRS, ids=repr)
def test_scikit_learns_trees_print_as_they_do_there(model):
    for options in ({}, NAMES | {"max_depth": 2, "spacing": 1, "decimals": 4, "show_weights": True}):
        assert tree.export_text(model, **options) == sklearn.tree.export_text(model, **options)
    for options in (
        {},
        NAMES | {"filled": True, "rounded": True, "proportion": True, "precision": 1, "max_depth": 2},
        {"leaves_parallel": True, "rotate": True, "node_ids": True, "label": "root", "max_depth": 3},
        {"special_characters": True, "class_names": True, "node_ids": True, "impurity": False, "fontname": "serif"},
    ):
        ours, theirs = (comparable(each.export_graphviz(model, **options)) for each in (tree, sklearn.tree))
        assert ours == theirs


def test_a_drawn_tree_has_the_boxes_that_scikit_learn_draws():
    ours, theirs = (
        module.plot_tree(module.DecisionTreeRegressor(max_depth=2).fit(X, X[:, 0]), ax=axes(), filled=True)
        for module in (tree, sklearn.tree)
    )
    assert [box.get_text() for box in ours] == [box.get_text().strip() for box in theirs]


@pytest.mark.parametrize("name", ["export_text", "export_graphviz", "plot_tree"])
def test_the_arguments_are_those_of_scikit_learn(name):
    ours, theirs = (inspect.signature(getattr(module, name)).parameters for module in (tree, sklearn.tree))
    assert all((ours[key].kind, ours[key].default) == (each.kind, each.default) for key, each in theirs.items())


def test_categories_truth_values_and_gaps_are_printed_in_the_tables_names():
    table = pl.DataFrame(
        {
            "sky": ["sun", "fog, thick", "rain", "rain", "rain", "rain", "rain", "rain", "rain"],
            "wind": [5, 5, None, 1, 5, 5, 6, 5, 5],
            "lift": [True] * 8 + [False],
        }
    )
    model = tree.DecisionTreeRegressor().fit(table, [900, 900, 50, 50, 0, 0, 0, 0, 1])
    assert tree.export_text(model, decimals=0).splitlines() == [
        '|--- sky in {"fog, thick", sun}',
        "|   |--- value: [900]",
        "|--- sky = rain",
        "|   |--- wind <= 3 or missing",
        "|   |   |--- value: [50]",
        "|   |--- wind >  3",
        "|   |   |--- lift = False",
        "|   |   |   |--- value: [1]",
        "|   |   |--- lift = True",
        "|   |   |   |--- value: [0]",
    ]
    assert "sky = rain or missing" in tree.export_text(model, show_gaps=True)
    assert "missing" not in tree.export_text(model, show_gaps=False)


@pytest.mark.parametrize("module", [tree, sklearn.tree])
def test_a_split_on_being_missing_says_so(module):
    model = module.DecisionTreeClassifier().fit([[5], [5], [5], [np.nan], [np.nan]], [0, 0, 0, 1, 1])
    assert sorted(tree.export_rules(model).splitlines()) == [
        "IF x0 is missing THEN 1 [support 2, accuracy 100%]",
        "IF x0 is not missing THEN 0 [support 3, accuracy 100%]",
    ]


def test_edges_of_a_multiway_tree_carry_the_levels():
    model = tree.ID3Classifier().fit(WEATHER.drop("play"), WEATHER["play"])
    texts = [each.get_text() for each in tree.plot_tree(model, ax=axes(), max_depth=0)]
    root = "outlook\nentropy = 0.94\nsamples = 14\nvalue = [5, 9]\nclass = yes"
    assert texts == [root, "(...)", "overcast", "(...)", "rain", "(...)", "sunny"]


def awkward_trees():
    for cls, name in zip(itertools.cycle([tree.ID3Classifier, tree.DecisionTreeClassifier]), AWKWARD, strict=False):
        yield name, cls().fit(pl.DataFrame({name: [name, "plain", "plain"]}), [name, "other", "other"])


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize("special_characters", [False, True])
def test_graphviz_draws_names_as_they_are(special_characters):
    for name, model in awkward_trees():
        source = tree.export_graphviz(model, special_characters=special_characters, filled=True, fontname='a"b')
        done = subprocess.run(["dot", "-Tjson"], input=source, capture_output=True, encoding="utf-8", check=True)
        graph = json.loads(done.stdout, strict=False)
        assert len(graph["objects"]) == 3
        parts = [*graph["objects"], *graph["edges"]]
        texts = [step["text"].strip() for part in parts for step in part.get("_ldraw_", []) if "text" in step]
        assert f"class = {name}" in texts
        assert texts.count(name) == 2 if isinstance(model, tree.ID3Classifier) else f"{name} = {name}" in texts


def test_matplotlib_draws_names_as_they_are():
    name, ax = r"$\undefined$ _x", axes()
    drawn = tree.plot_tree(tree.ID3Classifier().fit(pl.DataFrame({name: [name, "b"]}), [name, "b"]), ax=ax)
    ax.figure.canvas.draw()  # a formula would raise
    assert sum(name in each.get_text() for each in drawn) == 3


def test_text_holds_nothing_that_a_terminal_obeys():
    name = "\x1b[2J\r\x07\u202ex"
    model = tree.ID3Classifier().fit(pl.DataFrame({name: [name, "b"]}), [name, "b"])
    assert all(line.isprintable() for export in EXPORTS[:3] for line in export(model).split("\n"))


@pytest.mark.parametrize("model", [tree.C45Classifier(max_depth=4), tree.DecisionTreeClassifier(max_depth=3)], ids=repr)
def test_drawn_boxes_keep_apart_and_inside_the_axes(model):
    table, ax = messy(200, seed=0), axes((14, 6))
    drawn = tree.plot_tree(model.fit(table.drop("y"), table["y"]), ax=ax, filled=True, rounded=True)
    ax.figure.canvas.draw()
    frames, whole = [each.get_bbox_patch().get_window_extent() for each in drawn], ax.get_window_extent()
    assert len(frames) > 10
    assert not any(one.overlaps(other) for one, other in itertools.combinations(frames, 2))
    assert all(whole.contains(*corner) for frame in frames for corner in frame.get_points())


@pytest.mark.parametrize("cls", [tree.DecisionTreeClassifier, tree.ID3Classifier])
def test_no_export_recurses(cls):
    model, limit = cls().fit(np.arange(260.0)[:, None], np.arange(260) % 2), sys.getrecursionlimit()
    assert model.get_depth() == 259
    ax = axes()
    tree.plot_tree(model, ax=ax, max_depth=0)  # imports go deep
    sys.setrecursionlimit(len(inspect.stack(0)) + 120)
    try:
        assert tree.export_text(model, max_depth=None).count("class") == 260
        assert "truncated branch of depth 249" in tree.export_text(model)
        assert tree.export_rules(model).count("IF") == 260
        assert tree.export_graphviz(model).count("->") == 518
        assert len(tree.plot_tree(model, ax=ax, max_depth=130, label="none", impurity=False)) > 260
    finally:
        sys.setrecursionlimit(limit)


def test_dot_goes_to_a_name_a_path_or_an_open_file(tmp_path):
    expected, opened = tree.export_graphviz(THEIRS[0], feature_names=["ü", "b", "c"]), io.StringIO()
    for target in (str(tmp_path / "a.dot"), tmp_path / "b.dot", opened):
        assert tree.export_graphviz(THEIRS[0], target, feature_names=np.array(["ü", "b", "c"])) is None
    assert {opened.getvalue(), *(path.read_text("utf-8") for path in tmp_path.iterdir())} == {expected}


@pytest.mark.parametrize("export", EXPORTS)
def test_mistakes_are_named(export):
    with pytest.raises(NotFittedError):
        export(tree.C45Classifier())
    with pytest.raises(briskit.InputError, match=r"RandomForestClassifier\. Pass one of its estimators_"):
        export(RandomForestClassifier(2).fit(X, LABELS))
    for options in ({"feature_names": ["a"]}, {"class_names": ["a"]}, {"feature_names": "abc"}, {"show_gaps": "yes"}):
        with pytest.raises(briskit.InputError, match=next(iter(options))):
            export(THEIRS[0], **options)


def test_a_forests_member_and_a_loaded_tree_print(tmp_path):
    table = messy(200, seed=0)
    forest = RandomForestClassifier(2, max_depth=2, random_state=0).fit(table.drop("y"), table["y"])
    assert re.match(rf"IF \(?({'|'.join(table.columns)}) ", tree.export_rules(forest[0]))
    for model in (tree.C45Classifier(), tree.DecisionTreeClassifier(random_state=0)):
        briskit.save(model.fit(table.drop("y"), table["y"]), tmp_path / "tree.brisk")
        assert tree.export_graphviz(briskit.load(tmp_path / "tree.brisk")) == tree.export_graphviz(model)


@pytest.mark.parametrize("function", [*EXPORTS, tree.split_scores])
def test_the_docstring_has_an_example_that_runs(function):
    [example] = doctest.DocTestFinder().find(function, globs={function.__name__: function})
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(example)
    assert outcome.attempted and not outcome.failed


def test_the_manual_prints_what_it_says(monkeypatch, tmp_path, capsys):
    root = Path(__file__).parents[2]
    page = (root / "docs" / "readable-trees.md").read_text("utf-8")
    shutil.copytree(root / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert capsys.readouterr().out.split() == "".join(re.findall(r"```text\n(.*?)```", page, re.DOTALL)).split()
