"""The tables that workloads run on, and the forms in which a library is handed one."""

import os
import re
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from itertools import compress
from pathlib import Path
from typing import Any, Literal, NamedTuple
from zipfile import ZipFile

import joblib
import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1

Form = Literal[
    "array",  # with text as ordinal codes, as in the next four
    "filled",  # the same, with medians in the gaps
    "declared",  # the same, and the library is told which columns are categories
    "pandas",
    "polars",
    "raw",  # a Polars frame with its text
    "strings",  # a pandas frame with its text
    "categorical",  # a pandas frame with its text as categorical columns
]


@dataclass(frozen=True)
class Generated:
    rows: int  # to train on; the test rows come on top
    columns: int
    classes: int  # 0 for regression
    density: float = 1

    is_available = True

    @property
    def name(self) -> str:
        rows = re.sub("000$", "k", re.sub("000000$", "M", str(self.rows)))
        task = f"{self.classes}class" if self.classes else "regression"
        return f"{rows}x{self.columns}-{task}" + ("-sparse" if self.density < 1 else "")

    @property
    def is_classification(self) -> bool:
        return self.classes > 0

    def load(self, scale: float, scratch: Path) -> tuple[Any, np.ndarray, int]:
        n_train = max(round(self.rows * scale), 100)
        n_test = max(round(min(100_000, 4 * self.rows) * scale), 100)
        generate = joblib.Memory(scratch, verbose=0).cache(_generate)
        return *generate(n_train + n_test, self.columns, self.classes, self.density), n_train


@dataclass(frozen=True)
class Real:
    file: str
    target: str
    is_classification: bool

    @property
    def name(self) -> str:
        return self.file.partition(".")[0]

    @property
    def is_available(self) -> bool:
        return "BRISKIT_DATA" in os.environ and Path(os.environ["BRISKIT_DATA"], self.file).is_file()

    def load(self, scale: float, scratch: Path) -> tuple[Any, np.ndarray, int]:
        import polars as pl

        frame = self._read()
        frame = frame.sample(max(round(len(frame) * scale), 200), seed=0)
        y = frame[self.target].rank("dense") - 1 if self.is_classification else frame[self.target].cast(pl.Float64)
        return frame.drop(self.target), y.to_numpy(), len(frame) * 3 // 4

    def _read(self) -> Any:
        import polars as pl

        return pl.read_csv(Path(os.environ["BRISKIT_DATA"], self.file), null_values="NA", infer_schema_length=None)


class Flights(Real):
    """Whether a flight arrives over 15 minutes late, from what its timetable says. `file` names the package."""

    @property
    def is_available(self) -> bool:
        return find_spec(self.file) is not None

    def _read(self) -> Any:
        import polars as pl

        # Importing the package would need pkg_resources, which setuptools no longer has.
        with ZipFile(Path(find_spec(self.file).origin).with_name("data") / "flights.csv.zip") as archive:
            flights = pl.read_csv(archive.read("flights.csv"), null_values="NA").drop_nulls(self.target)
        numbers = ["month", "day", "sched_dep_time", "sched_arr_time", "distance", "flight"]
        return flights.select(*numbers, "carrier", "tailnum", "origin", "dest", pl.col(self.target) > 15)


Table = Generated | Real


class Split(NamedTuple):
    X_train: Any
    y_train: np.ndarray
    X_test: Any
    y_test: np.ndarray
    is_category: list[bool]  # for each column; empty for a generated table


def split(
    table: Table, form: Form, *, seed: int, rows: int | None, scale: float, scratch: Path, most_levels: float = np.inf
) -> Split:
    """Training and test rows, drawn by the seed: the same rows for every library and form.

    Text of more than `most_levels` levels is no category, and becomes ordinal codes in every form.
    """
    X, y, n_train = table.load(scale, scratch)
    order = np.random.default_rng(seed).permutation(len(y))
    train, test = order[:n_train][:rows], order[n_train:]
    is_category = []
    if isinstance(table, Real):
        is_category = [not column.dtype.is_numeric() and column.n_unique() <= most_levels for column in X]
        keeps_text = form in ("raw", "strings", "categorical")
        X = X.with_columns(_codes(c) for c, stays in zip(X, is_category, strict=True) if not (stays and keeps_text))
        if form == "categorical":
            X = X.with_columns(_as_enum(column) for column in compress(X, is_category))
        if not keeps_text:
            X = X.cast(float).to_numpy(order="c")
        if form == "filled":
            X = np.where(np.isnan(X), np.nanmedian(X[train], axis=0), X)
    return Split(_as_form(X[train], form), y[train], _as_form(X[test], form), y[test], is_category)


def _generate(rows: int, columns: int, classes: int, density: float) -> tuple[Any, np.ndarray]:
    if density < 1:
        draw = np.random.default_rng(0)
        X = sparse.random_array((rows, columns), density=density, format="csr", rng=draw)
        score = X @ draw.standard_t(2, columns)  # a few columns matter much, as a few words do in a text
        cuts = np.quantile(score, np.arange(1, classes) / classes)
        return sparse.csr_matrix(X), np.digitize(score, cuts) if classes else score  # XGBoost takes no csr_array
    if classes:
        informative = min(15, columns // 2)
        return make_classification(
            rows, columns, n_informative=informative, n_classes=classes, flip_y=0.03, random_state=0
        )
    return make_friedman1(rows, columns, noise=1, random_state=0)


def _codes(column: Any) -> Any:
    """Text by its alphabetical rank, with a gap in text as a level of its own. A gap in numbers stays NaN."""
    return column if column.dtype.is_numeric() else column.rank("dense").fill_null(0)


def _as_enum(column: Any) -> Any:
    import polars as pl

    return column.cast(pl.Enum(column.drop_nulls().unique().sort()))


def _as_form(X: Any, form: Form) -> Any:
    if form in ("strings", "categorical"):
        return X.to_pandas()
    if form not in ("pandas", "polars"):
        return X
    columns = {f"x{position}": np.ascontiguousarray(column) for position, column in enumerate(X.T)}
    return import_module(form).DataFrame(columns)
