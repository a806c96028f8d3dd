"""Columns that give the target away.

No table shows when its columns were recorded, so this can only ask. It goes by two signs: a column that predicts the
target far too well, and one that makes the answer certain for many rows, where a cause would only shift the odds.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from briskit._engines.columns.numbers import in_parallel
from briskit._errors import InputError
from briskit._table import Column, Kind
from briskit._table.cells import unique_with_codes
from briskit._table.readings import Reading, sample_rows
from briskit._table.values import quote, spell
from briskit._table.wording import amount
from briskit.workflows._task import are_classes
from briskit.workflows.profiling._columns import count_levels, has_levels
from briskit.workflows.profiling._scores import Scorer
from briskit.workflows.profiling.results import ColumnProfile, Level, Predictor, TargetProfile

_FEWEST_ROWS = 20
_LIKELY = {"auc": 0.99, "r2": 0.97}
_HIGH, _FAR_AHEAD = 0.9, 4  # with a quarter of the next column's shortfall from 1
_STRONG_AUC, _FAIR_AUC = 0.8, 0.6
_FEWEST_EXCEPTIONS = 30  # that chance would have put among the rows of a certain answer
_SHARE_OF_ROWS, _SHARE_OF_RARER_CLASS = 0.05, 0.25


def judge_target(target: Reading, profile: ColumnProfile, others: Sequence[Reading], most_rows: int) -> TargetProfile:
    target, classes = _as_target(target, profile)
    known = np.flatnonzero(np.isfinite(target.values)) if profile.gaps or profile.infinite else slice(None)
    y = target.values[known]
    rows = _spread_over_classes(y, classes, most_rows) if classes else sample_rows(len(y), most_rows)
    scorer, metric = Scorer(y[rows], bool(classes)), "auc" if classes else "r2"
    rows = rows if isinstance(known, slice) else known[rows]
    scores = in_parallel(lambda each: scorer.score(each.take(rows)), others, 8 * len(rows) * len(others))

    predictors: list[Predictor] = []
    order = np.argsort(np.negative(scores), kind="stable")
    for at, following in zip(order, [*(scores[at] for at in order[1:]), 1.0], strict=False):
        reading, score, leak, why = others[at], scores[at], None, None
        leads = not predictors or predictors[-1].leak == "likely"
        if score >= _LIKELY[metric]:
            leak, why = "likely", "it predicts the target almost perfectly by itself"
        elif leads and score >= _HIGH and _FAR_AHEAD * (1 - score) <= 1 - following:
            leak, why = "possible", "it predicts the target far better than any other column"
        elif len(classes) == 2 and score >= _FAIR_AUC:
            why = _certainty(reading.take(known), target.take(known), leads and score >= _STRONG_AUC)
            leak = why and "possible"
        predictors.append(Predictor(reading.name, score, *((leak, why) if len(y) >= _FEWEST_ROWS else ())))
    task = "classification" if classes else "regression"
    return TargetProfile(target.name, task, metric, len(rows), classes, tuple(predictors), _is_sorted(y, len(classes)))


def _as_target(target: Reading, profile: ColumnProfile) -> tuple[Reading, tuple[Level, ...]]:
    """Classes become a category, and come with their counts."""
    if target.kind in (Kind.TEXT, Kind.IDENTIFIER):
        raise InputError(
            f"The target {target.name!r} was read as {profile.read_as}, so it has neither classes nor quantities. "
            "Choose another or, if it was misread, state its kind (kinds, --kind)."
        )
    if not (profile.commonest[1:] or (profile.spread and profile.spread.min < profile.spread.max)):
        raise InputError(f"The target {target.name!r} has fewer than two different values. Choose one that varies.")
    if target.kind is Kind.NUMBER and profile.distinct <= 10 and not has_levels(target) and not profile.infinite:
        distinct, codes = unique_with_codes(target.values)
        distinct = distinct[distinct == distinct]
        if are_classes(target.column, distinct, len(codes) - profile.gaps):
            column = Column(target.name, Kind.CATEGORY, levels=tuple(map(spell, distinct)))
            target = Reading(column, np.where(codes < len(distinct), codes, np.nan))
    return target, count_levels(target) if has_levels(target) else ()


def _spread_over_classes(y: np.ndarray, classes: Sequence[Level], most: int) -> np.ndarray:
    """A sample in which no class is left with too few rows. An AUC does not depend on the classes' shares."""
    rows = sample_rows(len(y), most)
    if len(y) <= most or classes[-1].rows * 20 > len(y):
        return rows
    codes = y.astype(np.intp)
    rare = np.flatnonzero((np.bincount(codes) * 20 <= len(y))[codes])
    return np.union1d(rows, rare[sample_rows(len(rare), most // 4)])


def _certainty(reading: Reading, target: Reading, is_strongest: bool) -> str | None:
    """Words for the largest part of the rows that has only one of two classes, if that part is large enough."""
    is_first = target.values == target.values.min()
    found = []
    for is_of_class in (is_first, ~is_first):
        share = float(is_of_class.mean())
        least = _SHARE_OF_ROWS if is_strongest else _SHARE_OF_RARER_CLASS * share if share <= 0.5 else 1
        label = (target.column.levels or ("false", "true"))[int(target.values[is_of_class.argmax()])]
        for n_rows, where in _parts_without(reading, ~is_of_class):
            if n_rows >= least * len(is_first) and n_rows * (1 - share) >= _FEWEST_EXCEPTIONS:
                found.append((n_rows, f"in all {n_rows:,} rows where it is {where}, {target.name!r} is {quote(label)}"))
    return max(found)[1] if found else None


def _parts_without(reading: Reading, is_other: np.ndarray) -> Iterator[tuple[int, str]]:
    """The size and description of each simple part of the column in which no row `is_other`."""
    values, theirs = reading.values, reading.values[is_other]
    n_gaps, filled = int(np.isnan(values).sum()), theirs[theirs == theirs]
    if len(filled) == len(theirs):
        yield n_gaps, "empty"
    if not len(filled):
        yield len(values) - n_gaps, "filled in"
    elif has_levels(reading):
        taken = {level.value for level in count_levels(Reading(reading.column, filled))}
        yield from ((level.rows, quote(level.value)) for level in count_levels(reading) if level.value not in taken)
    elif reading.keys is None:
        for word, bound, is_beyond in (("below", filled.min(), np.less), ("above", filled.max(), np.greater)):
            if n_beyond := int(is_beyond(values, bound).sum()):
                yield n_beyond, f"{word} {amount(float(bound), reading.kind, reading.column.unit, abs(bound) / 1e4)}"


def _is_sorted(y: np.ndarray, n_classes: int) -> bool:
    if len(y) < _FEWEST_ROWS:
        return False
    if n_classes:
        return int(np.count_nonzero(y[1:] != y[:-1])) == n_classes - 1 and float(np.mean(y == y[len(y) // 2])) < 0.95
    return bool((y[1:] >= y[:-1]).all() or (y[1:] <= y[:-1]).all())
