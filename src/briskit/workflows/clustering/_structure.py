"""Whether a table has clusters, and how many: k-means on it is set against k-means on like tables that have none.

This is the gap statistic of Tibshirani, Walther and Hastie (2001), with the tables of `_reference` for their box. The
gap is taken as a share of what k-means achieves anyway, so that one scale serves any number of columns and clusters.

Two groups that overlap look like one long cloud, and their gap drowns in the chance of all other directions. So where
there is no gap, a second test looks only along the line between two centres.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from briskit._engines.kmeans import seeding
from briskit._engines.kmeans.lloyd import Clustering, lloyd
from briskit._engines.kmeans.rows import Rows
from briskit._runtime import progress_to, report_progress
from briskit.cluster import choose_k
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
_LEAST_GAIN_OF_HALVES = 0.08
_ERROR_OF_HALVES = 0.7  # over the root of the rows, for nearly any shape of table
_GAIN_FOR_FURTHER_KS = 0.5
_THRIFT = {"clear": 0.2, "weak": 0.6}  # a gain is divided by k to this power
_ELBOW = 2.5  # times the fall in error that the next clusters bring


def judge_structure(axes: Sequence[Axis], places: Sequence[np.ndarray], n_distinct: int, seed: int) -> Structure:
    """`places` are those of a sample, by column, which has `n_distinct` different rows."""
    n_rows = len(places[0])
    if n_rows < FEWEST_ROWS:
        return Structure(None, None, n_rows, ())
    most = min(n_rows // _ROWS_OF_CLUSTER, n_distinct)
    reference = Reference(axes, places, np.random.default_rng(seed))
    table = _Cloud(points := spread_out(axes, places), seed)
    drawn = cache(lambda _: _Cloud(spread_out(axes, reference.draw()), seed))
    # The draws share their columns' values, so with few columns they vary less than new tables would.
    least_error = 0.4 * (1 + 1 / len(axes)) / n_rows**0.5

    def try_out(ks: Sequence[int]) -> list[Trial]:
        if not (ks := [k for k in ks if k <= most]):
            return []
        found = table.log_errors(ks, _STARTS)
        # Many clusters take more starts to find. Before the verdict, those would be unfair to the draws.
        at_best = cache(lambda: np.minimum(found, table.log_errors(ks, 3 * _STARTS)))
        usual: list[np.ndarray] = []
        for n_draws in _DRAWS:
            report_progress("Testing for clusters", 0, 0)
            usual += [drawn(at).log_errors(ks, _STARTS) for at in range(len(usual), n_draws)]
            trials = _trials(ks, found, usual, least_error)
            is_settled = _verdict(trials, leeway=1) == _verdict(trials, leeway=-3)
            if _verdict(trials) == "clear":
                trials = _trials(ks, at_best(), usual, least_error)
                is_settled &= not rivals(trials, "clear", _best_k(trials, "clear"))
            if is_settled:
                break
        return trials

    def try_halves() -> Trial:
        found = table.log_error_between_halves()
        usual: list[np.ndarray] = []
        for n_draws in _DRAWS:
            usual += [drawn(at).log_error_between_halves() for at in range(len(usual), n_draws)]
            (trial,) = _trials([2], found, usual, _ERROR_OF_HALVES / n_rows**0.5)
            if not _counts(trial, leeway=1.5):
                break
        return trial

    trials = try_out(USUAL_KS)
    if trials and trials[-1].gain >= max(_GAIN_FOR_FURTHER_KS, 0.9 * max(each.gain for each in trials)):
        trials += try_out(FURTHER_KS)
    if (verdict := _verdict(trials)) != "none":
        return Structure(verdict, _settle_k(points, trials, verdict, seed), n_rows, tuple(trials))
    halves = try_halves() if trials else None
    if halves and _counts(halves) and halves.gain >= _LEAST_GAIN_OF_HALVES:
        return Structure("weak", 2, n_rows, tuple(trials), halves)
    return Structure("none", None, n_rows, tuple(trials), halves)


class _Cloud:
    """Points for k-means, whose errors are the logarithms of the shares of variance that it leaves."""

    def __init__(self, points: np.ndarray, seed: int) -> None:
        centred = np.nan_to_num(points - np.nanmean(points, axis=0, dtype=np.float64))
        self._total, self._rest = float(np.square(centred).sum()), 0.0
        if points.shape[1] > _MOST_DIMENSIONS:  # centres differ along the leading components
            sizes, directions = np.linalg.eigh(centred.T @ centred)
            points = centred = centred @ directions[:, -_MOST_DIMENSIONS:]
            self._rest = sizes[:-_MOST_DIMENSIONS].sum()
        self._rows, self._centred, self._random = Rows.surveyed(points, None), centred, np.random.RandomState(seed)

    def log_errors(self, ks: Sequence[int], n_starts: int) -> np.ndarray:
        errors = [self._fit(self._rows, k, n_starts).inertia for k in ks]
        return _log_shares(np.add(errors, self._rest) / self._total)

    def log_error_between_halves(self) -> np.ndarray:
        """That of two clusters, along the line through their centres alone. A gap counts as its column's mean."""
        halves = self._fit(Rows.surveyed(self._centred, None), 2, _STARTS)
        along = self._centred @ (halves.centres[1] - halves.centres[0])
        means = np.bincount(halves.labels, along) / np.bincount(halves.labels).clip(1)
        return _log_shares(np.array([np.var(along - means[halves.labels]) / max(np.var(along), 1e-30)]))

    def _fit(self, rows: Rows, k: int, n_starts: int) -> Clustering:
        starts = (rows.as_centres(seeding.spread_out(rows, k, self._random)) for _ in range(n_starts))
        fits = (lloyd(rows, centres, _MOST_ROUNDS, _TOLERANCE * rows.variance) for centres in starts)
        return min(fits, key=lambda fit: fit.inertia)


def _log_shares(shares: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(shares.clip(1e-4, 1 - 1e-4)))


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
    best = max(filter(_counts, trials), key=lambda each: _merit(each, verdict))
    if verdict != "clear":
        return best.k
    falls = np.diff(-np.log1p([0, *(-each.explained for each in trials)]))
    least_gain = max(0.6 * best.gain, _LEAST_GAIN["clear"])
    elbows = [
        trial.k
        for at, trial in enumerate(trials[:-1])
        if falls[at] >= max(_ELBOW * falls[at + 1 : at + 3].mean(), 0.2 * falls.max()) and trial.gain >= least_gain
    ]
    return max([best.k, *elbows])


def _settle_k(points: np.ndarray, trials: Sequence[Trial], verdict: str, seed: int) -> int:
    """Where only the preference for fewer clusters holds a rival back, the silhouette decides."""
    k, gains = _best_k(trials, verdict), {each.k: each.gain for each in trials}
    finer = [each for each in rivals(trials, verdict, k) if each > k and gains[each] > gains[k]]
    return by_silhouette(points, [k, *finer], seed)


def by_silhouette(points: np.ndarray, ks: Sequence[int], seed: int) -> int:
    with progress_to(lambda *_: None):
        return choose_k(points, ks, random_state=seed).best_k if len(ks) > 1 else ks[0]


def rivals(trials: Sequence[Trial], verdict: str, best_k: int) -> list[int]:
    """The other numbers of clusters whose merit is within a standard error of the chosen one's, the best first."""
    chosen = next(each for each in trials if each.k == best_k)
    others = sorted(
        (each for each in trials if each is not chosen and _counts(each)), key=lambda each: -_merit(each, verdict)
    )
    return [each.k for each in others if _merit(each, verdict) >= _merit(chosen, verdict, leeway=-1)]


def _merit(trial: Trial, verdict: str, leeway: float = 0) -> float:
    return float((trial.gain + leeway * trial.standard_error) / trial.k ** _THRIFT[verdict])
