"""The two loops over nodes: growing, and C4.5's error-based pruning. False asks for longer buffers and another call."""

import math
from math import inf

from briskit._engines.multiway.state import NO_SPLIT, TOLERANCE, Growth, Rules
from briskit._engines.trees.state import CATEGORICAL
from briskit._runtime.crew import share
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.lanes import larger
from briskit._runtime.structs import call, is_set, size

# A frame's stages in pruning. One in a `TRIAL` only counts the errors that the plan makes on its rows.
NEW, PARTED, TRIED, TRIAL = range(4)
_MARGIN = 0.1 + TOLERANCE  # a simpler tree may make this many more errors


@kernel
def grow(g: Growth) -> bool:
    """Write down the nodes in preorder. Their splits are searched for, unless there is a plan."""
    node, rules = g.node, g.rules
    while g.n_frames and not is_set(g.stop):
        if g.n_grown == size(g.grown) or g.n_class_weights + size(node.classes) > size(g.classes):
            return False
        if not call(g.enter, g, g.n_frames - 1):
            return False
        g.n_frames -= 1
        frame, grown = g.frames[g.n_frames], g.grown[g.n_grown]
        call(g.tally, g, 0)
        grown.parent, grown.branch, grown.first_class = frame.owner, frame.branch, g.n_class_weights
        for channel in range(node.n_channels):
            g.classes[g.n_class_weights] = node.classes[channel]
            g.class_weights[g.n_class_weights] = node.totals[channel]
            g.n_class_weights += 1

        may_split = node.errors >= TOLERANCE and node.weight >= 2 * rules.min_leaf - TOLERANCE
        if may_split and node.depth < rules.max_depth and not size(g.plan):
            if node.depth == 0 and size(rules.values):
                share(g, g.list_values, g.columns.n_columns, True)
            node.column = call(g.choose, g, 0)
            if node.column != NO_SPLIT and g.columns.kinds[node.column] != CATEGORICAL:
                call(g.place_threshold, g, node.column)
        grown.column, grown.threshold, g.owner, g.n_grown = node.column, node.threshold, g.n_grown, g.n_grown + 1
        if node.column != NO_SPLIT:
            call(g.part, g, 0)
    return True


@inlined
def pessimistic_errors(rules: Rules, weight: float, errors: float) -> float:
    """The upper confidence limit of a leaf's errors: Wilson's with a correction for continuity, and exact for none."""
    least, z = larger(errors, 1.0), rules.deviations
    added = larger(weight - least, 0.0)
    if least + 0.5 < weight:
        rate, slack = (least + 0.5) / weight, z * z / weight
        limit = (rate + slack / 2 + z * math.sqrt((rate - rate * rate + slack / 4) / weight)) / (1 + slack)
        added = limit * weight - least
    if errors < 1:
        for_none = -weight * math.expm1(rules.log_confidence / weight)
        added = for_none + errors * (added - for_none)
    return errors + added


@kernel
def prune(g: Growth) -> bool:
    """From the leaves up, a node of the plan becomes a leaf, or its heaviest branch, if that is about as good.

    A raised branch gets all the node's rows, so it is pruned again.
    """
    node, frames = g.node, g.frames
    while g.n_frames and not is_set(g.stop):
        index = g.n_frames - 1
        frame = frames[index]
        if frame.stage in (NEW, TRIAL):
            if not call(g.enter, g, index):
                return False
            if node.column == NO_SPLIT or frame.stage == NEW:
                call(g.tally, g, 0)
                frame.as_leaf = pessimistic_errors(g.rules, node.weight, node.errors)
            if node.column == NO_SPLIT:
                frames[frame.owner].errors += frame.as_leaf
                g.n_frames = index
            elif frame.stage == TRIAL:
                g.n_frames, g.owner, g.stage = index, frame.owner, TRIAL
                call(g.part, g, 0)
            else:
                g.owner, g.stage = index, NEW
                call(g.part, g, 0)
                frame.stage, frame.errors, frame.heaviest = PARTED, 0.0, node.heaviest
        elif frame.stage == PARTED:
            frame.stage, frame.as_branch, frame.errors = TRIED, frame.errors, inf
            if g.rules.raises and frame.heaviest != NO_SPLIT and g.plan[frame.heaviest].column != NO_SPLIT:
                frames[index + 1] = frame
                trial, frame.errors, g.n_frames = frames[index + 1], 0.0, index + 2
                trial.stage, trial.plan, trial.owner = TRIAL, frame.heaviest, index
        else:
            planned, errors = g.plan[frame.plan], frame.as_branch
            if frame.as_leaf - frame.as_branch < _MARGIN and frame.as_leaf - frame.errors < _MARGIN:
                planned.column, errors = NO_SPLIT, frame.as_leaf
            elif frame.errors - frame.as_branch < _MARGIN:
                branch, g.plan[frame.plan] = planned.branch, g.plan[frame.heaviest]
                planned.branch, frame.stage = branch, NEW
                continue
            frames[frame.owner].errors += errors
            g.n_frames = index
    return True
