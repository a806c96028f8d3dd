"""Choosing which columns to keep."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.feature_selection._elimination import RFE as RFE
    from briskit.feature_selection._elimination_cv import RFECV as RFECV
    from briskit.feature_selection._from_model import SelectFromModel as SelectFromModel
    from briskit.feature_selection._information import mutual_info_classif as mutual_info_classif
    from briskit.feature_selection._information import mutual_info_regression as mutual_info_regression
    from briskit.feature_selection._scores import chi2 as chi2
    from briskit.feature_selection._scores import f_classif as f_classif
    from briskit.feature_selection._scores import f_regression as f_regression
    from briskit.feature_selection._scores import pearson_scores as pearson_scores
    from briskit.feature_selection._scores import r_regression as r_regression
    from briskit.feature_selection._scores import spearman_scores as spearman_scores
    from briskit.feature_selection._sequential import SequentialFeatureSelector as SequentialFeatureSelector
    from briskit.feature_selection._univariate import GenericUnivariateSelect as GenericUnivariateSelect
    from briskit.feature_selection._univariate import SelectFdr as SelectFdr
    from briskit.feature_selection._univariate import SelectFpr as SelectFpr
    from briskit.feature_selection._univariate import SelectFwe as SelectFwe
    from briskit.feature_selection._univariate import SelectKBest as SelectKBest
    from briskit.feature_selection._univariate import SelectPercentile as SelectPercentile
    from briskit.feature_selection._unsupervised import CorrelationFilter as CorrelationFilter
    from briskit.feature_selection._unsupervised import MissingThreshold as MissingThreshold
    from briskit.feature_selection._unsupervised import VarianceThreshold as VarianceThreshold

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "RFE": "._elimination",
        "RFECV": "._elimination_cv",
        "SelectFromModel": "._from_model",
        "mutual_info_classif": "._information",
        "mutual_info_regression": "._information",
        "chi2": "._scores",
        "f_classif": "._scores",
        "f_regression": "._scores",
        "pearson_scores": "._scores",
        "r_regression": "._scores",
        "spearman_scores": "._scores",
        "SequentialFeatureSelector": "._sequential",
        "GenericUnivariateSelect": "._univariate",
        "SelectFdr": "._univariate",
        "SelectFpr": "._univariate",
        "SelectFwe": "._univariate",
        "SelectKBest": "._univariate",
        "SelectPercentile": "._univariate",
        "CorrelationFilter": "._unsupervised",
        "MissingThreshold": "._unsupervised",
        "VarianceThreshold": "._unsupervised",
    },
)
