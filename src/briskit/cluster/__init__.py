"""Finding groups of like rows."""

from briskit._mirror import mirror

__getattr__, __dir__ = mirror(
    __name__,
    own={},
)
