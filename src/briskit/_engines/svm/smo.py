"""Sequential minimal optimisation (Platt, 1998): two coefficients trade at a time.

The pair is chosen as by Fan, Chen and Lin (2005): the row that gains most by rising, and the partner with which that
step gains most. Where such steps zigzag, as under a large C or on unscaled columns, `faces` takes over for a while.
"""

from typing import Any

import numpy as np

from briskit._engines.svm.block import ROUNDING, Block, begin, is_free, limit, move, noise_of, row_of
from briskit._engines.svm.faces import cost_of_newton
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import (
    PANEL,
    bits,
    fused,
    lane_of,
    larger,
    largest,
    lowest_bit,
    panel_of,
    smaller,
    smallest,
    where,
)
from briskit._runtime.structs import Floats, call

PAUSED, SOLVED, OUT_OF_STEPS = range(3)
WORK_BETWEEN_PAUSES = 1 << 25  # some ten milliseconds, after which Python can take a Ctrl-C
_OVERHEAD_OF_STEP = 128
_FLATTEST = 1e-12
_STEPS_BETWEEN_NEWTONS = 16
_CLEAR_LEAD = 4


@routine
def solve(block: Block, is_new: int) -> int:
    """Step until the gap is within the tolerance. After a pause, call it again."""
    if is_new:
        begin(block)
    pause_at = block.work + WORK_BETWEEN_PAUSES
    riser, highest = _shift_residuals(block, block.diagonal, block.diagonal, 0.0)
    while True:
        rising_row = row_of(block, riser)
        faller, lowest = _best_partner(block, riser, rising_row, highest)
        gap = highest - lowest
        if not larger(block.tolerance, ROUNDING * (abs(highest) + abs(lowest))) < gap < np.inf:
            return SOLVED
        if block.n_steps >= block.most_steps:
            return OUT_OF_STEPS
        if block.work >= pause_at:
            return SOLVED if gap < noise_of(block.n_rows, block.coefficients, block.diagonal) else PAUSED

        falling_row, step = row_of(block, faller), 0.0
        if block.work < block.newton_at or not _took_newton_steps(block):
            slope = highest - (block.residuals[faller] + block.to_fall[faller])
            curvature = (rising_row[riser] - falling_row[riser]) + (falling_row[faller] - rising_row[faller])
            room_to_rise = limit(block, riser, True) - block.coefficients[riser]
            room_to_fall = block.coefficients[faller] - limit(block, faller, False)
            step = smaller(smaller(room_to_rise, room_to_fall), slope / curvature if curvature > 0 else np.inf)
            move(block, riser, step)
            move(block, faller, -step)
            block.pairs_gain += step * (slope - step * curvature / 2)
        riser, highest = _shift_residuals(block, rising_row, falling_row, step)
        block.n_steps += 1
        block.work += block.width + _OVERHEAD_OF_STEP


@inlined
def _shift_residuals(block: Block, rising_row: Floats, falling_row: Floats, step: float) -> tuple[int, float]:
    """Returns the row that now gains most by rising, and its score."""
    residuals, to_rise = block.residuals, block.to_rise
    best, places = panel_of(-np.inf), panel_of(0.0)
    for at in range(0, block.width, PANEL):
        shifted = fused(load_panel(falling_row, at) - load_panel(rising_row, at), step, load_panel(residuals, at))
        store(residuals, at, shifted)
        scores = shifted + load_panel(to_rise, at)
        best, places = larger(scores, best), where(scores > best, float(at), places)
    return _winner(best, places)


@inlined
def _best_partner(block: Block, riser: int, rising_row: Floats, highest: float) -> tuple[int, float]:
    """The row whose fall gains most beside that rise, and the lowest score of any."""
    residuals, to_fall, diagonal = block.residuals, block.to_fall, block.diagonal
    own, flattest = diagonal[riser], _FLATTEST * abs(diagonal[riser]) + 1e-200
    best, places, lowest = panel_of(-np.inf), panel_of(0.0), panel_of(np.inf)
    for at in range(0, block.width, PANEL):
        scores = load_panel(residuals, at) + load_panel(to_fall, at)
        slopes = highest - scores
        curvatures = larger(fused(load_panel(rising_row, at), -2.0, load_panel(diagonal, at) + own), flattest)
        gains = where(slopes > 0, slopes * slopes / curvatures, -np.inf)
        best, places = larger(gains, best), where(gains > best, float(at), places)
        lowest = smaller(scores, lowest)
    return _winner(best, places)[0], smallest(lowest)


@inlined
def _winner(best: Any, places: Any) -> tuple[int, float]:
    most = largest(best)
    lane = lowest_bit(bits(best == most))
    return int(lane_of(places, lane)) + lane, most


@inlined
def _took_newton_steps(block: Block) -> bool:
    """They are taken once the steps in pairs have cost as much, so neither kind can waste more than half the time.

    While they gain far more for their work, they do not wait: the pairs would free rows, and make the next one dear.
    """
    n_free, before, pause = 0, block.work, _STEPS_BETWEEN_NEWTONS * block.width
    for row in range(block.n_rows):
        n_free += is_free(block, row)
    pairs_work, cost = before - block.newton_ended, cost_of_newton(min(n_free, block.most_free), block.width)
    if n_free <= 2 or (pairs_work < cost and not block.newton_leads):
        block.newton_at = before + pause
        return False
    block.newton_gain = 0.0
    call(block.descend, block, 0)
    newton_work = block.work - before
    block.newton_leads = block.newton_gain * pairs_work > _CLEAR_LEAD * block.pairs_gain * newton_work
    block.newton_at = block.work + (min(pause, newton_work) if block.newton_leads else newton_work)
    block.newton_ended, block.pairs_gain = block.work, 0.0
    return True
