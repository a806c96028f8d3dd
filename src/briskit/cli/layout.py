"""The pieces that results are laid out with. Each takes users' text as plain text."""

from collections.abc import Container, Iterable, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from briskit.cli.terminal import inert


def print_notes(console: Console, notes: list[str]) -> None:
    if notes:
        console.print()
    for note in notes:
        print_line(console, note)


def print_heading(console: Console, text: str) -> None:
    console.print()
    print_line(console, text, "bold")


def print_line(console: Console, text: str, style: str | None = None) -> None:
    console.print(inert(text), style=style, soft_wrap=not console.is_terminal)


def print_table(
    console: Console,
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    numeric_at: Container[int] = (),
    marked: int | None = None,
) -> None:
    """The columns at `numeric_at` are aligned right, and the row at `marked` stands out."""
    table = Table(box=None, header_style="dim", pad_edge=False)
    for position, title in enumerate(header):
        is_numeric = position in numeric_at
        table.add_column(inert(title), justify="right" if is_numeric else "left", no_wrap=is_numeric, overflow="fold")
    for position, row in enumerate(rows):
        table.add_row(*map(inert, row), style="green" if position == marked else None)
    console.print(Padding.indent(table, 2))


def print_items(console: Console, items: Sequence[str], bullet: str = "- ") -> None:
    """Indented sentences, whose further lines hang under their first."""
    grid = Table.grid()
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for item in items:
        grid.add_row(f"  {bullet}", inert(item))
    if items:
        console.print(grid)
