"""Scores and distances."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.metrics._clusters import calinski_harabasz_score as calinski_harabasz_score
    from briskit.metrics._clusters import davies_bouldin_score as davies_bouldin_score
    from briskit.metrics._clusters import silhouette_samples as silhouette_samples
    from briskit.metrics._clusters import silhouette_score as silhouette_score
    from briskit.metrics._pairwise import pairwise_distances as pairwise_distances

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "calinski_harabasz_score": "._clusters",
        "davies_bouldin_score": "._clusters",
        "silhouette_samples": "._clusters",
        "silhouette_score": "._clusters",
        "pairwise_distances": "._pairwise",
    },
)
