"""Principal components, and whether a table suits them."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.decomposition._pca import PCA as PCA
    from briskit.decomposition._suitability import bartlett_sphericity as bartlett_sphericity
    from briskit.decomposition._suitability import kmo as kmo

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "PCA": "._pca",
        "bartlett_sphericity": "._suitability",
        "kmo": "._suitability",
    },
)
