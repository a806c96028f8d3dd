"""Decision trees."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.tree._cart import DecisionTreeClassifier as DecisionTreeClassifier
    from briskit.tree._cart import DecisionTreeRegressor as DecisionTreeRegressor
    from briskit.tree._cart import ExtraTreeClassifier as ExtraTreeClassifier
    from briskit.tree._cart import ExtraTreeRegressor as ExtraTreeRegressor
    from briskit.tree._graphviz import export_graphviz as export_graphviz
    from briskit.tree._multiway import C45Classifier as C45Classifier
    from briskit.tree._multiway import ID3Classifier as ID3Classifier
    from briskit.tree._plot import plot_tree as plot_tree
    from briskit.tree._rules import export_rules as export_rules
    from briskit.tree._split_scores import split_scores as split_scores
    from briskit.tree._text import export_text as export_text

_CART = ("DecisionTreeClassifier", "DecisionTreeRegressor", "ExtraTreeClassifier", "ExtraTreeRegressor")

__getattr__, __dir__ = mirror(
    __name__,
    own={
        **dict.fromkeys(_CART, "._cart"),
        **dict.fromkeys(("C45Classifier", "ID3Classifier"), "._multiway"),
        "export_graphviz": "._graphviz",
        "export_rules": "._rules",
        "export_text": "._text",
        "plot_tree": "._plot",
        "split_scores": "._split_scores",
    },
)
