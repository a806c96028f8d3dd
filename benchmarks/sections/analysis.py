"""Profiling a table's file, beside the time that it takes to read that file."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import briskit
from benchmarks import samples
from benchmarks.libraries import Library
from benchmarks.samples import Data, Sample
from benchmarks.trial import Calls, Measure
from benchmarks.workloads import Section, contest
from briskit.workflows.profiling.table import profile_file
from briskit.workflows.source import Source

READ_TABLE, POLARS = "briskit.read_table", "polars"


def mixed(rows: int, draw: np.random.Generator) -> Data:
    """Ten amounts, four of them with gaps; nine counts; eight categories; a date, a flag and an identifier."""
    amounts = samples.numbers(rows, draw, 6)[0], samples.numbers(rows, draw, 4, 0.05)[0]
    columns = {f"x{at}": pl.Series(each, nan_to_null=True) for at, each in enumerate(np.hstack(amounts).T)}
    columns |= {f"count{at}": draw.poisson(2**at, rows) for at in range(9)}
    for n_levels in (2, 3, 5, 10, 20, 50, 200, 1000):
        levels = pl.Series([f"level {at}" for at in range(n_levels)])
        columns[f"one_of_{n_levels}"] = levels.gather(draw.integers(n_levels, size=rows))
    columns["day"] = np.datetime64("2020-01-01") + draw.integers(1500, size=rows)
    return pl.DataFrame(columns | {"flag": draw.random(rows) < 0.3, "id": draw.permutation(rows)}), None


def profile(library: Library, X: pl.DataFrame, y: None, threads: int, suffix: str, target: str) -> Calls:
    folder = TemporaryDirectory()
    path = Path(folder.name, f"table.{suffix}")
    getattr(X, f"write_{suffix}")(path)
    work = {
        "briskit": partial(profile_file, Source(path), target),
        READ_TABLE: partial(briskit.read_table, path),
        POLARS: partial(getattr(pl, f"read_{suffix}"), path),
    }[library.name]
    found = {}

    def count_gaps() -> float:
        result = found[folder]
        return (
            sum(each.gaps for each in result.columns) if library.name == "briskit" else sum(result.null_count().row(0))
        )

    return Calls(lambda: found.update({folder: work()}), quality=count_gaps)  # the key keeps the folder in being


_TABLES = [
    (Sample("1Mx30-numbers", 1_000_000, samples.numbers, (30, 0, "polars")), "x0"),
    (Sample("1Mx30-mixed", 1_000_000, mixed), "flag"),
]
_PROFILES = [
    contest(suffix, profile, table, [READ_TABLE, POLARS], suffix=suffix, target=target)
    for table, target in _TABLES
    for suffix in ("csv", "parquet")
]

SECTIONS = [
    Section("profile", "Profile of a file, and its reading", Measure.FIT, _PROFILES, READ_TABLE, 1 / 3, quality="gaps")
]
