import numba
import numpy as np
import pytest

from briskit._runtime import lanes
from briskit._runtime.lane_memory import load, store
from briskit._runtime.random import random_below, random_share
from briskit._runtime.structs import Floats, Int64s, Struct, size


class Arrays(Struct):
    floats: Floats
    integers: Int64s
    total: float


def test_the_logarithm_is_numpys_to_the_last_places():
    @numba.njit
    def logarithms(arrays):
        for at in range(0, size(arrays.floats), lanes.WIDTH):
            store(arrays.floats, at, lanes.log(load(arrays.floats, at)))

    random = np.random.default_rng(0)
    values = np.concatenate([np.exp(random.uniform(-700, 700, 4000)), 1 + random.normal(size=3999) * 1e-3, [1]])
    logarithms(arrays := Arrays(floats=values.copy()))
    np.testing.assert_allclose(arrays.floats, np.log(values), rtol=1e-15)


def test_random_numbers_are_splitmix64():
    @numba.njit
    def draw(arrays):
        for counter in range(2):
            arrays.floats[counter] = random_share(0, counter)
            arrays.integers[counter] = random_below(0, counter, 1000)
            arrays.total += arrays.floats[counter]

    draw(arrays := Arrays(floats=np.zeros(2), integers=np.zeros(2, np.int64)))
    published = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]  # the generator's first outputs from seed 0
    assert arrays.floats.tolist() == [(word >> 11) / 2**53 for word in published]
    assert arrays.integers.tolist() == [word * 1000 >> 64 for word in published]
    assert arrays.total == arrays.floats.sum()


@pytest.mark.parametrize("array", [np.zeros(4, np.float32), np.zeros(8)[::2]])
def test_a_struct_refuses_an_array_that_a_kernel_would_misread(array):
    with pytest.raises(TypeError, match="contiguous float64"):
        Arrays(floats=array)


@pytest.mark.parametrize("index", [-1, 4])
def test_bounds_are_checked_when_numba_is_told_to(monkeypatch, index):
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    with pytest.raises(IndexError):
        numba.njit(lambda arrays, at: arrays.floats[at])(Arrays(floats=np.zeros(4)), index)
