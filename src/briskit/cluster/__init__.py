"""Finding groups of like rows."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.cluster._agglomerative import AgglomerativeClustering as AgglomerativeClustering
    from briskit.cluster._dbscan import DBSCAN as DBSCAN
    from briskit.cluster._eps import k_distances as k_distances
    from briskit.cluster._eps import suggest_eps as suggest_eps

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "AgglomerativeClustering": "._agglomerative",
        "DBSCAN": "._dbscan",
        "k_distances": "._eps",
        "suggest_eps": "._eps",
    },
)
