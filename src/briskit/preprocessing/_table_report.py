"""What TableEncoder did to each column, in plain words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from briskit._table import Kind
from briskit._table.features import Features
from briskit.preprocessing._free_text import Vocabulary
from briskit.preprocessing._table_inputs import Input
from briskit.preprocessing._table_plan import Plan


def describe_columns(
    features: Features, inputs: list[Input], plan: Plan, vocabularies: list[Vocabulary], sources: np.ndarray
) -> dict[str, Any]:
    steps: list[list[str]] = [[] for _ in features.positions]
    for at, step in _steps(inputs, plan):
        steps[inputs[at].source].append(step)
    for at, vocabulary in zip(features.by_kind[Kind.TEXT], vocabularies, strict=True):
        steps[at].insert(0, vocabulary.describe())
    treatments = {name: f"dropped: {why}" for name, why in features.unused.items()}
    treatments |= {name: "; ".join(each) for name, each in zip(features.used._names, steps, strict=True)}
    columns = features.schema.columns
    return {
        "column": [column.name for column in columns],
        "read_as": [column.describe() for column in columns],
        "outputs": np.bincount(sources, minlength=len(columns)),
        "treatment": [treatments[column.name] for column in columns],
    }


def _steps(inputs: list[Input], plan: Plan) -> Iterator[tuple[int, str]]:
    scaled = set(plan.amounts.inputs.tolist())
    for at in plan.amounts.inputs.tolist():
        yield at, f"{inputs[at].part[1:]} scaled".lstrip()
    for at, shown in zip(plan.indicators.inputs.tolist(), plan.indicators.shown, strict=True):
        yield at, _of_indicators(inputs[at], shown)
    for at in plan.gaps.inputs.tolist():
        yield at, "gaps filled with the mean and flagged" if at in scaled else "gaps flagged"
    for at in plan.statistics.inputs.tolist():
        is_count = plan.statistics.names == ["_frequency"]
        yield at, "how common each level is" if is_count else "the target's mean for each level, cross-fitted"


def _of_indicators(each: Input, shown: np.ndarray) -> str:
    n_own, n_levels = int(shown[:-2].sum()), len(each.levels)
    if each.part:
        return f"a column for each {each.part[1:]}"
    if n_own == n_levels:
        own = "a column for each level"
    elif n_own:
        commonest = "the commonest level" if n_own == 1 else f"each of the {n_own:,} commonest levels"
        own = f"a column for {commonest}, one for the other {n_levels - n_own:,}"
    else:
        own = "one column for all levels"
    return own + (", one for gaps" if shown[-1] else "")
