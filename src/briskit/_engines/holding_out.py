"""Choosing the rows on which a fit decides when to stop."""

from math import ceil
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from briskit._errors import InputError


def hold_out(n_rows: int, size: float, seed: int, codes: np.ndarray | None = None) -> NDArray[np.bool_]:
    """A count or a share of the rows, evenly from the classes. Each keeps a row, and from three up gives one."""
    count = size if isinstance(size, Integral) else ceil(size * n_rows)
    order = np.random.default_rng([seed, 1]).permutation(n_rows)
    chosen = ((np.arange(min(count, n_rows)) + 0.5) * (n_rows / max(count, 1))).astype(np.intp)
    if codes is not None and count:
        order, sizes = order[np.argsort(codes.astype(np.uint16)[order], kind="stable")], np.bincount(codes)
        chosen = chosen[codes[order[chosen]] == codes[order[chosen - 1]]]
        is_missed = np.bincount(codes[order[chosen]], minlength=len(sizes)) == 0
        chosen = np.append(chosen, np.cumsum(sizes)[is_missed & (sizes > 2)] - 1)
    if not len(chosen) or count >= n_rows:
        raise InputError(
            f"validation_fraction={size} of n_samples={n_rows} leaves no rows to train on or none to validate on. "
            "Change it, or turn early stopping off."
        )
    is_held_out = np.zeros(n_rows, np.bool_)
    is_held_out[order[chosen]] = True
    return is_held_out
