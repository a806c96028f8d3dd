"""How long work tells whoever is listening that it is under way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from briskit._runtime.stopping import heed_stop

Sink = Callable[[str, int, int], None]

_sink: ContextVar[Sink | None] = ContextVar("progress_sink", default=None)
_compile_listeners: list[Callable[[], object]] = []


@contextmanager
def progress_to(sink: Sink) -> Iterator[None]:
    """Send `(label, done, total)` to `sink`, on the calling thread, for the work inside the block."""
    token = _sink.set(sink)
    try:
        yield
    finally:
        _sink.reset(token)


def report_progress(label: str, done: int, total: int) -> None:
    heed_stop()
    if sink := _sink.get():
        sink(label, done, total)


def on_first_compile(callback: Callable[[], object]) -> None:
    """Run `callback` once, when a kernel next has to be compiled because the cache lacks it."""
    _compile_listeners.append(callback)


def announce_compile() -> None:
    while _compile_listeners:
        _compile_listeners.pop()()
