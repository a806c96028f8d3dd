"""The error that briskit raises for a fault in what the user gave."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A fault in the user's data, file or options. Its message names the cause and the way out."""


def nearest_names(name: str, names: Iterable[str]) -> list[str]:
    """Up to three of `names` that look like `name`, whatever their letter case."""
    folded = {other.casefold(): other for other in names}
    return [folded[match] for match in get_close_matches(name.casefold(), folded, n=3, cutoff=0.5)]
