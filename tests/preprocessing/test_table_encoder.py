"""TableEncoder. The shared contracts cover what every transformer does, but on numbers alone."""

import random
import re
import unicodedata
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

import briskit
from briskit import InputError
from briskit.inspection import contributions
from briskit.preprocessing import TableEncoder, _free_text, _table_encoder, _table_output
from briskit.tree import DecisionTreeClassifier
from tests.io.model_file.stand_ins import join_file, mutated, split_file
from tests.preprocessing.mixed_table import equivalent, mixed_table

WORDS = ["bright", "damp", "quiet", "noisy", "garden", "stairs", "view", "small", "new", "old"]


def flats(rows=300, seed=0):
    """A column of each kind, all with gaps, and whether the note says damp."""
    draw = np.random.default_rng(seed)
    notes = [" ".join(words) for words in draw.choice(WORDS, (rows, 7))]
    columns = {
        "flat_id": list(range(1000, 1000 + rows)),
        "rent": draw.integers(500, 3000, rows).tolist(),
        "town": draw.choice(["Ayr", "Bath", "New York"], rows).tolist(),
        "street": [f"street {number}" for number in draw.integers(90, size=rows)],
        "listed": [datetime(2023, 1, 1) + timedelta(hours=int(hours)) for hours in draw.integers(9000, size=rows)],
        "note": list(notes),
    }
    for at, values in enumerate(list(columns.values())[1:]):
        values[at + 1 :: 40] = [None] * len(values[at + 1 :: 40])
    return pl.DataFrame(columns), np.array(["damp" in note for note in notes])


def named(encoder, X):
    return dict(zip(encoder.get_feature_names_out(), encoder.transform(X).T, strict=True))


def ones(encoder, X):
    """For each row, the names of the indicators that are set."""
    names = encoder.get_feature_names_out()
    return [[name for name in names[row == 1] if "=" in name] for row in encoder.transform(X)]


def test_a_long_mixed_table_comes_out_as_from_the_equivalent_column_transformer():
    X, y = mixed_table(30_003)
    ours, theirs, (new, _) = TableEncoder(), equivalent(y), mixed_table(500, seed=1)
    np.testing.assert_allclose(ours.fit_transform(X, y), theirs.fit_transform(X, y), atol=1e-9)
    np.testing.assert_allclose(ours.transform(new), theirs.transform(new), atol=1e-9)


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.to_pandas,
        pl.DataFrame.to_arrow,
        lambda X: X.to_pandas().convert_dtypes(),
        lambda X: X.to_pandas().astype(object),
        lambda X: X.cast(pl.String),
        lambda X: X.cast(pl.String).fill_null("NA").to_pandas(),
        lambda X: pa.table(X.with_columns(pl.format("${}.00", "rent"), pl.col("listed").dt.strftime("%d %b %Y %H:%M"))),
    ],
)
def test_any_library_and_any_way_of_writing_give_the_same_numbers(convert):
    X, y = flats()
    typed, other = TableEncoder(), TableEncoder()
    np.testing.assert_array_equal(other.fit_transform(convert(X), y), typed.fit_transform(X, y))
    np.testing.assert_array_equal(other.get_feature_names_out(), typed.get_feature_names_out())
    np.testing.assert_array_equal(typed.transform(convert(X)), typed.transform(X))


def test_an_array_of_objects_is_read_as_a_frame_is():
    X, y = flats()
    rows = np.array(X.rows(), dtype=object)
    encoder = TableEncoder(kinds={"x0": "identifier"})
    np.testing.assert_array_equal(encoder.fit_transform(rows, y), TableEncoder().fit_transform(X, y))
    assert encoder.get_feature_names_out(X.columns)[0] == "rent"


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas, lambda X: X.cast(pl.String)])
def test_a_row_comes_out_alone_as_in_a_long_batch(convert):
    X, y = flats()
    encoder = TableEncoder().fit(X, y)
    new = flats(12_000, seed=1)[0]
    new[0, "town"], new[0, "street"], new[1, "note"], new[2, "note"] = "Cork", "lane", "\x1f Damp\u3000", " n/a"
    batch = encoder.transform(convert(new))
    assert np.isfinite(batch).all()
    for row in range(7):
        np.testing.assert_array_equal(encoder.transform(convert(new[row])), batch[row : row + 1])


def test_columns_match_by_name_and_dropped_ones_are_not_needed():
    X, y = flats()
    encoder = TableEncoder().fit(X.with_columns(country=pl.lit("UK"), blank=None), y)
    assert list(encoder.columns_left_out_) == ["flat_id", "country", "blank"]
    np.testing.assert_array_equal(encoder.transform(X[:, :0:-1].with_columns(extra=1)), encoder.transform(X))
    with pytest.raises(InputError, match="missing the column 'note'"):
        encoder.transform(X.drop("note"))


def test_spellings_merge_and_rare_unseen_and_missing_levels_follow_their_rules():
    towns = ["New York"] * 600 + [" new york", "NEW  YORK "] + ["Ayr"] * 10 + ["Cork"] * 3 + [None] * 385
    encoder = TableEncoder().fit(pl.DataFrame({"town": towns}))
    new = pl.DataFrame({"town": ["new   York", "AYR", "Cork", "Oslo", None, "N/A"]})
    levels = ["New York", "Ayr", "(other)", "(other)", "(missing)", "(missing)"]
    assert ones(encoder, new) == [[f"town={level}"] for level in levels]
    assert ones(TableEncoder().fit(new[:2]), new[2:]) == [[]] * 4


def test_the_parts_of_dates_are_those_of_the_calendar():
    seconds = np.random.default_rng(0).integers(-3 * 10**9, 3 * 10**9, 3000)
    X = pd.DataFrame({"at": pd.to_datetime(seconds, unit="s")})
    encoder, at = TableEncoder().fit(X), X["at"]
    parts = zip(at.dt.month_name(), at.dt.day_name(), at.dt.hour, strict=True)
    assert ones(encoder, X) == [[f"at_month={m}", f"at_weekday={w}", f"at_hour={h}"] for m, w, h in parts]
    for name, values in (("at_time", seconds), ("at_day", at.dt.day.to_numpy())):
        np.testing.assert_allclose(named(encoder, X)[name], (values - values.mean()) / values.std(), atol=1e-12)


def test_a_part_that_never_varies_makes_no_column():
    encoder = TableEncoder().fit(pl.DataFrame({"on": ["2024-01-01", "2025-01-01", None]}))
    names = ["on_time", "on_missing", "on_weekday=Monday", "on_weekday=Wednesday"]
    assert encoder.get_feature_names_out().tolist() == names


def test_words_are_weighed_as_by_scikit_learn():
    X, _ = flats()
    theirs = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    expected = theirs.fit_transform(X["note"].fill_null("")).toarray()
    found = named(TableEncoder().fit(X), X)
    np.testing.assert_allclose(
        np.transpose([found[f"note_word={w}"] for w in theirs.get_feature_names_out()]), expected
    )


@pytest.mark.parametrize(("has_extra", "term", "unit"), [(True, "非常", "Chinese words"), (False, "非", "characters")])
def test_chinese_is_split_into_words_or_else_into_characters(monkeypatch, has_extra, term, unit):
    if has_extra:
        pytest.importorskip("rjieba")
    monkeypatch.setattr(_free_text, "can_segment", lambda: has_extra)
    encoder = TableEncoder().fit(
        pl.DataFrame({"r": ["这家饭店的味道非常好而且送餐很快", "今天的米饭非常硬服务态度也不好"]})
    )
    assert f"r_word={term}" in encoder.get_feature_names_out()
    assert unit in encoder.describe()["treatment"][0]


@pytest.mark.parametrize("rows", [2, 200])
def test_the_encoding_of_accents_changes_neither_words_nor_length(rows):
    notes = ["Café naïve, 한국어 리뷰", "plain words"] * (rows // 2)
    composed, decomposed = (
        pl.DataFrame({"note": [unicodedata.normalize(form, note) for note in notes]}) for form in ("NFC", "NFD")
    )
    encoder, untouched = TableEncoder(kinds={"note": "text"}), decomposed["note"].to_list()
    np.testing.assert_array_equal(encoder.fit_transform(decomposed), encoder.transform(composed))
    np.testing.assert_array_equal(encoder.transform(decomposed), encoder.transform(composed))
    assert "note_word=café" in encoder.get_feature_names_out()
    assert decomposed["note"].to_list() == untouched


def test_only_an_empty_vocabulary_is_passed_over(monkeypatch):
    def refuse(*_):
        raise InputError("too many terms")

    monkeypatch.setattr(_free_text.TfidfVectorizer, "_learn", refuse)
    with pytest.raises(InputError, match="too many terms"):
        TableEncoder().fit(flats()[0])


def test_text_without_words_still_gives_its_length():
    encoder = TableEncoder(kinds={"mood": "text"}).fit(pl.DataFrame({"mood": ["!", "!!!", ":)"]}))
    assert encoder.get_feature_names_out().tolist() == ["mood_length"]


def test_half_an_emoji_does_not_stop_a_fit():
    X = np.array([["lovely \ud83d"], ["awful"]], dtype=object)
    assert "x0_word=lovely" in TableEncoder(kinds={"x0": "text"}).fit(X).get_feature_names_out()


def test_classes_each_get_the_cross_fitted_share_of_scikit_learn():
    X, _ = flats()
    y = np.random.default_rng(0).choice(["flat", "house", "room"], len(X))
    encoder, streets = TableEncoder(random_state=3), X["street"].fill_null("none").to_numpy()[:, None]
    means = encoder.fit_transform(X[["street"]], y)[:, -3:]
    theirs = TargetEncoder(smooth=10.0, cv=KFold(5, shuffle=True, random_state=3)).fit_transform(streets, y)
    shares = np.unique(y, return_counts=True)[1] / len(y)
    np.testing.assert_allclose(means, (theirs - shares) / np.sqrt(shares * (1 - shares)), atol=1e-12)
    assert encoder.get_feature_names_out()[-1] == "street_mean_target=room"


def test_a_quantity_may_be_whole_written_as_text_or_have_gaps():
    X, _ = flats()
    encoder, streets = TableEncoder(), X[["street"]]
    expected = encoder.fit_transform(streets, X["rent"])
    assert encoder.get_feature_names_out()[-1] == "street_mean_target"
    assert np.isfinite(expected).all() and expected[:, -1].std() > 0
    np.testing.assert_array_equal(TableEncoder().fit_transform(streets, "$" + X["rent"].cast(pl.String)), expected)
    assert TableEncoder().fit(streets).get_feature_names_out()[-1] == "street_frequency"
    with pytest.raises(InputError, match="300 rows, but y has 299"):
        encoder.fit(streets, X["rent"][1:])


def test_the_width_is_bounded_however_many_levels_words_and_classes_there_are():
    draw = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in words) for words in draw.integers(900, size=(3000, 8))]
    X = pl.DataFrame({"a": texts, "b": texts[::-1], "code": [f"c{at % 200}" for at in range(3000)]})
    for y, n_codes in ((None, 5 + 1 + 1), ([f"class {at % 500}" for at in range(3000)], 20)):
        assert TableEncoder(max_levels=5, max_words=100).fit(X, y).describe()["outputs"].to_list() == [51, 51, n_codes]


def test_extreme_numbers_stay_finite_and_new_ones_stay_near_the_training_range():
    X = np.array([[1.7e308, 1e-300, -1], [-1.7e308, 2e-300, 1]])
    encoder = TableEncoder().fit(X)
    assert np.isfinite(encoder.transform(X[:, ::-1]).astype(np.float32)).all()
    assert encoder.transform([[0, 0, 3], [0, 0, 2**31]])[:, -1].tolist() == [3, 11]
    with pytest.raises(InputError, match="infinity in row 1 of column 'x2'"):
        encoder.transform([[0, 0, np.inf]])


def test_a_damaged_cell_is_a_gap_with_a_warning_but_a_damaged_column_is_refused():
    X = flats()[0].cast(pl.String)
    encoder, damaged = TableEncoder().fit(X), X.clone()
    damaged[1, "rent"] = "ask"  # in place of a gap
    for rows in (slice(None), slice(1, 2)):
        with pytest.warns(UserWarning, match="'ask' read as missing"):
            np.testing.assert_array_equal(encoder.transform(damaged[rows]), encoder.transform(X[rows]))
    with pytest.raises(InputError, match="Row 1 of column 'rent'"):
        encoder.transform(X.with_columns(rent="town"))


def test_a_stated_kind_overrules_the_guess():
    X = pl.DataFrame(
        {"id": [1, 2, 3], "zone": [10, 20, 10], "age": [3, 5, 9], "on": ["01/02/2024", "02/02/2024", None]}
    )
    encoder = TableEncoder(kinds={"id": "number", "zone": "category", "age": "identifier"}, date_format="%d/%m/%Y")
    names = encoder.fit(X).get_feature_names_out().tolist()
    assert names[:6] == ["id", "on_time", "on_day", "on_missing", "zone=10", "zone=20"]
    with pytest.raises(InputError, match="Did you mean 'zone'"):
        TableEncoder(kinds={"zones": "category"}).fit(X)


def test_it_says_what_it_did_to_each_column():
    X, y = flats()
    table = TableEncoder(max_words=20).fit(X.to_pandas(), y).describe()
    assert isinstance(table, pd.DataFrame) and table["column"].tolist() == X.columns
    said = table.set_index("column")["treatment"]
    assert said["flat_id"] == "dropped: identifies rows"
    assert said["rent"] == "scaled; gaps filled with the mean and flagged"
    assert said["town"] == "a column for each level, one for gaps"
    assert "the target's mean" in said["street"] and "weekday" in said["listed"] and "20 words" in said["note"]


def test_the_example_in_the_manual_runs(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    manual, found = Path("docs/table-encoder.md").read_text("utf-8"), {}
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0], found)
    assert found["model"].score(found["table"], found["table"]["species"]) > 0.95


def test_made_names_never_clash_with_the_users():
    X = pl.DataFrame({"age": [1, 2, None], "age_missing": [1, 2, 4]})
    assert TableEncoder().set_output(transform="polars").fit_transform(X).columns == [*X.columns, "age_missing_"]


@pytest.mark.parametrize("columns", [["rent"], ["town"], ["street"], ["note"], ["listed", "note", "street"]])
def test_sparse_output_equals_dense_over_many_blocks(monkeypatch, columns):
    monkeypatch.setattr(_table_output, "_BLOCK_CELLS", 64)
    (X, y), new = flats(), flats(70, seed=1)[0].with_columns(town=pl.lit("Cork"))
    dense, thin = TableEncoder(sparse_output=False), TableEncoder(sparse_output=True)
    found = thin.fit_transform(X[columns], y)
    assert isinstance(found, sparse.csr_matrix) and found.has_canonical_format
    np.testing.assert_array_equal(found.toarray(), dense.fit_transform(X[columns], y))
    with config_context(sparse_interface="sparray"):
        found = thin.transform(new)
    assert isinstance(found, sparse.csr_array)
    np.testing.assert_array_equal(found.toarray(), dense.transform(new))


def test_only_a_large_output_of_words_or_zeros_is_sparse_unasked_and_frames_never_are(monkeypatch):
    X, y = flats()
    dense = TableEncoder().fit_transform(X, y)
    asked = TableEncoder(sparse_output=True)
    np.testing.assert_array_equal(asked.fit_transform(X, y).toarray(), dense)
    np.testing.assert_array_equal(asked.set_output(transform="pandas").fit_transform(X, y).to_numpy(), dense)
    monkeypatch.setattr(_table_encoder, "_MOST_DENSE_CELLS", 100)
    assert sparse.issparse(TableEncoder().fit_transform(X[["street"]]))
    assert sparse.issparse(TableEncoder().fit_transform(X[["note"]]))
    assert isinstance(TableEncoder().fit_transform(X["rent", "town"]), np.ndarray)


@pytest.mark.parametrize("learner", [GaussianNB(), HistGradientBoostingClassifier(max_iter=10)], ids=repr)
def test_learners_that_need_an_array_take_its_output(learner):
    assert make_pipeline(TableEncoder(), learner).fit(*flats()).score(*flats(seed=1)) > 0.8


def test_contributions_through_a_pipeline_speak_of_the_users_columns():
    X, y = flats()
    model = make_pipeline(TableEncoder(), DecisionTreeClassifier(max_depth=1)).fit(X, y)
    why = contributions(model, X)
    assert [name for name, used in zip(why.columns, why.values.any(axis=(0, 2)), strict=True) if used] == ["note"]
    np.testing.assert_allclose(why.baseline + why.values.sum(axis=1), model.predict_proba(X), atol=1e-12)


def test_a_model_file_keeps_every_kind_of_column_and_a_wrong_one_is_refused_or_works(tmp_path):
    (X, y), path = flats(120), tmp_path / "encoder.brisk"
    encoder = TableEncoder(max_words=10).fit(X, y)
    briskit.save(encoder, path)
    np.testing.assert_array_equal(briskit.load(path).transform(X), encoder.transform(X))
    assert briskit.load(path).describe().equals(encoder.describe())
    description, payload = split_file(path.read_bytes())
    draw, refused = random.Random(0), 0
    for _ in range(400):
        path.write_bytes(join_file(mutated(description, draw), payload))
        try:
            assert briskit.load(path).transform(X).shape[0] == len(X)
        except (InputError, briskit.exceptions.NotFittedError):
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas, lambda X: X.cast(pl.String)])
def test_the_short_cuts_for_long_columns_find_the_kinds_that_a_short_table_shows(convert):
    X = flats(12_000)[0].with_columns(
        key=pl.format("k{}", "flat_id"),
        shop_id=pl.col("flat_id") % 7,
        paid=pl.format("${}.50", "flat_id"),
        seen=pl.col("listed").dt.strftime("%d %b %Y %H:%M"),
    )
    long, short = (TableEncoder().fit(convert(table)).schema_.columns for table in (X, X[:3000]))
    assert [column.kind for column in long] == [column.kind for column in short]
    assert [column.kind for column in long[-5:]] == ["text", "identifier", "number", "number", "date"]
