"""Re-exports: any public name under `briskit` that is not ours is scikit-learn's object of the same name.

A module with names of its own calls `mirror`. Every other public module of scikit-learn gets a stand-in from
`MirrorFinder` when it is first imported. scikit-learn's modules are only ever read.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


def mirror(module_name: str, own: Mapping[str, str]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return `__getattr__` and `__dir__` for a module. `own` maps each of our names to the submodule that defines it.

    Type checkers cannot follow this, so the module also imports its own names under `if TYPE_CHECKING`.
    """
    module = sys.modules[module_name]

    def public_names() -> list[str]:
        theirs = import_module(_counterpart(module_name))
        present = set(filter(_is_public, dir(theirs)))  # their `__all__` also lists what is not yet enabled
        return sorted(present.intersection(getattr(theirs, "__all__", present)).union(own))

    def look_up(name: str) -> Any:
        if name in own:
            return getattr(import_module(own[name], module_name), name)
        if _is_public(name):
            # Submodules first: `from briskit import io` must not pay for importing scikit-learn.
            if hasattr(module, "__path__") and find_spec(f"{module_name}.{name}"):
                return import_module(f"{module_name}.{name}")
            if hasattr(theirs := import_module(_counterpart(module_name)), name):
                return getattr(theirs, name)
        raise AttributeError(f"module {module_name!r} has no attribute {name!r}", name=name, obj=module)

    def get_attribute(name: str) -> Any:
        if name == "__all__":
            return public_names()  # not kept: enabling an experimental estimator lengthens scikit-learn's list
        value = look_up(name)
        setattr(module, name, value)
        return value

    return get_attribute, public_names


class MirrorFinder:
    """The last finder on `sys.meta_path`, so that it is only asked for modules that briskit has no file for."""

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package, *parts = name.split(".")
        if package != "briskit" or not parts or not all(map(_is_public, parts)):
            return None
        try:
            theirs = find_spec(_counterpart(name))
        except ModuleNotFoundError:  # the parent is ours alone
            return None
        if theirs is None:
            return None
        is_package = theirs.submodule_search_locations is not None
        return ModuleSpec(name, cls, is_package=is_package)  # type: ignore[arg-type]  # importlib.abc is slow to import

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        """Ask for a plain module."""

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        theirs = import_module(_counterpart(module.__name__))  # now, since `experimental` works by being imported
        get_attribute, public_names = mirror(module.__name__, own={})
        vars(module).update(__getattr__=get_attribute, __dir__=public_names, __doc__=theirs.__doc__)


def _counterpart(module_name: str) -> str:
    return "sklearn" + module_name.removeprefix("briskit")


def _is_public(name: str) -> bool:
    return name.isidentifier() and not name.startswith("_")
