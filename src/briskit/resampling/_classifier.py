"""A classifier that is fitted on a table with more even classes."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, is_classifier
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from briskit._errors import InputError
from briskit._estimator import borrowed_random
from briskit._learner import Learner
from briskit._members.reading import Reading, learn_reading
from briskit._members.template import having
from briskit._members.wrapping import estimator_has, routed_to_estimator, takes_what
from briskit._parameters import BOOLEAN, NONE, RANDOM_STATE, Choice, number, one_of, whole
from briskit._table import Schema, count_rows, row_weights
from briskit._table_estimator import is_array, require
from briskit.resampling._priors import reweighed
from briskit.resampling._training import Training


def _has_decisions(model: Any) -> bool:
    return not model.correct_priors and estimator_has("decision_function")(model)


class ResampledClassifier(ClassifierMixin, MetaEstimatorMixin, Learner):
    """Fit a classifier on rows whose classes have been evened out, so that it finds more of the rare ones.

    Only `fit` resamples, so no copy of a row can reach a validation fold or a prediction.

    Parameters
    ----------
    estimator : classifier
        It gets the table in the form that it came in, with its names and types.
    method : {"over", "under", "smote"}, default="over"
        Repeat the rows of smaller classes, all about equally often; drop rows of larger classes at random; or make new
        rows between a row and a near one of its class. A new row takes its categories, dates and gaps from the nearer
        of the two.
    ratio : float, default=1.0
        The least size of any class afterwards, as a share of the largest.
    k_neighbors : int, default=5
        For "smote": how many nearest rows to choose from, if the class has that many.
    categorical_features : mask, positions or names, optional
        For "smote": columns of numbers that are codes, and so are never blended.
    correct_priors : bool, default=False
        Whether to bring the probabilities back to the true class shares. That takes three more fits, and gives up
        most of the gain in recall, since `predict` is always the most probable class.
    random_state : int or RandomState, optional

    Attributes
    ----------
    estimator_ : classifier
    classes_ : ndarray of shape (classes,)
    class_counts_, resampled_counts_ : ndarray of shape (classes,)
        The rows before and after, without those of weight zero.
    prior_factors_ : ndarray of shape (classes,), or None
        With `correct_priors`, what each class's probability is multiplied by.

    References
    ----------
    Chawla, Bowyer, Hall and Kegelmeyer (2002). SMOTE: synthetic minority over-sampling technique.

    Examples
    --------
    >>> from briskit.linear_model import LogisticRegression
    >>> X, y = [[0], [1], [2], [3], [4], [5], [6], [7], [6.5], [8]], ["well"] * 8 + ["ill"] * 2
    >>> model = ResampledClassifier(LogisticRegression(), "smote", random_state=0).fit(X, y)
    >>> model.resampled_counts_, model.predict([[6.5]]).tolist()
    (array([8, 8]), ['ill'])
    """

    _choices: ClassVar = {
        "estimator": (having("fit", "predict"),),
        "method": (one_of("over", "under", "smote"),),
        "ratio": (number("(0, 1]"),),
        "k_neighbors": (whole(1),),
        "categorical_features": (NONE, Choice("a mask, positions or names", lambda listed: np.ndim(listed) == 1)),
        "correct_priors": (BOOLEAN,),
        "random_state": RANDOM_STATE,
    }
    _saved = ("estimator_", "classes_", "class_counts_", "resampled_counts_", "prior_factors_")

    def __init__(
        self,
        estimator: Any,
        method: str = "over",
        *,
        ratio: float = 1.0,
        k_neighbors: int = 5,
        categorical_features: Any = None,
        correct_priors: bool = False,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.ratio = ratio
        self.k_neighbors = k_neighbors
        self.categorical_features = categorical_features
        self.correct_priors = correct_priors
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        return takes_what(self.estimator, super().__sklearn_tags__())

    def __sklearn_is_fitted__(self) -> bool:
        return "estimator_" in vars(self)

    def get_metadata_routing(self) -> MetadataRouter:
        """The keywords of `fit` go to the estimator's."""
        to_fit = MethodMapping().add(caller="fit", callee="fit")
        return MetadataRouter(owner=self).add_self_request(self).add(estimator=self.estimator, method_mapping=to_fit)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Resample, and fit a clone of the estimator.

        Parameters
        ----------
        X : whatever the estimator takes; for "smote", a table
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional
            Classes are evened out by their numbers of rows, each of which keeps its weight.
        **params
            For the estimator's `fit`. Those with an item for each row are resampled too.
        """
        self._start_fit()
        self._refuse_unsuited_estimator()
        reading, X = learn_reading(X, self._name, needs_table=self.method == "smote")
        classes, codes = self._read_classes(y, count_rows(X))
        weights = row_weights(sample_weight, len(codes))
        draw = (check_random_state if self.correct_priors else borrowed_random)(self.random_state)
        params = routed_to_estimator(self, "fit", params) | ({} if weights is None else {"sample_weight": weights})
        training = Training(self, X, classes, codes, weights, params)
        fitted, sources = training.fit(draw)
        self.prior_factors_ = training.prior_factors(sources, draw) if self.correct_priors else None
        self.class_counts_, self.resampled_counts_ = training.counts, training.wanted
        self.classes_, self.estimator_ = classes, fitted
        self._adopt_reading(reading)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's most probable class or, from an estimator without probabilities, its own choice."""
        if hasattr(self, "predict_proba"):
            choices = self.predict_proba(X).argmax(axis=1)
            return self.classes_.take(choices)
        return self._ask("predict", X)

    @available_if(estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each class, in the order of `classes_`."""
        probabilities = self._ask("predict_proba", X)
        return probabilities if self.prior_factors_ is None else reweighed(probabilities, self.prior_factors_)

    @available_if(estimator_has("predict_proba"))
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @available_if(_has_decisions)
    def decision_function(self, X: Any) -> np.ndarray:
        """The estimator's. There is none with `correct_priors`, as it would contradict `predict`."""
        return self._ask("decision_function", X)

    def _ask(self, method: str, X: Any) -> np.ndarray:
        if "estimator_" not in vars(self):
            check_is_fitted(self)
        return np.asarray(getattr(self.estimator_, method)(self._reading.table(X)))

    def _refuse_unsuited_estimator(self) -> None:
        name = type(self.estimator).__name__
        if not is_classifier(self.estimator):
            raise InputError(f"The estimator of {self._name} must be a classifier, which {name} is not.")
        if get_tags(self.estimator).input_tags.pairwise:
            raise InputError(f"{self._name} cannot resample precomputed distances or kernels. Give {name} the rows.")
        if self.correct_priors and not hasattr(self.estimator, "predict_proba"):
            raise InputError(f"correct_priors=True corrects probabilities, and this {name} has no predict_proba.")

    def _adopt_reading(self, reading: Reading) -> None:
        self._reading = reading
        if reading.schema is not None:
            self._adopt_schema(reading.schema)

    def _fitted_state(self) -> dict[str, Any]:
        schema = self._reading.schema
        return {"schema": schema and schema.to_state()} | self._saved_attributes()

    def _restore_columns(self, state: dict[str, Any]) -> None:
        self._adopt_reading(
            Reading(self._name, None if state["schema"] is None else Schema.from_state(state["schema"]))
        )

    def _revive(self) -> None:
        require(isinstance(self.classes_, np.ndarray) and np.array_equal(self.classes_, self.estimator_.classes_))
        shape, factors = (len(self.classes_),), self.prior_factors_
        require(is_array(self.class_counts_, shape, "i") and is_array(self.resampled_counts_, shape, "i"))
        require(factors is None or (is_array(factors, shape) and (factors > 0).all() and np.isfinite(factors).all()))
