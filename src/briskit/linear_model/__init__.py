"""Models that predict from a weighted sum of the columns."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.linear_model._gradient_descent import GradientDescentClassifier as GradientDescentClassifier
    from briskit.linear_model._gradient_descent import GradientDescentRegressor as GradientDescentRegressor
    from briskit.linear_model._lasso import ElasticNet as ElasticNet
    from briskit.linear_model._lasso import Lasso as Lasso
    from briskit.linear_model._lasso_cv import ElasticNetCV as ElasticNetCV
    from briskit.linear_model._lasso_cv import LassoCV as LassoCV
    from briskit.linear_model._lasso_paths import enet_path as enet_path
    from briskit.linear_model._lasso_paths import lasso_path as lasso_path
    from briskit.linear_model._least_squares import LinearRegression as LinearRegression
    from briskit.linear_model._logistic import LogisticRegression as LogisticRegression
    from briskit.linear_model._ridge import Ridge as Ridge
    from briskit.linear_model._ridge_cv import RidgeCV as RidgeCV
    from briskit.linear_model._sgd import SGDClassifier as SGDClassifier
    from briskit.linear_model._sgd import SGDRegressor as SGDRegressor

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "ElasticNet": "._lasso",
        "ElasticNetCV": "._lasso_cv",
        "Lasso": "._lasso",
        "LassoCV": "._lasso_cv",
        "GradientDescentClassifier": "._gradient_descent",
        "GradientDescentRegressor": "._gradient_descent",
        "LogisticRegression": "._logistic",
        "SGDClassifier": "._sgd",
        "SGDRegressor": "._sgd",
        "LinearRegression": "._least_squares",
        "Ridge": "._ridge",
        "RidgeCV": "._ridge_cv",
        "enet_path": "._lasso_paths",
        "lasso_path": "._lasso_paths",
    },
)
