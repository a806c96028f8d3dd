import pytest

from briskit import InputError
from briskit._memory import refuse_beyond_memory


def test_only_work_that_will_not_fit_is_refused_with_its_need_and_a_way_out():
    refuse_beyond_memory(1000, "A small job", "Use fewer rows.")
    with pytest.raises(InputError, match=r"A vast job needs 8,000,000\.0 GB .* available\. Use fewer rows\."):
        refuse_beyond_memory(8 * 10**15, "A vast job", "Use fewer rows.")
