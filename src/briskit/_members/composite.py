"""The base of estimators that are made of other estimators."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from briskit._errors import InputError
from briskit._learner import Learner
from briskit._members.answers import Constant
from briskit._members.jury import Jury, Positions
from briskit._members.reading import Reading
from briskit._members.saving import members_from_state, members_to_state
from briskit._members.tree_jury import jury_of
from briskit._table import Schema
from briskit._table_estimator import require


class _JuryBox:
    """Keeps the jury from one prediction to the next. A copy starts empty."""

    jury: Jury | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


class Composite(MetaEstimatorMixin, Learner):
    """A `fit` calls `_start_fit` first and `_adopt_members` last."""

    estimators_: list[Any]

    _takes_constants: ClassVar[bool] = False

    def __sklearn_is_fitted__(self) -> bool:
        return "estimators_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        """It takes what all its members take."""
        tags = super().__sklearn_tags__()
        takes = [get_tags(each).input_tags for each in self._unfitted_members() if isinstance(each, BaseEstimator)]
        for name, combined in ("sparse", all), ("allow_nan", all), ("positive_only", any), ("pairwise", any):
            setattr(tags.input_tags, name, combined(getattr(each, name) for each in takes))
        return tags

    def _unfitted_members(self) -> list[Any]:
        """The estimators among the parameters, or their defaults. Nobody may have checked them."""
        raise NotImplementedError

    def _columns_of_members(self) -> Positions:
        return None

    def _adopt_members(self, members: list[Any], reading: Reading) -> None:
        if reading.schema is not None:
            self._adopt_schema(reading.schema)
        elif hasattr(members[0], "n_features_in_"):
            self.n_features_in_ = members[0].n_features_in_
        self._reading, self._jury_box, self.estimators_ = reading, _JuryBox(), members

    def _jury(self) -> Jury:
        """Follows `estimators_`, which users slice and edit."""
        if "estimators_" not in vars(self):
            check_is_fitted(self)
        jury, columns = self._jury_box.jury, self._columns_of_members()
        if jury is None or not jury.stands_for(self.estimators_, columns):
            self._jury_box.jury = jury = jury_of(self.estimators_, columns, self._reading)
        return jury

    def _routed(
        self, method: str, params: Mapping[str, Any], to: str, own: Sequence[str] = (), others: Sequence[str] = ()
    ) -> dict[str, Any]:
        """The keywords of a call that go `to` one member. Without routing, only its `own` and the `others` may come."""
        if not params:
            return {}
        if is_routing():
            by_method = process_routing(self, method, **params)[to]
            return {name: value for keywords in by_method.values() for name, value in keywords.items()}
        if unknown := [name for name in params if name not in own and name not in others]:
            raise InputError(
                f"{self._name}.{method} got {', '.join(unknown)}, which is only supported if "
                "enable_metadata_routing=True. Call sklearn.set_config(enable_metadata_routing=True), and let the "
                "members request it."
            )
        return {name: value for name, value in params.items() if name in own and value is not None}

    def _router(self, members: Mapping[str, Any], calls: Mapping[str, str]) -> MetadataRouter:
        """`calls` gives, for each method of the composite, that of the members which it calls."""
        router, mapping = MetadataRouter(owner=self).add_self_request(self), MethodMapping()
        for caller, callee in calls.items():
            mapping.add(caller=caller, callee=callee)
        return router.add(method_mapping=mapping, **members)

    def _fitted_state(self) -> dict[str, Any]:
        schema = self._reading.schema
        described = {"schema": schema and schema.to_state(), "members": members_to_state(self.estimators_)}
        return described | self._saved_attributes()

    def _restore_columns(self, state: dict[str, Any]) -> None:
        schema = None if state["schema"] is None else Schema.from_state(state["schema"])
        self._adopt_members(members_from_state(state["members"], self._takes_constants), Reading(self._name, schema))
        if "classes_" in self._saved and not isinstance(self.classes_, list):
            require(isinstance(self.classes_, np.ndarray) and self.classes_.ndim == 1 and len(self.classes_))


def is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def members_have(method: str) -> Callable[[Composite], bool]:
    """For `available_if`."""

    def check(composite: Composite) -> bool:
        fitted = (member for member in vars(composite).get("estimators_", ()) if type(member) is not Constant)
        member = next(fitted, None)
        return bool(getattr(composite._unfitted_members()[0] if member is None else member, method))

    return check
