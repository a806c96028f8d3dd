import re
from pathlib import Path

import pytest


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["gradient-descent.md", "networks.md"])
def test_the_examples_run_without_a_warning(name):
    page = (Path(__file__).parents[2] / "docs" / name).read_text(encoding="utf-8")
    scope = {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), scope)
    assert scope["model"].n_iter_ > 1
