"""Scores and distances."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.metrics._pairwise import pairwise_distances as pairwise_distances

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "pairwise_distances": "._pairwise",
    },
)
