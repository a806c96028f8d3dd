"""Which column of its input each column of a fitted transformer's output is made from."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from briskit import impute as our_impute
from briskit import preprocessing as ours
from briskit._errors import InputError

# Each makes the same number of columns from every column. Keeping the names is not enough: Normalizer does.
_COLUMN_BY_COLUMN = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.SplineTransformer,
    preprocessing.StandardScaler,
    preprocessing.TargetEncoder,
    *(ours.BinMeanSmoother, ours.MinMaxScaler, ours.OrdinalEncoder, ours.OutlierClipper),
    *(ours.RobustScaler, ours.StandardScaler, ours.TargetEncoder),
)


def working_steps(steps: Iterable[tuple[str, Any]]) -> list[Any]:
    return [step for _, step in steps if step is not None and not isinstance(step, str)]


def sources_through(steps: Sequence[Any]) -> NDArray[np.intp] | None:
    """None if there are no steps."""
    sources = None
    for step in steps:
        sources = _sources(step) if sources is None else sources[_sources(step)]
    return sources


def _sources(step: Any) -> NDArray[np.intp]:
    if not hasattr(step, "n_features_in_"):
        raise _refusal(step)
    inputs = np.arange(step.n_features_in_)
    match step:
        case Pipeline():
            sources = sources_through(working_steps(step.steps))
            return inputs if sources is None else sources
        case FeatureUnion():
            members = [member for _, member in step.transformer_list if member != "drop"]
            return np.concatenate([inputs if member == "passthrough" else _sources(member) for member in members])
        case ColumnTransformer():
            return np.concatenate([_sources_of_member(step, *member) for member in step.transformers_])
        case ours.TableEncoder():
            return step.sources_
        case SelectorMixin():
            return step.get_support(indices=True)
        case preprocessing.FunctionTransformer() if step.func is None or isinstance(step.func, np.ufunc):
            return inputs
        case preprocessing.OneHotEncoder() | ours.OneHotEncoder():
            return inputs.repeat(_one_hot_widths(step))
        case preprocessing.KBinsDiscretizer() | ours.KBinsDiscretizer():
            return inputs if step.encode == "ordinal" else inputs.repeat(step.n_bins_)
        case MissingIndicator() | our_impute.MissingIndicator():
            return step.features_
        case SimpleImputer() | our_impute.SimpleImputer():  # it drops the columns that were empty
            flagged = step.indicator_.features_ if step.add_indicator else inputs[:0]
            made = step.get_feature_names_out()
            names = getattr(step, "feature_names_in_", [f"x{position}" for position in inputs])
            return np.append(inputs[np.isin(names, made[: len(made) - len(flagged)])], flagged)
        case _ if isinstance(step, _COLUMN_BY_COLUMN):
            return inputs.repeat(len(step.get_feature_names_out()) // len(inputs))
    raise _refusal(step)


def _sources_of_member(transformer: ColumnTransformer, name: str, member: Any, columns: Any) -> NDArray[np.intp]:
    """A member that gets one column, as a vectorizer does, has nothing to mix it with."""
    chosen, made = chosen_positions(transformer, columns), transformer.output_indices_[name]
    if len(chosen) == 1 or made.start == made.stop:
        return chosen.repeat(made.stop - made.start)
    return chosen[_sources(member)]


def chosen_positions(transformer: ColumnTransformer, columns: Any) -> NDArray[np.intp]:
    """The positions that a name, number, slice, mask or list stands for."""
    inputs = np.arange(transformer.n_features_in_)
    positions = {name: position for position, name in enumerate(getattr(transformer, "feature_names_in_", ()))}
    if isinstance(columns, slice):
        stop = positions[columns.stop] + 1 if isinstance(columns.stop, str) else columns.stop  # a named end is included
        return inputs[positions.get(columns.start, columns.start) : stop : columns.step]
    keys = [positions.get(key, key) for key in np.atleast_1d(columns).tolist()]
    return inputs[keys]


def _one_hot_widths(encoder: Any) -> list[int]:
    widths = [len(levels) for levels in encoder.categories_]
    for column, rare in enumerate(getattr(encoder, "infrequent_categories_", ())):
        widths[column] -= 0 if rare is None else len(rare) - 1
    for column, dropped in enumerate(() if encoder.drop_idx_ is None else encoder.drop_idx_):
        widths[column] -= dropped is not None
    return widths


def _refusal(step: Any) -> InputError:
    return InputError(
        f"The pipeline's {type(step).__name__} may mix columns, so contributions cannot be traced back through it. "
        "In Python, contributions(pipeline[-1], pipeline[:-1].transform(X)) gives those of the transformed columns."
    )
