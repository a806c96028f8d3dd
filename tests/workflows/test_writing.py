import csv
from datetime import timedelta

import polars as pl
import pytest

from briskit import InputError
from briskit.workflows.writing import write_table

READERS = {
    "csv": pl.read_csv,
    "tsv": lambda path: pl.read_csv(path, separator="\t"),
    "parquet": pl.read_parquet,
    "jsonl": pl.read_ndjson,
    "json": pl.read_json,
}


@pytest.mark.parametrize("suffix", READERS)
def test_batches_come_back_as_one_table_in_order(tmp_path, suffix):
    table = pl.DataFrame({"*": [f'é "{row}",\n\t' for row in range(25)], "^x$": [row / 7 - 1 for row in range(25)]})
    assert write_table(table.iter_slices(2), tmp_path / f"out.{suffix}") == 25
    assert READERS[suffix](tmp_path / f"out.{suffix}").rows(named=True) == table.rows(named=True)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_formulas_become_text_but_numbers_and_lone_signs_stay(tmp_path, dtype):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\r1", "-E1", "-1\n=2"]
    harmless = ["-5", "+1", "-1,5", "-1.5e-3", "-$1,000.00", "+3%", "-", "+", "a=b", "<=50K"]
    write_table([pl.DataFrame({"=name": pl.Series(formulas + harmless, dtype=dtype)})], tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        assert [cell for (cell,) in csv.reader(file)] == ["'=name", *(f"'{text}" for text in formulas), *harmless]


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_types_that_text_formats_lack_are_spelled(tmp_path, suffix):
    write_table([pl.DataFrame({"key": [b"\xff\x00"], "wait": [timedelta(hours=2)]})], tmp_path / f"out.{suffix}")
    assert READERS[suffix](tmp_path / f"out.{suffix}").rows() == [("ff00", "PT2H")]


@pytest.mark.parametrize("suffix", READERS)
def test_a_fault_half_way_leaves_the_old_file(tmp_path, suffix):
    def batches():
        yield pl.DataFrame({"a": [1]})
        raise InputError("bad row")

    path = tmp_path / f"out.{suffix}"
    path.write_text("old")
    with pytest.raises(InputError, match="bad row"):
        write_table(batches(), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
