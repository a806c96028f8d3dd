"""Keeping a small tree's memory for the next like it, as on the next fold: setting it up takes longer than growing.

A finished tree leaves its memory fit for another, which forests rely on too.
"""

import threading
from typing import Any

from briskit._engines.trees.recipe import Loss
from briskit._engines.trees.state import Growth
from briskit._engines.trees.workspace import Job, new_growth

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHANNELS = 2048, 1024, 16  # so that a thread keeps two megabytes at most


class _Spare(threading.local):
    growth: Growth | None = None
    layout: Any = None


_spare = _Spare()


def spare_or_new_growth(job: Job) -> Growth:
    if (g := _spare.growth) is None or _spare.layout != _layout(job):
        return new_growth(job)
    _spare.growth = None
    g.columns, g.rules, g.stop = job.columns, job.rules, job.stop
    return g


def keep_as_spare(g: Growth, job: Job) -> None:
    columns = job.columns
    is_small = len(job.rows) <= _MOST_ROWS and columns.n_columns <= _MOST_COLUMNS and job.n_channels <= _MOST_CHANNELS
    if is_small and not (columns.is_sparse or columns.most_levels or job.recipe.loss is Loss.ABSOLUTE_ERROR):
        del g.columns, g.rules  # which hold the user's table
        _spare.growth, _spare.layout = g, _layout(job)


def _layout(job: Job) -> Any:
    """All that `new_growth` reads of such a job."""
    columns, rules = job.columns, job.rules
    sizes = len(job.rows), columns.n_columns, columns.most_levels, rules.n_classes, rules.n_targets, job.n_channels
    return sizes, rules.min_leaf_rows > 1, bool(job.recipe.max_leaves), job.routines
