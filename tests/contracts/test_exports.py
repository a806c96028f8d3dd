"""What holds for every name of ours."""

import ast
import doctest
import inspect
from pathlib import Path

import pytest

from tests.contracts.subjects import CLASSES, ESTIMATORS, MODULE_OF_NAME, OWN, each


def test_estimators_are_found_in_every_kind_of_module():
    assert {"AutoRegressor", "DecisionTreeClassifier", "ExtraTreesRegressor"} <= {cls.__name__ for cls in ESTIMATORS}
    assert "IsolationForest" not in OWN


@pytest.mark.parametrize("name", OWN)
def test_a_type_checker_can_see_the_name(name):
    source = ast.parse(inspect.getsource(MODULE_OF_NAME[name]))
    assert name in {node.asname for node in ast.walk(source) if isinstance(node, ast.alias)}


@pytest.mark.parametrize("name", OWN)
def test_the_manual_says_that_the_name_is_ours(name):
    page = (Path(__file__).parents[2] / "docs" / "scikit-learn.md").read_text(encoding="utf-8")
    row_start = f"| `{MODULE_OF_NAME[name].__name__}` |"
    assert any(line.startswith(row_start) and f"`{name}`" in line for line in page.splitlines())


@each([*CLASSES, OWN["save"]])
def test_the_docstring_has_an_example_that_runs(cls, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    in_scope = {cls.__name__: cls}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(cls), in_scope, cls.__name__, None, None)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(example)
    assert outcome.attempted
    assert not outcome.failed
