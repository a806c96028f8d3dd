"""A booster's two kinds of task: which losses each takes, and how each reads the raw prediction."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from briskit._engines.boosting import links, losses
from briskit._engines.boosting.losses import Floats, Loss
from briskit._engines.trees.recipe import Targets
from briskit._errors import InputError
from briskit._parameters import Choice
from briskit._table import numeric_targets
from briskit.ensemble._boosting import SOFTMAX, Boosting
from briskit.tree._examples import Examples, Labelled, read_labels, refuse_other_than_counts

# A model file holds True in its place.
FUNCTION = Choice("a callable", lambda value: callable(value) or value is True)

_Mixin = Boosting if TYPE_CHECKING else object


class BoostsClasses(ClassifierMixin, _Mixin):  # type: ignore[misc, valid-type]
    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        return self._labels(self._raw(X))

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`, as (rows, classes)."""
        return self._probabilities(self._raw(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def decision_function(self, X: Any) -> Floats:
        """The raw prediction: a number for each row that favours the second of two classes, or (rows, classes)."""
        return _squeezed(self._raw(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` after each round."""
        return map(self._labels, self._staged_raw(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """`predict_proba` after each round."""
        return map(self._probabilities, self._staged_raw(X))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """`decision_function` after each round."""
        return map(_squeezed, self._staged_raw(X))

    def _labels(self, raw: Floats) -> np.ndarray:
        codes = raw.argmax(axis=1) if self._link == SOFTMAX else _ZERO.searchsorted(raw.ravel())
        return self.classes_.take(codes, mode="clip")

    def _probabilities(self, raw: Floats) -> Floats:
        """`raw` is in C order, and is used up."""
        if self._link == SOFTMAX:
            return links.probabilities(raw)
        return np.ones_like(raw) if self.n_classes_ == 1 else links.probabilities(raw, _SCALES[self._link])

    def _raw_of_answers(self, model: Any, X: Any) -> Floats:
        logs = np.log(np.clip(model.predict_proba(X), np.finfo(np.float64).eps, None))
        if self._link == SOFTMAX:
            return logs - logs.mean(axis=1, keepdims=True)
        return (logs[:, -1:] - logs[:, :1]) / _SCALES[self._link]

    def _read_targets(self, y: Any) -> Labelled:
        return read_labels(y, type(self).__name__)

    def _loss_and_link(self, examples: Examples) -> tuple[Loss, str]:
        n_classes = len(examples.classes[0])
        if callable(self.loss):
            return losses.UsersLoss(self.loss, n_classes), SOFTMAX if n_classes > 2 else "logit"
        if self.loss == "log_loss":
            return (losses.Multinomial(n_classes), SOFTMAX) if n_classes > 2 else (losses.Binomial(), "logit")
        if n_classes > 2:
            raise InputError(f"loss='exponential' is only suitable for two classes, not {n_classes}. Use 'log_loss'.")
        return losses.Exponential(), "half_logit"


class BoostsNumbers(RegressorMixin, _Mixin):  # type: ignore[misc, valid-type]
    def predict(self, X: Any) -> Floats:
        """A number for each row."""
        return self._numbers(self._raw(X))

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """`predict` after each round."""
        return map(self._numbers, self._staged_raw(X))

    def _numbers(self, raw: Floats) -> Floats:
        return np.exp(raw[:, 0]) if self._link == "log" else raw[:, 0]

    def _raw_of_answers(self, model: Any, X: Any) -> Floats:
        return np.asarray(model.predict(X), np.float64).reshape(-1, 1)

    def _read_targets(self, y: Any) -> Labelled:
        return Targets(numeric_targets(y, type(self).__name__)), []

    def _quantile(self) -> float:
        raise NotImplementedError

    def _loss_and_link(self, examples: Examples) -> tuple[Loss, str]:
        y = examples.targets.y
        match self.loss:
            case "squared_error":
                return losses.SquaredError(), "identity"
            case "absolute_error":
                return losses.Quantile(0.5, factor=2.0), "identity"
            case "quantile":
                return losses.Quantile(self._quantile()), "identity"
            case "huber":
                return losses.Huber(self._quantile()), "identity"
            case "poisson":
                refuse_other_than_counts(y)
                return losses.Poisson(), "log"
            case "gamma":
                if y.min() <= 0:
                    raise InputError(f"loss='gamma' requires strictly positive y, but y holds {y.min():g}.")
                return losses.Gamma(), "log"
        return losses.UsersLoss(self.loss, 0), "identity"


_ZERO = np.zeros(1)  # a number's place beside it is 1 if positive; for one row that is faster than a comparison
_SCALES = {"logit": 1.0, "half_logit": 2.0}  # from the raw prediction to log odds


def _squeezed(raw: Floats) -> Floats:
    return raw[:, 0] if raw.shape[1] == 1 else raw
