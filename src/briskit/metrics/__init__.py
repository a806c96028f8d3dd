"""Scores and distances."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.cluster._choosing import choose_k as choose_k
    from briskit.metrics._clusters import calinski_harabasz_score as calinski_harabasz_score
    from briskit.metrics._clusters import davies_bouldin_score as davies_bouldin_score
    from briskit.metrics._clusters import silhouette_samples as silhouette_samples
    from briskit.metrics._clusters import silhouette_score as silhouette_score
    from briskit.metrics._gains import cumulative_gain_curve as cumulative_gain_curve
    from briskit.metrics._gains import lift_curve as lift_curve
    from briskit.metrics._mean_error import mean_error as mean_error
    from briskit.metrics._of_labels import accuracy_score as accuracy_score
    from briskit.metrics._of_labels import balanced_accuracy_score as balanced_accuracy_score
    from briskit.metrics._of_labels import f1_score as f1_score
    from briskit.metrics._of_labels import precision_score as precision_score
    from briskit.metrics._of_labels import recall_score as recall_score
    from briskit.metrics._of_numbers import mean_absolute_error as mean_absolute_error
    from briskit.metrics._of_numbers import mean_squared_error as mean_squared_error
    from briskit.metrics._of_numbers import r2_score as r2_score
    from briskit.metrics._of_numbers import root_mean_squared_error as root_mean_squared_error
    from briskit.metrics._of_scores import average_precision_score as average_precision_score
    from briskit.metrics._of_scores import log_loss as log_loss
    from briskit.metrics._of_scores import roc_auc_score as roc_auc_score
    from briskit.metrics._pairwise import pairwise_distances as pairwise_distances
    from briskit.metrics._two_labels import precision_recall_curve as precision_recall_curve
    from briskit.metrics._two_labels import roc_curve as roc_curve

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "choose_k": "briskit.cluster._choosing",  # it fits clusterers, so it lives in their layer
        "calinski_harabasz_score": "._clusters",
        "davies_bouldin_score": "._clusters",
        "silhouette_samples": "._clusters",
        "silhouette_score": "._clusters",
        "cumulative_gain_curve": "._gains",
        "lift_curve": "._gains",
        "mean_error": "._mean_error",
        "accuracy_score": "._of_labels",
        "balanced_accuracy_score": "._of_labels",
        "f1_score": "._of_labels",
        "precision_score": "._of_labels",
        "recall_score": "._of_labels",
        "mean_absolute_error": "._of_numbers",
        "mean_squared_error": "._of_numbers",
        "r2_score": "._of_numbers",
        "root_mean_squared_error": "._of_numbers",
        "average_precision_score": "._of_scores",
        "log_loss": "._of_scores",
        "roc_auc_score": "._of_scores",
        "pairwise_distances": "._pairwise",
        "precision_recall_curve": "._two_labels",
        "roc_curve": "._two_labels",
    },
)
