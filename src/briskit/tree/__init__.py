"""Decision trees."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.tree._cart import DecisionTreeClassifier as DecisionTreeClassifier
    from briskit.tree._cart import DecisionTreeRegressor as DecisionTreeRegressor
    from briskit.tree._cart import ExtraTreeClassifier as ExtraTreeClassifier
    from briskit.tree._cart import ExtraTreeRegressor as ExtraTreeRegressor

_TREES = ("DecisionTreeClassifier", "DecisionTreeRegressor", "ExtraTreeClassifier", "ExtraTreeRegressor")

__getattr__, __dir__ = mirror(__name__, own=dict.fromkeys(_TREES, "._cart"))
