"""Composites of different estimators, each with a name under which its parameters can be set."""

from collections.abc import Mapping
from typing import Any, Self

from sklearn.base import ClassifierMixin
from sklearn.utils import Bunch, Tags
from sklearn.utils.metadata_routing import MetadataRouter

from briskit._errors import InputError
from briskit._members.composite import Composite
from briskit._members.template import having
from briskit._parameters import Choice
from briskit._table_estimator import require
from briskit._transformer import Transformer


def _is_dropped(member: Any) -> bool:
    return isinstance(member, str) and member == "drop"


def _are_named(pairs: Any) -> bool:
    def is_pair(item: Any) -> bool:
        return isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], str)

    return isinstance(pairs, list) and bool(pairs) and all(map(is_pair, pairs))


NAMED = (Choice("a non-empty list of (name, estimator) pairs", _are_named),)


class NamedComposite(Transformer, Composite):
    """A member that is "drop" is left out."""

    estimators: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self, ClassifierMixin):
            tags.transformer_tags.preserves_dtype = []
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, also each member by its name, and its parameters as `name__parameter`."""
        parameters = super().get_params(deep)
        for name, member in self.estimators if deep and _are_named(self.estimators) else ():
            parameters[name] = member
            if having("get_params").allows(member):
                parameters |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set any of `get_params`. A member's name replaces that member, or leaves it out if given "drop"."""
        self.estimators = parameters.pop("estimators", self.estimators)
        if _are_named(self.estimators) and any(name in parameters for name, _ in self.estimators):
            self.estimators = [(name, parameters.pop(name, member)) for name, member in self.estimators]
        return super().set_params(**parameters)

    def get_metadata_routing(self) -> MetadataRouter:
        """What `fit` is given goes to the members that request it."""
        return self._router(self._kept(), {"fit": "fit"})

    @property
    def named_estimators(self) -> Bunch:
        """The unfitted members by name."""
        return Bunch(**dict(self.estimators))

    def _kept(self) -> dict[str, Any]:
        return {name: member for name, member in self.estimators if not _is_dropped(member)}

    def _unfitted_members(self) -> list[Any]:
        return list(self._kept().values()) if _are_named(self.estimators) else []

    def _check_members(self) -> Mapping[str, Any]:
        """Those that are kept, by name."""
        names, kept = [name for name, _ in self.estimators], self._kept()
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"Names provided are not unique: estimators has {name!r} twice. Rename one.")
            if "__" in name or name in self._choices:
                raise InputError(f"Estimator names must not contain __ or be parameters of {self._name}: {name!r}.")
            if name in kept and not having("fit").allows(kept[name]):
                raise InputError(f"{name!r} in estimators must be an estimator instance or 'drop'. Got {kept[name]!r}.")
        if not kept:
            raise InputError("All estimators are dropped. At least one is required to be an estimator.")
        return kept

    def _name_members(self) -> None:
        names = list(self._kept())
        require(len(names) == len(self.estimators_))
        self.named_estimators_ = Bunch(**dict(self.estimators) | dict(zip(names, self.estimators_, strict=True)))

    def _kept_names(self) -> list[str]:
        return [name for name, member in self.named_estimators_.items() if not _is_dropped(member)]
