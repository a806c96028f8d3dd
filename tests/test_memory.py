import pytest

from briskit import InputError
from briskit._memory import refuse_beyond_memory


def test_only_work_that_will_not_fit_is_refused_with_its_need_and_a_way_out():
    refuse_beyond_memory(1000, "A small job", "Use fewer rows.")
    with pytest.raises(InputError, match=r"A vast job needs 8,000,000\.0 GB .* available\. Use fewer rows\."):
        refuse_beyond_memory(8 * 10**15, "A vast job", "Use fewer rows.")


@pytest.mark.parametrize(
    ("line", "folder", "files", "cache", "no_limit"),
    [
        ("0::/pod/job", ".", ("memory.max", "memory.current"), "inactive_file", "max"),
        (
            "4:memory:/pod/job",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes"),
            "total_inactive_file",
            2**63,
        ),
    ],
)
def test_the_limit_of_an_enclosing_container_counts_but_not_its_cache_of_files(
    line, folder, files, cache, no_limit, tmp_path, monkeypatch
):
    (tmp_path / "own").write_text(f"2:cpu:/\n{line}\n")
    for group, limit in (("pod", 500_000_000), ("pod/job", no_limit)):
        (path := tmp_path / folder / group).mkdir(parents=True)
        (path / files[0]).write_text(f"{limit}\n")
        (path / files[1]).write_text("450000000\n")
        (path / "memory.stat").write_text(f"anon 5\n{cache} 50000000\n")
    monkeypatch.setattr("briskit._memory._OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr("briskit._memory._GROUPS", tmp_path)
    refuse_beyond_memory(90_000_000, "A job", "")
    with pytest.raises(InputError, match=r"needs 0\.2 GB of memory, and 0\.1 GB are available"):
        refuse_beyond_memory(200_000_000, "A job", "")
