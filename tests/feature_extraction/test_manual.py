import re
from pathlib import Path


def test_the_examples_of_the_manual_run():
    page = (Path(__file__).parents[2] / "docs" / "text.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 4
    exec("\n".join(examples), {})
