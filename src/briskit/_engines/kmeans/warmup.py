"""Compiling every kernel of the k-means engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

from briskit._engines.kmeans import answers, assigning, dense, grid, passes, plane, rows, screen, seeding, sparse
from briskit._engines.kmeans.state import Hand
from briskit._runtime.crew import helping, lead, new_crew
from briskit._runtime.structs import entry

_KERNELS = passes._run, passes._task_of, assigning.adopt_means, seeding._draw, sparse.add, rows._copy_rows
_ROUTINES = (
    *(*dense.MEASURES.values(), *dense.ADDS.values(), *dense.OWN_SQUARES.values(), *screen.SCREENS.values()),
    *(screen.lay_out, sparse.lay_out, sparse.measure, sparse.own_squares, lead),
    *(assigning.place, assigning.revisit, assigning.recount, assigning.average),
    *(*grid.SCREENS.values(), grid.lay_out, *plane.SCREENS.values(), plane.lay_out),
    *(seeding._try_on_all, seeding._try_on_some),
    *(answers._write_distances, answers._descend),
)


def _wait_as_a_helper() -> None:
    with helping([Hand(crew=new_crew(2), number=1)]):
        pass


def compilations() -> list[Callable[[], Any]]:
    routines = [partial(Hand, task=routine) for routine in _ROUTINES]
    return [*(partial(entry, kernel) for kernel in _KERNELS), *routines, _wait_as_a_helper]
