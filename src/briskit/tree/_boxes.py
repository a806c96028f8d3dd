"""What a picture of a tree shows, whatever draws it: a box for each node, with its lines and colour, and its edge."""

from collections.abc import Callable, Iterator
from colorsys import hsv_to_rgb
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from briskit._look import BLUE, COLORS, PALE, shorten, tint
from briskit.tree._outline import Outline, Visit
from briskit.tree._wording import Wording, class_labels, in_full, printable

_LINE_LENGTH, _LONGEST_LEVEL, _MOST_LEVELS = 36, 48, 12
_DEEPEST_TINT = 0.62  # black is still easy to read on it


class Box(NamedTuple):
    name: int
    parent: int | None
    depth: int
    text: str
    fill: str | None
    edge: str  # the label of the edge from the parent
    is_last: bool  # nothing is drawn below it


class _BoxWording(Wording):
    def name(self, name: Any) -> str:
        return "\n".join(map(printable, str(name).split("\n")))

    def level(self, level: str) -> str:
        return shorten(printable(level), _LONGEST_LEVEL)

    def levels(self, levels: list[str]) -> str:
        shown = levels if len(levels) <= _MOST_LEVELS else levels[: _MOST_LEVELS - 2]
        items = [Wording.levels(self, [self.level(level)]) for level in shown]
        return _wrapped(items + [f"and {len(levels) - len(shown):,} more"] * (shown != levels), _LINE_LENGTH // 2)


def _wrapped(items: list[str], room: int = _LINE_LENGTH) -> str:
    """With commas, and `room` left on the first line."""
    text, room = items[0], room - len(items[0])
    for item in items[1:]:
        fits = len(item) + 2 <= room
        text, room = text + (", " if fits else ",\n") + item, (room - 2 if fits else _LINE_LENGTH) - len(item)
    return text


@dataclass
class Boxes:
    """The options are those of `plot_tree`. A CART node states its left branch; other branches label their edges."""

    outline: Outline
    max_depth: int | None
    feature_names: Any
    class_names: Any
    label: str
    filled: bool
    impurity: bool
    node_ids: bool
    proportion: bool
    precision: int | None
    show_gaps: bool | None

    def __iter__(self) -> Iterator[Box]:
        first_child = None
        for visit in self.outline.walk(self.max_depth):
            edge = ""
            if not self.outline.is_binary and visit.condition:
                edge = self.wording.predicate(visit.condition).removeprefix("= ")
            elif visit.depth == 1:
                first_child = first_child or visit.name
                edge = str(visit.name == first_child)
            is_hidden = self.max_depth is not None and visit.depth > self.max_depth
            text = "(...)" if is_hidden else "\n".join(self._lines(visit))
            fill = None if not self.filled else tint(PALE, 0.6) if is_hidden else self._fill(visit)
            yield Box(visit.name, visit.parent, visit.depth, text, fill, edge, is_hidden or not visit.branches)

    @cached_property
    def wording(self) -> Wording:
        return _BoxWording(
            self.outline, self.feature_names, "x[{}]", self._number, self.show_gaps, takes_spare_names=True
        )

    def _number(self, value: float) -> str:
        return str(float(value if self.precision is None else round(np.float64(value), self.precision)))

    @cached_property
    def _class_names(self) -> Any:
        """None if boxes name no class. scikit-learn's do so only when asked, and so do ours of a bare array."""
        outline, names = self.outline, self.class_names
        if len(outline.classes) != 1:
            return None
        if isinstance(names, bool | np.bool_):
            return [f"y[{at}]" for at in range(len(outline.classes[0]))] if names else None
        if names is None and outline.is_binary and (outline.schema is None or outline.schema.names is None):
            return None
        return class_labels(outline, names, takes_spare_names=True)[0]

    def _lines(self, visit: Visit) -> Iterator[str]:
        outline, node = self.outline, visit.node
        is_labelled = self.label == "all" or (self.label == "root" and visit.parent is None)

        def line(label: str, text: str) -> str:
            return f"{label} = {text}" if is_labelled else text

        if self.node_ids and not visit.is_empty:
            yield "node " * is_labelled + f"#{node}"
        if visit.branches:
            first, _ = visit.branches[0]
            yield self.wording.condition(first) if outline.is_binary else self.wording.column(first.column)
        if self.impurity and not visit.is_empty:
            yield line(outline.criterion, self._number(outline.impurities[node]))
        samples = 0 if visit.is_empty else outline.samples[node]
        share = f"{round(100 * samples / outline.samples[0], 1)}%"
        yield line("samples", share if self.proportion else in_full(float(self._number(samples))))
        if not visit.is_empty:
            yield line("value", self._value(node))
        if self._class_names is not None:
            yield line("class", self.wording.name(self._class_names[outline.winners(node)[0]]))

    def _value(self, node: int) -> str:
        outline, values = self.outline, self.outline.values[node]
        if not outline.classes and values.size == 1:
            return self._number(values[0, 0])
        number: Callable[[float], str] = self._number
        if outline.classes and not self.proportion:
            values = values * outline.weights[node]
            if (abs(values - values.round()) <= 1e-9 * values.max()).all():
                values, number = values.round(), in_full
        rows = [f"[{_wrapped(list(map(number, row)))}]" for row in values]
        return rows[0] if len(rows) == 1 else "[" + "\n".join(rows) + "]"

    def _fill(self, visit: Visit) -> str:
        """A class has a colour, which deepens with its lead. Otherwise it shows the value, or the purity."""
        if len(self.outline.classes) != 1:
            return tint(BLUE, _DEEPEST_TINT * self._strengths[visit.node])
        shares = self.outline.values[visit.node, 0]
        second, first = np.sort(np.append(shares, 0))[-2:]
        lead = 0 if visit.is_empty else (first - second) / (1 - second)
        return tint(_color_of_class(shares.argmax(), len(shares)), _DEEPEST_TINT * lead)

    @cached_property
    def _strengths(self) -> np.ndarray:
        values = self.outline.values
        levels = values[:, 0, 0] if values.shape[1] == 1 else -self.outline.impurities
        return np.nan_to_num((levels / 2 - levels.min() / 2) / (np.ptp(levels / 2) or 1))


def _color_of_class(position: int, n_classes: int) -> str:
    if n_classes <= len(COLORS):
        return COLORS[position]
    return "#" + bytes(round(255 * part) for part in hsv_to_rgb(position / n_classes, 0.9, 0.85)).hex()
