"""Naive Bayes. scikit-learn-intelex has none."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks import samples
from benchmarks.libraries import Library
from benchmarks.samples import Data, Sample
from benchmarks.sections.linear import SMALL_CLASSES, TALL_CLASSES, TEXT_BINARY, TEXT_CLASSES, WIDE_CLASSES, correlated
from benchmarks.trial import Calls, Measure
from benchmarks.workloads import SKLEARN, Section, Workload, contest

_SCORED_ROWS = 20_000


def counts(rows: int, draw: np.random.Generator, columns: int) -> Data:
    """Small integers, of which four in ten are zero, and five classes."""
    X, y = correlated(rows, draw, columns, 5)
    return (X + 1).round().clip(0).astype(np.int64), y


def classify(library: Library, X: Any, y: np.ndarray, threads: int, name: str) -> Calls:
    if name == "MixedNB" and library.name == SKLEARN:  # what its users write for a frame of text
        model = make_pipeline(OrdinalEncoder(), library.build("naive_bayes.CategoricalNB", {}))
    else:
        model = library.build(f"naive_bayes.{name}", {})
    return Calls(
        partial(model.fit, X, y),
        partial(model.predict_proba, X),
        partial(model.predict, X[:1]),
        lambda: model.score(X[:_SCORED_ROWS], y[:_SCORED_ROWS]),
    )


def _contests(name: str, *tables: Sample) -> list[Workload]:
    return [contest(name, classify, table, [SKLEARN], name=name) for table in tables]


COUNTS, FEW_COUNTS = Sample("200kx100-counts", 200_000, counts, (100,)), Sample("300x10-counts", 300, counts, (10,))
STRINGS = Sample("200kx5-strings-pandas", 200_000, samples.categories, ("pandas",))

_GAUSSIAN = _contests("GaussianNB", TALL_CLASSES, WIDE_CLASSES)
_OTHERS = [
    *_contests("MultinomialNB", TEXT_BINARY),
    *_contests("BernoulliNB", TEXT_CLASSES),
    *_contests("CategoricalNB", COUNTS),
    *_contests("MixedNB", STRINGS),
]
_SMALL = [
    *_contests("GaussianNB", SMALL_CLASSES),
    *(each for name in ("MultinomialNB", "BernoulliNB", "CategoricalNB") for each in _contests(name, FEW_COUNTS)),
]
_section = partial(Section, against=SKLEARN, quality="accuracy")

SECTIONS = [
    _section("bayes-gaussian", "Gaussian naive Bayes: fit", Measure.FIT, _GAUSSIAN, target=2, in_headline=True),
    _section("bayes-others", "Other naive Bayes: fit", Measure.FIT, _OTHERS, target=2),
    _section("bayes-small", "Naive Bayes: fit on 300 rows", Measure.FIT, _SMALL, target=3, in_headline=True),
    _section("bayes-batch", "Naive Bayes: probabilities of all rows", Measure.BATCH, _GAUSSIAN + _OTHERS, target=2),
    _section("bayes-row", "Naive Bayes: one row", Measure.ONE_ROW, _SMALL + _OTHERS[:1], target=3, in_headline=True),
]
