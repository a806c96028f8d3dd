import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def printed_by(page, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8"), re.S)[1], {})
    return capsys.readouterr().out.splitlines()


def test_two_columns_tell_the_penguins_apart(monkeypatch, capsys):
    names, accuracy = printed_by("selecting", monkeypatch, capsys)
    assert len(names.split()) == 2
    assert float(accuracy) > 0.9


def test_smote_raises_the_recall(monkeypatch, capsys):
    plain, resampled = map(float, printed_by("resampling", monkeypatch, capsys))
    assert resampled > plain + 0.2
