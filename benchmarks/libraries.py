"""briskit and its peers: how to build each one's estimator, and what it needs for a fair run."""

import logging
import pickle
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from itertools import starmap
from math import inf
from pathlib import Path
from typing import Any, ClassVar

from joblib import cpu_count, parallel_config
from sklearn.base import is_classifier
from threadpoolctl import threadpool_limits

from benchmarks.tables import Form

THREADS = cpu_count()
FASTEST_IN_SEARCH = "fastest peer"


class UnfairRunError(Exception):
    """The library did other work, or did not do it itself, so its figures cannot be compared."""


class Library:
    """One with scikit-learn's modules, classes and parameters. A peer that spells them otherwise overrides `build`."""

    name = "scikit-learn"
    package = "sklearn"
    # What it gets in place of a form that it cannot take. Making that is not timed.
    substitutes: ClassVar[dict[Form, Form]] = {"raw": "array", "strings": "categorical"}
    most_levels: float = 255  # of a category
    thread_counts: tuple[int, ...] = (THREADS, 1)  # on short work a peer gets whichever is faster
    runs_elsewhere = False  # in a process of its own, whose memory is not seen
    warms_up_itself = False  # while its job is being made

    @property
    def is_installed(self) -> bool:
        return find_spec(self.package) is not None

    @property
    def version(self) -> str:
        return version(self.name)

    def build(self, estimator: str, parameters: dict[str, Any]) -> Any:
        module, _, name = estimator.rpartition(".")
        return getattr(import_module(f"{self.package}.{module}"), name)(**parameters)

    def build_transformer(self, estimator: str, parameters: dict[str, Any], y: Any) -> Any:
        if estimator.endswith("TableEncoder") and self.package == "sklearn":
            return import_module("tests.preprocessing.mixed_table").equivalent(y)
        return self.build(estimator, parameters)

    def set_threads(self, model: Any, count: int) -> bool:
        """False if the model has no threads to set."""
        if "n_jobs" in model.get_params():
            model.set_params(n_jobs=count)
        elif type(model).__name__.startswith("Hist"):
            threadpool_limits(count, "openmp")
        else:
            return False
        return True

    def predictor(self, model: Any) -> Callable[[Any], Any]:
        """A booster's gives probabilities, since the native calls of its peers give nothing else."""
        return model.predict_proba if is_classifier(model) and "Boosting" in type(model).__name__ else model.predict

    def contributions(self, model: Any, X: Any) -> object:
        raise NotImplementedError

    def permutation_importance(self, model: Any, X: Any, y: Any) -> object:
        """Threads that share out the columns are faster than the forest's own threads, and than processes."""
        measure = import_module(f"{self.package}.inspection").permutation_importance
        with parallel_config("threading"):
            return measure(copy(model).set_params(n_jobs=1), X, y, n_jobs=model.n_jobs, random_state=0)

    def save(self, model: Any, path: Path) -> None:
        with path.open("wb") as file:
            pickle.dump(model, file, protocol=pickle.HIGHEST_PROTOCOL)

    @contextmanager
    def doing_its_own_work(self) -> Iterator[None]:
        yield


class Briskit(Library):
    name = package = "briskit"
    substitutes: ClassVar[dict[Form, Form]] = {}
    most_levels = inf
    thread_counts = (THREADS,)

    @property
    def version(self) -> str:
        return import_module(self.package).__version__

    def build(self, estimator: str, parameters: dict[str, Any]) -> Any:
        model = super().build(estimator, parameters)
        if not type(model).__module__.startswith("briskit."):
            raise UnfairRunError(f"{estimator} is a re-export")
        return model

    def contributions(self, model: Any, X: Any) -> object:
        return import_module("briskit.inspection").contributions(model, X)

    def permutation_importance(self, model: Any, X: Any, y: Any) -> object:
        return import_module("briskit.inspection").permutation_importance(model, X, y, random_state=0)

    def save(self, model: Any, path: Path) -> None:
        import_module(self.package).save(model, path)


class OneRoute(Briskit):
    """briskit held to the algorithm in its name, as a peer for its own choice."""

    def __init__(self, name: str) -> None:
        self.name = name


class Intelex(Library):
    name = "scikit-learn-intelex"
    package = "sklearnex"
    # It hands a table with gaps to scikit-learn, and says so only in its log.
    substitutes: ClassVar[dict[Form, Form]] = {"raw": "filled", "array": "filled"}

    @contextmanager
    def doing_its_own_work(self) -> Iterator[None]:
        messages: list[str] = []

        def keep(record: logging.LogRecord) -> bool:
            messages.append(record.getMessage())
            return False

        logger = logging.getLogger(self.package)
        level = logger.level
        logger.addFilter(keep)
        logger.setLevel(logging.INFO)
        try:
            yield
        finally:
            logger.setLevel(level)
            logger.removeFilter(keep)
        if not messages or not all("running accelerated version" in message for message in messages):
            raise UnfairRunError(f"it fell back to scikit-learn: {messages}")


class LightGBM(Library):
    name, package = "LightGBM", "lightgbm"
    most_levels = inf

    def build(self, estimator: str, parameters: dict[str, Any]) -> Any:
        """Its defaults are scikit-learn's: 31 leaves of 20 rows or more, 255 bins, a rate of 0.1 and no L2."""
        settings = _booster_settings(parameters) | {"verbose": -1}
        if is_category := settings.pop("categorical_features", None):
            settings["categorical_column"] = [position for position, flag in enumerate(is_category) if flag]
        return getattr(import_module(self.package), f"LGBM{_task(estimator)}")(**settings)

    def predictor(self, model: Any) -> Callable[[Any], Any]:
        return partial(model.booster_.predict, num_threads=model.n_jobs)

    def contributions(self, model: Any, X: Any) -> object:
        return self.predictor(model)(X, pred_contrib=True)


class XGBoost(Library):
    name, package = "XGBoost", "xgboost"
    most_levels = inf

    @property
    def version(self) -> str:
        return import_module(self.package).__version__  # two distributions provide it

    def build(self, estimator: str, parameters: dict[str, Any]) -> Any:
        settings = _booster_settings(parameters) | {"tree_method": "hist", "grow_policy": "lossguide", "max_depth": 0}
        settings |= {"max_leaves": 31, "max_bin": 255, "learning_rate": 0.1, "reg_lambda": 0}
        # It bounds a leaf's hessian, which counts rows only in regression. For classes it keeps its default.
        settings |= {"min_child_weight": 20 if _task(estimator) == "Regressor" else 1, "enable_categorical": True}
        if is_category := settings.pop("categorical_features", None):
            settings["feature_types"] = ["c" if flag else "q" for flag in is_category]
        return getattr(import_module(self.package), f"XGB{_task(estimator)}")(**settings)

    def predictor(self, model: Any) -> Callable[[Any], Any]:
        return partial(model.get_booster().inplace_predict, validate_features=False)


class Specialist(Library):
    """A peer for a few jobs, which know how to call it."""

    def __init__(self, name: str, package: str) -> None:
        self.name, self.package = name, package


class Weka(Library):
    """A Java program, from Debian's package."""

    name = package = "Weka"
    thread_counts = (1,)
    runs_elsewhere = True

    @property
    def is_installed(self) -> bool:
        return import_module("tests.tree.weka").IS_INSTALLED

    @property
    def version(self) -> str:
        return (
            zipfile.Path(import_module("tests.tree.weka").JAR, "weka/core/version.txt")
            .read_text()
            .strip()
            .replace("-", ".")
        )


class FastestPeer(Library):
    """scikit-learn's search around the estimator, and with the workers, that its job finds fastest."""

    name = FASTEST_IN_SEARCH
    thread_counts = (THREADS,)
    runs_elsewhere = warms_up_itself = True


def _task(estimator: str) -> str:
    return estimator.removeprefix("ensemble.HistGradientBoosting")


def _booster_settings(parameters: dict[str, Any]) -> dict[str, Any]:
    """Neither peer stops early unless it is asked to."""
    settings = {key: value for key, value in parameters.items() if (key, value) != ("early_stopping", False)}
    settings["n_estimators"] = settings.pop("max_iter")
    return settings


ROUTES = {name: OneRoute(name) for name in ("briskit, kd_tree", "briskit, brute", "briskit.read_table")}
ROUTES[FASTEST_IN_SEARCH] = FastestPeer()
_SPECIALISTS = {"faiss-cpu": "faiss", "SciPy": "scipy", "pykdtree": "pykdtree", "skglm": "skglm", "glum": "glum"}
_SPECIALISTS |= {"fastcluster": "fastcluster", "imbalanced-learn": "imblearn", "polars": "polars"}
LIBRARIES = {
    library.name: library
    for library in (Briskit(), Intelex(), Library(), LightGBM(), XGBoost(), *starmap(Specialist, _SPECIALISTS.items()))
} | ROUTES
LIBRARIES[Weka.name] = Weka()
