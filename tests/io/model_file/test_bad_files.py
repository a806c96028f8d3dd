import pickle
import random
import tracemalloc

import numpy as np
import pytest

import briskit
from tests.io.model_file.stand_ins import Centre, join_file, mutated, split_file


@pytest.fixture
def content(path):
    note = {1: np.random.RandomState(0), "labels": np.array(["a", "b"]), "mask": np.array([True])}
    briskit.save(Centre(note=note).fit(np.eye(3)), path)
    return path.read_bytes()


def refusal(path, content):
    path.write_bytes(content)
    with pytest.raises(briskit.InputError) as raised:
        briskit.load(path)
    assert str(path) in str(raised.value)
    return str(raised.value).replace(str(path), "")


def test_the_documented_layout_is_the_real_one(path, content):
    description, payload = split_file(content)
    assert description["model"]["class"] == "Centre"
    assert description["arrays"][-1] == {"dtype": "<f8", "shape": [3], "order": "C"}
    assert payload.endswith(np.full(3, 1 / 3, "<f8").tobytes())
    path.write_bytes(join_file(description, payload))
    assert briskit.load(path).mean_.tolist() == [1 / 3] * 3


def test_a_file_cut_anywhere_is_called_cut_off(path, content):
    for size in [*range(1, 40), *range(40, len(content), 97), len(content) - 1]:
        assert "cut off" in refusal(path, content[:size])


def test_one_flipped_bit_anywhere_is_noticed(path, content):
    draw = random.Random(0)
    for position in [*range(28), *draw.sample(range(len(content)), 400), len(content) - 1]:
        flipped = bytearray(content)
        flipped[position] ^= 1 << draw.randrange(8)
        message = refusal(path, flipped)
        assert "damaged" in message or (position in range(8, 12) and "newer" in message)


def test_bytes_after_the_end_are_noticed(path, content):
    assert "damaged" in refusal(path, content + b"\n")


@pytest.mark.parametrize("other", [b"", b"a,b\n1,2\n", pickle.dumps({"a": 1}), bytes(1000)])
def test_another_kind_of_file_is_called_that(path, other):
    assert "not a briskit model file" in refusal(path, other)


def test_a_newer_format_asks_for_an_upgrade(path, content):
    assert "Upgrade briskit" in refusal(path, join_file(*split_file(content), version=2))


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in (tmp_path / "none.brisk", tmp_path):
        with pytest.raises(briskit.InputError, match=f"Cannot read the model file .*{path.name}"):
            briskit.load(path)


@pytest.mark.parametrize("name", ["Normalizer", "os.system", "load", "briskit.tree"])
def test_only_listed_classes_are_built(path, content, name):
    description, payload = split_file(content)
    description["model"]["class"] = name
    assert f"the class {name} is unknown" in refusal(path, join_file(description, payload))


@pytest.mark.parametrize("name", ["load", "SelectKBest", "mirror", "__getattr__", "briskit.feature_selection.chi2"])
def test_only_listed_functions_are_found(path, content, name):
    description, payload = split_file(content)
    description["model"]["parameters"]["note"] = {"type": "function", "name": "chi2"}
    path.write_bytes(join_file(description, payload))
    assert briskit.load(path).note.__name__ == "chi2"
    description["model"]["parameters"]["note"]["name"] = name
    assert "damaged" in refusal(path, join_file(description, payload))


@pytest.mark.parametrize(
    "layout",
    [{"shape": [2**27]}, {"shape": [2**40, 2**40]}, {"shape": [-3, -1]}, {"dtype": "|O"}, {"dtype": "<U99999999"}],
    ids=str,
)
def test_a_false_array_layout_is_refused_before_any_allocation(path, content, layout):
    description, payload = split_file(content)
    description["arrays"][-1] |= layout
    tracemalloc.start()
    try:
        assert "damaged" in refusal(path, join_file(description, payload))
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_an_impossible_character_is_refused(path, content):
    description, payload = split_file(content)
    assert "damaged" in refusal(path, join_file(description, payload.replace(b"a\0\0\0b", b"a\0\0\xffb")))


def test_a_random_state_past_its_end_is_refused(path, content):
    description, payload = split_file(content)
    description["model"]["parameters"]["note"]["items"][0][1]["items"][1] = 10**6
    assert "random state" in refusal(path, join_file(description, payload))


@pytest.mark.parametrize("items", [[], [["mean", None]]], ids=["KeyError", "AttributeError"])
def test_a_state_that_the_estimator_trips_over_is_called_damaged(path, content, items):
    description, payload = split_file(content)
    description["model"]["state"]["items"] = items
    assert "damaged" in refusal(path, join_file(description, payload))


def test_a_pipeline_that_names_a_cache_is_refused(path):
    model = {"type": "estimator", "class": "Pipeline", "output": None, "state": None}
    description = {"arrays": [], "model": model | {"parameters": {"steps": [], "memory": "folder"}}}
    assert "cache" in refusal(path, join_file(description, b""))


def test_text_from_the_file_cannot_steer_the_terminal(path, content):
    description, payload = split_file(content)
    description["model"]["class"] = "\x1b[2J" * 1000
    message = refusal(path, join_file(description, payload))
    assert message.isprintable()
    assert len(message) < 600


def test_a_mutated_description_loads_or_gets_a_clear_error(path, content):
    original, payload = split_file(content)
    draw, refused = random.Random(0), 0
    for _ in range(300):
        path.write_bytes(join_file(mutated(original, draw), payload))
        try:
            assert isinstance(briskit.load(path), Centre)
        except briskit.InputError:
            refused += 1
    assert refused > 150
