"""Finds every estimator that briskit exports as its own, and makes small instances and tables to try them on."""

import inspect
import pkgutil
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
from sklearn.base import BaseEstimator, is_classifier, is_clusterer, is_regressor
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

import briskit
from briskit import tree
from briskit._learner import NumericLearner
from briskit._members.composite import Composite
from briskit._transformer import Transformer

MACHINERY = {"cli", "io", "workflows"}  # their public names are exported from the top


def _own_names():
    """Each name of ours, with the public module that exports it. Mirrored modules have no file, so none is met."""
    packages = [found.name for found in pkgutil.iter_modules(briskit.__path__)]
    packages += ["feature_extraction.text"] * ("feature_extraction" in packages)
    public = [import_module(f"briskit.{name}") for name in packages if name[0] != "_" and name not in MACHINERY]
    return {
        name: module
        for module in (briskit, *public)
        for name in module.__all__
        if getattr(getattr(module, name), "__module__", "").startswith("briskit.")
    }


def _tree_for(cls, **parameters):
    kind = tree.DecisionTreeRegressor if cls.__name__.endswith("Regressor") else tree.DecisionTreeClassifier
    return kind(random_state=0, **parameters)


# What an argument without a default is given, by its name or by the class's and its own: a function of the class.
REQUIRED = {
    "estimator": _tree_for,
    **dict.fromkeys(("param_grid", "param_distributions"), lambda cls: {"max_depth": [6, 8]}),
    "estimators": lambda cls: [("deep", _tree_for(cls, max_depth=8)), ("shallow", _tree_for(cls, max_depth=4))],
}


def blank(cls, **parameters):
    """An instance with its defaults, these `parameters`, and something for each argument that is required."""
    for name, parameter in inspect.signature(cls).parameters.items():
        if parameter.default is parameter.empty and name not in parameters:
            parameters[name] = (REQUIRED.get(f"{cls.__name__}.{name}") or REQUIRED[name])(cls)
    return cls(**parameters)


MODULE_OF_NAME = _own_names()
OWN = {name: getattr(module, name) for name, module in MODULE_OF_NAME.items()}
CLASSES = [value for value in OWN.values() if isinstance(value, type) and issubclass(value, BaseEstimator)]
COMPOSITES = [cls for cls in CLASSES if issubclass(cls, Composite)]
TRANSFORMERS = [cls for cls in CLASSES if issubclass(cls, Transformer)]  # held to the contracts in test_transformers
TRANSFORMERS = [cls for cls in TRANSFORMERS if cls not in COMPOSITES]  # whose `transform` is one of their answers
CLUSTERERS = [cls for cls in CLASSES if is_clusterer(blank(cls))]  # and those in test_clusterers
ESTIMATORS = [cls for cls in CLASSES if is_classifier(blank(cls)) or is_regressor(blank(cls))]
ESTIMATORS = [cls for cls in ESTIMATORS if not issubclass(cls, SelectorMixin)]  # RFE is tried as a transformer

# A workflow fits many models in one `fit`, so it gets smaller tables and skips checks that repeat a fit many times.
WORKFLOWS = [cls for cls in ESTIMATORS if cls.__module__.startswith("briskit.workflows")]
LEARNERS = [cls for cls in ESTIMATORS if cls not in WORKFLOWS]
NUMERIC = [cls for cls in ESTIMATORS if issubclass(cls, NumericLearner)]  # by default, no categories and no gaps
TREES = [cls for cls in LEARNERS if cls.__module__.startswith(("briskit.tree", "briskit.ensemble"))]
TREES = [cls for cls in TREES if cls not in COMPOSITES]
WEIGHTED = [cls for cls in ESTIMATORS if has_fit_parameter(cls, "sample_weight")]

QUICK = {"effort": "quick", "random_state": 0}
QUICK_TREES = {"n_estimators": 6, "max_iter": 6, "learning_rate": 1.0, "cv": 2}
_QUICK_NETWORK = {"hidden_layer_sizes": 16, "learning_rate_init": 0.03, "max_iter": 100}
QUICK_BY_NAME = {
    "ElasticNet": {"alpha": 0.01},
    "Lasso": {"alpha": 0.01},
    "ElasticNetCV": {"alphas": 8, "eps": 0.02},
    "LassoCV": {"alphas": 8, "eps": 0.02},
    # Two fits agree only to within `tol`, and memory is measured with the cache in it.
    "SVC": {"tol": 1e-9, "cache_size": 10},
    "SVR": {"tol": 1e-9, "cache_size": 10},
    # So that each keeps some columns of noise.
    "GenericUnivariateSelect": {"param": 50},
    "SelectKBest": {"k": 2},
    "RFECV": {"cv": 2, "step": 0.5},
    "SequentialFeatureSelector": {"cv": 2, "n_features_to_select": 1},
    **{name: {"alpha": 1.0} for name in ("SelectFpr", "SelectFdr", "SelectFwe")},
    "GridSearchCV": {"cv": 2},
    "RandomizedSearchCV": {"cv": 2, "n_iter": 2},
    "MLPClassifier": _QUICK_NETWORK,
    "MLPRegressor": _QUICK_NETWORK,
    "RadiusNeighborsClassifier": {"radius": 2.5, "weights": "distance", "outlier_label": "most_frequent"},
    "RadiusNeighborsRegressor": {"radius": 2.5, "weights": "distance"},
}
# The checks of scikit-learn that a clusterer fails if it draws rows to start from.
RANDOM_START = {
    f"check_sample_weight_equivalence_on_{kind}_data": "Other rows are drawn from a shuffled table with repeated rows."
    for kind in ("dense", "sparse")
}
METHODS = ("predict", "predict_proba", "decision_function", "transform")


def each(classes):
    return pytest.mark.parametrize("cls", classes, ids=lambda cls: cls.__name__)


def namesake(cls):
    module = MODULE_OF_NAME[cls.__name__].__name__.replace("briskit", "sklearn")
    return find_spec(module) and getattr(import_module(module), cls.__name__, None)


def quick(cls, **parameters):
    """A seeded instance that fits fast, with those of `parameters` that the class takes."""
    known = blank(cls).get_params(deep=False)
    is_of_trees = cls.__module__.split(".")[1] in ("tree", "ensemble")
    chosen = QUICK | (QUICK_TREES if is_of_trees else QUICK_BY_NAME.get(cls.__name__, {})) | parameters
    return blank(cls, **{name: value for name, value in chosen.items() if name in known})


def target_for(cls, signal):
    return np.digitize(signal, np.quantile(signal, [1 / 3, 2 / 3])) if is_classifier(blank(cls)) else signal


def numbers(cls, rows=120):
    draw = np.random.default_rng(0)
    X = draw.normal(size=(rows, 6))
    y = target_for(cls, X[:, 0] - X[:, 1] * X[:, 2] + draw.normal(0, 0.3, rows))
    return (as_counts(X) if get_tags(blank(cls)).input_tags.positive_only else X), y


def as_counts(values):
    return (values + 1.5).round().clip(0)


def mixed(cls, rows=150):
    """Columns as lists with None for a gap, in which the town matters most, and not in alphabetical order.

    A learner of numbers gets no gaps, and the town's effect in place of its name.
    """
    draw = np.random.default_rng(0)
    town = draw.integers(4, size=rows)
    size, rooms = draw.normal(size=rows), draw.integers(1, 6, rows)
    columns = {
        "size": size.tolist(),
        "town": np.array(["Ayr", "Bath", "Cork", "Derry"])[town].tolist(),
        "rooms": rooms.tolist(),
        "lift": (draw.random(rows) < 0.5).tolist(),
    }
    effect = np.array([6, 0, 9, 3])[town]
    if cls in NUMERIC:
        columns["town"] = effect.tolist()
        if get_tags(blank(cls)).input_tags.positive_only:
            columns["size"] = as_counts(size).tolist()
    else:
        for name in ("size", "town", "rooms"):
            for row in draw.choice(rows, 8):
                columns[name][row] = None
    return columns, target_for(cls, effect + 0.5 * size + 0.1 * rooms)


def weighing(cls, weights):
    """As keywords for `fit`, if it takes any."""
    return {"sample_weight": weights} if cls in WEIGHTED else {}


def answers(model, X):
    return {method: np.asarray(getattr(model, method)(X)) for method in METHODS if hasattr(model, method)}


def assert_same(actual, expected):
    """The same bits from the same methods."""
    assert expected
    assert actual.keys() == expected.keys()
    for method, values in expected.items():
        np.testing.assert_array_equal(actual[method], values, err_msg=method, strict=True)
