"""Which columns shape the clusters, and how much each counts.

A column with a few values parts any table into perfect groups. So such a column counts for less than a number does,
and only as far as it goes with another column: the clusters that it supports are then ones that others support too.
A number whose own values fall into groups has a deviation that is mostly the distance between them. Scaled by that
alone it would be lost among columns of noise, so it is stretched.
"""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from briskit._errors import InputError
from briskit._table import Kind
from briskit._table.features import numbers_rows
from briskit._table.readings import Reading, sample_rows
from briskit._table.settling import is_identifier_name
from briskit.workflows.clustering._axes import LEVELS_APART, Axis, CategoryAxis, NumberAxis
from briskit.workflows.clustering._reference import correlate, score_columns
from briskit.workflows.clustering._valleys import parting
from briskit.workflows.profiling._columns import find_placeholder
from briskit.workflows.profiling._repeats import find_repeats

MOST_COORDINATES = 2000

_ROWS_FOR_SCALES, _ROWS_FOR_PAIRS = 100_000, 5000
_MOST_GAPS = 0.5
_FEW_VALUES = 6
_MOSTLY_ONE_VALUE = 0.6
_MOST_STRETCH = 3
_FEWEST_FOR_BANDS = 30
_SAME = 0.999
_LEAST_ASSOCIATION = 0.2
_CODE_NAME = re.compile(r"(?i:(?:.*[\W_])?(?:zip|zip_?code|post(?:al)?[\W_]?code|phone|telephone))")
_NUMBER_NAME = re.compile(r"(?i:(?:.*[\W_])?(?:no|nr|num|number|key|code)\.?)|.*[a-z](?:No|Nr|Num|Number|Key|Code)")


class Plan(NamedTuple):
    """By name: the axis of each column that is used, words for how, and the reason for each that is not.

    `labels` are the numbers that only name things, and so describe no cluster either.
    """

    axes: dict[str, Axis]
    treatments: dict[str, str]
    unused: dict[str, str]
    labels: set[str]


def find_placeholders(readings: Sequence[Reading], stated: Collection[str]) -> dict[str, float]:
    """By name, values such as -999 that stand for a gap. Taken as amounts, they would make a cluster of their own."""
    rows, found = sample_rows(len(readings[0].values), _ROWS_FOR_SCALES), {}
    for reading in readings:
        if reading.kind is Kind.NUMBER and reading.name not in stated:
            values = reading.values[rows]
            if len(finite := values[np.isfinite(values)]) and (level := find_placeholder(np.sort(finite))):
                found[reading.name] = float(level.value)
    return found


def plan_columns(readings: Sequence[Reading], stated: Collection[str], by_density: bool) -> Plan:
    """A column whose kind the user has `stated` is never taken for an identifier."""
    n_rows = len(readings[0].values)
    plan, rows, few_valued = Plan({}, {}, {}, set()), sample_rows(n_rows, _ROWS_FOR_SCALES), set()
    for reading in readings:
        ordered = np.sort(reading.values[rows])
        ordered = ordered[: ordered.searchsorted(np.nan)]
        if reading.kind is Kind.TEXT:
            plan.unused[reading.name] = "is free text"
        elif len(ordered) < (1 - _MOST_GAPS) * len(rows):
            plan.unused[reading.name] = "is mostly gaps"
        elif reading.kind is Kind.NUMBER and reading.name not in stated and (why := _why_a_label(reading, ordered)):
            plan.unused[reading.name] = why
            plan.labels.add(reading.name)
        elif (_plan_category if reading.kind is Kind.CATEGORY else _plan_number)(plan, reading, ordered):
            few_valued.add(reading.name)
    if (width := sum(axis.width for axis in plan.axes.values())) > MOST_COORDINATES:
        raise InputError(
            f"The table has {width:,} numbers and levels a row, and the limit is {MOST_COORDINATES:,}. "
            "Drop some columns, or reduce them with PCA."
        )

    rows = sample_rows(n_rows, _ROWS_FOR_PAIRS)
    for repeat in find_repeats([each for each in readings if each.name in plan.axes], rows):
        if abs(repeat.strength) >= _SAME:
            _leave_out(plan, repeat.column, f"repeats {repeat.of}")
    if by_density and plan.axes.keys() - few_valued:
        for name in few_valued & plan.axes.keys():
            _leave_out(plan, name, "has few values, which would split every dense region")
    if few_valued & plan.axes.keys():
        sample = [each.take(rows) for each in readings if each.name in plan.axes]
        for name, source in _find_bands(sample, few_valued).items():
            _leave_out(plan, name, f"follows from {source}")
        _weigh(plan, [each for each in sample if each.name in plan.axes], few_valued)
    return plan


def _leave_out(plan: Plan, name: str, why: str) -> None:
    plan.axes.pop(name, None)
    plan.treatments.pop(name, None)
    plan.unused[name] = why


def _why_a_label(reading: Reading, ordered: np.ndarray) -> str | None:
    """For whole numbers that name things instead of measuring them."""
    if reading.column.unit or (ordered != np.floor(ordered)).any():
        return None
    steps = np.diff(ordered)
    if np.count_nonzero(steps) < 20:
        return None
    if is_identifier_name(reading.name) or _CODE_NAME.fullmatch(reading.name):
        return "is a code, not a quantity"
    filled = reading.values[reading.values == reading.values]
    if steps.all() and (_NUMBER_NAME.fullmatch(reading.name) or np.ptp(filled) == len(filled) - 1):
        return "identifies rows"
    return "numbers the rows" if numbers_rows(reading.column, filled, len(reading.values)) else None


def _plan_category(plan: Plan, reading: Reading, codes: np.ndarray) -> bool:
    axis = CategoryAxis.learn(codes)
    if np.isin(codes, axis.levels).mean() < 0.5 or axis.width > max(2, len(codes) / 2):
        plan.unused[reading.name] = "has too many levels"
    elif axis.width < 2:
        plan.unused[reading.name] = "is the same in nearly every row"
    else:
        n_levels = len(reading.column.levels)
        plan.axes[reading.name] = axis
        plan.treatments[reading.name] = (
            "as a category" if axis.width == n_levels else f"by its {axis.width} commonest levels"
        )
    return True


def _plan_number(plan: Plan, reading: Reading, ordered: np.ndarray) -> bool:
    """True if it has so few values that it acts as a category does."""
    counts = np.diff(np.flatnonzero(np.diff(ordered, prepend=-np.inf)), append=len(ordered))
    has_few = len(counts) <= min(_FEW_VALUES, len(ordered) / 3)
    axis = NumberAxis.learn(ordered, may_bend=reading.kind is Kind.NUMBER and not has_few)
    if not axis.scale:
        plan.unused[reading.name] = "is the same in nearly every row"
        return False
    treatment = f"as {len(counts)} ordered values" if has_few else "on a log scale" if axis.bend else "scaled"
    if has_few or counts.max() >= _MOSTLY_ONE_VALUE * len(ordered):  # by its range, or a rare value would lie far out
        extent = float(np.ptp(axis.place(ordered[[0, -1]])))
        axis = replace(axis, scale=axis.scale * extent / (LEVELS_APART if has_few else 2))
    elif (stretch := min(_MOST_STRETCH, parting(axis.place(ordered)))) > 1:
        axis = replace(axis, scale=axis.scale / stretch)
        treatment += ", and stretched for its valleys"
    plan.axes[reading.name], plan.treatments[reading.name] = axis, treatment
    return has_few


def _find_bands(sample: Sequence[Reading], few_valued: Collection[str]) -> dict[str, str]:
    """Columns such as an age group, whose every value is one stretch of a number, with that number's name."""
    banded = [each for each in sample if each.name in few_valued]
    codes = np.array([np.unique(each.values, return_inverse=True)[1] for each in banded], np.int32)
    n_cuts = codes.max(axis=1) - [np.isnan(each.values).any() for each in banded]
    bands: dict[str, str] = {}
    for number in sample:
        if number.name not in few_valued and len(number.values) >= _FEWEST_FOR_BANDS:
            order = np.argsort(number.values)[: np.count_nonzero(number.values == number.values)]
            changes, is_tied = np.diff(codes[:, order]) != 0, np.diff(number.values[order]) == 0
            for at in np.flatnonzero((changes.sum(axis=1) == n_cuts) & ~changes[:, is_tied].any(axis=1)):
                bands.setdefault(banded[at].name, number.name)
    return bands


def _weigh(plan: Plan, sample: Sequence[Reading], few_valued: Collection[str]) -> None:
    strengths = dict(zip(plan.axes, _associations(list(plan.axes.values()), sample).tolist(), strict=True))
    if not any(strength or name not in few_valued for name, strength in strengths.items()):
        return  # there is nothing else to go by
    for name in filter(few_valued.__contains__, strengths):
        axis, weight = plan.axes[name], math.sqrt(strengths[name])
        if not weight:
            _leave_out(plan, name, "has few values, and goes with no other column")
        elif isinstance(axis, CategoryAxis):
            plan.axes[name] = replace(axis, weight=weight)
        else:
            plan.axes[name] = replace(axis, scale=axis.scale / weight)


def _associations(axes: Sequence[Axis], sample: Sequence[Reading]) -> np.ndarray:
    """Each column's strongest with any other, or 0 if that is weak or could be chance.

    It is Cramér's V for two categories, the correlation ratio for a category and a number, else the correlation.
    """
    scores = score_columns(axes, [axis.place(each.values) for axis, each in zip(axes, sample, strict=True)])
    widths, n_rows = np.array([len(each) for each in scores]), len(sample[0].values)
    starts, squares = widths.cumsum() - widths, np.square(correlate(np.vstack(scores)))
    shared = np.add.reduceat(np.add.reduceat(squares, starts, axis=0), starts, axis=1)
    np.fill_diagonal(shared, 0)
    freedom = np.outer(widths, widths)
    strengths = np.sqrt((shared - freedom / n_rows).clip(0) / np.minimum.outer(widths, widths)).clip(max=1)
    is_real = special.chdtrc(freedom, n_rows * shared) * len(axes) < 0.01
    return np.asarray(np.where(is_real & (strengths >= _LEAST_ASSOCIATION), strengths, 0).max(axis=1))
