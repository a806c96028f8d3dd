"""The estimators that a model file may hold, and how each is taken apart and put together."""

from importlib import import_module
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from briskit.io.model_file import _column_transformer

# A file names a class by its key here, so a key never changes. Nothing else is ever imported or built.
MODULE_OF_CLASS = {
    "AutoClassifier": "briskit",
    "AutoClusterer": "briskit",
    "AutoRegressor": "briskit",
    "CountVectorizer": "briskit.feature_extraction.text",
    "TfidfTransformer": "briskit.feature_extraction.text",
    "TfidfVectorizer": "briskit.feature_extraction.text",
    "DictVectorizer": "briskit.feature_extraction",
    "C45Classifier": "briskit.tree",
    "ID3Classifier": "briskit.tree",
    "DecisionTreeClassifier": "briskit.tree",
    "DecisionTreeRegressor": "briskit.tree",
    "ExtraTreeClassifier": "briskit.tree",
    "ExtraTreeRegressor": "briskit.tree",
    "AdaBoostClassifier": "briskit.ensemble",
    "AdaBoostRegressor": "briskit.ensemble",
    "BaggingClassifier": "briskit.ensemble",
    "BaggingRegressor": "briskit.ensemble",
    "StackingClassifier": "briskit.ensemble",
    "StackingRegressor": "briskit.ensemble",
    "VotingClassifier": "briskit.ensemble",
    "VotingRegressor": "briskit.ensemble",
    "OneVsOneClassifier": "briskit.multiclass",
    "OneVsRestClassifier": "briskit.multiclass",
    "OutputCodeClassifier": "briskit.multiclass",
    "ExtraTreesClassifier": "briskit.ensemble",
    "ExtraTreesRegressor": "briskit.ensemble",
    "GradientBoostingClassifier": "briskit.ensemble",
    "GradientBoostingRegressor": "briskit.ensemble",
    "HistGradientBoostingClassifier": "briskit.ensemble",
    "HistGradientBoostingRegressor": "briskit.ensemble",
    "RandomForestClassifier": "briskit.ensemble",
    "RandomForestRegressor": "briskit.ensemble",
    "ElasticNet": "briskit.linear_model",
    "ElasticNetCV": "briskit.linear_model",
    "Lasso": "briskit.linear_model",
    "LassoCV": "briskit.linear_model",
    "BernoulliNB": "briskit.naive_bayes",
    "CategoricalNB": "briskit.naive_bayes",
    "GaussianNB": "briskit.naive_bayes",
    "MixedNB": "briskit.naive_bayes",
    "MultinomialNB": "briskit.naive_bayes",
    "KNeighborsClassifier": "briskit.neighbors",
    "KNeighborsRegressor": "briskit.neighbors",
    "NearestNeighbors": "briskit.neighbors",
    "RadiusNeighborsClassifier": "briskit.neighbors",
    "RadiusNeighborsRegressor": "briskit.neighbors",
    "GradientDescentClassifier": "briskit.linear_model",
    "GradientDescentRegressor": "briskit.linear_model",
    "LogisticRegression": "briskit.linear_model",
    "SGDClassifier": "briskit.linear_model",
    "SGDRegressor": "briskit.linear_model",
    "LinearSVC": "briskit.svm",
    "LinearSVR": "briskit.svm",
    "MLPClassifier": "briskit.neural_network",
    "MLPRegressor": "briskit.neural_network",
    "AgglomerativeClustering": "briskit.cluster",
    "DBSCAN": "briskit.cluster",
    "GRNNRegressor": "briskit.neural_network",
    "PNNClassifier": "briskit.neural_network",
    "SVC": "briskit.svm",
    "SVR": "briskit.svm",
    "BinMeanSmoother": "briskit.preprocessing",
    "GroupAggregator": "briskit.preprocessing",
    "KBinsDiscretizer": "briskit.preprocessing",
    "MinMaxScaler": "briskit.preprocessing",
    "OneHotEncoder": "briskit.preprocessing",
    "OrdinalEncoder": "briskit.preprocessing",
    "OutlierClipper": "briskit.preprocessing",
    "PolynomialFeatures": "briskit.preprocessing",
    "RatioFeatures": "briskit.preprocessing",
    "RobustScaler": "briskit.preprocessing",
    "StandardScaler": "briskit.preprocessing",
    "TableEncoder": "briskit.preprocessing",
    "TargetEncoder": "briskit.preprocessing",
    "LinearRegression": "briskit.linear_model",
    "Ridge": "briskit.linear_model",
    "RidgeCV": "briskit.linear_model",
    "PCA": "briskit.decomposition",
    "LinearDiscriminantAnalysis": "briskit.discriminant_analysis",
    "CorrelationFilter": "briskit.feature_selection",
    "GenericUnivariateSelect": "briskit.feature_selection",
    "MissingThreshold": "briskit.feature_selection",
    "SelectFdr": "briskit.feature_selection",
    "SelectFpr": "briskit.feature_selection",
    "SelectFwe": "briskit.feature_selection",
    "SelectKBest": "briskit.feature_selection",
    "SelectPercentile": "briskit.feature_selection",
    "RFE": "briskit.feature_selection",
    "RFECV": "briskit.feature_selection",
    "SelectFromModel": "briskit.feature_selection",
    "SequentialFeatureSelector": "briskit.feature_selection",
    "ResampledClassifier": "briskit.resampling",
    "VarianceThreshold": "briskit.feature_selection",
    "KNNImputer": "briskit.impute",
    "BisectingKMeans": "briskit.cluster",
    "Canopy": "briskit.cluster",
    "ISODATA": "briskit.cluster",
    "KernelKMeans": "briskit.cluster",
    "KMeans": "briskit.cluster",
    "MiniBatchKMeans": "briskit.cluster",
    "MissingIndicator": "briskit.impute",
    "SimpleImputer": "briskit.impute",
    "GridSearchCV": "briskit.model_selection",
    "RandomizedSearchCV": "briskit.model_selection",
    "ColumnTransformer": "sklearn.compose",
    "FeatureUnion": "sklearn.pipeline",
    "FunctionTransformer": "sklearn.preprocessing",  # without a function: what "passthrough" becomes in a fit
    "Pipeline": "sklearn.pipeline",
}
# The functions that a parameter may be, by name in the same way.
MODULE_OF_FUNCTION = dict.fromkeys(
    (
        *("chi2", "f_classif", "f_regression", "mutual_info_classif", "mutual_info_regression"),
        *("pearson_scores", "r_regression", "spearman_scores"),
    ),
    "briskit.feature_selection",
)
_SEEN_IN_FIT = ("n_features_in_", "feature_names_in_")


class Parts(NamedTuple):
    class_name: str
    parameters: dict[str, Any]
    output: str | None  # what `set_output` chose
    state: dict[str, Any] | None  # None if unfitted, or if all that was learned is in the members


def is_listed(cls: type) -> bool:
    """Only the very class counts: a subclass or a namesake has behaviour that the file would lose."""
    return cls.__name__ in MODULE_OF_CLASS and _listed_class(cls.__name__) is cls


def listed_function(name: str) -> Any:
    return getattr(import_module(MODULE_OF_FUNCTION[name]), name) if name in MODULE_OF_FUNCTION else None


def take_apart(estimator: BaseEstimator) -> Parts:
    name = type(estimator).__name__
    parameters = estimator.get_params(deep=False)
    state = None
    match name:
        case "Pipeline":
            del parameters["memory"]  # a cache on this machine
        case "FeatureUnion":
            pass
        case "FunctionTransformer":
            state = {key: getattr(estimator, key) for key in _SEEN_IN_FIT if hasattr(estimator, key)}
        case "ColumnTransformer":
            if _is_fitted(estimator):
                parameters["transformers"], state = _column_transformer.take_apart(estimator)
        case _:
            parameters = estimator._parameters_to_save()
            if _is_fitted(estimator):
                state = estimator._fitted_state()
    # scikit-learn has a public setter for this, but no getter.
    output = getattr(estimator, "_sklearn_output_config", {}).get("transform")
    return Parts(name, parameters, output, state)


def put_together(parts: Parts) -> BaseEstimator:
    if parts.class_name not in MODULE_OF_CLASS:
        raise ValueError(f"the class {parts.class_name} is unknown")
    estimator = _listed_class(parts.class_name)(**parts.parameters)
    match parts.class_name, parts.state:
        case "Pipeline", _ if estimator.memory is not None:
            raise ValueError("a pipeline names a cache")  # its next fit would unpickle what it found there
        case _, None:
            pass
        case "FunctionTransformer", dict(state):
            vars(estimator).update({key: state[key] for key in _SEEN_IN_FIT if key in state})
        case "ColumnTransformer", dict(state):
            _column_transformer.restore(estimator, state)
        case _, state:
            estimator._restore(state)
    if parts.output not in (None, "default", "pandas", "polars"):  # `set_output` leaves this check to `transform`
        raise ValueError("the kind of output is unknown")
    if parts.output is not None:
        estimator.set_output(transform=parts.output)
    return estimator


def _listed_class(name: str) -> Any:
    return getattr(import_module(MODULE_OF_CLASS[name]), name)


def _is_fitted(estimator: BaseEstimator) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True
