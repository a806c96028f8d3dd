"""Counts weighted by how rare their terms are (Salton and Buckley, 1988)."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError

from briskit._engines.text.counting import Rows
from briskit._engines.text.weighting import Weighting
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, NONE, Choice, one_of
from briskit._table import Schema, learn_schema
from briskit._transformer import Transformer
from briskit.feature_extraction._analysis import DEFAULT_PATTERN, Step
from briskit.feature_extraction._counts import CountVectorizer
from briskit.feature_extraction._matrices import csr

_CHOICES = {"norm": (one_of("l1", "l2"), NONE)} | dict.fromkeys(
    ("use_idf", "smooth_idf", "sublinear_tf", "plain_idf"), (BOOLEAN,)
)


class _Weights:
    """What the transformer and the vectorizer share."""

    norm: str | None
    use_idf: bool
    smooth_idf: bool
    sublinear_tf: bool
    plain_idf: bool

    def _learn_idf(self, document_counts: np.ndarray, n_documents: int, dtype: Any) -> None:
        if not self.use_idf:
            return
        extra = int(self.smooth_idf and not self.plain_idf)
        counts = document_counts + extra
        rarity = max(n_documents + extra, 1) / np.maximum(counts, 1)
        idf = np.log10(rarity) if self.plain_idf else np.log(rarity) + 1
        self.idf_ = np.where(counts > 0, idf, 0).astype(dtype)

    def _weighting(self, n_columns: int) -> Weighting:
        if not self.use_idf:
            return Weighting(self.sublinear_tf, np.empty(0), self.norm)
        if not hasattr(self, "idf_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: it has no idf_. Call fit first.")
        idf = np.ascontiguousarray(self.idf_, np.float64)
        if idf.shape != (n_columns,):
            raise InputError(f"idf_ has the shape {idf.shape}, but there are {n_columns} terms. Give one weight each.")
        return Weighting(self.sublinear_tf, idf, self.norm)

    def _restore_idf(self, idf: Any, n_columns: int) -> None:
        if idf is not None:
            if idf.shape != (n_columns,) or idf.dtype.kind not in "iuf":
                raise ValueError("the weights do not fit the terms")
            self.idf_ = idf

    def _saved_idf(self) -> np.ndarray | None:
        return np.asarray(self.idf_) if hasattr(self, "idf_") else None


class TfidfTransformer(_Weights, Transformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Weight a matrix of counts by inverse document frequency, and give its rows one length.

    Parameters
    ----------
    norm : {"l2", "l1"} or None
        The length that is 1 in each row that is not all zero.
    use_idf : bool
        Multiply the counts of a term that is in `df` of `n` training documents by `ln(n / df) + 1`.
    smooth_idf : bool
        Add one to both `n` and `df`. Without that, a term that is in no training document weighs 0.
    sublinear_tf : bool
        First replace each count by `1 + ln(count)`.
    plain_idf : bool
        Use the textbook's `log10(n / df)` instead, which is never smoothed. A term in every document then weighs 0.

    Attributes
    ----------
    idf_ : ndarray of shape (n_features_in_,)
        Each term's weight, if `use_idf`.

    Examples
    --------
    >>> counts = [[3, 1]] + [[0, 1]] * 9
    >>> TfidfTransformer(plain_idf=True, norm=None).fit_transform(counts).toarray()[0].tolist()
    [3.0, 0.0]
    """

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = _CHOICES

    def __init__(
        self,
        *,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        plain_idf: bool = False,
    ) -> None:
        self.norm = norm
        self.use_idf = use_idf
        self.smooth_idf = smooth_idf
        self.sublinear_tf = sublinear_tf
        self.plain_idf = plain_idf

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the weights from counts, with a row for each document."""
        self._check_parameters()
        self._forget_fit()
        schema = Schema(int(X.shape[-1])) if sparse.issparse(X) else learn_schema(X, type(self).__name__)[0]
        counts = self._counts(X, schema)
        columns = counts.indices if counts.data.all() else counts.indices[counts.data != 0]
        document_counts = np.zeros(schema.n_columns, np.int64)
        np.add.at(document_counts, columns, 1)
        self._learn_idf(document_counts, counts.shape[0], _float_type(counts.dtype))
        self._adopt_schema(schema)
        return self

    def transform(self, X: Any, copy: bool = True) -> Any:
        """The weighted counts, as a sparse matrix. `copy=False` allows `X` to be overwritten."""
        if "_schema" not in vars(self) and not hasattr(self, "idf_"):
            raise NotFittedError("This TfidfTransformer is not fitted yet. Call fit first.")
        schema = self._schema if "_schema" in vars(self) else Schema(len(self.idf_))
        counts = self._counts(X, schema)
        parts = (counts.data.astype(_float_type(counts.dtype), copy=False), counts.indices, counts.indptr)
        values, columns, offsets = (part.copy() if _is_shared(part, X, copy) else part for part in parts)
        self._weighting(schema.n_columns).apply_on_threads(values, columns, offsets)
        return csr(values, columns, offsets, schema.n_columns)

    def _counts(self, X: Any, schema: Schema) -> Any:
        if schema.n_levels.any():
            name = schema.columns[int(schema.n_levels.argmax())].name
            raise InputError(f"Column {name!r} holds text, not counts. TfidfVectorizer takes documents.")
        is_whole = sparse.issparse(X) and X.format == "csr" and X.dtype.kind in "iu" and X.has_canonical_format
        if is_whole and X.shape[0] and X.shape[1:] == (schema.n_columns,) != (0,):
            return X  # as CountVectorizer gives it: there is nothing to check, and a fit needs no floats
        counts = schema.encode(X, type(self).__name__)
        counts = counts if sparse.issparse(counts) else sparse.csr_array(counts)
        if counts.nnz and np.isnan(counts.data.min()):
            raise InputError("Input X contains NaN, which is no count. Put 0 where a term is absent.")
        return counts

    def _fitted_state(self) -> dict[str, Any]:
        self._check_parameters()  # or the file could not be loaded
        schema = self._schema if "_schema" in vars(self) else Schema(len(self.idf_))
        return {"schema": schema.to_state(), "idf": self._saved_idf()}

    def _restore(self, state: dict[str, Any]) -> None:
        self._check_parameters()
        self._adopt_schema(Schema.from_state(state["schema"]))
        self._restore_idf(state["idf"], self.n_features_in_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.transformer_tags.preserves_dtype = True, ["float64", "float32"]
        return tags


def _float_type(dtype: Any) -> type:
    return np.float32 if np.dtype(dtype) == np.float32 else np.float64


def _is_shared(part: np.ndarray, X: Any, copy: bool) -> bool:
    """Whether `part` is memory of `X` that must not be written to."""
    if getattr(X, "format", None) != "csr" or (not copy and part.flags.writeable):
        return False
    return any(np.may_share_memory(part, theirs) for theirs in (X.data, X.indices, X.indptr))


class TfidfVectorizer(_Weights, CountVectorizer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn documents into a sparse matrix of TF-IDF weights.

    It is `CountVectorizer` followed by `TfidfTransformer`, and has the parameters and attributes of both. `dtype` is
    float64 or float32.

    Examples
    --------
    >>> vectorizer = TfidfVectorizer(stop_words="english")
    >>> vectorizer.fit_transform(["the red fish", "a blue fish"]).toarray().round(2).tolist()
    [[0.0, 0.58, 0.81], [0.81, 0.58, 0.0]]
    >>> vectorizer.get_feature_names_out().tolist()
    ['blue', 'fish', 'red']
    """

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {**CountVectorizer._choices, **_CHOICES}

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
        dtype: Any = np.float64,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        plain_idf: bool = False,
        segment: str | None = "auto",
    ) -> None:
        super().__init__(
            input=input,
            encoding=encoding,
            decode_error=decode_error,
            strip_accents=strip_accents,
            lowercase=lowercase,
            preprocessor=preprocessor,
            tokenizer=tokenizer,
            stop_words=stop_words,
            token_pattern=token_pattern,
            ngram_range=ngram_range,
            analyzer=analyzer,
            max_df=max_df,
            min_df=min_df,
            max_features=max_features,
            vocabulary=vocabulary,
            binary=binary,
            dtype=dtype,
            segment=segment,
        )
        self.norm = norm
        self.use_idf = use_idf
        self.smooth_idf = smooth_idf
        self.sublinear_tf = sublinear_tf
        self.plain_idf = plain_idf

    def fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn the vocabulary and its weights from an iterable or a column of documents."""
        self._learn(raw_documents)
        return self

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Fit, and return the weights: a row for each document and a column for each term."""
        counts, _ = self._learn(raw_documents)
        return self._matrix(counts, _float_type(self.dtype), self._weighting(len(self._vocabulary)))

    def transform(self, raw_documents: Any) -> Any:
        """The weights of the vocabulary's terms. Other terms are ignored."""
        vocabulary = self._known()
        weighting = self._weighting(len(vocabulary))
        return self._matrix(vocabulary.count(*self._read(raw_documents)), _float_type(self.dtype), weighting)

    def _learn(self, raw_documents: Any) -> tuple[list[Rows], np.ndarray]:
        counts, document_counts = super()._learn(raw_documents)
        if np.dtype(self.dtype).kind != "f":
            warnings.warn(f"Weights are floats: dtype {np.dtype(self.dtype)} becomes float64.", stacklevel=3)
        self._learn_idf(document_counts, sum(len(part.offsets) - 1 for part in counts), _float_type(self.dtype))
        return counts, document_counts

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {"idf": self._saved_idf()}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._restore_idf(state["idf"], len(self._vocabulary))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "idf_") if self.use_idf else super().__sklearn_is_fitted__()
