import re
from pathlib import Path


def test_the_examples_of_the_manual_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "model-selection.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names := {})
    assert names["search"].best_score_ > 0.96
    assert (tmp_path / "knn.checkpoint").exists()
