"""Threads that stay inside a kernel, for tasks of a few microseconds.

A hand-off through Python costs more than such a task. So a crew's helpers wait in compiled code while its leader runs
the algorithm and `share`s out each step. Every hand claims its own part of the tasks first, which keeps its data in its
own cache, and then whatever is left of the others'. The leader thus never waits for a helper that is not running, and a
busy machine only turns the crew into a single thread.

A *hand* is any struct with the fields `crew`, `number` (0 for the leader) and `lead`, which holds the routine below.
"""

import ctypes
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Event
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.pool import executor
from briskit._runtime.structs import Int64s, Struct, address_in, aligned, call, is_set, primitive

# Each hand has 128 bytes of the board: how many of its tasks are unclaimed, where they end, and their routine.
_LINE, _UNCLAIMED, _END, _ROUTINE = 16, 0, 1, 2
_SPINS_BEFORE_YIELDING = 20_000  # some ten microseconds
_YIELDS_BEFORE_SLEEPING = 2_000
_SECONDS_OF_SLEEP = 0.001

if sys.platform == "win32":
    _yield_core = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_core = ctypes.CDLL(None).sched_yield


class Crew(Struct):
    n_hands: int
    board: Int64s
    unfinished: Int64s
    dismissed: Int64s
    yield_core: int


def new_crew(n_hands: int) -> Crew:
    return Crew(
        n_hands=n_hands,
        board=aligned(n_hands * _LINE, np.int64),
        unfinished=aligned(1, np.int64),
        dismissed=aligned(1, np.int64),
        yield_core=ctypes.cast(_yield_core, ctypes.c_void_p).value,
    )


@contextmanager
def helping(helpers: Sequence[Any]) -> Iterator[None]:
    """Inside the block, each of these hands has a thread that waits for its leader's tasks."""
    is_over = Event()

    def serve_until_dismissed(hand: Any) -> None:
        try:
            while True:
                _serve(hand)
                if is_over.wait(_SECONDS_OF_SLEEP):
                    return
        finally:
            hand.crew.dismissed[0] = 1  # so that no leader waits for a task that raised

    futures = []
    try:
        for hand in helpers:
            futures.append(executor().submit(serve_until_dismissed, hand))
        yield
    finally:
        is_over.set()
        for hand in helpers:
            hand.crew.dismissed[0] = 1
        for future in futures:
            future.result()


@inlined
def share(leader: Any, task: int, n_tasks: int, is_worth_threads: bool) -> None:
    """Run the routine `task` on `(some hand, index)` for each index, and return when all are done."""
    if is_worth_threads and n_tasks > 1 and leader.crew.n_hands > 1:
        leader.crew.board[_ROUTINE] = task
        call(leader.lead, leader, n_tasks)
    else:
        for index in range(n_tasks):
            call(task, leader, index)


@routine
def lead(leader: Any, n_tasks: int) -> int:
    crew, board = leader.crew, leader.crew.board
    end = n_tasks
    _publish(crew.unfinished, 0, n_tasks)
    for number in range(crew.n_hands - 1, -1, -1):
        start = (number * n_tasks + crew.n_hands - 1) // crew.n_hands
        board[number * _LINE + _END], board[number * _LINE + _ROUTINE] = end, board[_ROUTINE]
        _publish(board, number * _LINE + _UNCLAIMED, end - start)
        end = start
    _work(leader)
    n_spins = 0
    while _read(crew.unfinished, 0) and not is_set(crew.dismissed):
        n_spins += 1
        if n_spins > _SPINS_BEFORE_YIELDING:
            _call_plain(crew.yield_core)
    return 0


@kernel
def _serve(hand: Any) -> None:
    """Until dismissed, or idle for so long that the leader must be busy in Python."""
    crew, n_spins = hand.crew, 0
    while n_spins < _SPINS_BEFORE_YIELDING + _YIELDS_BEFORE_SLEEPING and not is_set(crew.dismissed):
        n_spins += 1
        if _read(crew.board, hand.number * _LINE + _UNCLAIMED) > 0:
            _work(hand)
            n_spins = 0
        elif n_spins > _SPINS_BEFORE_YIELDING:
            _call_plain(crew.yield_core)


@inlined
def _work(hand: Any) -> None:
    """A step cannot end while a claimed task is open, so what the board says after a claim belongs to that task."""
    crew, board, n_done = hand.crew, hand.crew.board, 0
    for turn in range(crew.n_hands):
        line = (hand.number + turn) % crew.n_hands * _LINE
        while _read(board, line + _UNCLAIMED) > 0:
            n_unclaimed = _take_away(board, line + _UNCLAIMED, 1)
            if n_unclaimed > 0:
                call(board[line + _ROUTINE], hand, board[line + _END] - n_unclaimed)
                n_done += 1
    _take_away(crew.unfinished, 0, n_done)


@primitive
def _read(typing: Any, span: Any, index: Any) -> Any:
    """`span[index]`, and with it all that its writer wrote before."""
    return types.int64(span, types.int64), lambda context, builder, sig, args: builder.load_atomic(
        address_in(context, builder, span, *args), "acquire", 8
    )


@primitive
def _publish(typing: Any, span: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        builder.store_atomic(args[2], address_in(context, builder, span, *args[:2]), "release", 8)

    return types.void(span, types.int64, types.int64), emit


@primitive
def _take_away(typing: Any, span: Any, index: Any, amount: Any) -> Any:
    """`span[index] -= amount` in one step. Returns what was there."""
    return types.int64(span, types.int64, types.int64), lambda context, builder, sig, args: builder.atomic_rmw(
        "sub", address_in(context, builder, span, *args[:2]), args[2], "acq_rel"
    )


@primitive
def _call_plain(typing: Any, address: Any) -> Any:
    """Call a C function that takes no arguments."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        builder.call(builder.inttoptr(args[0], ir.FunctionType(ir.IntType(32), []).as_pointer()), [])

    return types.void(types.int64), emit
