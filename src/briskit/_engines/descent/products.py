"""Products of matrices from inside a kernel, where BLAS cannot be reached and a call to it would cost too much.

Each cell of a product is one chain of multiply-adds in the order of the shared index. So its bits depend neither on
the shape of the matrices around it nor on how the work is shared out.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from briskit._engines.descent.vectors import emit_first, emit_masked_load
from briskit._runtime.jit import inlined, routine
from briskit._runtime.lanes import WIDTH, LanesType, emit_cast, emit_intrinsic, has_feature, smaller, vector_of
from briskit._runtime.structs import Floats, Routine, Struct, address_in, call, primitive, size, tail

# A block of the result stays in registers: six rows of as many vectors as there is room for.
HEIGHT = 6
_VECTORS = 4 if has_feature("avx512f") else 1
_DEPTH = 288  # of the right matrix, so that what a column of blocks reads of it stays in cache
_WORD, _LANES = ir.IntType(64), vector_of(ir.DoubleType())


class Product(Struct):
    """`out = start + left @ right`. A `pitch` is the distance between rows; only `left` may have gaps within them."""

    left: Floats
    left_pitch: int
    left_step: int
    right: Floats
    right_pitch: int
    start: Floats  # or empty, for zeros
    start_pitch: int
    out: Floats  # its rows are filled up with zeros to whole vectors
    out_pitch: int
    n_rows: int
    n_columns: int
    nothing: Floats
    run: Routine


def new_product() -> Product:
    return Product(run=_multiply)


@inlined
def set_factors(product: Product, left: Any, left_pitch: int, left_step: int, right: Any, right_pitch: int) -> None:
    product.left, product.left_pitch, product.left_step = left, left_pitch, left_step
    product.right, product.right_pitch = right, right_pitch


@inlined
def multiply(product: Product, start: Any, start_pitch: int, out: Any, out_pitch: int, shape: Any) -> None:
    """After `set_factors`. The `shape` is rows, columns, and the length of the shared index."""
    product.start, product.start_pitch, product.out, product.out_pitch = start, start_pitch, out, out_pitch
    product.n_rows, product.n_columns, depth = shape
    call(product.run, product, depth)


@routine
def _multiply(product: Product, depth: int) -> int:
    start, start_pitch, done = product.start, product.start_pitch, 0
    while done < depth:
        column, deep = 0, smaller(depth - done, _DEPTH)
        while column < product.n_columns:
            n_vectors = (product.n_columns - column + WIDTH - 1) // WIDTH
            if n_vectors > _VECTORS:  # 13 as 4, 3, 3, 3: a block of one vector is slow
                n_vectors = _VECTORS - (_VECTORS > 1 and n_vectors % _VECTORS != 0)
            width, row = smaller(n_vectors * WIDTH, product.n_columns - column), 0
            while row < product.n_rows:
                height = HEIGHT if product.n_rows - row >= HEIGHT else 1
                spans = (
                    tail(product.left, row * product.left_pitch + done * product.left_step),
                    tail(product.right, done * product.right_pitch + column),
                    tail(start, row * start_pitch + column) if size(start) else start,
                    tail(product.out, row * product.out_pitch + column),
                )
                pitches = (product.left_pitch, product.right_pitch, start_pitch, product.out_pitch, product.left_step)
                _multiply_block(spans, pitches, height, width, deep)
                row += height
            column += width
        start, start_pitch, done = product.out, product.out_pitch, done + deep
    return 0


@primitive
def _multiply_block(typing: Any, spans: Any, pitches: Any, height: Any, width: Any, depth: Any) -> Any:
    """One loop for each shape of block, written out here because Numba would take seconds over the same text."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        left, right, start, out = cgutils.unpack_tuple(builder, args[0])
        left_pitch, right_pitch, start_pitch, out_pitch, left_step = cgutils.unpack_tuple(builder, args[1])

        def cell(span: Any, row: Any, pitch: Any, column: Any, count: int = 1) -> Any:
            row, column = (_WORD(each) if isinstance(each, int) else each for each in (row, column))
            return address_in(context, builder, spans.dtype, span, builder.add(builder.mul(row, pitch), column), count)

        def emit_block(n_rows: int, n_vectors: int) -> None:
            last = emit_first(builder, builder.sub(args[3], _WORD((n_vectors - 1) * WIDTH)))

            def read(span: Any, row: Any, pitch: Any, vector: int) -> Any:
                if vector == n_vectors - 1:
                    return emit_masked_load(builder, cell(span, row, pitch, vector * WIDTH), last)
                address = cell(span, row, pitch, vector * WIDTH, WIDTH)
                return builder.load(builder.bitcast(address, _LANES.as_pointer()), align=1)

            sums = {
                (row, vector): cgutils.alloca_once_value(builder, _LANES(None))
                for row in range(n_rows)
                for vector in range(n_vectors)
            }
            with builder.if_then(builder.icmp_signed("!=", builder.extract_value(start, 1), _WORD(0))):
                for (row, vector), place in sums.items():
                    builder.store(read(start, row, start_pitch, vector), place)
            with cgutils.for_range(builder, args[4]) as loop:
                theirs = [read(right, loop.index, right_pitch, vector) for vector in range(n_vectors)]
                for row in range(n_rows):
                    mine = builder.load(cell(left, row, left_pitch, builder.mul(loop.index, left_step)))
                    mine = emit_cast(context, builder, mine, types.float64, LanesType(types.float64))
                    for vector, lanes in enumerate(theirs):
                        so_far = builder.load(sums[row, vector])
                        builder.store(
                            emit_intrinsic(builder, "fmuladd", _LANES, mine, lanes, so_far), sums[row, vector]
                        )
            for (row, vector), place in sums.items():
                address = builder.bitcast(cell(out, row, out_pitch, vector * WIDTH, WIDTH), _LANES.as_pointer())
                builder.store(builder.load(place), address, align=1)

        n_vectors = builder.udiv(builder.add(args[3], _WORD(WIDTH - 1)), _WORD(WIDTH))
        done = builder.append_basic_block()
        jump = builder.switch(builder.add(builder.mul(args[2], _WORD(WIDTH)), n_vectors), done)
        for n_rows in (1, HEIGHT):
            for count in range(1, _VECTORS + 1):
                jump.add_case(n_rows * WIDTH + count, branch := builder.append_basic_block())
                builder.position_at_end(branch)
                emit_block(n_rows, count)
                builder.branch(done)
        builder.position_at_end(done)

    return types.void(spans, pitches, types.int64, types.int64, types.int64), emit
