"""Scaling, encoding and new columns."""

from briskit._mirror import mirror

__getattr__, __dir__ = mirror(__name__, own={"TableEncoder": "._table_encoder"})
