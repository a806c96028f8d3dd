"""Ensembles."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.ensemble._adaboost import AdaBoostClassifier as AdaBoostClassifier
    from briskit.ensemble._adaboost import AdaBoostRegressor as AdaBoostRegressor
    from briskit.ensemble._bagging import BaggingClassifier as BaggingClassifier
    from briskit.ensemble._bagging import BaggingRegressor as BaggingRegressor
    from briskit.ensemble._binned_boosting import HistGradientBoostingClassifier as HistGradientBoostingClassifier
    from briskit.ensemble._binned_boosting import HistGradientBoostingRegressor as HistGradientBoostingRegressor
    from briskit.ensemble._exact_boosting import GradientBoostingClassifier as GradientBoostingClassifier
    from briskit.ensemble._exact_boosting import GradientBoostingRegressor as GradientBoostingRegressor
    from briskit.ensemble._forest import ExtraTreesClassifier as ExtraTreesClassifier
    from briskit.ensemble._forest import ExtraTreesRegressor as ExtraTreesRegressor
    from briskit.ensemble._forest import RandomForestClassifier as RandomForestClassifier
    from briskit.ensemble._forest import RandomForestRegressor as RandomForestRegressor
    from briskit.ensemble._stacking import StackingClassifier as StackingClassifier
    from briskit.ensemble._stacking import StackingRegressor as StackingRegressor
    from briskit.ensemble._voting import VotingClassifier as VotingClassifier
    from briskit.ensemble._voting import VotingRegressor as VotingRegressor

_FAMILIES = {
    "RandomForest": "._forest",
    "ExtraTrees": "._forest",
    "HistGradientBoosting": "._binned_boosting",
    "GradientBoosting": "._exact_boosting",
    "AdaBoost": "._adaboost",
    "Bagging": "._bagging",
    "Stacking": "._stacking",
    "Voting": "._voting",
}

__getattr__, __dir__ = mirror(
    __name__,
    own={family + task: module for family, module in _FAMILIES.items() for task in ("Classifier", "Regressor")},
)
