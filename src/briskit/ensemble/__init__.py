"""Ensembles."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.ensemble._binned_boosting import HistGradientBoostingClassifier as HistGradientBoostingClassifier
    from briskit.ensemble._binned_boosting import HistGradientBoostingRegressor as HistGradientBoostingRegressor
    from briskit.ensemble._exact_boosting import GradientBoostingClassifier as GradientBoostingClassifier
    from briskit.ensemble._exact_boosting import GradientBoostingRegressor as GradientBoostingRegressor
    from briskit.ensemble._forest import ExtraTreesClassifier as ExtraTreesClassifier
    from briskit.ensemble._forest import ExtraTreesRegressor as ExtraTreesRegressor
    from briskit.ensemble._forest import RandomForestClassifier as RandomForestClassifier
    from briskit.ensemble._forest import RandomForestRegressor as RandomForestRegressor

_FAMILIES = {
    "RandomForest": "._forest",
    "ExtraTrees": "._forest",
    "HistGradientBoosting": "._binned_boosting",
    "GradientBoosting": "._exact_boosting",
}

__getattr__, __dir__ = mirror(
    __name__,
    own={family + task: module for family, module in _FAMILIES.items() for task in ("Classifier", "Regressor")},
)
