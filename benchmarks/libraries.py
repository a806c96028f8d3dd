"""briskit and its peers: how to build each one's estimator, and what it needs for a fair run."""

import logging
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from joblib import cpu_count

THREADS = cpu_count()


class UnfairRunError(Exception):
    """The library did not do the work itself, so its figures would be another's."""


class Library:
    """One with scikit-learn's modules, classes and parameters. A peer that spells them otherwise overrides `build`."""

    name = "scikit-learn"
    package = "sklearn"
    takes_text = False
    takes_gaps = True
    thread_counts: tuple[int, ...] = (THREADS, 1)  # on short work a peer gets whichever is faster

    @property
    def is_installed(self) -> bool:
        return find_spec(self.package) is not None

    @property
    def version(self) -> str:
        return version(self.name)

    def build(self, estimator: str, parameters: dict[str, Any]) -> Any:
        module, _, name = estimator.rpartition(".")
        return getattr(import_module(f"{self.package}.{module}"), name)(**parameters)

    def save(self, model: Any, path: Path) -> None:
        with path.open("wb") as file:
            pickle.dump(model, file, protocol=pickle.HIGHEST_PROTOCOL)

    @contextmanager
    def doing_its_own_work(self) -> Iterator[None]:
        yield


class Briskit(Library):
    name = package = "briskit"
    takes_text = True
    thread_counts = (THREADS,)

    @property
    def version(self) -> str:
        return import_module(self.package).__version__

    def build(self, estimator: str, parameters: dict[str, Any]) -> Any:
        model = super().build(estimator, parameters)
        if not type(model).__module__.startswith("briskit."):
            raise UnfairRunError(f"{estimator} is a re-export")
        return model

    def save(self, model: Any, path: Path) -> None:
        import_module(self.package).save(model, path)


class Intelex(Library):
    name = "scikit-learn-intelex"
    package = "sklearnex"
    takes_gaps = False  # it hands a table with gaps to scikit-learn, and says so only in its log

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


LIBRARIES = {library.name: library for library in (Briskit(), Intelex(), Library())}
