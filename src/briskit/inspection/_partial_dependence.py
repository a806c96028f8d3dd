"""How a model's prediction moves with a few columns, on average over the others (Friedman, 2001)."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
import sklearn.ensemble
import sklearn.inspection
import sklearn.tree
from sklearn.utils import Bunch, get_tags

from briskit._engines.trees.detours import sums_of_variants
from briskit._engines.trees.expectations import expected_sums
from briskit._engines.trees.sides import MASK_BITS
from briskit._errors import InputError
from briskit._parameters import NONE, Choice, instance_of, one_of, whole
from briskit._table import row_weights
from briskit.ensemble._forest import RandomForestRegressor
from briskit.inspection._arguments import ColumnNames, check, check_fitted
from briskit.inspection._editing import as_indexable, cells_of, editor_of
from briskit.inspection._grid import Axis, as_grid, read_axis
from briskit.inspection._views import TreeView, blank_table, view_of
from briskit.tree._cart import DecisionTreeRegressor, ExtraTreeRegressor

MOST_POINTS = 10_000_000

_ANSWERS_AT_ONCE = 1 << 16  # for each point
_THEIRS_WITH_RECURSION = (
    sklearn.ensemble.GradientBoostingClassifier,
    sklearn.ensemble.GradientBoostingRegressor,
    sklearn.ensemble.HistGradientBoostingClassifier,
    sklearn.ensemble.HistGradientBoostingRegressor,
    sklearn.ensemble.RandomForestRegressor,
    sklearn.tree.DecisionTreeRegressor,
)
_PERCENTILES = Choice(
    "a rising pair of numbers in [0, 1]", lambda pair: np.shape(pair) == (2,) and 0 <= pair[0] < pair[1] <= 1
)


def partial_dependence(
    estimator: Any,
    X: Any,
    features: Any,
    *,
    sample_weight: Any = None,
    categorical_features: Any = None,
    feature_names: Any = None,
    response_method: str = "auto",
    percentiles: tuple[float, float] = (0.05, 0.95),
    grid_resolution: int = 100,
    custom_values: Mapping[Any, Any] | None = None,
    method: str = "auto",
    kind: str = "average",
) -> Bunch:
    """The mean prediction when `features` are set, in every row, to each point of a grid.

    The parameters and results are those of scikit-learn's function. Text, categorical and integer columns need no
    preparation. Gaps do not count towards percentiles; where a grid lists each different value, a gap is the last.

    Parameters
    ----------
    estimator : fitted classifier or regressor
        Of any library.
    X : frame, array or sparse matrix
        It gives the grid and, with `method="brute"`, the rows to average over.
    features : name, position, list of those, or mask
    sample_weight : array-like, optional
        Weighs the rows in the average.
    categorical_features : names, positions or mask, optional
        Columns of numbers whose grid is each different value.
    feature_names : list of str, optional
        Names for the columns of `X`.
    response_method : {"auto", "predict_proba", "decision_function"}, default="auto"
        What a classifier is asked for. With two classes, only the second is reported.
    percentiles : pair of floats, default=(0.05, 0.95)
        The ends of the grid.
    grid_resolution : int, default=100
        The number of points for each feature. One with fewer different values gets those.
    custom_values : dict, optional
        From a feature to its grid.
    method : {"auto", "recursion", "brute"}, default="auto"
        "recursion" averages over the training weight in the trees instead of over `X`; for a booster it gives the raw
        prediction less its constant start. "auto" picks it for boosters, regression trees and random forest regressors.
    kind : {"average", "individual", "both"}, default="average"

    Returns
    -------
    Bunch
        `grid_values` has an array for each feature. `average` is (outputs, *grid), and `individual` is
        (outputs, rows, *grid).

    Examples
    --------
    >>> import polars as pl
    >>> from briskit.tree import DecisionTreeRegressor
    >>> flats = pl.DataFrame({"town": ["Ayr", "Ayr", "Bath", "Bath"], "rooms": [1, 3, 1, 3]})
    >>> model = DecisionTreeRegressor().fit(flats, [500, 700, 1100, 1300])
    >>> result = partial_dependence(model, flats, "town")
    >>> result.grid_values[0].tolist(), result.average.tolist()
    (['Ayr', 'Bath'], [[600.0, 1200.0]])
    """
    study = Study(estimator, X, categorical_features, feature_names)
    return study.measure(
        study.names.positions(features, "features"),
        sample_weight=sample_weight,
        response_method=response_method,
        percentiles=percentiles,
        grid_resolution=grid_resolution,
        custom_values=custom_values,
        method=method,
        kind=kind,
    )


class _Case(NamedTuple):
    """The model's answers for the table are those for some rows of `X` at one point of the grid."""

    point: int
    rows: slice
    model: Any
    table: Any


class Study:
    """A model and a table, whose columns can be measured one set after another."""

    def __init__(self, model: Any, X: Any, categorical_features: Any, feature_names: Any) -> None:
        check_fitted(model)
        task = get_tags(model).estimator_type
        self._classifies = task == "classifier"
        if task not in ("classifier", "regressor"):
            raise InputError("'estimator' must be a fitted regressor or classifier.")
        if self._classifies and isinstance(model.classes_[0], np.ndarray):
            raise InputError("Multiclass-multioutput estimators are not supported. Fit a model for each output.")
        self.model, self.X, self.view = model, as_indexable(X), view_of(model)
        if not self.X.shape[0]:
            raise InputError("X has no rows, so there is nothing to take a grid from or to average over.")
        self.names = ColumnNames(self.X, feature_names)
        self._stated = self.names.positions(
            [] if categorical_features is None else categorical_features, "categorical_features"
        )
        self._columns = self.view.columns_by_position(self.X) if self.view else {}

    def axis(self, position: int) -> Axis:
        reading = self.view.reading(self._columns[position]) if self.view and position in self._columns else None
        return read_axis(cells_of(self.X, position), reading, position in self._stated)

    def measure(
        self,
        positions: Sequence[int],
        *,
        sample_weight: Any,
        response_method: str,
        percentiles: tuple[float, float],
        grid_resolution: int,
        custom_values: Mapping[Any, Any] | None,
        method: str,
        kind: str,
    ) -> Bunch:
        name = "partial_dependence"
        check(name, "response_method", response_method, one_of("auto", "predict_proba", "decision_function"))
        check(name, "percentiles", percentiles, _PERCENTILES)
        check(name, "grid_resolution", grid_resolution, whole(2))
        check(name, "custom_values", custom_values, instance_of("a dict from a feature to its values", Mapping), NONE)
        check(name, "method", method, one_of("auto", "recursion", "brute"))
        check(name, "kind", kind, one_of("average", "individual", "both"))
        if not self._classifies and response_method != "auto":
            raise InputError("The response_method parameter is ignored for regressors and must be 'auto'.")
        if not positions:
            raise InputError("features is empty. Name at least one column.")
        weights = row_weights(sample_weight, self.X.shape[0])

        axes = [self.axis(position) for position in positions]
        chosen = {self.names.find(key): values for key, values in (custom_values or {}).items()}
        grids = [
            as_grid(chosen[at], axis.cells.name) if at in chosen else axis.grid(percentiles, grid_resolution)
            for at, axis in zip(positions, axes, strict=True)
        ]
        shape = tuple(map(len, grids))
        if prod(shape) > MOST_POINTS:
            raise InputError(
                f"The grid has {prod(shape):,} points, and the limit is {MOST_POINTS:,}. "
                "Use fewer features, a lower grid_resolution, or custom_values."
            )
        obstacle = self._obstacle_to_recursion(grids, kind, weights, response_method)
        if method == "recursion" and obstacle:
            raise InputError(f"The 'recursion' method {obstacle}. Use method='brute'.")
        if method == "recursion" or (method == "auto" and not obstacle and self._prefers_recursion()):
            return Bunch(grid_values=grids, average=self._recursion(positions, grids).reshape(-1, *shape))

        cells = [axis.as_cells(grid) for axis, grid in zip(axes, grids, strict=True)]
        if self.view and self.view.follows_its_trees:
            cases = self._cases_by_detours(self.view, positions, cells)
        else:
            cases = self._cases_by_editing(positions, axes, cells)
        weights = np.ones(self.X.shape[0]) if weights is None else weights
        return Bunch(grid_values=grids, **_summary(cases, self._method(response_method), shape, weights, kind))

    def _method(self, response_method: str) -> str:
        if response_method != "auto":
            return response_method
        if not self._classifies:
            return "predict"
        return "predict_proba" if hasattr(self.model, "predict_proba") else "decision_function"

    def _obstacle_to_recursion(self, grids: list[np.ndarray], kind: str, weights: Any, response_method: str) -> str:
        view, model = self.view, self.model
        if view and view.learner is model:
            has_recursion = view.is_boosted or not self._classifies
        else:  # theirs takes no categories
            has_recursion = isinstance(model, _THEIRS_WITH_RECURSION) and all(grid.dtype != object for grid in grids)
        if not has_recursion:
            return "is for boosters, regression trees and regression forests, and for categories only if briskit's"
        if kind != "average":
            return "only applies when 'kind' is set to 'average'"
        if weights is not None:
            return "can only be applied when sample_weight is None"
        return "gives the decision function, not predict_proba" if response_method == "predict_proba" else ""

    def _prefers_recursion(self) -> bool:
        """Where scikit-learn does, for its class of the same name."""
        if self.view and not self.view.is_boosted:
            return isinstance(self.model, DecisionTreeRegressor | ExtraTreeRegressor | RandomForestRegressor)
        return getattr(self.model, "init", None) is None

    def _recursion(self, positions: Sequence[int], grids: list[np.ndarray]) -> np.ndarray:
        if not (view := self.view):
            blank, values = np.zeros((1, self.X.shape[1])), dict(zip(positions, grids, strict=True))
            options = {"custom_values": values, "method": "recursion"}
            return sklearn.inspection.partial_dependence(self.model, blank, positions, **options).average
        if getattr(self.model, "_initial", None) is not None:
            warnings.warn("The 'recursion' method leaves out the init estimator. 'brute' does not.", stacklevel=4)
        trees = view.trees()
        sums = expected_sums(trees, *self._encoded_points(view, positions, grids), view.count_threads())
        return (sums if view.is_boosted else sums / len(trees.trees)).T

    def _encoded_points(self, view: TreeView, positions: Sequence[int], grids: list[np.ndarray]) -> tuple[Any, Any]:
        """Those of the learner's columns that are among the features, and their values at each point."""
        places = np.indices([len(grid) for grid in grids]).reshape(len(grids), -1)
        values = {
            self._columns[position]: view.encode(self._columns[position], grid)[place]
            for position, grid, place in zip(positions, grids, places, strict=True)
            if position in self._columns
        }
        return np.array(list(values), np.intp), np.reshape(list(values.values()), (len(values), places.shape[1])).T

    def _cases_by_detours(self, view: TreeView, positions: Sequence[int], grids: list[np.ndarray]) -> Iterator[_Case]:
        matrix, trees, n_threads = view.matrix(self.X), view.trees(), view.count_threads()
        columns, points = self._encoded_points(view, positions, grids)
        n_rows = max(1, _ANSWERS_AT_ONCE // trees.n_channels)
        for first_row in range(0, matrix.shape[0], n_rows):
            rows = slice(first_row, first_row + n_rows)
            part = matrix[rows]
            for first in range(0, len(points), MASK_BITS):
                values = points[first : first + MASK_BITS].T[None]

                def substitutes(rows: slice, values: np.ndarray = values) -> np.ndarray:
                    return values

                [sums] = sums_of_variants(
                    trees, part, view.start, columns[None], values.shape[2], substitutes, n_threads
                )
                for point, each in enumerate(sums, first):
                    yield _Case(point, rows, view.answering(each), blank_table(len(each)))

    def _cases_by_editing(self, positions: Sequence[int], axes: list[Axis], grids: list[np.ndarray]) -> Iterator[_Case]:
        editor, n_rows = editor_of(self.X), self.X.shape[0]
        holders = [axis.rows_holding(grid) for axis, grid in zip(axes, grids, strict=True)]

        def column(feature: int, place: int) -> Any:
            if None in holders[feature]:
                return editor.made(grids[feature][place : place + 1].repeat(n_rows))
            return editor.taken(positions[feature], np.full(n_rows, holders[feature][place]))

        for point, places in enumerate(np.ndindex(*map(len, grids))):
            table = editor.replaced({positions[at]: column(at, place) for at, place in enumerate(places)})
            yield _Case(point, slice(None), self.model, table)


def _response(model: Any, X: Any, response_method: str) -> np.ndarray:
    """As (rows, outputs). Of two classes, only the second counts."""
    response = np.asarray(getattr(model, response_method)(X))
    response = response.reshape(len(response), -1)
    return response[:, 1:] if response_method == "predict_proba" and response.shape[1] == 2 else response


def _summary(
    cases: Iterator[_Case], response_method: str, shape: tuple[int, ...], weights: np.ndarray, kind: str
) -> dict[str, np.ndarray]:
    n_points, n_rows = prod(shape), len(weights) * (kind != "average")
    totals = individual = np.zeros(0)
    for point, rows, model, table in cases:
        response = _response(model, table, response_method).T
        if not totals.size:
            totals, individual = np.zeros((n_points, len(response))), np.empty((n_points, len(response), n_rows))
        totals[point] += np.multiply(response, weights[rows], order="C").sum(axis=1)
        if n_rows:
            individual[point, :, rows] = response
    result = {} if kind == "individual" else {"average": (totals / weights.sum()).T.reshape(-1, *shape)}
    return result | ({"individual": individual.transpose(1, 2, 0).reshape(-1, n_rows, *shape)} if n_rows else {})
