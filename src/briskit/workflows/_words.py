"""Free text in a form that trees learn well from.

A tree asks about a few words, while the evidence of a text is spread over thousands. So a ridge regression on the
TF-IDF of all of them gives each text a score, and beside that only the most telling words get columns of their own.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from briskit._table_estimator import are_positions, is_array, require
from briskit.preprocessing._free_text import Vocabulary
from briskit.workflows._splits import Split

_MOST_WORDS = 20_000
_PENALTY = 1.0
_STEPS = 20


class Wording(NamedTuple):
    """`slopes` is (words, scores). Of the `n_words` columns for words, those past the `chosen` ones are zero."""

    vocabulary: Vocabulary
    slopes: np.ndarray
    chosen: np.ndarray
    n_words: int

    @classmethod
    def learn(
        cls, texts: Any, targets: np.ndarray, weights: np.ndarray, folds: list[Split], n_words: int
    ) -> tuple[Self, np.ndarray]:
        """With the columns of the training rows, in which each score comes from a fit on the other folds."""
        vocabulary, tfidf = Vocabulary.learn(texts, _MOST_WORDS)
        weights = weights[:, None] / weights.mean()
        targets = targets - (weights * targets).mean(axis=0)
        sizes = np.sqrt(tfidf.power(2).T @ weights[:, 0] + _PENALTY)
        telling = np.abs(tfidf.T @ (weights * targets)).max(axis=1) / sizes
        chosen = np.sort(np.argsort(-telling, kind="stable")[:n_words])
        wording = cls(vocabulary, _ridge(tfidf, targets, weights), chosen, n_words)
        columns = wording._columns(tfidf)
        for train, test in folds:
            columns[test, : targets.shape[1]] = tfidf[test] @ _ridge(tfidf[train], targets[train], weights[train])
        return wording, columns

    @property
    def width(self) -> int:
        return int(self.slopes.shape[1]) + self.n_words

    def columns(self, texts: Any) -> np.ndarray:
        return self._columns(self.vocabulary.weigh(texts))

    def _columns(self, tfidf: Any) -> np.ndarray:
        absent = np.zeros((tfidf.shape[0], self.n_words - len(self.chosen)))
        return np.hstack([tfidf @ self.slopes, tfidf[:, self.chosen].toarray(), absent])

    def to_state(self) -> dict[str, Any]:
        return self._asdict() | {"vocabulary": self.vocabulary.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        vocabulary = Vocabulary.from_state(state["vocabulary"])
        slopes, chosen, n_words = state["slopes"], state["chosen"], state["n_words"]
        require(is_array(slopes, (len(vocabulary.words), None)) and np.isfinite(slopes).all())
        require(are_positions(chosen, len(slopes)) and type(n_words) is int and len(chosen) <= n_words)
        return cls(vocabulary, slopes, chosen, n_words)


def _ridge(X: Any, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Conjugate gradients for all targets at once. It avoids BLAS, whose sums change with its number of threads."""
    residual = direction = X.T @ (weights * targets)
    slopes, size = np.zeros_like(residual), np.square(residual).sum(axis=0)
    for _ in range(_STEPS):
        image = X.T @ (weights * (X @ direction)) + _PENALTY * direction
        step = _ratio(size, (direction * image).sum(axis=0))
        slopes, residual = slopes + step * direction, residual - step * image
        size, last_size = np.square(residual).sum(axis=0), size
        direction = residual + _ratio(size, last_size) * direction
    return slopes


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)
