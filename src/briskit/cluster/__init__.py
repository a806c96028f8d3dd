"""Finding groups of like rows."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.cluster._agglomerative import AgglomerativeClustering as AgglomerativeClustering
    from briskit.cluster._bisecting import BisectingKMeans as BisectingKMeans
    from briskit.cluster._canopy import Canopy as Canopy
    from briskit.cluster._choosing import ChoiceOfK as ChoiceOfK
    from briskit.cluster._choosing import choose_k as choose_k
    from briskit.cluster._dbscan import DBSCAN as DBSCAN
    from briskit.cluster._dbscan import dbscan as dbscan
    from briskit.cluster._eps import k_distances as k_distances
    from briskit.cluster._eps import suggest_eps as suggest_eps
    from briskit.cluster._isodata import ISODATA as ISODATA
    from briskit.cluster._kernel_kmeans import KernelKMeans as KernelKMeans
    from briskit.cluster._kmeans import KMeans as KMeans
    from briskit.cluster._kmeans import k_means as k_means
    from briskit.cluster._kmeans import kmeans_plusplus as kmeans_plusplus
    from briskit.cluster._mini_batch import MiniBatchKMeans as MiniBatchKMeans
    from briskit.cluster._profiles import profile_clusters as profile_clusters

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "BisectingKMeans": "._bisecting",
        "Canopy": "._canopy",
        "ChoiceOfK": "._choosing",
        "choose_k": "._choosing",
        "ISODATA": "._isodata",
        "KernelKMeans": "._kernel_kmeans",
        "KMeans": "._kmeans",
        "k_means": "._kmeans",
        "kmeans_plusplus": "._kmeans",
        "MiniBatchKMeans": "._mini_batch",
        "AgglomerativeClustering": "._agglomerative",
        "DBSCAN": "._dbscan",
        "dbscan": "._dbscan",
        "k_distances": "._eps",
        "suggest_eps": "._eps",
        "profile_clusters": "._profiles",
    },
)
