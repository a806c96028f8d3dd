"""Whether a table has clusters, and how many: k-means on it is set against k-means on like tables that have none.

This is the gap statistic of Tibshirani, Walther and Hastie (2001), with the tables of `_reference` for their box. The
gap is taken as a share of what k-means achieves anyway, so that one scale serves any number of columns and clusters.
"""

from collections.abc import Sequence

import numpy as np

from briskit._engines.kmeans import seeding
from briskit._engines.kmeans.lloyd import lloyd
from briskit._engines.kmeans.rows import Rows
from briskit._runtime import report_progress
from briskit.workflows.clustering._axes import Axis, spread_out
from briskit.workflows.clustering._reference import Reference
from briskit.workflows.clustering.results import Structure, Trial

FEWEST_ROWS, ROWS_FOR_TEST = 20, 3000
USUAL_KS, FURTHER_KS = range(2, 11), range(11, 21)

_ROWS_OF_CLUSTER = 5
_STARTS, _MOST_ROUNDS, _TOLERANCE = 3, 50, 1e-3
_DRAWS = (4, 8, 16)  # after each of which the verdict may be settled
_MOST_DIMENSIONS = 24
_LEAST_GAIN = {"clear": 0.18, "weak": 0.06}
_GAIN_FOR_FURTHER_KS = 0.5
_THRIFT = {"clear": 0.2, "weak": 0.6}  # a gain is divided by k to this power
_ELBOW = 2.5  # times the fall in error that the next clusters bring


def judge_structure(axes: Sequence[Axis], places: Sequence[np.ndarray], n_distinct: int, seed: int) -> Structure:
    """`places` are those of a sample, by column, which has `n_distinct` different rows."""
    n_rows = len(places[0])
    if n_rows < FEWEST_ROWS:
        return Structure(None, None, n_rows, ())
    most = min(n_rows // _ROWS_OF_CLUSTER, n_distinct)
    points, reference = spread_out(axes, places), Reference(axes, places, np.random.default_rng(seed))
    # The draws share their columns' values, so with few columns they vary less than new tables would.
    least_error = 0.4 * (1 + 1 / len(axes)) / n_rows**0.5

    def try_out(ks: Sequence[int]) -> list[Trial]:
        if not (ks := [k for k in ks if k <= most]):
            return []
        found = _log_errors(points, ks, seed)
        drawn: list[np.ndarray] = []
        for n_draws in _DRAWS:
            report_progress("Testing for clusters", 0, 0)
            drawn += [_log_errors(spread_out(axes, reference.draw()), ks, seed) for _ in range(len(drawn), n_draws)]
            trials = _trials(ks, found, drawn, least_error)
            if _verdict(trials, leeway=1) == _verdict(trials, leeway=-3):
                break
        if _verdict(trials) != "clear":
            return trials
        # Many clusters take more starts to find. Before the verdict, those would have been unfair to the draws.
        return _trials(ks, np.minimum(found, _log_errors(points, ks, seed + 1, 3 * _STARTS)), drawn, least_error)

    trials = try_out(USUAL_KS)
    if trials and trials[-1].gain >= max(_GAIN_FOR_FURTHER_KS, 0.9 * max(each.gain for each in trials)):
        trials += try_out(FURTHER_KS)
    verdict = _verdict(trials)
    return Structure(verdict, None if verdict == "none" else _best_k(trials, verdict), n_rows, tuple(trials))


def _log_errors(points: np.ndarray, ks: Sequence[int], seed: int, n_starts: int = _STARTS) -> np.ndarray:
    """The logarithm of the share of the variance that k-means leaves, for each k."""
    centred = np.nan_to_num(points - np.nanmean(points, axis=0, dtype=np.float64))
    total, rest = float(np.square(centred).sum()), 0.0
    if points.shape[1] > _MOST_DIMENSIONS:  # centres differ along the leading components
        sizes, directions = np.linalg.eigh(centred.T @ centred)
        points, rest = centred @ directions[:, -_MOST_DIMENSIONS:], sizes[:-_MOST_DIMENSIONS].sum()
    rows, random = Rows.surveyed(points, None), np.random.RandomState(seed)

    def error(k: int) -> float:
        centres = rows.as_centres(seeding.spread_out(rows, k, random))
        return lloyd(rows, centres, _MOST_ROUNDS, _TOLERANCE * rows.variance).inertia

    errors = np.array([min(error(k) for _ in range(n_starts)) for k in ks])
    return np.log(np.clip((errors + rest) / total, 1e-4, 1 - 1e-4))


def _trials(ks: Sequence[int], found: np.ndarray, drawn: Sequence[np.ndarray], least_error: float) -> list[Trial]:
    usual = np.mean(drawn, axis=0)
    variances = np.var(drawn, axis=0, ddof=1) / usual**2
    pooled = np.convolve(np.pad(variances, 1, mode="edge"), [0.25, 0.5, 0.25], "valid")  # few draws tell little alone
    errors = np.sqrt(pooled * (1 + 1 / len(drawn))).clip(least_error)
    figures = np.column_stack([-np.expm1(found), -np.expm1(usual), found / usual - 1, errors]).tolist()
    return [Trial(k, *each) for k, each in zip(ks, figures, strict=True)]


def _counts(trial: Trial, leeway: float = 0) -> bool:
    """More clusters have more ways to fit by chance, and so need more standard errors."""
    return trial.gain / trial.standard_error + leeway >= 2.7 + 0.15 * trial.k


def _verdict(trials: Sequence[Trial], leeway: float = 0) -> str:
    """With every gain moved by `leeway` standard errors."""
    gain = max((each.gain + leeway * each.standard_error for each in trials if _counts(each, leeway)), default=0)
    return next((verdict for verdict, least in _LEAST_GAIN.items() if gain >= least), "none")


def _best_k(trials: Sequence[Trial], verdict: str) -> int:
    """That of the best gain, unless the error has a sharp elbow further on: some of its groups are then several."""
    best = max(filter(_counts, trials), key=lambda each: each.gain / each.k ** _THRIFT[verdict])
    if verdict != "clear":
        return best.k
    falls = np.diff(-np.log1p([0, *(-each.explained for each in trials)]))
    elbows = [
        trial.k
        for at, trial in enumerate(trials[:-1])
        if falls[at] >= max(_ELBOW * falls[at + 1 : at + 3].mean(), 0.2 * falls.max()) and trial.gain >= 0.6 * best.gain
    ]
    return max([best.k, *elbows])
