import pickle
from datetime import UTC, date, datetime, time
from decimal import Decimal

import numpy as np
import pytest

import briskit
from tests.io.model_file.stand_ins import Centre

VALUES = [
    None,
    True,
    -(2**70),
    0.1 + 0.2,
    -0.0,
    float("nan"),
    float("-inf"),
    "naïve 漢字 \x00 \ud800",
    b"\x00\xff",
    (1, ("a", [2.5])),
    {0: 1.0, 1: 5.0},
    [{"no": 1, "yes": 2}, {True: 3, False: 1}],
    {np.int64(3): np.float32(0.1), (1, 2): None, 2.5: np.str_("a"), None: np.True_},
    {"type": "array", "number": 0},
    np.float64(0.5),
    np.str_(""),
    np.datetime64("2024-02-29"),
    slice("a", None),
    {3, 1},
    np.float32,
    Decimal("1.10"),
    date(2024, 2, 29),
    time(23, 59),
    datetime(2024, 2, 29, 1, 2, 3, 4, UTC),
]


@pytest.mark.parametrize("value", VALUES, ids=ascii)
def test_a_parameter_keeps_its_value_and_type(reload, value):
    loaded = reload(Centre(note=value)).note
    assert type(loaded) is type(value)
    assert repr(loaded) == repr(value)


def test_a_range_comes_back_as_a_list(reload):
    assert reload(Centre(note=range(1, 6, 2))).note == [1, 3, 5]


GRID = np.arange(24).reshape(2, 3, 4)
ARRAYS = [
    *map(GRID.astype, ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c16", "U3", "S2", "M8[ns]", "m8[D]", "O", "T"]),
    np.array(["yes", 1, 2.5, None, (1, 2), date(2020, 1, 1), np.int8(1)], dtype=object),
    np.array(7.0),
    np.empty((0, 3)),
    np.asfortranarray(GRID),
    GRID[::-1, ::2, 1:],
    GRID.ravel()[::2],
    GRID.transpose(1, 0, 2),
    np.broadcast_to(1.5, (2, 3)),
]


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: f"{array.dtype}{array.shape}")
def test_an_array_keeps_its_elements_type_and_order(reload, array):
    loaded = reload(Centre(note=array)).note
    np.testing.assert_array_equal(loaded, array, strict=True)
    assert list(map(type, loaded.flat)) == list(map(type, array.flat))
    assert np.isfortran(loaded) == np.isfortran(array)
    assert loaded.flags.writeable
    assert loaded.flags.aligned


@pytest.mark.parametrize("array", [GRID, GRID.T, GRID.T[::2]])
def test_a_big_endian_array_comes_back_native(reload, array):
    np.testing.assert_array_equal(reload(Centre(note=array.astype(">i8"))).note, array.astype("i8"), strict=True)


def test_a_random_state_goes_on_where_it_was(reload):
    generator = np.random.RandomState(0)
    generator.standard_normal(3)  # an odd count leaves one value cached
    np.testing.assert_array_equal(reload(Centre(note=generator)).note.standard_normal(9), generator.standard_normal(9))


def test_a_callable_that_only_fit_uses_is_saved_as_true(reload):
    model = Centre(watch=print)
    assert reload(model).watch is True
    assert model.watch is print


@pytest.mark.parametrize(
    ("value", "place"),
    [
        (len, r"Centre\.note: it is the callable len"),
        ({"a": [pickle.Pickler]}, r"Centre\.note\['a'\]\[0\]: it is the callable Pickler"),
        (np.array([1, object()]), r"Centre\.note\[1\]: it is a object"),
        (np.random.RandomState(np.random.PCG64(0)), r"Centre\.note: it is a RandomState"),
    ],
)
def test_what_is_not_data_is_refused_by_its_place_and_the_old_file_stays(path, value, place):
    path.write_text("old")
    with pytest.raises(briskit.InputError, match=f"{place}.*joblib"):
        briskit.save(Centre(note=value), path)
    assert path.read_text() == "old"


def test_swapped_arguments_are_explained(path):
    with pytest.raises(briskit.InputError, match=r"save\(model, path\)"):
        briskit.save(path, Centre())
