"""The routines for an array. Rows are read where they lie, in any order, and turned into a tile in the first cache."""

from typing import Any, NamedTuple

from briskit._engines.distance.folds import known_square, square
from briskit._engines.kmeans.state import Hand, Job, blocks_of, enter
from briskit._engines.kmeans.vectors import as_doubles, first_cells, starts_of, turn_eight, turn_four
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lane_memory import load, load_panel, store
from briskit._runtime.lanes import PANEL, WIDTH, absolute, float_lanes, fused, panel_of, total, where
from briskit._runtime.structs import Float32s, Floats, Int32s, prefetch, size, start_of, tail

CACHE_LINE = 64
_BYTES_AHEAD = 4096
_COLUMNS_IN_CACHE = 64  # of a tile


@inlined
def _doubles(job: Job) -> Floats:
    return job.doubles


@inlined
def _singles(job: Job) -> Float32s:
    return job.singles


class Form(NamedTuple):
    """What a routine is compiled for. Loops over a few columns cost more than the columns, so their count is fixed."""

    cell_bytes: int
    few: int  # columns, or 0 for any number
    has_gaps: bool = False

    @classmethod
    def of(cls, matrix: Any, has_gaps: bool) -> "Form":
        """Gaps are rare enough to do without a fixed count."""
        return cls(matrix.itemsize, matrix.shape[1] if 2 <= matrix.shape[1] <= 4 and not has_gaps else 0, has_gaps)

    @property
    def source(self) -> Any:
        return _doubles if self.cell_bytes == 8 else _singles

    def compiled(self, function: Any) -> Any:
        """A routine from a closure, under a name of its own: compiled code is cached by name."""
        function.__qualname__ = "_".join(map(str, (function.__name__, *self)))
        return routine(function)


FORMS = [Form(cell_bytes, few) for cell_bytes in (8, 4) for few in (0, 2, 3, 4)]
FORMS_WITH_GAPS = [Form(cell_bytes, 0, True) for cell_bytes in (8, 4)]


@inlined
def _fetch(listed: Int32s, first: int, address: int, row_bytes: int, n_bytes: int) -> None:
    """Ask memory for so many bytes of eight listed rows."""
    if n_bytes == row_bytes and listed[first + WIDTH - 1] - listed[first] < WIDTH:
        for at in range(0, WIDTH * row_bytes, CACHE_LINE):
            prefetch(address + listed[first] * row_bytes + at)
        return
    starts = starts_of(listed, first, row_bytes)
    for line in range((n_bytes + CACHE_LINE - 1) // CACHE_LINE):
        for member in range(WIDTH):
            prefetch(address + starts[member] + line * CACHE_LINE)
    if listed[first + WIDTH - 1] - listed[first] >= WIDTH:  # a row's last line is not the next one's first
        for member in range(WIDTH):
            prefetch(address + starts[member] + n_bytes - 1)


@inlined
def fill_tile(hand: Hand, first: int, table: Any, n_columns: int, tile: Any, origin: Any) -> None:
    """With the panel at this place in the list, less any origin, while a later panel is on its way from memory."""
    cells, listed = tail(table, hand.first_row * n_columns), hand.listed
    cell_bytes = start_of(tail(table, 1)) - start_of(table)
    ahead = min(first + (4 * PANEL if n_columns * cell_bytes < CACHE_LINE else PANEL), hand.end)
    for start in range(0, n_columns, _COLUMNS_IN_CACHE):
        end = min(start + _COLUMNS_IN_CACHE, n_columns)
        whole, rest = end & -WIDTH, end & WIDTH - 1
        for lane in range(0, PANEL, WIDTH):
            _fetch(
                listed, ahead + lane, start_of(tail(cells, start)), n_columns * cell_bytes, (end - start) * cell_bytes
            )
            starts = starts_of(listed, first + lane, n_columns)
            for column in range(start, whole, WIDTH):
                turn_eight(tail(tile, column * PANEL + lane), PANEL, cells, starts, column, WIDTH, origin)
            if rest > 4:
                turn_eight(tail(tile, whole * PANEL + lane), PANEL, cells, starts, whole, rest, origin)
            elif rest:
                turn_four(tail(tile, whole * PANEL + lane), PANEL, cells, starts, whole, rest, origin)


def _measure_of(form: Form) -> Any:
    """The distance engine's steps, in its order: differences first, in float64."""
    source, few, step = form.source, form.few, known_square if form.has_gaps else square

    def measure(hand: Hand, first: int) -> int:
        job, tile, squares = hand.job, hand.tile, hand.squares
        centres, n_columns, last = job.centres, few or job.n_columns, job.n_centres - 1
        fill_tile(hand, first, source(job), n_columns, tile, None)
        for centre in range(0, last + 1, 2):
            former, latter = tail(centres, centre * n_columns), tail(centres, min(centre + 1, last) * n_columns)
            one = other = panel_of(0.0)
            for column in range(n_columns):
                cells = load_panel(tile, column * PANEL)
                one, other = step(one, cells, former[column], 0, job), step(other, cells, latter[column], 0, job)
            store(squares, centre * PANEL, one)
            store(squares, (centre + 1) * PANEL, other)
        return 0

    return form.compiled(measure)


def _add_of(form: Form) -> Any:
    source, few, has_gaps = form.source, form.few, form.has_gaps

    def add(hand: Hand, count: int) -> int:
        job, listed, clusters, sign = hand.job, hand.listed, hand.clusters, hand.sign
        n_columns, length, weights = few or job.n_columns, job.line, job.weights
        table, tallies, first_row = source(job), tail(job.tallies, hand.part * job.n_centres * length), hand.first_row
        whole = n_columns & -WIDTH
        for at in range(count):
            row, line = first_row + listed[at], tail(tallies, clusters[at] * length)
            weight, cells = sign * weights[row] if size(weights) else sign, tail(table, row * n_columns)
            for column in range(0, whole, WIDTH):
                _add_cells(line, column, _load_cells(cells, column), weight, has_gaps, length)
            # The filler adds up to the cluster's weight.
            _add_cells(line, whole, first_cells(cells, whole, n_columns - whole, 1.0), weight, has_gaps, length)
            if sign < 0:
                sizes = absolute(first_cells(cells, whole, n_columns - whole, 0.0))
                for column in range(0, whole, WIDTH):
                    sizes += absolute(_load_cells(cells, column))
                wear = tail(job.wear, 2 * (hand.part * job.n_centres + clusters[at]))
                wear[0] -= weight * total(sizes)
                wear[1] -= weight
        return 0

    return form.compiled(add)


@inlined
def _load_cells(cells: Any, column: int) -> Any:
    return as_doubles(load(cells, column))


@inlined
def _add_cells(line: Floats, column: int, cells: Any, weight: float, has_gaps: bool, length: int) -> None:
    if has_gaps:
        known = (length >> 1) + column
        store(line, known, load(line, known) + where(cells == cells, weight, 0.0))
        cells = where(cells == cells, cells, 0.0)
    store(line, column, fused(cells, weight, load(line, column)))


def _own_squares_of(form: Form) -> Any:
    source, few, cell_bytes = form.source, form.few, form.cell_bytes

    def own_squares(hand: Hand, part: int) -> int:
        """The squared distance of each row from the centre of its label; and their weighted totals."""
        job = hand.job
        n_columns, labels, centres, weights, out = few or job.n_columns, job.labels, job.centres, job.weights, job.out
        table, whole, totals = source(job), n_columns - 1 & -WIDTH, tail(job.totals, part * job.n_centres * WIDTH)
        for block in blocks_of(job, part):
            count = enter(hand, block)
            for row in range(hand.first_row, hand.first_row + count):
                cells, centre = tail(table, row * n_columns), tail(centres, labels[row] * n_columns)
                rest, squares = n_columns - whole, float_lanes(0.0)
                for column in range(0, whole, WIDTH):
                    prefetch(start_of(cells) + column * cell_bytes + _BYTES_AHEAD)
                    squares = _add_known(_load_cells(cells, column) - load(centre, column), squares)
                prefetch(start_of(cells) + whole * cell_bytes + _BYTES_AHEAD)
                differences = first_cells(cells, whole, rest, 0.0) - first_cells(centre, whole, rest, 0.0)
                squares = _add_known(differences, squares)
                at = labels[row] * WIDTH
                store(totals, at, load(totals, at) + (squares * weights[row] if size(weights) else squares))
                if size(out):
                    out[row] = total(squares)
        return 0

    return form.compiled(own_squares)


@inlined
def _add_known(differences: Any, squares: Any) -> Any:
    return known_square(squares, differences, 0.0, 0, 0)


MEASURES, ADDS, OWN_SQUARES = (
    {form: routine_of(form) for form in FORMS + FORMS_WITH_GAPS}
    for routine_of in (_measure_of, _add_of, _own_squares_of)
)
