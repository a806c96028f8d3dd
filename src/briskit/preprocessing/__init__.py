"""Scaling, encoding and new columns."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.preprocessing._bins import BinMeanSmoother as BinMeanSmoother
    from briskit.preprocessing._bins import KBinsDiscretizer as KBinsDiscretizer
    from briskit.preprocessing._groups import GroupAggregator as GroupAggregator
    from briskit.preprocessing._one_hot import OneHotEncoder as OneHotEncoder
    from briskit.preprocessing._ordinal import OrdinalEncoder as OrdinalEncoder
    from briskit.preprocessing._outliers import OutlierClipper as OutlierClipper
    from briskit.preprocessing._polynomial import PolynomialFeatures as PolynomialFeatures
    from briskit.preprocessing._ratios import RatioFeatures as RatioFeatures
    from briskit.preprocessing._scalers import MinMaxScaler as MinMaxScaler
    from briskit.preprocessing._scalers import RobustScaler as RobustScaler
    from briskit.preprocessing._scalers import StandardScaler as StandardScaler
    from briskit.preprocessing._table_encoder import TableEncoder as TableEncoder
    from briskit.preprocessing._target import TargetEncoder as TargetEncoder

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "BinMeanSmoother": "._bins",
        "GroupAggregator": "._groups",
        "KBinsDiscretizer": "._bins",
        "MinMaxScaler": "._scalers",
        "OneHotEncoder": "._one_hot",
        "OrdinalEncoder": "._ordinal",
        "OutlierClipper": "._outliers",
        "PolynomialFeatures": "._polynomial",
        "RatioFeatures": "._ratios",
        "RobustScaler": "._scalers",
        "StandardScaler": "._scalers",
        "TableEncoder": "._table_encoder",
        "TargetEncoder": "._target",
    },
)
