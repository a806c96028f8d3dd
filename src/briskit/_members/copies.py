"""Composites whose members are all copies of one estimator."""

from typing import Any

from briskit._estimator import MemberSequence
from briskit._members.composite import Composite
from briskit._members.saving import knows_only
from briskit._table_estimator import require


class CopiesComposite(Composite, MemberSequence):
    estimator: Any

    def _default_member(self) -> Any:
        raise NotImplementedError

    def _member(self) -> Any:
        return self._default_member() if self.estimator is None else self.estimator

    def _unfitted_members(self) -> list[Any]:
        return [self._member()]

    def _keep_first(self, count: int) -> None:
        """Become what a fit of `count` members would have made."""
        self._adopt_members(self.estimators_[:count], self._reading)

    def _revive_members(self, labels: Any = None) -> None:
        """`labels` are those that members were shown, if the task is to classify."""
        self.estimator_ = self._member()
        if labels is not None:
            require(all(knows_only(member, labels) for member in self.estimators_))
            self.n_classes_ = len(labels)
