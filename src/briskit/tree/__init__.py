"""Decision trees."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.tree._cart import DecisionTreeClassifier as DecisionTreeClassifier
    from briskit.tree._cart import DecisionTreeRegressor as DecisionTreeRegressor
    from briskit.tree._cart import ExtraTreeClassifier as ExtraTreeClassifier
    from briskit.tree._cart import ExtraTreeRegressor as ExtraTreeRegressor
    from briskit.tree._export import export_graphviz as export_graphviz
    from briskit.tree._export import export_text as export_text
    from briskit.tree._export import plot_tree as plot_tree

_TREES = ("DecisionTreeClassifier", "DecisionTreeRegressor", "ExtraTreeClassifier", "ExtraTreeRegressor")
_EXPORTS = ("export_graphviz", "export_text", "plot_tree")

__getattr__, __dir__ = mirror(__name__, own=dict.fromkeys(_TREES, "._cart") | dict.fromkeys(_EXPORTS, "._export"))
