"""The bases of clusterers whose model is a set of centres."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state

from briskit._engines.columns.numbers import are_finite
from briskit._engines.kmeans import answers, seeding
from briskit._engines.kmeans.canopies import canopy_seeds
from briskit._engines.kmeans.rows import NotFinite, Rows
from briskit._errors import InputError
from briskit._estimator import borrowed_random
from briskit._parameters import CALLABLE, RANDOM_STATE, VERBOSE, Choice, number, one_of, whole
from briskit._table import Matrix, Schema, row_weights
from briskit._table.quantities import learn_matrix, read_matrix, refuse_non_finite
from briskit._table.tables import SparseError, is_sparse
from briskit._table_estimator import is_array, require
from briskit._transformer import Transformer
from briskit.cluster._base import Clusterer, are_labels

Answer = TypeVar("Answer")

WAYS_TO_START = one_of("k-means++", "random", "canopy"), CALLABLE
CENTRES = Choice("an array of centres", lambda value: not isinstance(value, str) and hasattr(value, "__len__"))


class Training:
    """A table to fit. Its `rows` are those that have weight."""

    def __init__(self, X: Any, sample_weight: Any, owner: str, schema: Schema | None = None) -> None:
        """A later batch comes with the `schema` of the first."""
        self.schema, self.matrix = learn_matrix(X, owner) if schema is None else (schema, read_matrix(X, schema, owner))
        self.owner, self.n_rows = owner, self.matrix.shape[0]
        weights = row_weights(sample_weight, self.n_rows)
        self.kept = None if weights is None or weights.all() else np.flatnonzero(weights)
        counted = self.matrix
        if weights is not None and self.kept is not None:
            counted, weights = counted[self.kept], weights[self.kept]
        if schema is not None and are_finite(counted if isinstance(counted, np.ndarray) else counted.data[:, None]):
            self.rows = Rows(counted, weights)  # nothing is asked of a later batch's columns
            return
        try:
            self.rows = Rows.surveyed(counted, weights)
            if self.rows.has_gaps and not self.rows.is_dense:
                raise NotFinite
        except NotFinite:
            _name_fault(self.matrix, self.schema, owner)
            raise

    def all_labels(self, labels: np.ndarray, place: Callable[[Rows], np.ndarray]) -> np.ndarray:
        """Given those of the rows that have weight."""
        return labels if self.kept is None else ask(place, self.matrix, self.schema, self.owner)


def ask(question: Callable[[Rows], Answer], matrix: Matrix, schema: Schema, owner: str) -> Answer:
    """Nobody has looked for gaps or infinities in `matrix`: the engine notices them in passing."""
    rows = Rows(matrix)
    try:
        return question(rows)
    except NotFinite:
        _name_fault(matrix, schema, owner)
    return question(Rows(rows.matrix, has_gaps=rows.is_dense))


def _name_fault(matrix: Matrix, schema: Schema, owner: str) -> None:
    is_dense = isinstance(matrix, np.ndarray)
    refuse_non_finite(matrix, schema, owner if is_dense else f"{owner} of a sparse matrix", takes_gaps=is_dense)


def refuse_fewer_rows(n_rows: int, n_clusters: int) -> None:
    if n_rows < n_clusters:
        raise InputError(f"n_samples={n_rows} should be >= n_clusters={n_clusters}. Ask for fewer clusters.")


def warn_of_empty_clusters(n_filled: int, n_clusters: int) -> None:
    if n_filled < n_clusters:
        message = (
            f"Number of distinct clusters ({n_filled}) found smaller than n_clusters ({n_clusters}). "
            "The table may have too few different rows: ask for fewer clusters."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


class CentredClusterer(Clusterer):
    cluster_centers_: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row's nearest centre, and of equally near ones the first."""
        return self._ask(self._place, X)

    def _place(self, rows: Rows) -> np.ndarray:
        return answers.nearest(rows, self._centres())

    def _ask(self, question: Callable[[Rows], Answer], X: Any) -> Answer:
        return ask(question, self._matrix(X, checked=False), self._schema, self._name)

    def _centres(self) -> np.ndarray:
        """Read afresh each time, since people sort and edit them."""
        centres = np.ascontiguousarray(self.cluster_centers_, np.float64)
        if centres.shape[1:] != (self._schema.n_columns,) or not len(centres):
            raise InputError(f"cluster_centers_ needs rows of {self._schema.n_columns} numbers, not {centres.shape}.")
        return centres

    def _revive(self) -> None:
        centres = self.cluster_centers_
        require(is_array(centres, (None, self.n_features_in_)) and len(centres) and np.isfinite(centres).all())
        require("labels_" not in vars(self) or are_labels(self.labels_, len(centres)))


class DenseClusterer(CentredClusterer):
    """It may find any number of centres, each of which is dense, so it does not fit sparse rows."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def _training(self, X: Any, sample_weight: Any) -> Training:
        self._start_fit()
        if is_sparse(X):
            raise SparseError(f"{self._name} does not take a sparse matrix. Put a TruncatedSVD before it.")
        return Training(X, sample_weight, self._name)


class KMeansFamily(Transformer, CentredClusterer):
    n_clusters: int
    init: Any
    n_init: Any
    verbose: int
    inertia_: float

    _choices: ClassVar = {
        "n_clusters": (whole(1),),
        "init": (*WAYS_TO_START, CENTRES),
        "n_init": (one_of("auto"), whole(1)),
        "max_iter": (whole(1),),
        "tol": (number("[0, inf)"),),
        "verbose": VERBOSE,
        "random_state": RANDOM_STATE,
    }
    _callables_used_only_in_fit: ClassVar = ("init",)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return `labels_`."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if "labels_" in vars(self) else self.predict(X)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return each row's distances."""
        return self.fit(X, sample_weight=sample_weight)._ask(self._distances, X)

    def transform(self, X: Any) -> Any:
        """The distance of each row from each centre, over the cells that it has."""
        return self._ask(self._distances, X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows: the weighted sum of their squared distances from their nearest centres."""

        def inertia(rows: Rows) -> float:
            rows.weights = row_weights(sample_weight, len(rows))
            return answers.nearest_and_inertia(rows, self._centres())[1]

        return -self._ask(inertia, X)

    def _distances(self, rows: Rows) -> np.ndarray:
        return answers.distances(rows, self._centres(), rows.matrix.dtype)

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        return (f"{self._name.lower()}{cluster}" for cluster in range(len(self.cluster_centers_)))

    def _training(self, X: Any, sample_weight: Any) -> Training:
        self._start_fit()
        training = Training(X, sample_weight, self._name)
        refuse_fewer_rows(training.n_rows, self.n_clusters)
        return training

    @property
    def _say(self) -> Callable[[str], object] | None:
        return print if self.verbose else None

    def _borrow_random(self) -> np.random.RandomState:
        return (check_random_state if callable(self.init) else borrowed_random)(self.random_state)

    def _count_starts(self, if_random: int) -> int:
        if not callable(self.init) and not isinstance(self.init, str):
            if self.n_init not in ("auto", 1):
                message = f"init gives the centres, so {self._name} starts once, not n_init={self.n_init} times."
                warnings.warn(message, RuntimeWarning, stacklevel=3)
            return 1
        if self.n_init == "auto":
            return 1 if self.init in ("k-means++", "canopy") else if_random
        return self.n_init

    def _start(self, rows: Rows, n_centres: int, random: Any, schema: Schema) -> np.ndarray:
        """Centres as `init` says."""
        init, n_centres = self.init, int(n_centres)
        if not isinstance(init, str):
            return self._given(
                init(rows.matrix, n_centres, random_state=random) if callable(init) else init, n_centres, schema
            )
        if init == "canopy":
            return canopy_seeds(rows, n_centres, random)
        return rows.as_centres((seeding.at_random if init == "random" else seeding.spread_out)(rows, n_centres, random))

    def _given(self, centres: Any, n_centres: int, schema: Schema) -> np.ndarray:
        try:
            matrix = read_matrix(centres, schema, self._name)
        except InputError as error:
            raise InputError(f"The centres from init do not fit the table. {error}") from None
        given = np.array(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), np.float64, order="C")
        if len(given) != n_centres:
            raise InputError(f"The shape of the centres from init, {given.shape}, does not match {n_centres} clusters.")
        if not np.isfinite(given).all():
            raise InputError("The centres from init hold NaN or infinity. Give a finite number for each column.")
        return given

    def _revive(self) -> None:
        super()._revive()
        require(type(vars(self).get("inertia_", 0.0)) is float)
