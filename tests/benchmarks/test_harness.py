import mmap
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.libraries import LIBRARIES, UnfairRunError
from benchmarks.report import Row, section_table
from benchmarks.runner import choose
from benchmarks.tables import split
from benchmarks.trial import Measure, _peak_memory
from benchmarks.workloads import CALIFORNIA, INTELEX, SKLEARN


def test_filters_of_one_kind_add_up_and_kinds_narrow_each_other():
    chosen = choose(["batch", "size", "adult", "1mx20-2class", "scikit-learn"])
    found = [(section.name, work.table.name, work.peers) for section in chosen for work in section.workloads]
    assert found == [
        ("batch", "adult", (SKLEARN,)),
        ("size", "1Mx20-2class", (SKLEARN,)),
        ("size", "adult", (SKLEARN,)),
    ]


def test_an_unknown_filter_lists_the_choices():
    with pytest.raises(LookupError, match=r"(?s)'forrest'.*forest-fit.*adult"):
        choose(["forrest"])


@pytest.mark.parametrize(
    ("peers", "expected"),
    [
        ({INTELEX: 8.0, SKLEARN: 3.0}, "| 4.00x | met |"),
        ({INTELEX: 7.9, SKLEARN: 30.0}, "| 3.95x | **missed** |"),
        ({SKLEARN: 30.0}, "| 15.00x | - |"),
        ({INTELEX: None}, "| failed | - | - |"),
    ],
)
def test_a_target_is_judged_against_the_named_peer_alone(peers, expected):
    (section,) = choose(["forest-fit", "adult"])
    figures = {
        name: [{Measure.FIT: seconds} if seconds else {}] for name, seconds in ({"briskit": 2.0} | peers).items()
    }
    assert expected in section_table(section, [Row(section, section.workloads[0], figures, None)])


@pytest.mark.skipif(sys.platform != "linux", reason="memory is measured on Linux only")
def test_peak_memory_sees_native_memory_that_was_freed_and_forgets_earlier_peaks():
    def touch(size):
        with mmap.mmap(-1, size) as block:
            block[:: mmap.PAGESIZE] = bytes(size // mmap.PAGESIZE)

    figures = {}
    touch(2**27)
    with _peak_memory(figures):
        touch(2**25)
    assert figures[Measure.MEMORY] == pytest.approx(2**25, rel=0.2)


def test_every_form_holds_the_same_rows(data_dir, tmp_path):
    raw, codes = (
        split(CALIFORNIA, form, seed=1, rows=None, fill_gaps=True, scale=1, scratch=tmp_path)
        for form in ("raw", "array")
    )
    np.testing.assert_array_equal(raw.y_test, codes.y_test)
    np.testing.assert_array_equal(raw.X_test["latitude"], codes.X_test[:, 1])
    assert raw.X_train["total_bedrooms"].has_nulls()
    assert not np.isnan(codes.X_train).any()


def test_a_fallback_of_intelex_is_noticed():
    pytest.importorskip("sklearnex")
    intelex = LIBRARIES[INTELEX]
    model = intelex.build("ensemble.RandomForestClassifier", {"n_estimators": 2})
    with intelex.doing_its_own_work():
        model.fit([[0.0], [1.0], [2.0]], [0, 1, 1])
    with pytest.raises(UnfairRunError), intelex.doing_its_own_work():
        model.fit(np.array([[0.0], [1.0], [np.nan]]), [0, 1, 1])


def test_a_re_export_is_never_timed_as_ours():
    with pytest.raises(UnfairRunError):
        LIBRARIES["briskit"].build("dummy.DummyClassifier", {})


@pytest.mark.skipif(sys.platform == "win32", reason="the harness forks")
def test_a_tiny_run_prints_a_line_for_each_workload():
    command = [sys.executable, "-m", "benchmarks", "--scale=0.002", "100kx30-2class", "tree-fit", "size"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lines = [line for line in done.stdout.splitlines() if line.startswith("| 100kx30-2class")]
    assert len(lines) == 2
    assert all("x | met |" in line or "x | **missed** |" in line for line in lines)
