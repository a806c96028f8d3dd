"""What transformers and jobs run on: columns, documents and records, made from a seed or drawn from a real table."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

Data = tuple[Any, np.ndarray | None]


@dataclass(frozen=True)
class Sample:
    name: str
    rows: int
    make: Callable[..., Data]
    options: tuple[Any, ...] = ()
    file: str | None = None  # in BRISKIT_DATA

    @property
    def is_available(self) -> bool:
        return not self.file or ("BRISKIT_DATA" in os.environ and Path(os.environ["BRISKIT_DATA"], self.file).is_file())

    def load(self, scale: float) -> Data:
        path = [Path(os.environ["BRISKIT_DATA"], self.file)] if self.file else []
        return self.make(
            max(round(self.rows * scale), min(self.rows, 2000)), np.random.default_rng(0), *path, *self.options
        )


def numbers(rows: int, draw: np.random.Generator, columns: int, gaps: float = 0, library: str = "") -> Data:
    """Skewed, each column on its own scale, and rounded as measurements are."""
    X = (draw.lognormal(0, 0.7, (rows, columns)) * np.geomspace(1, 1000, columns)).round(2)
    if gaps:
        X[draw.random(X.shape) < gaps] = np.nan
    return _framed(X, library), None


def categories(rows: int, draw: np.random.Generator, library: str = "") -> Data:
    """Five columns of 3 to 1,000 levels: strings in a frame, or else integers. The labels depend on the second."""
    X = draw.integers([3, 10, 30, 100, 1000], size=(rows, 5))
    y = (draw.random(rows) < X[:, 1] / 12).astype(int)
    return _framed(np.array([f"level {code}" for code in range(1000)], object)[X], library) if library else X, y


def mixed(rows: int, draw: np.random.Generator) -> Data:
    return import_module("tests.preprocessing.mixed_table").mixed_table(rows)


def documents(rows: int, draw: np.random.Generator) -> Data:
    """Twenty words each, drawn by Zipf's law from 100,000 of two to ten letters."""
    letters = draw.integers(ord("a"), ord("z") + 1, (100_000, 10), np.uint8)
    letters[np.arange(10) >= draw.integers(2, 11, (len(letters), 1))] = 0
    words, shares = letters.view("S10").ravel().astype(str).astype(object), 1 / np.arange(1, len(letters) + 1)
    drawn = draw.choice(words, (rows, 20), p=shares / shares.sum())
    return [" ".join(each).capitalize() + "." for each in drawn.tolist()], None


def real_documents(rows: int, draw: np.random.Generator, path: Path, column: str) -> Data:
    """Drawn with replacement, so the vocabulary is that of the table."""
    texts = import_module("polars").read_csv(path)[column]
    return texts.gather(draw.integers(len(texts), size=rows)).to_list(), None


def records(rows: int, draw: np.random.Generator) -> Data:
    """Five numbers and five strings each."""
    amounts, levels = numbers(rows, draw, 5, library="polars")[0], categories(rows, draw, "polars")[0]
    return amounts.hstack(levels.rename(str.upper)).to_dicts(), None


def _framed(X: np.ndarray, library: str) -> Any:
    if not library:
        return X
    columns = {f"x{at}": each.tolist() if X.dtype == object else each.copy() for at, each in enumerate(X.T)}
    return import_module(library).DataFrame(columns)


def letter(rows: int, draw: np.random.Generator, path: Path, dtype: str = "float64") -> Data:
    frame = import_module("polars").read_csv(path)[:rows]
    return frame.drop("letter").to_numpy(order="c").astype(dtype), frame["letter"].rank("dense").to_numpy()


def bundled(rows: int, draw: np.random.Generator, load: Callable[..., Data]) -> Data:
    """A table that comes with scikit-learn."""
    return load(return_X_y=True)
