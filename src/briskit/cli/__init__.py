"""The `briskit` command. It parses arguments and prints; the work is in `briskit.workflows`."""

import sys
from collections.abc import Sequence

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit: with 0, with 2 after a fault in the input, or with 130 after Ctrl-C."""
    try:
        from briskit.cli.commands import app

        app(arguments, prog_name="briskit")
    except KeyboardInterrupt:
        sys.exit(130)
