"""One table as a `ResampledClassifier` resamples it, and fits its estimator on it."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone

from briskit._engines.moments.classes import rows_by_class
from briskit._table import take_metadata, take_rows
from briskit.resampling._priors import fitted_factors
from briskit.resampling._smote import with_new_rows

_FOLDS_FOR_PRIORS = 3


class Training:
    """Rows of weight zero take no part in resampling, and are handed on as they are."""

    def __init__(
        self, model: Any, X: Any, classes: np.ndarray, codes: np.ndarray, weights: Any, params: dict[str, Any]
    ) -> None:
        self._model, self._X, self._params = model, X, params
        self._classes, self._codes, self._weights = classes, codes, np.ones(len(codes)) if weights is None else weights
        groups = codes if weights is None else np.where(weights > 0, codes, len(classes))
        self._members = rows_by_class(groups, np.bincount(groups, minlength=len(classes) + 1))[:-1]
        self.counts = counts = np.array([len(rows) for rows in self._members])
        if model.method == "under":
            self.wanted = np.minimum(counts, round(min(counts[counts > 0].min() / model.ratio, counts.max())))
        else:
            self.wanted = np.maximum(counts, round(counts.max() * model.ratio)) * (counts > 0)

    def fit(self, draw: np.random.RandomState) -> tuple[Any, np.ndarray]:
        """The fitted estimator, and the row that each of its own came from."""
        model, wanted, n_rows = self._model, self.wanted, len(self._codes)
        if model.method == "smote" and (wanted > self.counts).any():
            categorical = model.categorical_features
            X, added = with_new_rows(self._X, self._members, wanted - self.counts, model.k_neighbors, categorical, draw)
            sources = np.append(np.arange(n_rows), added)
        else:
            copies = np.ones(n_rows, np.intp)
            for rows, count in zip(self._members, wanted.tolist(), strict=True):
                if count != len(rows):
                    copies[rows] = count // len(rows)
                    copies[draw.choice(rows, count % len(rows), replace=False)] += 1
            sources = np.append(np.flatnonzero(copies), np.arange(n_rows).repeat((copies - 1).clip(0)))
            X = take_rows(self._X, sources)
        fitted = clone(model.estimator)
        fitted.fit(X, self._classes.take(self._codes.take(sources)), **take_metadata(self._params, n_rows, sources))
        return fitted, sources

    def prior_factors(self, sources: np.ndarray, draw: np.random.RandomState) -> np.ndarray:
        """Dividing by how much each class has grown is right for a rigid model. A flexible one learns that copies
        are copies and shifts less, so the factors are fitted to what models say of rows that they have not seen.
        """
        before, after = (
            np.bincount(self._codes[rows], self._weights[rows], len(self.counts)) for rows in (slice(None), sources)
        )
        guess = np.divide(before, after, out=np.ones_like(before), where=after > 0)
        folds = np.full(len(self._codes), -1)
        for rows in self._members:
            if len(rows) > 1:  # so that every model knows every class
                folds[draw.permutation(rows)] = np.arange(len(rows)) % _FOLDS_FOR_PRIORS
        held_out = [rows for fold in range(_FOLDS_FOR_PRIORS) if len(rows := np.flatnonzero(folds == fold))]
        if not held_out:
            return guess
        try:
            probabilities = np.concatenate([self._unseen_probabilities(rows, draw) for rows in held_out])
        except ValueError as error:  # it has just been fitted on all rows, so these are too few for it
            message = "correct_priors goes by the class shares alone, as the estimator fails on two thirds of the rows"
            warnings.warn(f"{message}: {error}", stacklevel=3)
            return guess
        rows = np.concatenate(held_out)
        return fitted_factors(probabilities, self._codes[rows], self._weights[rows], guess)

    def _unseen_probabilities(self, test: np.ndarray, draw: np.random.RandomState) -> np.ndarray:
        train = np.delete(np.arange(len(self._codes)), test)
        params = take_metadata(self._params, len(self._codes), train)
        X, codes, weights = take_rows(self._X, train), self._codes[train], self._weights[train]
        fitted, _ = Training(self._model, X, self._classes, codes, weights, params).fit(draw)
        return np.asarray(fitted.predict_proba(take_rows(self._X, test)), np.float64)
