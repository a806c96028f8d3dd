"""The base of selectors that ask an estimator."""

from numbers import Integral, Real
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from briskit._errors import InputError
from briskit._members.composite import is_routing
from briskit._members.wrapping import takes_what
from briskit._parameters import CALLABLE, instance_of, number, whole
from briskit._table import Schema, learn_schema
from briskit._table.quantities import refuse_non_finite
from briskit._table.schema import learn_names
from briskit._table.tables import Table, as_table, is_sparse
from briskit.feature_selection._base import Selector
from briskit.model_selection._folds import Fold, by_rows, make_folds
from briskit.model_selection._routing import Routed, route
from briskit.model_selection._scoring import Scoring

HOW_MANY = (whole(1), number("(0, 1]", ints=False))
IMPORTANCE_GETTER = (instance_of("'auto', the name of an attribute", str), CALLABLE)


class Validation(NamedTuple):
    """What cross-validating some of a table's columns takes."""

    table: Any
    y: Any
    folds: list[Fold]
    scoring: Scoring
    routed: Routed


class Wrapper(MetaEstimatorMixin, Selector):
    estimator: Any

    def __sklearn_tags__(self) -> Tags:
        return takes_what(self.estimator, super().__sklearn_tags__())

    def _router(self, *methods: str) -> MetadataRouter:
        """Each of the `methods` calls the estimator's of the same name."""
        mapping = MethodMapping()
        for method in methods:
            mapping.add(caller=method, callee=method)
        return MetadataRouter(owner=self).add(estimator=self.estimator, method_mapping=mapping)

    def _learn_table(self, X: Any) -> tuple[Schema, Any]:
        """In a form that columns are quickly taken from: a frame of plain numbers becomes an array.

        Faulty cells are looked for now, since a fit on some rows and columns could not say where they are. Only a
        pipeline, whose first steps may mend anything, is left to judge for itself.
        """
        is_checked, takes = not isinstance(self.estimator, Pipeline), get_tags(self.estimator).input_tags
        if takes.pairwise:
            raise InputError(f"{self._name} cannot choose among precomputed distances or kernels. Give it the rows.")
        given = X if is_sparse(X) else as_table(X)
        schema = learn_names(given, self._name)
        numbers = (X if X.format == "csc" else X.tocsr()) if is_sparse(X) else given.as_numbers()
        if numbers is None:
            if is_checked:
                learn_schema(given, self._name, takes_infinity=True)
            return schema, given.source if type(given) is Table else X
        if is_checked and numbers.dtype.kind == "f" and not takes.allow_nan:
            refuse_non_finite(numbers, schema, type(self.estimator).__name__)
        return schema, numbers

    def _validation(self, table: Any, y: Any, cv: Any, scoring: Scoring, params: dict[str, Any]) -> Validation:
        """Without metadata routing, the only one of `params` that may come is `groups`."""
        groups = None if is_routing() else params.pop("groups", None)
        if params and not is_routing():
            raise InputError(
                f"{self._name}.fit got {', '.join(params)}, which is only supported if enable_metadata_routing=True. "
                "Call sklearn.set_config(enable_metadata_routing=True), and let the estimator request it."
            )
        if type(y) is np.ndarray and y.dtype == object and all(isinstance(label, Real) for label in y.flat):
            y = np.array(y.tolist())  # scorers take no numbers held as objects
        table, y = by_rows(table, y)
        routed = route(self, self.estimator, cv, scoring, params, groups)
        folds = make_folds(cv, self.estimator, table, y, **routed.split)
        self._n_folds = len(folds)
        return Validation(table, y, folds, scoring, routed)

    def _parameters_to_save(self) -> dict[str, Any]:
        """A splitter is code, and no folds play a part in selecting: their number stands in for them."""
        parameters = super()._parameters_to_save()
        if not isinstance(parameters.get("cv"), Integral | None) and "_n_folds" in vars(self):
            parameters["cv"] = max(2, self._n_folds)
        return parameters


def count_of(wanted: float, n_columns: int) -> int:
    """Of a count or a share."""
    return int(wanted) if isinstance(wanted, Integral) else max(1, int(n_columns * wanted))


def importances_of(fitted: Any, getter: Any, n_columns: int | None) -> np.ndarray:
    """With a row for each class or output."""
    name = type(fitted).__name__
    if getter == "auto":
        getter = next((each for each in ("coef_", "feature_importances_") if hasattr(fitted, each)), None)
    if getter is None:
        raise InputError(
            f"When importance_getter is 'auto', the estimator {name} should have `coef_` or `feature_importances_`. "
            "Name another attribute, such as 'named_steps.ridge.coef_', or use SequentialFeatureSelector."
        )
    try:
        found = getter(fitted) if callable(getter) else attrgetter(getter)(fitted)
    except AttributeError as error:
        raise InputError(f"importance_getter={getter!r} does not suit {name}: {error}.") from error
    importances = np.atleast_2d(np.asarray(found.toarray() if is_sparse(found) else found, np.float64))
    if importances.ndim != 2 or n_columns not in (None, importances.shape[1]):
        raise InputError(
            f"importance_getter found the shape {np.shape(found)} in {name}, but there are {n_columns} columns. Put "
            "any step that changes the columns before the selector."
        )
    return importances
