"""Compiling every kernel of the support vector machines."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.distance.tiles import MANY_COLUMNS
from briskit._engines.svm import (
    block,
    curves,
    decomposition,
    faces,
    grams,
    pairs,
    probabilities,
    smo,
    sums,
    votes,
    workspace,
)
from briskit._runtime.structs import entry

_KERNELS = (
    *(block.intercept_of, block.noise_of, block.score_rows, curves._bend, decomposition._solve, pairs._solve_in_turn),
    *(grams._fill, grams._pick_rows, probabilities._fit_later_pairs, probabilities._reconcile, votes._vote),
    grams._count_lopsided,
    *(sums._sum_over_panels, sums.add_rows, sums.sum_along_rows, sums.sum_one_by_one, workspace._lay_out),
)
_ROUTINES = (
    *({"solve": smo.solve}, {"descend": faces.descend}),
    *({"fetch_row": workspace._compute_row}, {"fetch_row": workspace._look_up_row}),
)


def compilations() -> list[Callable[[], Any]]:
    return [
        *(partial(entry, kernel) for kernel in _KERNELS),
        *(partial(block.Block, **routine) for routine in _ROUTINES),
        *(partial(curves.Curve(name).meter, MANY_COLUMNS) for name in curves.CURVE_NAMES),
    ]
