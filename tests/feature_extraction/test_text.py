"""What the text classes do beyond their namesakes, and how they refuse."""

import math
import random
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError

import briskit
from briskit import InputError
from briskit.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer

CHINESE = ["我们喜欢学习中文", "送餐速度很快，味道也好吃 iPhone6"]


@pytest.fixture
def reload(tmp_path):
    def save_and_load(model):
        briskit.save(model, tmp_path / "model.brisk")
        return briskit.load(tmp_path / "model.brisk")

    return save_and_load


def remove_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rjieba", None)


@pytest.mark.parametrize("text", ["हिन्दी मेरी भाषा है", "আমি বাংলায় গান গাই", "தமிழ் மொழி", "می\u200cخواهم cafe\u0301s"])
def test_words_with_marks_stay_whole(text):
    vectorizer = CountVectorizer().fit([f"({text})।"])
    assert list(vectorizer.vocabulary_) == vectorizer.build_analyzer()(text) == text.split()


def test_emoji_and_stray_marks_are_no_part_of_a_word():
    assert list(CountVectorizer().fit(["5\ufe0f\u20e3 love❤\ufe0f \u0301ab\u200d cd"]).vocabulary_) == [
        "love",
        "ab",
        "cd",
    ]


def test_another_spelling_of_the_pattern_breaks_at_marks_as_re_does():
    assert list(CountVectorizer(token_pattern=r"\b\w\w+\b").fit(["कमल नमस्ते"]).vocabulary_) == ["कमल", "नमस"]


@pytest.mark.parametrize("segment", [None, "chinese"])
def test_the_kernels_find_the_terms_that_the_analyzer_does(segment):
    draw = random.Random(0)
    documents = ["".join(draw.choices("abİहि्न\u200c\u200d\u0301\ufe0f好吃的𠀀  .", k=30)) for _ in range(300)]
    vectorizer = CountVectorizer(ngram_range=(1, 2), segment=segment)
    counts = vectorizer.fit_transform(documents)
    in_python = CountVectorizer(analyzer=vectorizer.build_analyzer())
    assert (counts != in_python.fit_transform(documents)).nnz == 0
    assert vectorizer.vocabulary_ == in_python.vocabulary_


def test_chinese_gives_one_token_a_word_by_default():
    vectorizer = CountVectorizer().fit(CHINESE)
    assert vectorizer.segment_ == "chinese"
    assert {"我们", "喜欢", "学习", "中文", "速度", "味道", "也", "好吃", "iphone6"} <= set(vectorizer.vocabulary_)
    assert vectorizer.inverse_transform(vectorizer.transform(["学习中文"]))[0].tolist() == ["中文", "学习"]


@pytest.mark.parametrize(
    ("documents", "parameters"),
    [
        (["我们 喜欢 学习 中文", "中华人民共和国 的 首都"], {}),
        (["私は東京国立博物館職員採用試験に行きたいです"], {}),
        (
            ["An English text, which quotes 我们喜欢学习中文 just once among a good many other ordinary words"],
            {},
        ),
        (CHINESE, {"segment": None}),
        (CHINESE, {"analyzer": "char"}),
        (CHINESE, {"token_pattern": r"\w"}),
        (CHINESE, {"preprocessor": lambda text: " ".join(text[at : at + 2] for at in range(0, len(text), 2))}),
    ],
)
def test_other_text_needs_no_extra(documents, parameters, monkeypatch):
    remove_the_extra(monkeypatch)
    assert CountVectorizer(**parameters).fit(documents).segment_ is None


@pytest.mark.parametrize(("documents", "segment"), [(CHINESE, "auto"), (["plain words"], "chinese")])
def test_without_the_extra_a_fit_says_what_to_install(documents, segment, monkeypatch):
    remove_the_extra(monkeypatch)
    with pytest.raises(InputError, match=r"pip install 'briskit\[chinese\]'"):
        TfidfVectorizer(segment=segment).fit(documents)


def test_a_saved_model_segments_as_it_was_fitted_or_refuses(reload, monkeypatch):
    chinese, english = TfidfVectorizer().fit(CHINESE), TfidfVectorizer().fit(["plain words in English and 中文"])
    assert (reload(chinese).transform(["中文好吃"]) != chinese.transform(["中文好吃"])).nnz == 0
    assert reload(english).transform(CHINESE).nnz == 0
    remove_the_extra(monkeypatch)
    loaded = reload(chinese)
    with pytest.raises(InputError, match=r"briskit\[chinese\]"):
        loaded.transform(CHINESE)


def test_real_reviews_are_taken_for_chinese_until_they_are_segmented(data_dir):
    reviews = pl.read_csv(data_dir / "waimai_10k.csv")["review"]
    vectorizer = CountVectorizer().fit(reviews)
    assert vectorizer.segment_ == "chinese"
    assert np.mean([len(term) for term in vectorizer.vocabulary_]) < 2.5
    assert CountVectorizer().fit(map(" ".join, map(vectorizer.build_analyzer(), reviews))).segment_ is None


def test_plain_idf_is_the_base_ten_logarithm():
    documents = ["all some some rare"] + ["all some"] * 9 + ["all"] * 90
    vectorizer = TfidfVectorizer(plain_idf=True, norm=None)
    np.testing.assert_allclose(vectorizer.fit_transform(documents).toarray()[0], [0, 2, 2 * 1])
    transformer = TfidfTransformer(plain_idf=True).fit(CountVectorizer().fit_transform(documents))
    np.testing.assert_allclose([vectorizer.idf_, transformer.idf_], [[0, 2, 1]] * 2)


@pytest.mark.parametrize(
    ("parameters", "seen"), [({"plain_idf": True}, math.log10(2)), ({"smooth_idf": False}, 1 + math.log(2))]
)
def test_a_term_in_no_training_document_weighs_nothing(parameters, seen):
    vectorizer = TfidfVectorizer(vocabulary=["red", "cod"], **parameters).fit(["red", "blue"])
    np.testing.assert_allclose(vectorizer.idf_, [seen, 0])
    assert vectorizer.transform(["cod", "red cod"]).toarray().tolist() == [[0, 0], [1, 0]]


@pytest.mark.parametrize("analyzer", ["word", "char_wb", str.split])
@pytest.mark.parametrize(
    "documents",
    [
        ["red fish", None, np.nan, pd.NA],
        pd.Series(["red fish", None, None, None]),
        pl.Series(["red fish", None, None, None]),
    ],
)
def test_a_gap_is_an_empty_document(documents, analyzer):
    expected = TfidfVectorizer(analyzer=analyzer, norm=None).fit_transform(["red fish", "", "", ""])
    assert (TfidfVectorizer(analyzer=analyzer, norm=None).fit_transform(documents) != expected).nnz == 0


def test_no_documents_give_no_rows():
    assert TfidfVectorizer().fit(["red fish"]).transform([]).shape == (0, 2)


@pytest.mark.parametrize(
    ("parameters", "documents", "message"),
    [
        ({}, "one string", "string object received"),
        ({}, None, "must be a list"),
        ({}, ["fine", 12], "Document 2 .* int '12'"),
        ({}, [["a", "list"]], "Document 1 .* list"),
        ({"preprocessor": len}, ["fine"], "not text after preprocessing"),
        ({}, pd.DataFrame({"aa": ["x"], "bb": ["y"]}), "table of 2 columns"),
        ({}, ["a b", None], "empty vocabulary"),
        ({}, [], "empty vocabulary"),
        ({"min_df": 2}, ["red", "blue"], "no terms remain"),
        ({"min_df": 3, "max_df": 2}, ["red"], "max_df corresponds to"),
        ({"ngram_range": (2, 1)}, ["red"], "'ngram_range' parameter"),
        ({"stop_words": "french"}, ["red"], "'stop_words' parameter"),
        ({"dtype": str}, ["red"], "'dtype' parameter"),
        ({"token_pattern": "(a)(b)"}, ["red"], "capturing group"),
        ({"token_pattern": None}, ["red"], "no tokenizer"),
        ({"vocabulary": ["red", "cod", "red"]}, ["red"], "Duplicate term in vocabulary: 'red'"),
        ({"vocabulary": {"red": 0, "cod": 2}}, ["red"], "doesn't contain index 1"),
        ({"vocabulary": []}, ["red"], "empty vocabulary"),
    ],
)
def test_a_fault_is_named(parameters, documents, message):
    vectorizer = TfidfVectorizer(**parameters)
    with pytest.raises(InputError, match=message):
        vectorizer.fit(documents)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"analyzer": "char", "stop_words": "english"}, "'stop_words' will not be used"),
        ({"analyzer": str.split, "ngram_range": (1, 2)}, "'ngram_range' will not be used"),
        ({"tokenizer": str.split, "segment": "chinese"}, "'segment' will not be used"),
        ({"stop_words": ["don't"]}, r"split into \['don'\]"),
        ({"vocabulary": ["Red"]}, "Upper case"),
        ({"dtype": int}, "becomes float64"),
    ],
)
def test_a_setting_without_effect_gets_a_warning(parameters, message):
    with pytest.warns(UserWarning, match=message):
        TfidfVectorizer(**parameters).fit(["red fish"])


def test_weights_must_be_there_and_fit_the_vocabulary():
    vectorizer = TfidfVectorizer(vocabulary=["red", "fish"])
    with pytest.raises(NotFittedError):
        vectorizer.transform(["red"])
    vectorizer.idf_ = [1.0]
    with pytest.raises(InputError, match="there are 2 terms"):
        vectorizer.transform(["fish"])


def test_the_transformer_refuses_text():
    with pytest.raises(InputError, match="'words' holds text"):
        TfidfTransformer().fit(pl.DataFrame({"count": [1, 2], "words": ["red", "fish"]}))


@pytest.mark.parametrize(
    "parameters",
    [
        {"analyzer": "char", "ngram_range": (1, 3), "dtype": np.float32, "plain_idf": True},
        {"stop_words": frozenset({"red"}), "token_pattern": r"\S+", "use_idf": False, "dtype": np.dtype(float)},
        {"vocabulary": {"fish", "भाषा"}, "dtype": np.dtype("f4")},
    ],
)
def test_a_model_file_keeps_any_characters_and_parameters(parameters, reload):
    documents = ["red fish \0 भाषा", "blue\ud800 fish 😀"]
    vectorizer = TfidfVectorizer(**parameters).fit(documents)
    loaded = reload(vectorizer)
    assert (loaded.get_params(), loaded.vocabulary_) == (vectorizer.get_params(), vectorizer.vocabulary_)
    np.testing.assert_array_equal(*(each.transform(documents).toarray() for each in (loaded, vectorizer)), strict=True)


def test_a_callable_is_refused_at_saving(reload):
    with pytest.raises(InputError, match=r"CountVectorizer\.tokenizer.*joblib"):
        reload(CountVectorizer(tokenizer=str.split).fit(["red fish"]))
