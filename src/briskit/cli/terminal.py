"""The terminal: results to standard output, all else to standard error, and users' text always as plain text."""

import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from briskit._errors import InputError
from briskit._runtime import on_first_compile, progress_to, threads

_BAD_INPUT = 2
_CLOSED_PIPE = 141  # as a shell reports it
_UNLIMITED_WIDTH = 1000
# Control characters, and those that reorder or break a line.
_ACTS_ON_TERMINAL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str, spare: str = "") -> str:
    """The text with each character that a terminal would act on spelled out, apart from those in `spare`."""
    return _ACTS_ON_TERMINAL.sub(lambda found: found[0] if found[0] in spare else f"\\u{ord(found[0]):04x}", text)


class _PlainConsole(Console):
    def __init__(self, stderr: bool = False) -> None:
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False)
        if not self.is_terminal:
            self.width = _UNLIMITED_WIDTH

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def tell(message: str) -> None:
    """One line on standard error."""
    print(inert(message), file=sys.stderr, flush=True)


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def print_result(result: Any, as_json: bool, show: Callable[[Console, Any], None]) -> None:
    """`result` is a dict or a dataclass."""
    if as_json:
        print_json(result if isinstance(result, dict) else asdict(result))
        return
    console = _PlainConsole()
    with console.capture() as captured:
        show(console, result)
    print(*map(str.rstrip, captured.get().splitlines()), sep="\n")  # without the padding of tables


class StandardOutput:
    """Takes UTF-8 bytes. A pipe or file gets them as they are; a terminal gets no control characters."""

    def write(self, content: bytes) -> None:
        if sys.stdout.isatty():
            sys.stdout.write(inert(content.decode(), spare="\n"))
            return
        rest = memoryview(content)
        while rest:  # an unbuffered stream may take only a part, and reports the fault at the next write
            rest = rest[sys.stdout.buffer.write(rest) :]


@contextmanager
def running(n_threads: int | None = None) -> Iterator[None]:
    """Around a command: caps its threads, and turns each fault of the user's into one message and an exit status."""
    if n_threads:
        os.environ.setdefault("POLARS_MAX_THREADS", str(n_threads))  # read when Polars is imported
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    to_announce = ["Compiling for this machine. That is done once; later runs start faster."]
    on_first_compile(lambda: tell(to_announce.pop()) if to_announce else None)
    try:
        with warnings.catch_warnings(), ExitStack() as stack:
            warnings.showwarning = lambda message, *_, **__: tell(f"Note: {message}")
            if n_threads:
                stack.enter_context(threads(n_threads))
            yield
            sys.stdout.flush()
    except BrokenPipeError:
        _discard_output()
        sys.exit(_CLOSED_PIPE)
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        _discard_output()
        _fail(f"{error.filename or 'The output'} cannot be used: {error.strerror or error}.")
    except MemoryError:
        _fail("There is not enough memory for this table. Use fewer rows or columns.")
    finally:
        to_announce.clear()  # the listener outlives the command


def _discard_output() -> None:
    """Or Python would try again to flush it on the way out, and complain."""
    sys.stdout = open(os.devnull, "w")  # noqa: SIM115


def _fail(message: str) -> None:
    tell(f"Error: {message}")
    sys.exit(_BAD_INPUT)


@contextmanager
def showing_progress() -> Iterator[None]:
    """A bar on a terminal. In a log, a line for each stage of known length."""
    console = _PlainConsole(stderr=True)
    if not console.is_interactive:
        seen = set()

        def log(label: str, done: int, total: int) -> None:
            if total and label not in seen:
                seen.add(label)
                tell(label)

        with progress_to(log):
            yield
        return

    columns = TextColumn("{task.description}", markup=False), BarColumn(20), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)

        def draw(label: str, done: int, total: int) -> None:
            bar.update(
                task,
                description=f"{label}: {done:,}" if done and not total else label,
                completed=done,
                total=total or None,
            )

        with progress_to(draw):
            yield
