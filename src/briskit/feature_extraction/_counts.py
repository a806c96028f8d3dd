"""Documents as counts of their terms."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import metadata_routing

from briskit._engines.text.counting import Corpus, Rows, stack
from briskit._engines.text.weighting import Weighting
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, CALLABLE, NONE, NUMBER_TYPE, Choice, instance_of, number, one_of, whole
from briskit._transformer import Transformer
from briskit.feature_extraction._analysis import DEFAULT_PATTERN, Analysis, Step
from briskit.feature_extraction._matrices import csr, nonzero_cells
from briskit.feature_extraction._vocabulary import NoTermsError, Vocabulary, learn

_COUNT_OR_SHARE = (whole(1), number("[0, 1]", ints=False))
_SIZES = Choice(
    "a pair of ints (least, most) with 0 <= least <= most",
    lambda pair: (
        isinstance(pair, tuple | list)
        and len(pair) == 2
        and all(isinstance(size, Integral) for size in pair)
        and 0 <= pair[0] <= pair[1]
    ),
)
_TERMS = Choice("a collection of terms", lambda terms: isinstance(terms, Iterable) and not isinstance(terms, str))


class CountVectorizer(Analysis, Transformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    r"""Turn documents into a sparse matrix that counts their words or n-grams.

    A gap among the documents (None, NaN or NA) is read as the empty string.

    Parameters
    ----------
    input : {"content", "filename", "file"}
        Whether each document is a string or bytes, the name of a file, or an object with a `read` method.
    encoding : str
        Of bytes and files.
    decode_error : {"strict", "ignore", "replace"}
        What to do with bytes that are not in that encoding.
    strip_accents : {"ascii", "unicode"}, callable or None
        "ascii" also drops every character that has no ASCII form.
    lowercase : bool
    preprocessor : callable, optional
        From a text to a text, in place of `lowercase` and `strip_accents`.
    tokenizer : callable, optional
        From a text to its words, in place of `token_pattern`.
    stop_words : "english" or collection of str, optional
        Words to drop before n-grams are formed.
    token_pattern : str or None
        A regular expression for a word. The default takes two or more letters or digits, and keeps combining marks
        with them. Any other means what it does to `re`.
    ngram_range : (int, int)
        The least and the most words or characters in a term.
    analyzer : {"word", "char", "char_wb"} or callable
        "char_wb" takes characters within words, each with a blank on either side. A callable goes from a document to
        its terms.
    max_df, min_df : int or float
        Keep the terms that are in at most and at least this many documents; a float is a share of them.
    max_features : int, optional
        Of those, keep only the most frequent.
    vocabulary : mapping or iterable, optional
        Terms with their columns, or in the order of their columns. No other is learned, and none is dropped.
    binary : bool
        Count a term at most once in a document.
    dtype : type
        Of the matrix.
    segment : {"auto", "chinese"} or None
        "chinese" splits Chinese text into words, which needs `pip install 'briskit[chinese]'`. "auto" does so if the
        training documents are Chinese without spaces, and `tokenizer` and `token_pattern` are left as they are.

    Attributes
    ----------
    vocabulary_ : dict
        The column of each term. To change it, assign a new dict.
    fixed_vocabulary_ : bool
        Whether it was given.
    segment_ : "chinese" or None
        What `segment` came to.

    Examples
    --------
    >>> vectorizer = CountVectorizer()
    >>> vectorizer.fit_transform(["One fish, two fish", None, "red fish"]).toarray().tolist()
    [[2, 1, 0, 1], [0, 0, 0, 0], [1, 0, 1, 0]]
    >>> vectorizer.get_feature_names_out().tolist()
    ['fish', 'one', 'red', 'two']
    """

    __metadata_request__fit: ClassVar = {"raw_documents": metadata_routing.UNUSED}
    __metadata_request__transform: ClassVar = {"raw_documents": metadata_routing.UNUSED}

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        "input": (one_of("content", "filename", "file"),),
        "encoding": (instance_of("a str", str),),
        "decode_error": (one_of("strict", "ignore", "replace"),),
        "strip_accents": (one_of("ascii", "unicode"), CALLABLE, NONE),
        "lowercase": (BOOLEAN,),
        "preprocessor": (CALLABLE, NONE),
        "tokenizer": (CALLABLE, NONE),
        "stop_words": (one_of("english"), instance_of("a list or set of words", list, tuple, set, frozenset), NONE),
        "token_pattern": (instance_of("a str", str), NONE),
        "ngram_range": (_SIZES,),
        "analyzer": (one_of("word", "char", "char_wb"), CALLABLE),
        "max_df": _COUNT_OR_SHARE,
        "min_df": _COUNT_OR_SHARE,
        "max_features": (whole(1), NONE),
        "vocabulary": (_TERMS, NONE),
        "binary": (BOOLEAN,),
        "dtype": (NUMBER_TYPE,),
        "segment": (one_of("auto", "chinese"), NONE),
    }

    def __init__(
        self,
        *,
        input: str = "content",
        encoding: str = "utf-8",
        decode_error: str = "strict",
        strip_accents: str | Step | None = None,
        lowercase: bool = True,
        preprocessor: Step | None = None,
        tokenizer: Step | None = None,
        stop_words: Any = None,
        token_pattern: str | None = DEFAULT_PATTERN,
        ngram_range: tuple[int, int] = (1, 1),
        analyzer: str | Step = "word",
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Any = None,
        binary: bool = False,
        dtype: Any = np.int64,
        segment: str | None = "auto",
    ) -> None:
        self.input = input
        self.encoding = encoding
        self.decode_error = decode_error
        self.strip_accents = strip_accents
        self.lowercase = lowercase
        self.preprocessor = preprocessor
        self.tokenizer = tokenizer
        self.stop_words = stop_words
        self.token_pattern = token_pattern
        self.ngram_range = ngram_range
        self.analyzer = analyzer
        self.max_df = max_df
        self.min_df = min_df
        self.max_features = max_features
        self.vocabulary = vocabulary
        self.binary = binary
        self.dtype = dtype
        self.segment = segment

    def fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn the vocabulary from an iterable or a column of documents."""
        self.fit_transform(raw_documents)
        return self

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Learn the vocabulary, and return the counts: a row for each document and a column for each term."""
        counts, _ = self._learn(raw_documents)
        return self._matrix(counts, self.dtype)

    def transform(self, raw_documents: Any) -> Any:
        """The counts of the vocabulary's terms. Other terms are ignored."""
        return self._matrix(self._known().count(*self._read(raw_documents)), self.dtype)

    def inverse_transform(self, X: Any) -> list[np.ndarray]:
        """The terms that each row has."""
        names = np.array(self.get_feature_names_out().tolist())
        return [names[columns] for columns, _ in nonzero_cells(X, len(names))]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The term of each column. `input_features` is ignored."""
        return self._known().names()

    @property
    def vocabulary_(self) -> dict[Any, int]:
        if "_vocabulary" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} has no vocabulary_ before it is fitted.")
        return self._vocabulary.mapping

    @vocabulary_.setter
    def vocabulary_(self, vocabulary: Any) -> None:
        self._vocabulary = Vocabulary.given(vocabulary)

    def _known(self) -> Vocabulary:
        """A given vocabulary needs no fit."""
        if "_vocabulary" not in vars(self):
            if self.vocabulary is None:
                raise NotFittedError("Vocabulary not fitted or provided. Call fit first.")
            self._check_parameters()
            self.vocabulary_, self.fixed_vocabulary_ = self.vocabulary, True
        elif self._vocabulary.was_resized():
            self.vocabulary_ = self._vocabulary.mapping
        return self._vocabulary

    def _learn(self, raw_documents: Any) -> tuple[list[Rows], np.ndarray]:
        """The documents' counts, and for each column the number of documents that have it."""
        self._check_parameters()
        self._warn_of_idle_parameters()
        self._forget_fit()
        self.__dict__.pop("_vocabulary", None)
        documents, cut = self._read(raw_documents)
        self._warn_of_broken_stop_words()
        if self.vocabulary is None:
            self._vocabulary, counts, document_counts = learn(documents, cut, self._choose)
            self.fixed_vocabulary_ = False
            return counts, document_counts
        vocabulary = self._known()
        if self.lowercase and any(isinstance(term, str) and term != term.lower() for term in vocabulary.terms):
            warnings.warn("Upper case characters found in vocabulary: lowercase=True never finds them.", stacklevel=3)
        counts = vocabulary.count(documents, cut)
        return counts, np.bincount(np.concatenate([part.columns for part in counts]), minlength=len(vocabulary))

    def _choose(self, corpus: Corpus, alphabetical: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        least, most = (n if isinstance(n, Integral) else n * corpus.n_documents for n in (self.min_df, self.max_df))
        if most < least:
            raise InputError("max_df corresponds to < documents than min_df. Raise the one or lower the other.")
        chosen = alphabetical(np.flatnonzero((corpus.document_counts >= least) & (corpus.document_counts <= most)))
        if not len(chosen):
            raise NoTermsError("After pruning, no terms remain. Try a lower min_df or a higher max_df.")
        if self.max_features is None or len(chosen) <= self.max_features:
            return chosen
        # Ties fall as NumPy's default sort leaves them, and that depends on the type: this one is scikit-learn's.
        totals = (corpus.document_counts if self.binary or self.dtype == np.dtype(bool) else corpus.term_counts)[chosen]
        totals = totals.astype(np.zeros(1, self.dtype).sum().dtype)
        return chosen[np.sort((-totals).argsort()[: self.max_features])]

    def _matrix(self, counts: list[Rows], dtype: Any, weighting: Weighting | None = None) -> Any:
        matrix = csr(*stack(counts, dtype, self.binary, weighting), len(self._vocabulary))
        matrix.has_canonical_format = True
        return matrix

    def _fitted_state(self) -> dict[str, Any]:
        self._check_parameters()  # or the file could not be loaded
        vocabulary = self._known()
        state = {"terms": vocabulary.terms, "columns": vocabulary.columns}
        return state | {"is_fixed": getattr(self, "fixed_vocabulary_", True), "is_chinese": self._is_chinese}

    def _restore(self, state: dict[str, Any]) -> None:
        self._check_parameters()
        self.vocabulary_ = dict(zip(state["terms"], state["columns"].tolist(), strict=True))
        self.fixed_vocabulary_, self.segment_ = bool(state["is_fixed"]), "chinese" if state["is_chinese"] else None

    def __sklearn_is_fitted__(self) -> bool:
        return "_vocabulary" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
