"""A few rows of a table at a time: reading them, scoring them, and adding up their gradients.

Weights are a matrix with a row for each column of the table, then one for the intercepts. Its columns are *channels*,
one for each score that a row gets. Several channels are padded with zeros to whole vectors, which makes the `stride`.
"""

from typing import Any

from briskit._engines.descent.products import Product, multiply, set_factors
from briskit._engines.descent.vectors import first_lanes, inner, load_first, pair_sums, round_up
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import gather, load, store, store_where, take
from briskit._runtime.lanes import WIDTH, bits, float_lanes, fused, smaller, total, where
from briskit._runtime.random import random_below
from briskit._runtime.structs import (
    Float32s,
    Floats,
    Int32s,
    Int64s,
    Routine,
    Struct,
    call,
    prefetch,
    size,
    start_of,
    tail,
)

MOST_ROWS = 48  # in a tile: a whole number both of vectors and of a product's blocks


class Tile(Struct):
    """One thread's view of a table."""

    doubles: Floats  # the cells, or a sparse matrix's values
    singles: Float32s
    row_step: int
    places: Int64s  # where each column begins, padded; empty if they are neighbours
    starts: Int64s  # of a sparse matrix's rows
    columns: Int32s
    n_columns: int
    centre: Floats  # taken from every row; or empty
    is_plain: bool  # rows can be used where they lie

    rows: Int64s  # begins with the numbers of the current ones
    count: int
    cells: Floats  # the current rows, unless the table is sparse
    pitch: int
    room: Floats  # for a copy of them

    n_channels: int
    stride: int
    has_intercept: bool
    is_squared: bool  # `backward` then adds the squares of sparse values
    weights: Floats
    sums: Floats  # shaped like the weights
    scores: Floats  # (rows, stride)
    slopes: Floats
    product: Product

    copy: Routine  # the current rows into `room`, as float64
    forward: Routine  # scores = rows @ weights
    backward: Routine  # sums += rows.T @ slopes


@inlined
def fetch(tile: Tile, rows: Any, count: int, are_ascending: bool) -> None:
    """Make the first `count` of `rows` the current ones."""
    tile.rows, tile.count = rows, count
    if tile.is_plain and (count == 1 or (are_ascending and rows[count - 1] - rows[0] == count - 1)):
        tile.cells, tile.pitch = tail(tile.doubles, rows[0] * tile.row_step), tile.row_step
    elif not size(tile.starts):
        call(tile.copy, tile, 0)


@inlined
def shuffle(rows: Any, seed: int) -> None:
    for at in range(size(rows) - 1):
        other = at + random_below(seed, at, size(rows) - at)
        rows[at], rows[other] = rows[other], rows[at]


@inlined
def expect(tile: Tile, rows: Any, later: int) -> None:
    """The processor cannot foresee a shuffle. Start reading `rows[0]`, and finding where `rows[later]` begins."""
    first, length = rows[0] * tile.row_step, tile.n_columns
    if size(tile.starts):
        prefetch(start_of(tile.starts) + 8 * rows[later])
        first, length = tile.starts[rows[0]], tile.starts[rows[0] + 1] - tile.starts[rows[0]]
        for at in range(0, smaller(length, 256) + 15, 16):
            prefetch(start_of(tile.columns) + 4 * (first + at))
    address, n_bytes = start_of(tile.doubles) + 8 * first, 8 * length
    if size(tile.singles):
        address, n_bytes = start_of(tile.singles) + 4 * first, 4 * length
    for at in range(0, smaller(n_bytes, 2048) + 56, 64):
        prefetch(address + at)


@inlined
def squared_length(tile: Tile) -> float:
    """Of the first current row."""
    cells, length = tile.cells, tile.n_columns
    if size(tile.starts):
        start = tile.starts[tile.rows[0]]
        cells, length = tail(tile.doubles, start), tile.starts[tile.rows[0] + 1] - start
    return inner(cells, cells, length)


@inlined
def _copy_dense(tile: Tile, source: Any, item_bytes: int) -> None:
    room, centre, rows, n_columns = tile.room, tile.centre, tile.rows, tile.n_columns
    pitch, count, row_step = round_up(n_columns), tile.count, tile.row_step
    tile.cells, tile.pitch = room, pitch
    if not size(tile.places):
        for i in range(count):
            row = tail(source, rows[i] * row_step)
            ahead = start_of(source) + item_bytes * row_step * rows[smaller(i + WIDTH, size(rows) - 1)]
            for j in range(0, n_columns, WIDTH):
                prefetch(ahead + item_bytes * j)
                lanes = load_first(row, j, n_columns - j)
                store(room, i * pitch + j, lanes - load(centre, j) if size(centre) else lanes)
        return
    for j in range(0, n_columns, WIDTH):  # eight columns at a time, so that their cache lines serve all rows
        places = load(tile.places, j)
        shift, is_used = load(centre, j) if size(centre) else float_lanes(0.0), first_lanes(n_columns - j)
        for i in range(count):
            ahead = rows[smaller((i & -WIDTH) + count, size(rows) - 1)] * row_step + tile.places[j + (i & (WIDTH - 1))]
            prefetch(start_of(source) + item_bytes * ahead)
            lanes = gather(tail(source, rows[i] * row_step), places, WIDTH)
            store(room, i * pitch + j, where(is_used, lanes - shift, 0.0))


@routine
def copy_doubles(tile: Tile, _: int) -> int:
    _copy_dense(tile, tile.doubles, 8)
    return 0


@routine
def copy_singles(tile: Tile, _: int) -> int:
    _copy_dense(tile, tile.singles, 4)
    return 0


@routine
def copy_sparse(tile: Tile, _: int) -> int:
    room, pitch = tile.room, round_up(tile.n_columns)
    tile.cells, tile.pitch = room, pitch
    for at in range(0, tile.count * pitch, WIDTH):
        store(room, at, 0.0)
    for i in range(tile.count):
        for at in range(tile.starts[tile.rows[i]], tile.starts[tile.rows[i] + 1]):
            room[i * pitch + tile.columns[at]] = tile.doubles[at]
    return 0


@kernel
def copy_rows(tile: Tile, rows: Int64s, out: Floats) -> None:
    """Into a matrix whose rows are padded to whole vectors."""
    for first in range(0, size(rows), MOST_ROWS):
        tile.rows, tile.count = tail(rows, first), smaller(size(rows) - first, MOST_ROWS)
        tile.room = tail(out, first * round_up(tile.n_columns))
        call(tile.copy, tile, 0)


@kernel
def add_rows(tile: Tile, rows: Int64s, factors: Floats, sums: Floats) -> None:
    """Each times its factor, for a tile of one channel."""
    tile.sums, height = sums, MOST_ROWS if tile.n_columns < 256 else WIDTH
    for first in range(0, size(rows), height):
        fetch(tile, tail(rows, first), smaller(size(rows) - first, height), True)
        for i in range(tile.count):
            tile.slopes[i] = factors[tile.rows[i]]
        call(tile.backward, tile, 0)


@routine
def forward_one(tile: Tile, _: int) -> int:
    """One channel. Eight rows share each load of the weights."""
    weights, n_columns, pitch, whole = tile.weights, tile.n_columns, tile.pitch, tile.count & -WIDTH
    intercept = weights[n_columns] if tile.has_intercept else 0.0
    for i in range(0, whole, WIDTH):
        cells = tail(tile.cells, i * pitch)
        a = b = c = d = e = f = g = h = float_lanes(0.0)
        for j in range(0, n_columns, WIDTH):
            left = n_columns - j
            lanes = load_first(weights, j, left)
            a = fused(load_first(cells, j, left), lanes, a)
            b = fused(load_first(cells, j + pitch, left), lanes, b)
            c = fused(load_first(cells, j + 2 * pitch, left), lanes, c)
            d = fused(load_first(cells, j + 3 * pitch, left), lanes, d)
            e = fused(load_first(cells, j + 4 * pitch, left), lanes, e)
            f = fused(load_first(cells, j + 5 * pitch, left), lanes, f)
            g = fused(load_first(cells, j + 6 * pitch, left), lanes, g)
            h = fused(load_first(cells, j + 7 * pitch, left), lanes, h)
        sums = pair_sums(pair_sums(pair_sums(a, b), pair_sums(c, d)), pair_sums(pair_sums(e, f), pair_sums(g, h)))
        store(tile.scores, i, sums + intercept)
    for i in range(whole, tile.count):
        tile.scores[i] = inner(tail(tile.cells, i * pitch), weights, n_columns) + intercept
    return 0


@routine
def backward_one(tile: Tile, _: int) -> int:
    """These rows are in cache by now, so this is the time to ask for the next."""
    sums, slopes, n_columns, pitch, whole = tile.sums, tile.slopes, tile.n_columns, tile.pitch, tile.count & -WIDTH
    for i in range(0, whole, WIDTH):
        cells = tail(tile.cells, i * pitch)
        ahead = start_of(cells) + 8 * tile.count * pitch
        for j in range(0, n_columns, WIDTH):
            lanes = load(sums, j)
            for row in range(WIDTH):
                prefetch(ahead + 8 * (j + row * pitch))
                lanes = fused(load_first(cells, j + row * pitch, n_columns - j), slopes[i + row], lanes)
            store(sums, j, lanes)
    for i in range(whole, tile.count):
        cells, slope = tail(tile.cells, i * pitch), slopes[i]
        for j in range(0, n_columns, WIDTH):
            store(sums, j, fused(load_first(cells, j, n_columns - j), slope, load(sums, j)))
    _add_to_one_intercept(tile)
    return 0


@inlined
def _add_to_one_intercept(tile: Tile) -> None:
    if tile.has_intercept:
        sums = float_lanes(0.0)
        for i in range(0, tile.count, WIDTH):
            sums += load_first(tile.slopes, i, tile.count - i)
        tile.sums[tile.n_columns] += total(sums)


@inlined
def add_up_rows(sums: Any, slopes: Any, count: int, stride: int) -> None:
    for k in range(0, stride, WIDTH):
        lanes = load(sums, k)
        for i in range(count):
            lanes += load(slopes, i * stride + k)
        store(sums, k, lanes)


@routine
def forward_many(tile: Tile, _: int) -> int:
    product, stride = tile.product, tile.stride
    start = tail(tile.weights, tile.n_columns * stride) if tile.has_intercept else product.nothing
    set_factors(product, tile.cells, tile.pitch, 1, tile.weights, stride)
    multiply(product, start, 0, tile.scores, stride, (tile.count, stride, tile.n_columns))
    return 0


@routine
def backward_many(tile: Tile, _: int) -> int:
    product, stride = tile.product, tile.stride
    set_factors(product, tile.cells, 1, tile.pitch, tile.slopes, stride)
    multiply(product, tile.sums, stride, tile.sums, stride, (tile.n_columns, stride, tile.count))
    if tile.has_intercept:
        add_up_rows(tail(tile.sums, tile.n_columns * stride), tile.slopes, tile.count, stride)
    return 0


@routine
def sparse_forward_one(tile: Tile, _: int) -> int:
    weights, values, columns = tile.weights, tile.doubles, tile.columns
    ahead = 512 if tile.count > 1 else 0  # single rows come shuffled
    intercept = weights[tile.n_columns] if tile.has_intercept else 0.0
    for i in range(tile.count):
        at, end, sums = tile.starts[tile.rows[i]], tile.starts[tile.rows[i] + 1], float_lanes(0.0)
        while at < end and at + WIDTH <= size(columns):  # reading on into the next row spares a loop over the rest
            prefetch(start_of(values) + 8 * (at + ahead))
            prefetch(start_of(columns) + 4 * (at + ahead))
            sums = fused(take(weights, columns, at, 1), load_first(values, at, end - at), sums)
            at += WIDTH
        score = total(sums)
        for rest in range(at, end):
            score = fused(weights[columns[rest]], values[rest], score)
        tile.scores[i] = score + intercept
    return 0


@routine
def sparse_backward_one(tile: Tile, _: int) -> int:
    sums, values, columns, is_squared = tile.sums, tile.doubles, tile.columns, tile.is_squared
    for i in range(tile.count):
        slope = tile.slopes[i]
        if slope != 0:
            for at in range(tile.starts[tile.rows[i]], tile.starts[tile.rows[i] + 1]):
                value = values[at] * values[at] if is_squared else values[at]
                sums[columns[at]] = fused(value, slope, sums[columns[at]])
    _add_to_one_intercept(tile)
    return 0


@routine
def sparse_forward_many(tile: Tile, _: int) -> int:
    weights, values, columns, stride = tile.weights, tile.doubles, tile.columns, tile.stride
    for i in range(tile.count):
        for k in range(0, stride, WIDTH):
            lanes = load(weights, tile.n_columns * stride + k) if tile.has_intercept else float_lanes(0.0)
            for at in range(tile.starts[tile.rows[i]], tile.starts[tile.rows[i] + 1]):
                lanes = fused(load(weights, columns[at] * stride + k), values[at], lanes)
            store(tile.scores, i * stride + k, lanes)
    return 0


@routine
def sparse_backward_many(tile: Tile, _: int) -> int:
    sums, values, columns, stride = tile.sums, tile.doubles, tile.columns, tile.stride
    for i in range(tile.count):
        slopes = tail(tile.slopes, i * stride)
        for at in range(tile.starts[tile.rows[i]], tile.starts[tile.rows[i] + 1]):
            value, place = values[at] * values[at] if tile.is_squared else values[at], columns[at] * stride
            for k in range(0, stride, WIDTH):
                store(sums, place + k, fused(load(slopes, k), value, load(sums, place + k)))
    if tile.has_intercept:
        add_up_rows(tail(sums, tile.n_columns * stride), tile.slopes, tile.count, stride)
    return 0


@inlined
def recall(tile: Tile, kept: Any, local: Any) -> None:
    """From an array of (all rows, channels) to one of (current rows, stride)."""
    rows, n_channels, stride = tile.rows, tile.n_channels, tile.stride
    for i in range(tile.count):
        if stride == 1:
            local[i] = kept[rows[i]]
        else:
            for k in range(0, n_channels, WIDTH):
                store(local, i * stride + k, load_first(kept, rows[i] * n_channels + k, n_channels - k))


@inlined
def keep(tile: Tile, kept: Any, local: Any) -> None:
    """The inverse of `recall`."""
    rows, n_channels, stride = tile.rows, tile.n_channels, tile.stride
    for i in range(tile.count):
        if stride == 1:
            kept[rows[i]] = local[i]
        else:
            for k in range(0, n_channels, WIDTH):
                store_where(
                    kept, rows[i] * n_channels + k, load(local, i * stride + k), bits(first_lanes(n_channels - k))
                )
