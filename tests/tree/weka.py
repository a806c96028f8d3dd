"""Running Weka's J48 on a Polars frame, and reading what it prints."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import polars as pl

JAR = Path("/usr/share/java/weka.jar")  # where Debian's package has it
IS_INSTALLED = JAR.is_file() and shutil.which("java") is not None


class Outcome(NamedTuple):
    n_leaves: int
    n_right: int  # of the training rows
    seconds: float  # to build the tree, by its own clock
    printed: str


def declared(table):
    """With every column that is not of numbers as an Enum, as an ARFF file has it."""
    texts = [column.cast(pl.String) for column in table if not column.dtype.is_numeric() and column.dtype != pl.Enum]
    return table.with_columns(text.cast(pl.Enum(text.drop_nulls().unique().sort())) for text in texts)


def write_arff(table, path):
    """The class is the last column. Columns and levels go by their numbers, so nothing needs quotes."""
    table = declared(table)
    lines = ["@relation table"]
    for at, dtype in enumerate(table.dtypes):
        kind = "{" + ",".join(map(str, range(len(dtype.categories)))) + "}" if dtype == pl.Enum else "numeric"
        lines.append(f"@attribute x{at} {kind}")
    rows = table.select(pl.all().to_physical()).fill_nan(None).write_csv(include_header=False, null_value="?")
    path.write_text("\n".join([*lines, "@data", rows]))
    return path


def run(path, *options):
    command = ["java", "-cp", JAR, "weka.classifiers.trees.J48", "-t", path, "-no-cv", *options]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def j48(path, *options):
    return read_outcome(run(path, *options))


def read_outcome(printed):
    def after(words):
        return re.search(words + r"\D*([\d.,]+)", printed)[1].replace(",", ".")

    n_leaves, n_right = int(after("Number of Leaves")), int(after("Correctly Classified"))
    return Outcome(n_leaves, n_right, float(after("Time taken to build")), printed)
