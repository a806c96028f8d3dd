"""The tables that workloads run on, and the forms in which a library is handed one."""

import os
import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple

import joblib
import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1

# "raw" is a Polars frame with its text categories; every other form holds them as ordinal codes.
Form = Literal["raw", "array", "pandas", "polars"]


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

        frame = pl.read_csv(Path(os.environ["BRISKIT_DATA"], self.file), null_values="NA", infer_schema_length=None)
        frame = frame.sample(max(round(len(frame) * scale), 200), seed=0)
        y = frame[self.target].rank("dense") - 1 if self.is_classification else frame[self.target].cast(pl.Float64)
        return frame.drop(self.target), y.to_numpy(), len(frame) * 3 // 4


Table = Generated | Real


class Split(NamedTuple):
    X_train: Any
    y_train: np.ndarray
    X_test: Any
    y_test: np.ndarray


def split(
    table: Table, form: Form, *, seed: int, rows: int | None, fill_gaps: bool, scale: float, scratch: Path
) -> Split:
    """Training and test rows, drawn by the seed: the same rows for every library and form."""
    X, y, n_train = table.load(scale, scratch)
    order = np.random.default_rng(seed).permutation(len(y))
    train, test = order[:n_train][:rows], order[n_train:]
    if isinstance(table, Real) and form != "raw":
        X = _ordinal_codes(X)
        if fill_gaps:
            X = np.where(np.isnan(X), np.nanmedian(X[train], axis=0), X)
    return Split(_as_form(X[train], form), y[train], _as_form(X[test], form), y[test])


def _generate(rows: int, columns: int, classes: int, density: float) -> tuple[Any, np.ndarray]:
    if density < 1:
        draw = np.random.default_rng(0)
        X = sparse.random_array((rows, columns), density=density, format="csr", rng=draw)
        score = X @ draw.standard_t(2, columns)  # a few columns matter much, as a few words do in a text
        cuts = np.quantile(score, np.arange(1, classes) / classes)
        return X, np.digitize(score, cuts) if classes else score
    if classes:
        informative = min(15, columns // 2)
        return make_classification(
            rows, columns, n_informative=informative, n_classes=classes, flip_y=0.03, random_state=0
        )
    return make_friedman1(rows, columns, noise=1, random_state=0)


def _ordinal_codes(frame: Any) -> np.ndarray:
    """Text by its alphabetical rank, with a gap in text as a level of its own. A gap in numbers stays NaN."""
    import polars as pl

    codes = frame.with_columns(pl.col(pl.String).rank("dense").fill_null(0))
    return codes.cast(pl.Float64).to_numpy(order="c")


def _as_form(X: Any, form: Form) -> Any:
    if form in ("raw", "array"):
        return X
    columns = {f"x{position}": np.ascontiguousarray(column) for position, column in enumerate(X.T)}
    return import_module(form).DataFrame(columns)
