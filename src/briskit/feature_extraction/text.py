"""Features from documents."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.feature_extraction._counts import CountVectorizer as CountVectorizer
    from briskit.feature_extraction._tfidf import TfidfTransformer as TfidfTransformer
    from briskit.feature_extraction._tfidf import TfidfVectorizer as TfidfVectorizer

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "CountVectorizer": "briskit.feature_extraction._counts",
        "TfidfTransformer": "briskit.feature_extraction._tfidf",
        "TfidfVectorizer": "briskit.feature_extraction._tfidf",
    },
)
