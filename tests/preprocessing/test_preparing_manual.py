"""The programs in docs/preparing.md, run one after another."""

import re
from contextlib import chdir
from datetime import date
from pathlib import Path

import pytest

import briskit

PAGE = Path(__file__).parents[2] / "docs" / "preparing.md"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    names = {}
    with chdir(tmp_path_factory.mktemp("manual")):
        for program in re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
            exec(program, names)
        return names | {"loaded": briskit.load("prepare.brisk")}


def test_the_first_example_names_its_columns_as_it_says_and_comes_back_from_its_file(made):
    assert f"# {', '.join(made['prepared'].columns)}\n" in PAGE.read_text("utf-8")
    assert made["prepared"]["area_mean_by_town"].to_list() == [60, 60, 75, 75, 75, 900]
    assert made["loaded"].transform(made["homes"]).equals(made["prepared"])


def test_the_outlying_home_is_dropped(made):
    assert made["usual_homes"]["area"].to_list() == [50, 70, None, 90, 60]


def test_the_join_keeps_one_row_a_customer(made):
    assert made["joined"].rows() == [(1, "Ayr", 3, 70), (2, "Cork", 0, 0), (3, "Ayr", 1, 5)]


def test_weeks_start_on_monday_and_none_is_left_out(made):
    assert made["weekly"].rows() == [(date(2024, 1, day), total) for day, total in {1: 30, 8: 5, 15: 0, 22: 40}.items()]


def test_the_sample_keeps_the_share_of_a_rare_group(made):
    assert (made["sample"]["account"].n_unique(), made["sample"]["churned"].sum()) == (100, 5)
