"""The text classes beside their namesakes, on random documents and on real ones."""

import io
import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction import text as theirs

from briskit.feature_extraction import text as ours

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PIECES = [*"aabbeT_1éÉßΣσж中𝒳😀²-'.\0\ud800", "the", "and", "of", "abcdefg", "internationalisation"]
SPACES = [" ", " ", " ", "  ", "\t", "\n ", "\xa0", "\u3000\x1c", ",", ""]
DOCUMENTS = ["The red fish", "a blue fish, and the red boat", "Café fish fish"]
both = pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer"])


def random_documents(draw, count):
    words = ["".join(draw.choices(PIECES, k=draw.randint(1, 3))) for _ in range(40)] + ["the", "fish"]
    return ["".join(draw.choice(words) + draw.choice(SPACES) for _ in range(draw.randrange(12))) for _ in range(count)]


def random_parameters(draw, name):
    least = draw.choice([0, 1, 1, 1, 1, 2, 3, 5])
    options = {
        "analyzer": ["word", "word", "char", "char_wb", str.split],
        "ngram_range": [(least, max(least, 1) + draw.randrange(3))],
        "stop_words": ["english", ["fish", "aa", "internationalisation"]],
        "strip_accents": ["ascii", "unicode", str.swapcase],
        "token_pattern": [r"\b\w+\b", r"\w{2,}", r"[a-z]+", r"(\w)\w*"],
        "lowercase": [False],
        "min_df": [2, 0.1],
        "max_df": [0.6, 9],
        "max_features": [1, 7, 40],
        "binary": [True],
        "dtype": [np.float32, np.int32],
    }
    rare = {"tokenizer": [str.split], "preprocessor": [str.upper], "vocabulary": [["the", "a", "fish", "e ", "zz"]]}
    if name == "TfidfVectorizer":
        options |= {"norm": ["l1", None], "use_idf": [False], "sublinear_tf": [True]}
    chosen = {key: draw.choice(values) for key, values in options.items() if draw.random() < 0.4}
    chosen |= {key: draw.choice(values) for key, values in rare.items() if draw.random() < 0.1}
    if name == "TfidfVectorizer" and "vocabulary" not in chosen:
        chosen["smooth_idf"] = draw.random() < 0.5
    return chosen


def assert_equal(actual, expected):
    assert (type(actual), actual.dtype, actual.shape) == (type(expected), expected.dtype, expected.shape)
    expected = expected.sorted_indices()
    np.testing.assert_array_equal(actual.indptr, expected.indptr)
    np.testing.assert_array_equal(actual.indices, expected.indices)
    np.testing.assert_allclose(actual.data, expected.data, rtol=1e-6 if actual.dtype == np.float32 else 1e-13)


def assert_same_fit(mine, other, training, new):
    assert_equal(mine.fit_transform(training), other.fit_transform(training))
    assert list(mine.vocabulary_.items()) == list(other.vocabulary_.items())
    assert mine.get_feature_names_out().tolist() == other.get_feature_names_out().tolist()
    assert_equal(mine.transform(new), other.transform(new))


@both
@pytest.mark.parametrize("seed", range(5))
def test_random_documents_and_parameters(name, seed):
    draw, n_compared = random.Random(seed), 0
    for _ in range(50):
        parameters, documents = random_parameters(draw, name), random_documents(draw, 40)
        mine, other = (getattr(module, name)(**parameters) for module in (ours, theirs))
        try:
            other.fit(documents[:30])
        except ValueError:
            with pytest.raises(ValueError, match=r"empty vocabulary|no terms remain"):
                mine.fit(documents[:30])
            continue
        assert_same_fit(mine, other, documents[:30], documents[20:])
        assert list(map(mine.build_analyzer(), documents)) == list(map(other.build_analyzer(), documents))
        assert mine.fixed_vocabulary_ == other.fixed_vocabulary_
        n_compared += 1
    assert n_compared > 30


@both
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"stop_words": "english", "ngram_range": (1, 2), "max_features": 3000},
        {"ngram_range": (1, 3), "min_df": 2, "max_df": 0.1, "strip_accents": "unicode"},
        {"analyzer": "char", "ngram_range": (1, 3)},
        {"analyzer": "char_wb", "ngram_range": (3, 4), "max_features": 9000},
        {"token_pattern": r"\S+", "ngram_range": (1, 2)},
    ],
    ids=str,
)
def test_real_messages(name, parameters, data_dir):
    messages = pl.read_csv(data_dir / "sms_spam.csv")["text"].to_list()
    mine, other = (getattr(module, name)(**parameters) for module in (ours, theirs))
    assert_same_fit(mine, other, messages[:4500], messages[4000:])


@both
@pytest.mark.parametrize(
    "form",
    [
        iter,
        tuple,
        np.array,
        pd.Series,
        pl.Series,
        lambda documents: pd.Series(documents, [7, 3, 5], "category"),
        lambda documents: pa.chunked_array([documents]),
        pa.array,
        lambda documents: pl.DataFrame({"text": documents}),
        lambda documents: pd.DataFrame({"text": documents}),
        lambda documents: (document.encode() for document in documents),
    ],
)
def test_any_collection_of_documents(name, form):
    mine, expected = getattr(ours, name)(), getattr(theirs, name)().fit_transform(DOCUMENTS)
    assert_equal(mine.fit_transform(form(DOCUMENTS)), expected)
    assert_equal(mine.transform(form(DOCUMENTS)), expected)


@pytest.mark.parametrize("analyzer", ["word", str.split])
def test_files_and_their_names(analyzer, tmp_path):
    expected = theirs.CountVectorizer(analyzer=analyzer).fit_transform(DOCUMENTS)
    paths = [tmp_path / f"{number}.txt" for number in range(3)]
    for path, document in zip(paths, DOCUMENTS, strict=True):
        path.write_text(document, encoding="latin-1")
    for kind, given in [("filename", paths), ("filename", map(str, paths)), ("file", map(io.StringIO, DOCUMENTS))]:
        assert_equal(
            ours.CountVectorizer(input=kind, encoding="latin-1", analyzer=analyzer).fit_transform(given), expected
        )
    with pytest.raises(UnicodeDecodeError, match=r"2\.txt is not in utf-8"):
        ours.CountVectorizer(input="filename", analyzer=analyzer).fit(paths)


def identity(value):
    return value


@pytest.mark.parametrize(
    "parameters",
    [
        {"analyzer": identity},
        {"analyzer": lambda words: ((len(word), word) for word in words)},
        {"tokenizer": identity, "lowercase": False, "ngram_range": (1, 2)},
        {"tokenizer": identity, "preprocessor": identity, "stop_words": "english"},
        {"preprocessor": " ".join},
    ],
)
def test_documents_that_are_lists_of_words(parameters):
    documents = [document.split() for document in DOCUMENTS]
    mine, other = ours.TfidfVectorizer(**parameters), theirs.TfidfVectorizer(**parameters)
    assert_equal(mine.fit_transform(documents), other.fit_transform(documents))
    assert_equal(mine.transform(documents[1:]), other.transform(documents[1:]))
    assert mine.vocabulary_ == other.vocabulary_


OVERRIDES = {
    "build_analyzer": lambda self, inner: lambda document: (term[:3] for term in inner()(document)),
    "build_tokenizer": lambda self, inner: lambda text: inner()(text)[::-1],
    "build_preprocessor": lambda self, inner: lambda text: inner()(text).replace("fish", "Cod"),
    "get_stop_words": lambda self, inner: ["red"],
    "decode": lambda self, inner, document: inner(document) + " extra",
    "_word_ngrams": lambda self, inner, tokens, stop_words=None: inner(tokens[1:], stop_words),
}


@both
@pytest.mark.parametrize("method", OVERRIDES)
def test_a_subclass_may_replace_any_step(name, method):
    def subclass(base):
        def override(self, *args, **named):
            return OVERRIDES[method](self, getattr(base, method).__get__(self), *args, **named)

        return type("Custom", (base,), {method: override})(ngram_range=(1, 2))

    mine = subclass(getattr(ours, name))
    assert_same_fit(mine, subclass(getattr(theirs, name)), DOCUMENTS, DOCUMENTS[1:])
    assert mine.vocabulary_ != getattr(ours, name)(ngram_range=(1, 2)).fit(DOCUMENTS).vocabulary_


@pytest.mark.parametrize("vocabulary", [["red", "fish"], {"red", "fish"}, {"red": 1, "fish": 0}, np.array(["red"])])
def test_a_given_vocabulary_needs_no_fit(vocabulary):
    mine, other = (module.CountVectorizer(vocabulary=vocabulary) for module in (ours, theirs))
    assert_equal(mine.transform(DOCUMENTS), other.transform(DOCUMENTS))


def test_a_vocabulary_and_weights_can_be_assigned_or_extended():
    fitted = theirs.TfidfVectorizer().fit(DOCUMENTS)
    given, assigned = ours.TfidfVectorizer(vocabulary=fitted.vocabulary_), ours.TfidfVectorizer()
    given.idf_, assigned.idf_, assigned.vocabulary_ = fitted.idf_, fitted.idf_, fitted.vocabulary_
    for mine in (given, assigned):
        assert_equal(mine.transform(DOCUMENTS), fitted.transform(DOCUMENTS))
    mine, other = (module.CountVectorizer().fit(DOCUMENTS) for module in (ours, theirs))
    for each in (mine, other):
        each.vocabulary_["cod"] = len(each.vocabulary_)
    assert_equal(mine.transform(["cod fish"]), other.transform(["cod fish"]))


@pytest.mark.parametrize("form", [identity, lambda X: X.toarray()])
def test_inverse_transform(form):
    mine, other = (module.TfidfVectorizer().fit(DOCUMENTS) for module in (ours, theirs))
    X = form(mine.transform([*DOCUMENTS, ""]))
    for actual, expected in zip(mine.inverse_transform(X), other.inverse_transform(X), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


@both
def test_single_rows_are_whole_matrices_that_share_nothing(name):
    mine, other = (getattr(module, name)().fit(DOCUMENTS) for module in (ours, theirs))
    rows = [mine.transform([document]) for document in DOCUMENTS]
    for row, document in zip(rows, DOCUMENTS, strict=True):
        row.check_format()
        assert_equal(row, other.transform([document]))
    assert_equal(sparse.vstack(rows), other.transform(DOCUMENTS))
    rows[0].resize((2, 3))
    assert_equal(mine.transform([""]), other.transform([""]))


def test_an_analyzer_can_be_pickled():
    analyze = pickle.loads(pickle.dumps(ours.CountVectorizer(strip_accents="ascii").build_analyzer()))
    assert analyze("Café au lait") == ["cafe", "au", "lait"]


@pytest.mark.parametrize("setting", [{"sparse_interface": "sparray"}, {"transform_output": "pandas"}])
def test_the_global_settings_of_scikit_learn(setting):
    with sklearn.config_context(**setting):
        counts = ours.CountVectorizer().fit_transform(DOCUMENTS)
        assert_equal(counts, theirs.CountVectorizer().fit_transform(DOCUMENTS))
        assert_equal(ours.TfidfTransformer().fit_transform(counts), theirs.TfidfTransformer().fit_transform(counts))
        assert_equal(ours.TfidfVectorizer().fit_transform(DOCUMENTS), theirs.TfidfVectorizer().fit_transform(DOCUMENTS))


def test_inside_a_column_transformer():
    frame = pd.DataFrame({"text": DOCUMENTS, "size": [1, 2, 3]})
    mine, other = (
        ColumnTransformer([("words", module.TfidfVectorizer(), "text")], remainder="passthrough")
        for module in (ours, theirs)
    )
    np.testing.assert_allclose(mine.fit_transform(frame), other.fit_transform(frame))
    assert mine.get_feature_names_out().tolist() == other.get_feature_names_out().tolist()


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, np.asarray, pd.DataFrame])
@pytest.mark.parametrize("dtype", [np.int64, np.float32, np.float64])
@pytest.mark.parametrize(
    "parameters", [{}, {"norm": "l1", "sublinear_tf": True, "smooth_idf": False}, {"use_idf": False}]
)
def test_the_transformer_weights_counts_and_leaves_them_as_they_were(form, dtype, parameters):
    counts = np.random.default_rng(0).poisson(0.7, (9000, 40)).astype(dtype)  # enough for several tasks
    counts[::5] = 0
    X = form(counts.copy())
    mine, other = (module.TfidfTransformer(**parameters) for module in (ours, theirs))
    assert_equal(mine.fit_transform(X), other.fit_transform(X))
    np.testing.assert_array_equal(sparse.csr_array(X).toarray(), counts)
