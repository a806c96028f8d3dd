"""Absolute error. Medians do not come from sums, so the sorted search measures each cut with a Fenwick tree."""

from briskit._engines.trees.state import Growth
from briskit._engines.trees.summaries import summarise_numbers
from briskit._runtime.jit import routine
from briskit._runtime.lanes import WIDTH, bit_length, smaller, where
from briskit._runtime.structs import call, is_set, tail


@routine
def summarise_medians(g: Growth, first_value: int) -> int:
    """Also ranks the node's targets, centred on their median, for `measure_cuts`."""
    summarise_numbers(g, first_value)  # the means still order a column's levels
    node, rules = g.node, g.rules
    rows, masses, entries, loss = node.rows, node.masses, node.entries, 0.0
    for target in range(rules.n_targets):
        if is_set(g.stop):
            break
        first = target * g.stream_length
        for i in range(node.n_rows):
            entries[i].value, entries[i].item = rules.targets[first + rows[i]], i
        call(g.sort, g, node.n_rows)
        middle, mass = 0, masses[entries[0].item]
        while mass < node.mass - mass:
            middle += 1
            mass += masses[entries[middle].item]
        median = (entries[middle].value + entries[middle + (mass == node.mass - mass)].value) / 2
        for rank in range(node.n_rows):
            g.target_ranks[first + entries[rank].item] = rank
            g.sorted_targets[first + rank] = entries[rank].value - median
            loss += masses[entries[rank].item] * abs(entries[rank].value - median)
        g.tree.values[first_value + target] = median * rules.target_unit
    node.loss, node.impurity = loss, loss / node.mass * rules.target_unit * rules.impurity_unit
    return 0


@routine
def measure_cuts(g: Growth, n_rows: int) -> int:
    """Fill `cut_gains` for the cuts between the sorted entries' distinct values, sweeping once from either end."""
    node, gains, fenwick = g.node, g.cut_gains, g.fenwick  # a cell's item is a mass, and its value a weighted sum
    entries, n_cuts = node.entries, 0
    for i in range(n_rows):
        gains[i] = node.loss
        n_cuts += i > 0 and entries[i].value > entries[i - 1].value
    for sweep in range(2 * g.rules.n_targets):
        if is_set(g.stop):
            break
        backwards, first = sweep & 1, sweep // 2 * g.stream_length
        ranks, targets = tail(g.target_ranks, first), tail(g.sorted_targets, first)
        for cell in range(n_rows + 1):
            fenwick[cell].value, fenwick[cell].item = 0.0, 0
        step, cut, mass, total = 1 - 2 * backwards, where(backwards, n_cuts - 1, 0), 0, 0.0
        for count in range(n_rows - 1):
            at = where(backwards, n_rows - 1 - count, count)
            row_mass, rank = node.masses[entries[at].item], ranks[entries[at].item]
            mass, total, cell = mass + row_mass, total + row_mass * targets[rank], rank + 1
            while cell <= n_rows:
                fenwick[cell].item += row_mass
                fenwick[cell].value += row_mass * targets[rank]
                cell += cell & -cell
            if entries[at + step].value == entries[at].value:
                continue
            median, mass_below, total_below, stride = 0, 0, 0.0, 1 << (bit_length(n_rows) - 1)
            while stride:
                ahead = fenwick[smaller(median + stride, n_rows)]
                take = (median + stride < n_rows) & (mass_below + ahead.item < mass - mass_below - ahead.item)
                median += take * stride
                mass_below += take * ahead.item
                total_below += take * ahead.value
                stride >>= 1
            gains[cut] -= total - 2 * total_below - (mass - 2 * mass_below) * targets[median]
            cut += step
    return 0


@routine
def score_measured(g: Growth, _: int) -> int:
    """Lay the measured gains out as the sweep laid out its slots."""
    batch = g.batch
    for slot in range(batch.n_slots):
        for lane in range(WIDTH):
            cut = smaller(g.first_cut + lane * batch.n_slots + slot, g.node.n_rows - 1)
            batch.left_gains[slot * WIDTH + lane], batch.right_gains[slot * WIDTH + lane] = g.cut_gains[cut], 0.0
    return 0
