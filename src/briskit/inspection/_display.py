"""scikit-learn's plot of partial dependence, fed by our function: its own knows only its own classes' trees."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sklearn.inspection
from sklearn.utils.parallel import Parallel, delayed

from briskit._errors import InputError
from briskit._look import literals
from briskit._parameters import number, whole
from briskit.inspection._arguments import check, target_index
from briskit.inspection._partial_dependence import Study


class PartialDependenceDisplay(sklearn.inspection.PartialDependenceDisplay):
    """scikit-learn's class of this name, whose `from_estimator` computes as briskit's `partial_dependence` does."""

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        features: Any,
        *,
        sample_weight: Any = None,
        categorical_features: Any = None,
        feature_names: Any = None,
        target: Any = None,
        response_method: str = "auto",
        n_cols: int = 3,
        grid_resolution: int = 100,
        percentiles: tuple[float, float] = (0.05, 0.95),
        custom_values: Mapping[Any, Any] | None = None,
        method: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
        line_kw: Any = None,
        ice_lines_kw: Any = None,
        pd_line_kw: Any = None,
        contour_kw: Any = None,
        ax: Any = None,
        kind: Any = "average",
        centered: bool = False,
        subsample: float | None = 1000,
        random_state: Any = None,
    ) -> Any:
        """Draw a panel for each of `features`: a column, or a pair of them. The parameters are scikit-learn's.

        Text and categorical columns get bars without being listed in `categorical_features`.
        """
        if subsample is not None:
            check("from_estimator", "subsample", subsample, whole(1), number("(0, 1)", ints=False))
        study = Study(estimator, X, categorical_features, feature_names)
        panels = [tuple(study.names.positions(panel, "features")) for panel in features]
        kinds = [kind] * len(panels) if isinstance(kind, str) else list(kind)
        if len(kinds) != len(panels):
            raise InputError(f"kind has {len(kinds)} items and features has {len(panels)}. Give one kind for each.")
        axes = {position: study.axis(position) for panel in panels for position in panel}
        is_categorical = [tuple(axes[position].is_categorical for position in panel) for panel in panels]
        for flags, panel_kind in zip(is_categorical, kinds, strict=True):
            _check_panel(flags, panel_kind)

        options = {"sample_weight": sample_weight, "response_method": response_method, "method": method}
        options |= {"percentiles": percentiles, "grid_resolution": grid_resolution, "custom_values": custom_values}
        results = Parallel(n_jobs=None if study.view else n_jobs, verbose=verbose)(
            delayed(study.measure)(panel, kind=panel_kind, **options)
            for panel, panel_kind in zip(panels, kinds, strict=True)
        )
        for result in results:
            result.grid_values = list(map(_plottable, result.grid_values))
        display = cls(
            results,
            features=panels,
            feature_names=study.names.names,
            target_idx=target_index(estimator, target, len(results[0].get("average", results[0].get("individual")))),
            deciles={position: axis.deciles() for position, axis in axes.items() if not axis.is_categorical},
            kind=kind,
            subsample=subsample,
            random_state=random_state,
            is_categorical=is_categorical,
        )
        styles = {"line_kw": line_kw, "ice_lines_kw": ice_lines_kw, "pd_line_kw": pd_line_kw, "contour_kw": contour_kw}
        return display.plot(ax=ax, n_cols=n_cols, centered=centered, **styles)


def _check_panel(is_categorical: tuple[bool, ...], kind: str) -> None:
    if len(is_categorical) not in (1, 2):
        raise InputError("Each entry in features must be one column or a pair of columns.")
    if len(set(is_categorical)) > 1:
        raise InputError("A category cannot be plotted against a number. partial_dependence gives the values.")
    if kind != "average" and is_categorical != (False,):
        raise InputError(f"kind={kind!r} is for one column of numbers. Use kind='average' for pairs and categories.")


def _plottable(grid: np.ndarray) -> np.ndarray:
    """Matplotlib takes categories only as text."""
    if grid.dtype != object:
        return grid
    return np.array(literals(("(missing)" if value is None else value for value in grid), 80), dtype=object)
