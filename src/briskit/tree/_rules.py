"""A tree as if-then rules, one for each leaf."""

import re
from functools import cache
from math import inf, sqrt
from typing import Any

import numpy as np

from briskit._table import Kind
from briskit.tree._outline import Condition, Outline, Visit, levels_in, outline_of
from briskit.tree._wording import Wording, check_options, class_labels, in_full, last_moment, quoted

_KEYWORDS = frozenset({"IF", "AND", "THEN", "or"})
_WORD = re.compile(r"\w[\w./-]*")
_ERRORS = {"squared_error": "rmse", "friedman_mse": "rmse", "absolute_error": "mae"}


class _RuleWording(Wording):
    """Whatever could be misread is in quotes, so that a program can parse it."""

    may_leave_levels_open = False

    def name(self, name: Any) -> str:
        return quoted(name) if str(name)[:1].isdigit() else self.level(str(name))

    def level(self, level: str) -> str:
        return level if _WORD.fullmatch(level) and level not in _KEYWORDS else quoted(level)

    def levels(self, levels: list[str]) -> str:
        return ", ".join(map(self.level, levels))

    def condition(self, condition: Condition) -> str:
        words = super().condition(condition)
        return f"({words})" if self.adds_gaps(condition) else words


def export_rules(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    decimals: int | None = None,
    show_gaps: bool | None = None,
    as_records: bool = False,
) -> Any:
    """A rule for each leaf, with at most one condition for each column.

    A row without gaps or new categories meets exactly one rule, and that gives the answer of `predict`. A rule's
    support is the weight of the training rows that it covers, and its accuracy the share of those that it gets right.

    Parameters
    ----------
    decision_tree, feature_names, class_names, show_gaps
        As for `export_text`.
    decimals : int or None
        Rounds the numbers for reading. A row close to a threshold may then meet another rule.
    as_records : bool
        Return a list with a dict for each rule, which has `conditions`, `prediction`, `support`, and `accuracy` or a
        regressor's error. A condition has its `column`; either `categories`, or the bounds `above` and `at_most` with
        None for no bound; and `missing`, which says whether a gap meets it.

    Returns
    -------
    str, with a line for each rule, or list of dicts

    Examples
    --------
    >>> import polars as pl
    >>> from briskit.tree import ID3Classifier
    >>> days = pl.DataFrame({"sky": ["sun", "sun", "sun", "rain", "rain"], "wind": [2, 4, 9, 1, 3]})
    >>> print(export_rules(ID3Classifier().fit(days, ["out", "out", "in", "in", "in"])))
    IF sky = rain THEN in [support 2, accuracy 100%]
    IF sky = sun AND wind <= 6.5 THEN out [support 2, accuracy 100%]
    IF sky = sun AND wind > 6.5 THEN in [support 1, accuracy 100%]
    """
    check_options("export_rules", locals())
    outline = outline_of(decision_tree, "export_rules", exact=True)
    if feature_names is None:
        feature_names = getattr(decision_tree, "feature_names_in_", None)
    number = in_full if decimals is None else lambda value: in_full(round(value, decimals))
    wording, labels = _RuleWording(outline, feature_names, "x{}", number, show_gaps), class_labels(outline, class_names)
    leaves = (visit for visit in outline.walk() if not visit.branches)
    if as_records:
        return [_record(wording, labels, leaf) for leaf in leaves]
    in_words = cache(wording.condition)  # neighbouring rules share most of theirs
    return "".join(
        f"IF {' AND '.join(map(in_words, leaf.path.values())) or 'TRUE'} THEN {_conclusion(wording, labels, leaf)}\n"
        for leaf in leaves
    )


def _outcome(outline: Outline, labels: list[Any], leaf: Visit) -> tuple[list[Any], float, str, list[float]]:
    """Each output's prediction, the support, and the name and values of the rule's quality."""
    values, support = outline.values[leaf.node], 0.0 if leaf.is_empty else float(outline.weights[leaf.node])
    if labels:
        winners = [names[at] for names, at in zip(labels, outline.winners(leaf.node), strict=True)]
        return winners, support, "accuracy", [] if leaf.is_empty else values.max(axis=1).tolist()
    name, impurity = _ERRORS.get(outline.criterion, outline.criterion), max(float(outline.impurities[leaf.node]), 0.0)
    return values[:, 0].tolist(), support, name, [sqrt(impurity) if name == "rmse" else impurity]


def _conclusion(wording: _RuleWording, labels: list[Any], leaf: Visit) -> str:
    predictions, support, quality, figures = _outcome(wording.outline, labels, leaf)
    answer = ", ".join(wording.level(str(each)) if labels else wording.number(each) for each in predictions)
    measured = " and ".join(_percent(each) if labels else f"{each:.4g}" for each in figures)
    weight = in_full(round(support, 2)) if support >= 1 else f"{support:.2g}"
    return f"{answer} [support {weight}{f', {quality} {measured}' if figures else ''}]"


def _percent(share: float) -> str:
    """Only a rule without errors gets 100%."""
    return f"{in_full(min(round(100 * share, 1), 100 if share > 1 - 1e-12 else 99.9))}%"


def _record(wording: _RuleWording, labels: list[Any], leaf: Visit) -> dict[str, Any]:
    predictions, support, quality, figures = _outcome(wording.outline, labels, leaf)
    predictions = [each.item() if isinstance(each, np.number | np.bool_ | np.str_) else each for each in predictions]
    return {
        "conditions": [_condition_record(wording, condition) for condition in leaf.path.values()],
        "prediction": predictions if predictions[1:] else predictions[0],
        "support": support,
        quality: figures if figures[1:] else next(iter(figures), None),
    }


def _condition_record(wording: _RuleWording, condition: Condition) -> dict[str, Any]:
    column, outline = condition.column, wording.outline

    def bound(value: float) -> Any:
        return last_moment(value).item() if outline.reading(column).kind is Kind.DATE else float(wording.number(value))

    found: dict[str, Any] = {"column": wording.column(column) if wording.names is None else wording.names[column]}
    if condition.levels is not None or condition.above >= condition.at_most:
        found["categories"] = [outline.levels(column)[at] for at in levels_in(condition.levels or 0)]
    else:
        found["above"] = bound(condition.above) if condition.above > -inf else None
        found["at_most"] = bound(condition.at_most) if condition.at_most < inf else None
    return found | {"missing": condition.takes_gaps}
