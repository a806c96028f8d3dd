"""C4.5 against Weka's J48, and ID3 against scikit-learn's tree, which on numbers is the same algorithm."""

from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.datasets import load_iris, make_classification

from benchmarks import samples
from benchmarks.libraries import Library
from benchmarks.samples import Data, Sample
from benchmarks.trial import Calls, Measure, OwnClock
from benchmarks.workloads import SKLEARN, WEKA, Section, contest


def real(rows: int, draw: np.random.Generator, path: Path, target: str) -> Data:
    """A Polars frame, with its categories declared as they are in the ARFF file that Weka gets."""
    table = import_module("tests.tree.weka").declared(import_module("briskit").read_table(path))[:rows]
    return table.drop(target), table[target].to_physical().to_numpy()


def generated(rows: int, draw: np.random.Generator, gaps: float = 0) -> Data:
    X, y = make_classification(rows, 30, n_informative=15, flip_y=0.03, random_state=0)
    return np.where(draw.random(X.shape) < gaps, np.nan, X), y


def c45(library: Library, X: Any, y: np.ndarray, threads: int) -> Calls:
    if library.name != WEKA:
        model = library.build("tree.C45Classifier", {})
        return Calls(partial(model.fit, X, y), quality=lambda: model.score(X, y))
    polars, weka, outcomes = import_module("polars"), import_module("tests.tree.weka"), []
    table = polars.DataFrame(X).with_columns(label=polars.Series(y).cast(str))

    def fit() -> OwnClock:
        with TemporaryDirectory() as folder:
            outcomes.append(weka.j48(weka.write_arff(table, Path(folder, "table.arff"))))
        return OwnClock(outcomes[-1].seconds)

    return Calls(fit, quality=lambda: outcomes[-1].n_right / len(y))


def id3(library: Library, X: Any, y: np.ndarray, threads: int) -> Calls:
    """Every fifth row is held out."""
    peer = ("tree.DecisionTreeClassifier", {"criterion": "entropy", "random_state": 0})
    model, is_held_out = (
        library.build(*(peer if library.name == SKLEARN else ("tree.ID3Classifier", {}))),
        np.arange(len(y)) % 5 == 0,
    )
    return Calls(
        partial(model.fit, X[~is_held_out], y[~is_held_out]),
        partial(model.predict, X),
        partial(model.predict, X[:1]),
        lambda: model.score(X[is_held_out], y[is_held_out]),
    )


ADULT = Sample("adult", 32_561, real, ("class",), "adult.csv.gz")
LETTER = Sample("letter", 20_000, real, ("letter",), "letter.csv")
BANK = Sample("bank_marketing", 4119, real, ("y",), "bank_marketing.csv")
MEDIUM, LARGE = Sample("10kx30", 10_000, generated), Sample("100kx30", 100_000, generated)
WITH_GAPS = Sample("10kx30-gaps", 10_000, generated, (0.1,))
IRIS = Sample("iris", 150, samples.bundled, (load_iris,))

_ID3 = [
    contest("ID3", id3, table, [SKLEARN])
    for table in (IRIS, Sample("letter", 20_000, samples.letter, file="letter.csv"), LARGE)
]


def _against_j48(name: str, title: str, *tables: Sample, **options: Any) -> Section:
    workloads = [contest("C4.5", c45, table, [WEKA]) for table in tables]
    return Section(name, title, Measure.FIT, workloads, WEKA, target=5, quality="training accuracy", **options)


_section = partial(Section, workloads=_ID3, against=SKLEARN, target=2, quality="accuracy")

SECTIONS = [
    _against_j48("c45-fit", "C4.5: fit", ADULT, LETTER, in_headline=True),
    _against_j48("c45-others", "C4.5: fit on other tables", BANK, MEDIUM, WITH_GAPS, LARGE),
    _section("id3-fit", "ID3: fit", Measure.FIT),
    _section("id3-batch", "ID3: predicting all rows", Measure.BATCH),
    _section("id3-row", "ID3: one row", Measure.ONE_ROW),
]
