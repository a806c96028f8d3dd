"""How one column differs between each cluster and all other rows."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from briskit._table import Column, Kind
from briskit._table.numbers import TRUTH_VALUE
from briskit._table.readings import Reading
from briskit._table.wording import amount, percent, shortened

_LEAST_STRENGTH = 0.2
_LEAST_FOR_MIDDLING = 0.4
_STANDARD_ERRORS = 2.5
_MOST_CODES = 3  # a number with so few values is described as a category is
_MOST_LEVELS_NAMED = 3
_MOST_PROBES = 4096


@dataclass(frozen=True)
class Trait:
    """One way in which a cluster differs from the other rows.

    `direction` is "high", "low" or "middling", with a `measure` of "median" or, where the medians are equal, "mean",
    and the cluster's first and ninth deciles as `span`. Or it is "level" or "missing", and the measure is the "share"
    of rows that have one of `levels`, or a gap. `strength` runs from 0 to 1: for high and low it is Cliff's delta, and
    otherwise a difference of shares, which is the same thing for a flag. Dates count seconds from 1970.
    """

    column: str
    direction: str
    strength: float
    measure: str
    value: float
    elsewhere: float
    text: str
    span: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()


class Grouping(NamedTuple):
    """`order` lists the rows cluster by cluster."""

    codes: np.ndarray
    sizes: np.ndarray
    order: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray) -> Self:
        sizes = np.bincount(codes)
        return cls(codes, sizes, codes.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable"))

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values[self.order], self.sizes.cumsum()[:-1])


class Described(NamedTuple):
    """`typical` and `traits` are by cluster."""

    name: str
    overall: float | str | None
    typical: list[float | str | None]
    traits: list[list[Trait]]


def describe_column(reading: Reading, grouping: Grouping) -> Described:
    column, n_rows = reading.column, len(reading.values)
    whole = _filled_in_order(reading.values)
    parts = [_filled_in_order(part) for part in grouping.split(reading.values)]
    firsts = np.flatnonzero(np.diff(whole, prepend=-np.inf))
    distinct, counts = whole[firsts], np.diff(firsts, append=len(whole))
    names = _level_names(column, distinct, len(whole))

    def count_levels(part: np.ndarray) -> np.ndarray:
        return np.diff(part.searchsorted(distinct), append=len(part))

    def typical(part: np.ndarray) -> float | str | None:
        if not len(part):
            return None
        is_named = column.kind is Kind.CATEGORY or column.unit == TRUTH_VALUE
        return names[count_levels(part).argmax()] if is_named else _median(part)

    traits = []
    for part, size in zip(parts, grouping.sizes.tolist(), strict=True):
        found = list(_gap_trait(column, size - len(part), size, n_rows - len(whole), n_rows))
        if 0 < len(part) < len(whole):
            found += (
                _level_trait(column, names, count_levels(part), counts, size, n_rows)
                if names
                else _number_trait(column, part, whole)
            )
        traits.append(found)
    return Described(column.name, typical(whole), list(map(typical, parts)), traits)


def _filled_in_order(values: np.ndarray) -> np.ndarray:
    """An infinity counts as a gap."""
    ordered = np.sort(values)
    return ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]


def _median(ordered: np.ndarray) -> float:
    return float(ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2)


def _level_names(column: Column, distinct: np.ndarray, n_rows: int) -> list[str]:
    """Empty for a quantity."""
    if column.kind is Kind.CATEGORY or column.unit == TRUTH_VALUE:
        return [(column.levels or ("false", "true"))[int(at)] for at in distinct]
    if len(distinct) <= min(_MOST_CODES, n_rows / 3):
        return [
            amount(each, column.kind, column.unit, np.diff(distinct).min(initial=np.inf)) for each in distinct.tolist()
        ]
    return []


def _stands_out(strength: float, variance: float, size: int, n_rows: int) -> bool:
    """Large, and more than chance gives a random group of this size. `variance` is that of one row's part in it."""
    error = math.sqrt(variance * (1 / size + 1 / (n_rows - size)))
    return strength >= max(_LEAST_STRENGTH, min(_STANDARD_ERRORS * error, 0.95))


def _share_trait(
    column: Column, what: str, levels: Sequence[str], hits: int, size: int, total: int, n_rows: int
) -> Iterator[Trait]:
    """`hits` of the cluster's `size` rows are `what`, and so are `total` of all `n_rows`."""
    share, elsewhere, overall = hits / size, (total - hits) / max(1, n_rows - size), total / n_rows
    if size < n_rows and _stands_out(share - elsewhere, overall * (1 - overall), size, n_rows):
        text = f"{column.name} is {what} in {percent(share)} of rows, against {percent(elsewhere)} elsewhere"
        direction = "level" if levels else "missing"
        yield Trait(column.name, direction, share - elsewhere, "share", share, elsewhere, text, levels=tuple(levels))


def _gap_trait(column: Column, hits: int, size: int, total: int, n_rows: int) -> Iterator[Trait]:
    return _share_trait(column, "missing", (), hits, size, total, n_rows)


def _level_trait(
    column: Column, names: list[str], inside: np.ndarray, counts: np.ndarray, size: int, n_rows: int
) -> Iterator[Trait]:
    """The levels that the cluster has most in excess."""
    excess = inside / size - (counts - inside) / (n_rows - size)
    leading = np.argsort(-excess, kind="stable")[:_MOST_LEVELS_NAMED]
    chosen = [at for at in leading.tolist() if excess[at] >= max(0.1, excess[leading[0]] / 3)]
    if chosen:
        levels = [names[at] for at in chosen]
        what = " or ".join(map(shortened, levels))
        yield from _share_trait(
            column, what, levels, int(inside[chosen].sum()), size, int(counts[chosen].sum()), n_rows
        )


def _number_trait(column: Column, part: np.ndarray, whole: np.ndarray) -> Iterator[Trait]:
    """Both are sorted, and `whole` includes `part`."""
    n_others = len(whole) - len(part)

    def others_up_to(values: np.ndarray | float) -> np.ndarray:
        return np.asarray(whole.searchsorted(values, "right") - part.searchsorted(values, "right"))

    def others_below(values: np.ndarray | float) -> np.ndarray:
        return np.asarray(whole.searchsorted(values) - part.searchsorted(values))

    def of_others(rank: int) -> float:
        return float(whole[bisect_left(whole, rank + 1, key=lambda value: int(others_up_to(value)))])

    step = len(part) // _MOST_PROBES + 1
    probes = part[step // 2 :: step]
    delta = float(np.mean(others_below(probes) + others_up_to(probes))) / n_others - 1
    low, high = float(part[len(part) // 10]), float(part[-1 - len(part) // 10])
    below, above = float(others_below(low) / n_others), float(1 - others_up_to(high) / n_others)
    crowding = float(np.mean((probes >= low) & (probes <= high))) - (1 - below - above)
    if crowding >= max(_LEAST_FOR_MIDDLING, abs(delta)) and min(below, above) >= 0.2:
        direction, strength = "middling", crowding
    else:
        direction, strength = "high" if delta > 0 else "low", abs(delta)
    if not _stands_out(strength, 1 / 3, len(part), len(whole)):
        return

    measure, value, elsewhere = (
        "median",
        _median(part),
        of_others((n_others - 1) // 2) / 2 + of_others(n_others // 2) / 2,
    )
    if direction != "middling" and value == elsewhere:
        measure, value, elsewhere = "mean", float(part.mean()), float(whole.sum() - part.sum()) / n_others
    spread = max(high - low, abs(value - elsewhere))
    said, *ends, theirs = (amount(each, column.kind, column.unit, spread) for each in (value, low, high, elsewhere))
    word = {"high": "late", "low": "early"}.get(direction, direction) if column.kind is Kind.DATE else direction
    text = f"{column.name} is {word}: {'typically' if measure == 'median' else 'on average'} {said}"
    text += f" (most are {ends[0]} to {ends[1]})" * (low < high) + f", against {theirs} elsewhere" * (
        direction != "middling"
    )
    yield Trait(column.name, direction, strength, measure, value, elsewhere, text, (low, high))
