"""Whether principal components would sum up a table's numbers."""

import math
from collections.abc import Sequence

import numpy as np

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._table import Kind
from briskit._table.readings import Reading
from briskit._table.wording import counted
from briskit.decomposition._adequacy import sampling_adequacy, sphericity
from briskit.workflows.profiling._repeats import MOST_COLUMNS
from briskit.workflows.profiling.results import ColumnProfile, PcaSuitability

ENOUGH_ROWS = 150
VARIANCE_KEPT = 0.9

_MOST_GAPS = 0.25
_FAIR_KMO, _GOOD_KMO = 0.6, 0.8
_SIGNIFICANT = 0.05
_DETERMINED = 1e-9  # of a column's variance is left by the earlier columns
_BLOCK_CELLS = 1 << 19
_MOST_PARTS = 8


def judge_pca(readings: Sequence[Reading], profiles: Sequence[ColumnProfile], n_rows: int) -> PcaSuitability:
    """Of the numbers among the columns given."""
    numbers = [pair for pair in zip(readings, profiles, strict=True) if pair[0].kind is Kind.NUMBER]
    left_out = {each.name: "has many gaps" for _, each in numbers if each.gaps + each.infinite > _MOST_GAPS * n_rows}
    numbers = [(reading, each) for reading, each in numbers if each.name not in left_out]
    names = [each.name for _, each in numbers]

    def refusal(why: str, rows: int = n_rows) -> PcaSuitability:
        return PcaSuitability(False, why, tuple(name for name in names if name not in left_out), left_out, rows)

    if len(names) < 2:
        return refusal("No: it takes two columns of numbers or more.")
    if len(names) > MOST_COLUMNS:
        return refusal(f"Not tested: there are more than {MOST_COLUMNS:,} columns of numbers.")
    n_complete, products = _centred_products(numbers, n_rows)
    if n_complete <= len(names):
        return refusal(f"No: {counted(n_complete, 'complete row')} cannot settle {len(names):,} columns.", n_complete)

    lengths = np.sqrt(products.diagonal().clip(0))
    varies = lengths > 1e-6 * math.sqrt(n_complete)
    lengths[~varies] = np.inf
    correlations = products / lengths / lengths[:, None]
    kept, log_determinant = _independent(correlations)
    for at in sorted(set(range(len(names))).difference(kept)):
        left_out[names[at]] = "follows from other columns" if varies[at] else "is the same in every complete row"
    if len(kept) < 2:
        return refusal("No: it takes two columns of numbers that differ.", n_complete)

    names, correlations = [names[at] for at in kept], correlations[np.ix_(kept, kept)]
    adequacy = sampling_adequacy(correlations, np.linalg.inv(correlations), names)
    bartlett = sphericity(log_determinant, n_complete, len(kept))
    overall, *per_column = (
        None if math.isnan(each) else each for each in (adequacy.overall, *adequacy.per_column.tolist())
    )
    shares = np.linalg.eigvalsh(correlations)[::-1] / len(kept)
    suits, verdict = _verdict(n_complete, overall or 0.0, bartlett.pvalue, float(shares[: len(kept) // 2].sum()))
    return PcaSuitability(
        suits,
        verdict,
        tuple(names),
        left_out,
        n_complete,
        overall,
        tuple(per_column),
        *bartlett,
        tuple(shares.tolist()),
    )


def _verdict(n_rows: int, kmo: float, pvalue: float, kept_by_half: float) -> tuple[bool, str]:
    """`kept_by_half` is the share of the variance in the leading half of the components."""
    if pvalue >= _SIGNIFICANT:
        return False, "No: the columns are no more correlated than chance would make them."
    if kmo < _FAIR_KMO and kept_by_half >= VARIANCE_KEPT:
        return (
            False,
            f"Only to compress: few components keep the variance, but common factors take a KMO of {_FAIR_KMO}.",
        )
    if kmo < _FAIR_KMO:
        return False, f"No: the columns share too little (KMO should be {_FAIR_KMO} or more)."
    if n_rows < ENOUGH_ROWS:
        return False, f"Not yet: the columns are correlated, but stable components take about {ENOUGH_ROWS} rows."
    return True, "Yes: the columns share much." if kmo >= _GOOD_KMO else "Yes: the columns share enough."


def _centred_products(numbers: Sequence[tuple[Reading, ColumnProfile]], n_rows: int) -> tuple[int, np.ndarray]:
    """The count of complete rows, and their cross-products. Each column is first brought to about unit size."""
    places = [(each.spread.mean, 1 / (each.spread.std or 1)) if each.spread else (0, 1) for _, each in numbers]
    with_gaps = [at for at, (_, each) in enumerate(numbers) if each.gaps or each.infinite]
    blocks = row_ranges(n_rows, len(numbers), max(_BLOCK_CELLS, 1024 * len(numbers)))

    def add_up(part: int) -> np.ndarray:
        room, sums = np.empty((len(numbers) + 1, blocks[0].stop)), np.zeros((len(numbers) + 1,) * 2)
        for rows in blocks[part::_MOST_PARTS]:
            block = room[:, : rows.stop - rows.start]
            for lane, (reading, _), (mean, scale) in zip(block, numbers, places, strict=False):
                np.subtract(reading.values[rows], mean, out=lane)
                if not 1e-3 < scale < 1e3:
                    lane *= scale
            block[-1] = 1
            block[:, np.flatnonzero(~np.isfinite(block[with_gaps]).all(axis=0))] = 0
            sums += block @ block.T
        return sums

    with np.errstate(all="ignore"):
        sums = np.sum(in_parallel(add_up, range(min(_MOST_PARTS, len(blocks))), n_rows * len(numbers)), axis=0)
    n_complete, totals = int(sums[-1, -1]), sums[-1, :-1]
    return n_complete, sums[:-1, :-1] - np.outer(totals, totals / max(1, n_complete))


def _independent(correlations: np.ndarray) -> tuple[list[int], float]:
    """The columns that do not follow from earlier ones, and their log determinant: Cholesky's method, with skips."""
    root, kept, log_determinant = np.zeros_like(correlations), [], 0.0
    for at, row in enumerate(correlations):
        rest = row[at:] - root[:at, at] @ root[:at, at:]
        if rest[0] > _DETERMINED:
            root[at, at:] = rest / math.sqrt(rest[0])
            kept.append(at)
            log_determinant += math.log(rest[0])
    return kept, log_determinant
