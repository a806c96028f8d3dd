"""Models that predict from a weighted sum of the columns."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.linear_model._least_squares import LinearRegression as LinearRegression
    from briskit.linear_model._ridge import Ridge as Ridge
    from briskit.linear_model._ridge_cv import RidgeCV as RidgeCV

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "LinearRegression": "._least_squares",
        "Ridge": "._ridge",
        "RidgeCV": "._ridge_cv",
    },
)
