"""The TF-IDF of a table's column of free text, with settings that suit its script."""

import re
from typing import Any, NamedTuple, Self

from scipy import sparse

from briskit.feature_extraction._chinese import can_segment, is_unspaced_chinese
from briskit.feature_extraction._tfidf import TfidfVectorizer
from briskit.feature_extraction._vocabulary import NoTermsError

# Thai, Lao, Burmese, Khmer, Japanese and Chinese.
_WITHOUT_SPACES = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_SAMPLE, _SAMPLED_LENGTH = 500, 200
_FEW_TEXTS = 100  # among more, a word that only one of them holds teaches nothing
_WORDS: dict[str, Any] = {"segment": None}
_CHARACTERS: dict[str, Any] = {"analyzer": "char", "segment": None}
_CHINESE_WORDS: dict[str, Any] = {"segment": "chinese"}


class Vocabulary(NamedTuple):
    """It has no vectorizer if the texts have no words. Texts are a Polars series without nulls."""

    vectorizer: Any

    @classmethod
    def learn(cls, texts: Any, most_words: int) -> tuple[Self, Any]:
        """With the TF-IDF of `texts`."""
        least = 1 if len(texts) < _FEW_TEXTS else 2
        vectorizer = TfidfVectorizer(
            ngram_range=(1, 2), min_df=least, max_features=most_words, sublinear_tf=True, **_splitting(texts)
        )
        try:
            return cls(vectorizer), vectorizer.fit_transform(texts)
        except NoTermsError:
            return cls(None), cls(None).weigh(texts)

    @property
    def words(self) -> list[str]:
        return [] if self.vectorizer is None else list(self.vectorizer.get_feature_names_out())

    def weigh(self, texts: Any) -> Any:
        return sparse.csr_matrix((len(texts), 0)) if self.vectorizer is None else self.vectorizer.transform(texts)

    def describe(self) -> str:
        if self.vectorizer is None:
            return "no words, since none recurs"
        unit = "characters" if self.vectorizer.analyzer == "char" else "words"
        return f"the TF-IDF of {len(self.words):,} {'Chinese ' * bool(self.vectorizer.segment)}{unit} and pairs of them"

    def to_state(self) -> Any:
        return self.vectorizer

    @classmethod
    def from_state(cls, state: Any) -> Self:
        if state is not None and not (isinstance(state, TfidfVectorizer) and state.input == "content"):
            raise ValueError("a vocabulary is not that of a column of text")
        return cls(state)


def _splitting(texts: Any) -> dict[str, Any]:
    filled = texts.filter(texts.str.len_bytes() > 0)
    sample = filled.gather_every(len(filled) // _SAMPLE + 1).str.head(_SAMPLED_LENGTH).to_list()
    if is_unspaced_chinese(sample):
        return _CHINESE_WORDS if can_segment() else _CHARACTERS
    joined = "".join(sample)
    return _CHARACTERS if 3 * len(_WITHOUT_SPACES.findall(joined)) > len(joined) else _WORDS
