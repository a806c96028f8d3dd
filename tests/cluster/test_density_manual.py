import re
from pathlib import Path

from sklearn.metrics import adjusted_rand_score

ROOT = Path(__file__).parents[2]


def test_the_example_runs_and_its_two_methods_mostly_agree(monkeypatch):
    monkeypatch.chdir(ROOT)
    page, names = (ROOT / "docs" / "density-and-hierarchy.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    assert adjusted_rand_score(names["model"].labels_, names["tree"].labels_) > 0.6
