"""What TableEncoder learns: four groups of outputs, each made from some of the inputs for many rows at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from briskit._engines.columns.groups import sums_by_group
from briskit._engines.columns.numbers import in_parallel
from briskit._table_estimator import are_positions, is_array, require
from briskit.preprocessing._scalers import StandardScaler
from briskit.preprocessing._table_inputs import Input

_LARGEST = 1e100  # the squares of larger numbers could overflow their sum
_MARGIN = 10  # standard deviations beyond the training range
_RARE_ROWS, _RARE_SHARE = 10, 0.01
_PRIOR_ROWS = 10.0
_N_FOLDS = 5


# An input, and what an output that is made from it adds to its name.
Label = tuple[int, str]


@dataclass(frozen=True)
class Amounts:
    """Standardized numbers. A gap gets the mean, and a new value is held near the training range."""

    inputs: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def learn(cls, matrix: np.ndarray, inputs: list[int]) -> Self:
        found = np.empty((4, len(inputs)))
        for run in np.split(np.arange(len(inputs)), np.flatnonzero(np.diff(inputs) > 1) + 1) if inputs else ():
            found[:, run] = _figures(matrix[:, inputs[run[0]] : inputs[run[-1]] + 1])  # a view, not a copy
        varies = found[2] < found[3]
        mean, scale, low, high = found[:, varies]
        return cls(np.array(inputs, np.intp)[varies], mean, scale, low - _MARGIN * scale, high + _MARGIN * scale)

    def labels(self, inputs: Sequence[Input]) -> Iterator[Label]:
        return ((at, "") for at in self.inputs.tolist())

    def write(self, matrix: np.ndarray, out: np.ndarray) -> None:
        values = matrix[:, self.inputs]
        np.maximum(np.minimum(values, self.high, out=values), self.low, out=values)
        values -= self.mean
        values /= self.scale
        values[np.isnan(values)] = 0
        out[:] = values

    def fits(self, inputs: Sequence[Input]) -> bool:
        figures = np.stack([self.mean, self.scale, self.low, self.high])
        return bool(figures.shape[1:] == self.inputs.shape and np.isfinite(figures).all() and (self.scale > 0).all())


def _figures(columns: np.ndarray) -> tuple[np.ndarray, ...]:
    low, high = np.clip([np.fmin.reduce(columns), np.fmax.reduce(columns)], -_LARGEST, _LARGEST)
    if (np.maximum(-low, high) == _LARGEST).any():
        columns = columns.clip(-_LARGEST, _LARGEST)
    scaler = StandardScaler().fit(columns)
    return scaler.mean_, np.asarray(scaler.scale_), low, high


@dataclass(frozen=True)
class Gaps:
    """1 where a number, date or text is missing."""

    inputs: np.ndarray

    @classmethod
    def learn(cls, matrix: np.ndarray, inputs: list[int]) -> Self:
        return cls(np.array([at for at in inputs if np.isnan(matrix[:, at].min())], np.intp))

    def labels(self, inputs: Sequence[Input]) -> Iterator[Label]:
        return ((at, "_missing") for at in self.inputs.tolist())

    def write(self, matrix: np.ndarray, out: np.ndarray) -> None:
        out[:] = np.isnan(matrix[:, self.inputs])

    def fits(self, inputs: Sequence[Input]) -> bool:
        return True


@dataclass(frozen=True)
class Indicators:
    """For each input, `shown` marks the slots with a column of their own. The rest share the unseen level's."""

    inputs: np.ndarray
    shown: list[np.ndarray]

    def labels(self, inputs: Sequence[Input]) -> Iterator[Label]:
        for at, shown in zip(self.inputs.tolist(), self.shown, strict=True):
            names = (*inputs[at].levels, "(other)", "(missing)")
            yield from ((at, f"={names[slot]}") for slot in np.flatnonzero(shown))

    @cached_property
    def _outputs(self) -> tuple[np.ndarray, np.ndarray]:
        """The output of every slot of every input, or -1, and where each input's slots start."""
        outputs, n_made = [], 0
        for shown in self.shown:
            own = n_made + np.cumsum(shown) - 1
            outputs.append(np.where(shown, own, own[-2] if shown[-2] else -1))
            n_made = own[-1] + 1
        return np.concatenate(outputs).astype(np.int32), np.cumsum([0, *map(len, outputs[:-1])])

    def places(self, matrix: np.ndarray) -> np.ndarray:
        """For each row and input, the output that is 1, or -1."""
        outputs, starts = self._outputs
        return outputs.take(matrix[:, self.inputs].astype(np.intp) + starts)  # type: ignore[no-any-return]

    def write(self, matrix: np.ndarray, out: np.ndarray) -> None:
        ones = np.zeros((len(out), out.shape[1] + 1), np.uint8)  # -1 lands in the spare column
        ones.ravel()[self.places(matrix) + np.arange(0, ones.size, ones.shape[1])[:, None]] = 1
        out[:] = ones[:, :-1]

    def fits(self, inputs: Sequence[Input]) -> bool:
        pairs = zip(self.inputs, self.shown, strict=True)
        return all(inputs[at].levels and is_array(each, (inputs[at].n_slots,), "b") for at, each in pairs)


def choose_slots(counts: np.ndarray, most_levels: int, least_share: float) -> np.ndarray:
    """The commonest levels that are not rare, one slot for all the others if there are any, and one for any gaps."""
    of_levels, n_rows = counts[:-2], counts.sum()
    least = max(min(_RARE_ROWS, _RARE_SHARE * n_rows), least_share * n_rows)
    commonest = np.argsort(-of_levels, kind="stable")[:most_levels]
    shown = np.zeros(len(counts), dtype=bool)
    shown[commonest] = of_levels[commonest] >= least
    shown[-1] = counts[-1] > 0
    shown[-2] = shown.any() and not shown[:-2].all()
    return shown


@dataclass(frozen=True)
class Statistics:
    """For each input, a table with a row for each slot and a column for each of `names`."""

    inputs: np.ndarray
    names: list[str]
    tables: list[np.ndarray]

    @classmethod
    def of_counts(cls, inputs: list[int], counts: list[np.ndarray]) -> Self:
        """How common the level is: from 0 for one that training saw once or never, to 1 for one in every row."""
        tables = [np.log(np.maximum(each, 1))[:, None] / np.log(each.sum()) for each in counts]
        return cls(np.array(inputs, np.intp), ["_frequency"], tables)

    @classmethod
    def of_outcomes(
        cls, matrix: np.ndarray, n_slots: dict[int, int], names: list[str], outcomes: np.ndarray, seed: int
    ) -> tuple[Self, np.ndarray]:
        """The mean of each outcome, with the training rows' own values, to which no row's outcome contributes."""
        folds = _deal_folds(len(matrix), seed)
        crossed = np.empty((len(n_slots), len(names), len(matrix)))

        def learn(task: tuple[int, int, np.ndarray]) -> np.ndarray:
            at, count, of_rows = task
            groups = matrix[:, at].astype(np.int64) * _N_FOLDS + folds
            table = np.empty((count, len(names)))
            for means, outcome, own in zip(table.T, outcomes.T, of_rows, strict=True):
                rows = np.flatnonzero(outcome == outcome)
                by_fold = sums_by_group(groups, count * _N_FOLDS, rows, outcome[rows]).reshape(count, _N_FOLDS, -1)
                whole = by_fold.sum(axis=1, keepdims=True)
                means[:] = _shrunk_means(whole)[:, 0]
                _shrunk_means(whole - by_fold).take(groups, out=own, mode="clip")
            return table

        tables = in_parallel(learn, list(zip(n_slots, n_slots.values(), crossed, strict=True)), crossed.size)
        statistics = cls(np.array(list(n_slots), np.intp), [f"_mean_{name}" for name in names], tables)
        return statistics, crossed.reshape(-1, len(matrix)).T

    def labels(self, inputs: Sequence[Input]) -> Iterator[Label]:
        return ((at, name) for at in self.inputs.tolist() for name in self.names)

    def write(self, matrix: np.ndarray, out: np.ndarray) -> None:
        for first, at, table in zip(range(0, out.shape[1], len(self.names)), self.inputs, self.tables, strict=True):
            out[:, first : first + len(self.names)] = table.take(matrix[:, at].astype(np.intp), axis=0)

    def fits(self, inputs: Sequence[Input]) -> bool:
        return all(isinstance(name, str) for name in self.names) and all(
            inputs[at].levels and is_array(table, (inputs[at].n_slots, len(self.names))) and np.isfinite(table).all()
            for at, table in zip(self.inputs, self.tables, strict=True)
        )


def _deal_folds(n_rows: int, seed: int) -> np.ndarray:
    """The fold of each row, as in a shuffled KFold."""
    sizes = n_rows // _N_FOLDS + (np.arange(_N_FOLDS) < n_rows % _N_FOLDS)
    folds = np.empty(n_rows, np.int8)
    folds[np.random.RandomState(seed).permutation(n_rows)] = np.arange(_N_FOLDS, dtype=np.int8).repeat(sizes)
    return folds


def _shrunk_means(summaries: np.ndarray) -> np.ndarray:
    """From the count and sum of each slot and fold. Each mean is drawn towards that of its whole fold."""
    counts, sums = summaries[..., 0], summaries[..., 1]
    overall = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    return (sums + _PRIOR_ROWS * overall) / (counts + _PRIOR_ROWS)


class Plan(NamedTuple):
    """In the order of the output."""

    amounts: Amounts
    gaps: Gaps
    indicators: Indicators
    statistics: Statistics

    @property
    def groups(self) -> tuple[Amounts | Gaps | Indicators | Statistics, ...]:
        return self

    @classmethod
    def from_state(cls, state: dict[str, Any], inputs: Sequence[Input]) -> Self:
        plan = cls(**{name: group(**state[name]) for name, group in cls.__annotations__.items()})
        require(all(are_positions(group.inputs, len(inputs)) and group.fits(inputs) for group in plan.groups))
        return plan
