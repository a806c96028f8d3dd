"""Scores and distances."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.metrics._clusters import calinski_harabasz_score as calinski_harabasz_score
    from briskit.metrics._clusters import davies_bouldin_score as davies_bouldin_score
    from briskit.metrics._clusters import silhouette_samples as silhouette_samples
    from briskit.metrics._clusters import silhouette_score as silhouette_score
    from briskit.metrics._gains import cumulative_gain_curve as cumulative_gain_curve
    from briskit.metrics._gains import lift_curve as lift_curve
    from briskit.metrics._mean_error import mean_error as mean_error
    from briskit.metrics._pairwise import pairwise_distances as pairwise_distances
    from briskit.metrics._two_labels import precision_recall_curve as precision_recall_curve
    from briskit.metrics._two_labels import roc_curve as roc_curve

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "calinski_harabasz_score": "._clusters",
        "davies_bouldin_score": "._clusters",
        "silhouette_samples": "._clusters",
        "silhouette_score": "._clusters",
        "cumulative_gain_curve": "._gains",
        "lift_curve": "._gains",
        "mean_error": "._mean_error",
        "pairwise_distances": "._pairwise",
        "precision_recall_curve": "._two_labels",
        "roc_curve": "._two_labels",
    },
)
