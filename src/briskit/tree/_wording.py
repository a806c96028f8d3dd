"""The options that the exports share, and conditions in words."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from math import inf
from os import PathLike
from typing import Any

import numpy as np

from briskit._errors import InputError
from briskit._parameters import BOOLEAN, NONE, Choice, check_choices, instance_of, number, one_of, whole
from briskit._table import Kind
from briskit.tree._outline import Condition, Outline, levels_in

_NAMES = Choice("a list of names", lambda names: hasattr(names, "__len__") and not isinstance(names, str))
_SWITCHES = (
    "as_records filled impurity leaves_parallel node_ids proportion rotate rounded show_weights special_characters"
)
_CHOICES: Mapping[str, Sequence[Choice]] = {
    **dict.fromkeys(_SWITCHES.split(), (BOOLEAN,)),
    **dict.fromkeys(("max_depth", "decimals", "precision"), (whole(0), NONE)),
    "fontsize": (number("[0, inf)"), NONE),
    "feature_names": (_NAMES, NONE),
    "class_names": (_NAMES, BOOLEAN, NONE),
    "show_gaps": (BOOLEAN, NONE),
    "spacing": (whole(1),),
    "label": (one_of("all", "root", "none"),),
    "fontname": (instance_of("a str", str),),
    "out_file": (
        instance_of("a path", str, PathLike),
        Choice("an open file", lambda file: hasattr(file, "write")),
        NONE,
    ),
}
_MOST_LEVELS_TO_LIST = 8  # beyond these, the levels that are left out may stand instead
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def check_options(owner: str, options: Mapping[str, Any]) -> None:
    check_choices({name: _CHOICES[name] for name in options if name in _CHOICES}, options.__getitem__, owner)


def printable(text: Any) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return _UNPRINTABLE.sub(lambda match: json.dumps(match[0])[1:-1].replace("\x7f", r"\u007f"), str(text))


def quoted(text: Any) -> str:
    """As a JSON string."""
    return printable(json.dumps(str(text), ensure_ascii=False))


def in_full(number: float) -> str:
    """The shortest digits that give it back."""
    return repr(float(number)).removesuffix(".0")


def listed_names(option: str, names: Any, count: int, may_be_longer: bool) -> list[Any]:
    if len(names) < count or (len(names) > count and not may_be_longer):
        things = "features" if option == "feature_names" else "classes"
        raise InputError(
            f"{option} must contain {count} elements, one for each of the tree's {things}; got {len(names)}."
        )
    return list(names)


def last_moment(seconds: float) -> np.datetime64:
    """The latest that a tree reads as at most `seconds`."""
    count = round(seconds * 1e6)
    while count / 1e6 <= seconds:
        count += 1
    while count / 1e6 > seconds:
        count -= 1
    return np.datetime64(count, "us")


class Wording:
    """`unnamed` is the pattern of a column's name where there is none. Subclasses change how the parts are written."""

    at_most, above = "<=", ">"
    may_leave_levels_open = True  # whether `not in` may stand where a level that is new would go the other way

    def __init__(
        self,
        outline: Outline,
        feature_names: Any,
        unnamed: str,
        number: Callable[[float], str],
        show_gaps: bool | None,
        *,
        takes_spare_names: bool = False,
    ) -> None:
        self.outline, self.number, self._unnamed, self._show_gaps = outline, number, unnamed, show_gaps
        self.names: Any = outline.schema and outline.schema.names
        if feature_names is not None:
            self.names = listed_names("feature_names", feature_names, outline.model.n_features_in_, takes_spare_names)

    def column(self, column: int) -> str:
        return self._unnamed.format(column) if self.names is None else self.name(self.names[column])

    def name(self, name: Any) -> str:
        return printable(name)

    def level(self, level: str) -> str:
        return printable(level)

    def levels(self, levels: list[str]) -> str:
        return ", ".join(quoted(level) if re.search('[,{}"]', level) else self.level(level) for level in levels)

    def bound(self, column: int, value: float) -> str:
        if self.outline.reading(column).kind is Kind.DATE:
            moment = last_moment(value)
            unit = next(unit for unit in ("D", "s", "us") if moment.astype(f"M8[{unit}]") == moment)
            return str(moment.astype(f"M8[{unit}]"))
        return self.number(value)

    def condition(self, condition: Condition) -> str:
        """Such as `2 < x <= 5 or missing`."""
        lower = condition.above > -inf and condition.above < condition.at_most < inf
        start = f"{self.bound(condition.column, condition.above)} < " if lower else ""
        return f"{start}{self.column(condition.column)} {self.predicate(condition)}"

    def predicate(self, condition: Condition) -> str:
        """What follows the column's name."""
        column, levels = condition.column, self.outline.levels(condition.column)
        if self._is_of_gaps_only(condition):
            return "is missing"
        if condition.levels is not None and (n_others := len(levels) - condition.levels.bit_count()):
            is_turned = condition.takes_gaps or self.may_leave_levels_open
            is_turned &= condition.levels.bit_count() > max(n_others, _MOST_LEVELS_TO_LIST)
            chosen = [levels[at] for at in levels_in(condition.levels ^ ((1 << len(levels)) - 1) * is_turned)]
            words = f"{'not in' if is_turned else 'in'} {{{self.levels(chosen)}}}"
            words = words if is_turned or chosen[1:] else f"= {self.level(chosen[0])}"
        elif condition.at_most < inf:
            words = f"{self.at_most} {self.bound(column, condition.at_most)}"
        elif condition.above > -inf:
            words = f"{self.above} {self.bound(column, condition.above)}"
        else:
            return "is not missing"
        return words + " or missing" * self.adds_gaps(condition)

    def adds_gaps(self, condition: Condition) -> bool:
        """Whether its words end in `or missing`."""
        is_shown = condition.column in self.outline.columns_with_gaps if self._show_gaps is None else self._show_gaps
        return bool(is_shown) and condition.takes_gaps and not self._is_of_gaps_only(condition)

    @staticmethod
    def _is_of_gaps_only(condition: Condition) -> bool:
        return condition.levels == 0 or condition.above >= condition.at_most


def class_labels(outline: Outline, class_names: Any, *, takes_spare_names: bool = False) -> list[Any]:
    """For each output, what to call its classes. Names that are given serve a single output only."""
    if class_names is None or isinstance(class_names, bool | np.bool_) or len(outline.classes) != 1:
        return outline.classes
    return [listed_names("class_names", class_names, len(outline.classes[0]), takes_spare_names)]
