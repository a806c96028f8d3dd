"""Models that predict from a weighted sum of the columns."""

from briskit._mirror import mirror

__getattr__, __dir__ = mirror(__name__, own={})
