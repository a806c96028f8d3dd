"""Filling and flagging gaps."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.impute._indicator import MissingIndicator as MissingIndicator
    from briskit.impute._knn import KNNImputer as KNNImputer
    from briskit.impute._simple import SimpleImputer as SimpleImputer

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "KNNImputer": "._knn",
        "MissingIndicator": "._indicator",
        "SimpleImputer": "._simple",
    },
)
