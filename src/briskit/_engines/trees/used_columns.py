"""Trees and tables cut down to the columns that the trees use, as the kernels that inspect a model take them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.prediction import Predictor


class Narrowed:
    """`trees` number their columns by their places in `used`."""

    def __init__(self, predictor: Predictor) -> None:
        narrowed, used = predictor.narrowed
        self.trees, self.used = narrowed.trees, used.astype(np.int32)
        self.addresses = np.array([tree.nodes.address for tree in self.trees], np.int64)
        self.n_channels = self.trees[0].n_channels
        self.n_nodes = np.array([tree.n_nodes for tree in self.trees])

    def places(self, columns: Any) -> NDArray[np.intp]:
        """Of each column among those used, or -1."""
        places = np.searchsorted(self.used, columns).clip(max=len(self.used) - 1)
        return np.where(self.used[places] == columns, places, -1)

    def block(self, X: Any, rows: slice) -> NDArray[np.float64]:
        """The used cells of some rows of a float array or a CSR matrix, dense and in C order."""
        cells = X[rows] if len(self.used) == X.shape[1] else X[rows][:, self.used]
        return np.require(cells if isinstance(cells, np.ndarray) else cells.toarray(), np.float64, ["C", "A"])
