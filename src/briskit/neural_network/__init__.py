"""Neural networks."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.neural_network._perceptrons import MLPClassifier as MLPClassifier
    from briskit.neural_network._perceptrons import MLPRegressor as MLPRegressor
    from briskit.neural_network._probabilistic import GRNNRegressor as GRNNRegressor
    from briskit.neural_network._probabilistic import PNNClassifier as PNNClassifier

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "MLPClassifier": "._perceptrons",
        "MLPRegressor": "._perceptrons",
        "GRNNRegressor": "._probabilistic",
        "PNNClassifier": "._probabilistic",
    },
)
