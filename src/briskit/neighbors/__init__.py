"""Finding the nearest rows, and predicting from them."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.neighbors._graphs import kneighbors_graph as kneighbors_graph
    from briskit.neighbors._graphs import radius_neighbors_graph as radius_neighbors_graph
    from briskit.neighbors._kd_tree import KDTree as KDTree
    from briskit.neighbors._nearest import KNeighborsClassifier as KNeighborsClassifier
    from briskit.neighbors._nearest import KNeighborsRegressor as KNeighborsRegressor
    from briskit.neighbors._radius import RadiusNeighborsClassifier as RadiusNeighborsClassifier
    from briskit.neighbors._radius import RadiusNeighborsRegressor as RadiusNeighborsRegressor
    from briskit.neighbors._search import NearestNeighbors as NearestNeighbors

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "KDTree": "._kd_tree",
        "KNeighborsClassifier": "._nearest",
        "KNeighborsRegressor": "._nearest",
        "NearestNeighbors": "._search",
        "RadiusNeighborsClassifier": "._radius",
        "RadiusNeighborsRegressor": "._radius",
        "kneighbors_graph": "._graphs",
        "radius_neighbors_graph": "._graphs",
    },
)
