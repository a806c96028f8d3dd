import doctest
import re
from pathlib import Path

import numpy as np
import pytest

from briskit import inspection

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["contributions", "partial_dependence", "permutation_importance"])
def test_the_docstring_has_an_example_that_runs(name):
    function = getattr(inspection, name)
    [example] = doctest.DocTestFinder().find(function, globs={name: function})
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted and not outcome.failed


def test_the_example_in_the_manual_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    [program], found = re.findall(r"```python\n(.*?)```", Path("docs/inspection.md").read_text("utf-8"), re.DOTALL), {}
    exec(program, found)
    why = found["why"]
    np.testing.assert_allclose(
        why.baseline + why.values.sum(axis=1), found["model"].predict_proba(found["X"]), atol=1e-12
    )
