import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from briskit._atomic import replacing
from briskit._errors import InputError

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes, links and pipes")


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    return path


def test_the_old_file_stays_until_the_new_one_is_whole(old):
    with replacing(old) as temporary:
        temporary.write_text("new")
        assert old.read_text() == "old"
    assert old.read_text() == "new"
    assert list(old.parent.iterdir()) == [old]


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(old):
    with pytest.raises(KeyboardInterrupt), replacing(old) as temporary:
        temporary.write_text("ne")
        raise KeyboardInterrupt
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize(("name", "cause"), [("nowhere/out.csv", "folder does not exist"), (".", "is a folder")])
def test_a_place_that_cannot_be_written_is_named(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause) as raised, replacing(tmp_path / name):
        pass
    assert str(tmp_path / name) in str(raised.value)


@posix_only
def test_a_private_file_stays_private(old):
    old.chmod(0o600)
    with replacing(old) as temporary:
        assert stat.S_IMODE(temporary.stat().st_mode) == 0o600
    assert stat.S_IMODE(old.stat().st_mode) == 0o600


@posix_only
def test_a_link_is_written_through(old):
    link = old.with_name("latest.csv")
    link.symlink_to(old)
    with replacing(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink()
    assert old.read_text() == "new"


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool, replacing(pipe) as destination:
        assert destination == pipe
        received = pool.submit(pipe.read_text)
        destination.write_text("new")
    assert received.result() == "new"
    assert pipe.is_fifo()
