"""The TF-IDF of a table's column of free text, with settings that suit its script."""

import re
from typing import Any, NamedTuple, Self

from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

_WITHOUT_SPACES = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_SAMPLE, _SAMPLED_LENGTH = 500, 200
_FEW_TEXTS = 100  # among more, a word that only one of them holds teaches nothing


class Vocabulary(NamedTuple):
    """It has no vectorizer if the texts have no words."""

    vectorizer: Any

    @classmethod
    def learn(cls, texts: Any, most_words: int) -> tuple[Self, Any]:
        """With the TF-IDF of `texts`, which are a Polars series without nulls."""
        least = 1 if len(texts) < _FEW_TEXTS else 2
        vectorizer = TfidfVectorizer(max_features=most_words, min_df=least, sublinear_tf=True, **_splitting(texts))
        try:
            return cls(vectorizer), sparse.csr_matrix(vectorizer.fit_transform(texts))
        except ValueError:
            return cls(None), cls(None).weigh(texts)

    @property
    def words(self) -> list[str]:
        return [] if self.vectorizer is None else list(self.vectorizer.get_feature_names_out())

    def weigh(self, texts: Any) -> Any:
        return sparse.csr_matrix((len(texts), 0)) if self.vectorizer is None else self.vectorizer.transform(texts)

    def describe(self) -> str:
        if self.vectorizer is None:
            return "no words, since none recurs"
        what = (
            "words and pairs of words" if self.vectorizer.analyzer == "word" else "characters and pairs of characters"
        )
        return f"the TF-IDF of {len(self.words):,} {what}"

    def to_state(self) -> Any:
        return self.vectorizer

    @classmethod
    def from_state(cls, state: Any) -> Self:
        return cls(state)


def _splitting(texts: Any) -> dict[str, Any]:
    sample = "".join(texts.gather_every(len(texts) // _SAMPLE + 1).str.head(_SAMPLED_LENGTH))
    if 3 * len(_WITHOUT_SPACES.findall(sample)) > len(sample):
        return {"analyzer": "char", "ngram_range": (1, 2)}
    return {"ngram_range": (1, 2)}
