import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(("page", "printed"), [("linear-models", "flipper_length_mm"), ("projections", "")])
def test_the_first_example_runs(page, printed, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8"), re.S)[1]
    names = {}
    exec(example, names)
    assert len(names["penguins"]) > 300
    assert printed in capsys.readouterr().out
