"""Ensembles."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.ensemble._forest import ExtraTreesClassifier as ExtraTreesClassifier
    from briskit.ensemble._forest import ExtraTreesRegressor as ExtraTreesRegressor
    from briskit.ensemble._forest import RandomForestClassifier as RandomForestClassifier
    from briskit.ensemble._forest import RandomForestRegressor as RandomForestRegressor

_FORESTS = ("RandomForestClassifier", "RandomForestRegressor", "ExtraTreesClassifier", "ExtraTreesRegressor")

__getattr__, __dir__ = mirror(__name__, own=dict.fromkeys(_FORESTS, "._forest"))
