"""Features from records; `text` makes them from documents."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.feature_extraction._dicts import DictVectorizer as DictVectorizer

__getattr__, __dir__ = mirror(__name__, own={"DictVectorizer": "._dicts"})
