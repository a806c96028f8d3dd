"""Logistic regression. Newton's method takes all candidates in step, each from the optimum of the chosen columns.

Most candidates change that optimum little, and are done after one pass with a Hessian and one without.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from briskit._engines.columns.numbers import row_ranges
from briskit._runtime import count_threads, run_tasks
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, exp, fused, larger, log, panel_of, total, where
from briskit._runtime.structs import Floats, Int64s, Struct, aligned, entry, on_cache_line, size, tail

_BLOCK = 8 * PANEL  # rows that stay in the first cache
_MOST_WEIGHTS = 400
_MOST_STEPS = 40
_LAST_GAIN, _GAIN_WORTH_A_HESSIAN = 1e-9, 1e-3  # as shares of the loss
_DAMPING = 1e-11  # for the directions that change no probability
_CYCLES_OF_TASK = 300_000


class _Rows(Struct):
    columns: Floats  # (column, row), in whole panels
    labels: Floats  # the channel of each row's class. Of two classes only the second has one.
    weights: Floats
    n_channels: int


class LogisticTrials:
    """It works on scaled columns and a last one of ones. `intercept_l2` is None for no intercept."""

    def __init__(
        self,
        X: np.ndarray,
        codes: np.ndarray,
        weights: np.ndarray | None,
        tests: np.ndarray,
        l2: float,
        intercept_l2: float | None,
    ) -> None:
        (n_rows, n_columns), n_classes = X.shape, int(codes.max()) + 1
        length = -(-n_rows // PANEL) * PANEL
        columns = aligned((n_columns + 3) * length, np.float64).reshape(-1, length)
        cells, (ones, labels, by_row) = columns[:-3, :n_rows], columns[-3:, :n_rows]
        origins = X[0] + (X - X[0]).mean(axis=0) if intercept_l2 == 0 else np.zeros(n_columns)
        np.subtract(X.T, origins[:, None], out=cells)
        units = np.sqrt(np.einsum("ij,ij->i", cells, cells) / n_rows + l2 / n_rows)
        units[units == 0] = 1
        cells /= units[:, None]
        ones[:], labels[:], by_row[:] = (
            intercept_l2 is not None,
            codes - (n_classes == 2),
            1 if weights is None else weights,
        )
        self._n_channels = 1 if n_classes == 2 else n_classes
        self._rows = _Rows(columns=columns, labels=columns[-2], weights=columns[-1], n_channels=self._n_channels)
        self._penalties, self._damping = np.append(l2 / units / units, intercept_l2 or 0), _DAMPING * by_row.sum()
        self._tests = np.ascontiguousarray(np.vstack([((tests - origins) / units).T, np.ones(len(tests))]))
        self._optima: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # of the last candidates: columns, coefficients
        self._chosen = np.empty(0, np.int64)

    def try_each(self, chosen: np.ndarray, candidates: np.ndarray, adds: bool) -> Iterator[tuple[int, np.ndarray]]:
        """The scores, as (rows, channels). It passes over subsets that are too large or that find no optimum."""
        own = np.append(chosen, len(self._tests) - 1)
        if (len(own) + 1) * self._n_channels > _MOST_WEIGHTS:
            return
        start, every = self._optimum(own), np.tile(own, (len(candidates), 1))
        subsets = np.column_stack([every, candidates]) if adds else every[every != candidates[:, None]]
        subsets = subsets.reshape(len(candidates), -1)
        for part in row_ranges(len(subsets), (subsets.shape[1] * self._n_channels) ** 2):
            coefficients = np.ascontiguousarray(start[:, subsets[part]].swapaxes(0, 1))
            for at in np.flatnonzero(self._minimise(subsets[part], coefficients)).tolist():
                columns = subsets[part.start + at]
                self._optima[candidates[part.start + at]] = columns, coefficients[at]
                yield part.start + at, (coefficients[at] @ self._tests[columns]).T

    def _optimum(self, own: np.ndarray) -> np.ndarray:
        """As (channel, column), with zeros for the other columns. It is usually that of the last winner."""
        changed, self._chosen = np.setxor1d(own, self._chosen, assume_unique=True), own
        columns, coefficients = self._optima.get(changed[0] if len(changed) == 1 else -1, (own, None))
        self._optima.clear()
        optimum = np.zeros((self._n_channels, len(self._tests)))
        if coefficients is None:
            coefficients = np.zeros((self._n_channels, len(own)))
            if not self._minimise(own[None], coefficients[None])[0]:
                return optimum
        optimum[:, columns] = coefficients
        return optimum

    def _minimise(self, subsets: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Move `coefficients` to each subset's optimum, and return which have reached it."""
        points = coefficients.reshape(len(subsets), -1)
        (n_subsets, n_weights), diagonal = points.shape, np.arange(points.shape[1])
        penalties = np.tile(self._penalties[subsets], self._n_channels)
        losses, steps, hessians = (
            np.full(n_subsets, np.inf),
            np.zeros_like(points),
            np.empty((*points.shape, n_weights)),
        )
        active, is_stale, is_done = np.arange(n_subsets), np.ones(n_subsets, bool), np.zeros(n_subsets, bool)
        for _ in range(_MOST_STEPS):
            tried = points[active] - steps[active]
            loss, gradient, hessian = self._measure(subsets[active], tried, is_stale[active])
            loss += (penalties[active] * tried * tried).sum(axis=1) / 2
            gradient += penalties[active] * tried
            hessian[:, diagonal, diagonal] += penalties[active] + self._damping
            is_lower = loss <= losses[active]
            steps[active[~is_lower]] /= 4
            is_stale[active[~is_lower]] = True

            moved, gradient = active[is_lower], gradient[is_lower]
            points[moved], losses[moved] = tried[is_lower], loss[is_lower]
            hessians[moved[is_stale[moved]]] = hessian[is_lower & is_stale[active]]
            before = abs(steps[moved]).max(axis=1)
            steps[moved] = np.linalg.solve(hessians[moved], gradient[:, :, None])[:, :, 0]
            gains = (steps[moved] * gradient).sum(axis=1) / losses[moved]
            is_slow = (4 * abs(steps[moved]).max(axis=1) > before) & (before > 0)
            is_stale[moved], is_done[moved] = (gains > _GAIN_WORTH_A_HESSIAN) | is_slow, gains <= _LAST_GAIN
            if not len(active := active[~is_done[active]]):
                break
        points -= steps
        return is_done

    def _measure(self, subsets: np.ndarray, points: np.ndarray, is_stale: np.ndarray) -> tuple[np.ndarray, ...]:
        """The losses and gradients without the penalty, and the Hessians that are stale."""
        n_subsets, n_weights = points.shape
        losses, gradients, hessians = np.zeros(n_subsets), np.zeros_like(points), np.zeros((*points.shape, n_weights))
        wanted = is_stale.astype(np.int64)
        cycles = len(self._rows.weights) * (4 * self._n_channels + n_weights * (4 + n_weights * wanted.mean() / 3) / 16)
        parts = row_ranges(n_subsets, int(cycles), _CYCLES_OF_TASK)

        def measure(index: int, _: int) -> None:
            own = (each[parts[index]] for each in (subsets, points, wanted, losses, gradients, hessians))
            entry(_measure_all)(self._rows, *own, on_cache_line((self._n_channels + 2) * _BLOCK, np.float64))

        run_tasks(measure, len(parts), count_threads() if len(parts) > 2 else 1)
        return losses, gradients, hessians


@kernel
def _measure_all(
    rows: _Rows,
    subsets: Int64s,
    points: Floats,
    wants_hessian: Int64s,
    losses: Floats,
    gradients: Floats,
    hessians: Floats,
    scratch: Floats,
) -> None:
    n_rows, n_channels, width = size(rows.weights), rows.n_channels, size(subsets) // size(losses)
    factors, weighed, shares = scratch, tail(scratch, _BLOCK), tail(scratch, 2 * _BLOCK)
    n_weights = n_channels * width
    for subset in range(size(losses)):
        columns, point = tail(subsets, subset * width), tail(points, subset * n_weights)
        gradient, hessian = tail(gradients, subset * n_weights), tail(hessians, subset * n_weights * n_weights)
        for first in range(0, n_rows, _BLOCK):
            count, cells = min(_BLOCK, n_rows - first), tail(rows.columns, first)
            losses[subset] += _find_shares(rows, columns, width, point, first, count, shares)
            for one in range(n_channels):
                for at in range(0, count, PANEL):
                    error = load_panel(shares, one * _BLOCK + at) - _is_of(rows, first + at, one)
                    store(factors, at, error * load_panel(rows.weights, first + at))
                for i in range(width):
                    gradient[one * width + i] += _dot(factors, tail(cells, columns[i] * n_rows), count)
                for other in range((one + 1) * wants_hessian[subset]):
                    for at in range(0, count, PANEL):
                        slope = (1.0 if one == other else 0.0) - load_panel(shares, other * _BLOCK + at)
                        slope = slope * load_panel(shares, one * _BLOCK + at)
                        store(factors, at, slope * load_panel(rows.weights, first + at))
                    for i in range(width):
                        for at in range(0, count, PANEL):
                            store(weighed, at, load_panel(factors, at) * load_panel(cells, columns[i] * n_rows + at))
                        line = tail(hessian, (one * width + i) * n_weights + other * width)
                        for j in range(i + 1):
                            line[j] += _dot(weighed, tail(cells, columns[j] * n_rows), count)
        _mirror(hessian, n_channels * wants_hessian[subset], width)


@routine
def _find_shares(
    rows: _Rows, columns: Int64s, width: int, point: Floats, first: int, count: int, shares: Floats
) -> float:
    """Write each channel's probabilities for a block of rows, and return their loss."""
    n_rows, n_channels, loss = size(rows.weights), rows.n_channels, panel_of(0.0)
    for at in range(0, count, PANEL):
        top, own = panel_of(0.0 if n_channels == 1 else -np.inf), panel_of(0.0)
        for channel in range(n_channels):
            score = panel_of(0.0)
            for i in range(width):
                score = fused(
                    load_panel(rows.columns, columns[i] * n_rows + first + at), point[channel * width + i], score
                )
            store(shares, channel * _BLOCK + at, score)
            top, own = larger(score, top), fused(score, _is_of(rows, first + at, channel), own)
        odds = exp(larger(0.0 - top, -300.0)) if n_channels == 1 else panel_of(0.0)
        for place in range(at, n_channels * _BLOCK, _BLOCK):
            store(shares, place, exp(larger(load_panel(shares, place) - top, -300.0)))
            odds += load_panel(shares, place)
        loss = fused(top - own + log(odds), load_panel(rows.weights, first + at), loss)
        for place in range(at, n_channels * _BLOCK, _BLOCK):
            store(shares, place, load_panel(shares, place) / odds)
    return total(loss)


@inlined
def _is_of(rows: _Rows, first: int, channel: int) -> Any:
    return where(load_panel(rows.labels, first) == float(channel), 1.0, 0.0)


@inlined
def _dot(one: Floats, other: Floats, count: int) -> float:
    sums = panel_of(0.0)
    for at in range(0, count, PANEL):
        sums = fused(load_panel(one, at), load_panel(other, at), sums)
    return total(sums)


@routine
def _mirror(hessian: Floats, n_channels: int, width: int) -> None:
    """It has a square for each pair of channels. The whole is symmetric, and so is each square."""
    n_weights = n_channels * width
    for row in range(n_weights):
        for column in range(n_weights):
            one, i, other, j = row // width, row % width, column // width, column % width
            known = (max(one, other) * width + max(i, j)) * n_weights + min(one, other) * width + min(i, j)
            hessian[row * n_weights + column] = hessian[known]
