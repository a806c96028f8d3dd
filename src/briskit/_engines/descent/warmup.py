"""Compiling every kernel of the descent engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.descent import (
    backpropagation,
    batches,
    column_steps,
    dual,
    hessians,
    layers,
    losses,
    stochastic,
    sums,
    tiles,
    vectors,
)
from briskit._engines.descent.products import new_product
from briskit._runtime.crew import helping, lead, new_crew
from briskit._runtime.structs import entry

_KERNELS = (
    *(
        vectors._dot,
        tiles.copy_rows,
        tiles.add_rows,
        sums._measure,
        sums._follow,
        sums._bend,
        sums._add_diagonal,
        sums._add_hessian,
    ),
    *(hessians._assemble, hessians._factor, hessians._solve, column_steps._find_curvatures, column_steps._sweep),
    *(dual._find_norms, dual._sweep, dual._survey, dual._combine, batches._walk),
    *(stochastic.shuffle_rows, stochastic._walk, stochastic._settle, stochastic._score),
    *(layers._apply_layer, layers._activate, backpropagation.train),
)
_ROUTINES = {
    (tiles.Tile, "copy"): (tiles.copy_doubles, tiles.copy_singles, tiles.copy_sparse),
    (tiles.Tile, "forward"): (
        *(tiles.forward_one, tiles.forward_many, tiles.sparse_forward_one, tiles.sparse_forward_many),
        dual._look_up_scores,
    ),
    (tiles.Tile, "backward"): (
        tiles.backward_one,
        tiles.backward_many,
        tiles.sparse_backward_one,
        tiles.sparse_backward_many,
    ),
    (losses.Judge, "run"): (losses.logistic, losses.piecewise, losses.poisson, losses.softmax, losses.widest_margin),
    (dual.Dual, "propose"): (dual._propose_one, dual._propose_many),
    (stochastic.Walk, "truncate"): (stochastic._truncate,),
    (backpropagation.Hand, "lead"): (lead, backpropagation.take_rows, backpropagation.take_band),
}


def compilations() -> list[Callable[[], Any]]:
    """A routine is compiled when a struct is given it."""
    routines = [partial(struct, **{field: each}) for (struct, field), some in _ROUTINES.items() for each in some]
    return [*(partial(entry, kernel) for kernel in _KERNELS), *routines, new_product, _call_a_helper]


def _call_a_helper() -> None:
    with helping([backpropagation.Hand(crew=new_crew(2), number=1)]):
        pass
