import numpy as np
import pytest

from briskit._engines.boosting.links import softmax
from briskit._runtime.structs import entry


@pytest.mark.parametrize("wrong", [np.ones(4, np.float32), np.ones(8)[::2], [1.0] * 4])
def test_a_span_refuses_what_is_not_a_contiguous_array_of_its_size(wrong):
    with pytest.raises(TypeError, match="contiguous array of float64"):
        entry(softmax)(wrong, 2)
