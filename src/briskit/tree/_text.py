"""A tree as indented text."""

from typing import Any

from briskit.tree._outline import Visit, outline_of
from briskit.tree._wording import Wording, check_options, class_labels, in_full, printable


def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int | None = 2,
    show_weights: bool = False,
    show_gaps: bool | None = None,
) -> str:
    """A tree as indented text, with a line for each branch and each leaf.

    Parameters
    ----------
    decision_tree : fitted tree
        Any of briskit's single trees, or of scikit-learn's.
    feature_names, class_names : list or None
        A name for each column, and for each of `classes_`. By default, those that briskit's tree was fitted on.
    max_depth : int or None
        Deeper splits are left out.
    spacing : int
        The width of an indent.
    decimals : int or None
        Of the numbers. None gives every digit.
    show_weights : bool
        Whether a leaf shows the weight of each class.
    show_gaps : bool or None
        Whether the side of a CART split that takes gaps says `or missing`. By default it does in the columns that had
        gaps in training. In the others a gap takes the heavier side.

    Examples
    --------
    >>> import polars as pl
    >>> from briskit.tree import ID3Classifier
    >>> tree = ID3Classifier().fit(pl.DataFrame({"sky": ["sun", "rain"]}), ["out", "in"])
    >>> print(export_text(tree))
    |--- sky = rain
    |   |--- class: in
    |--- sky = sun
    |   |--- class: out
    """
    check_options("export_text", locals())
    outline = outline_of(decision_tree, "export_text")
    number = in_full if decimals is None else f"{{:.{decimals}f}}".format
    wording = Wording(outline, feature_names, "feature_{}", number, show_gaps)
    labels = class_labels(outline, class_names)
    wording.above = "> "  # lines up with <=

    def bracketed(numbers: Any) -> str:
        return f"[{', '.join(map(number, numbers))}]"

    def leaf(visit: Visit) -> str:
        values = outline.values[visit.node]
        if not labels:
            return f"value: {bracketed(values[:, 0])}"
        winners = ", ".join(printable(names[at]) for names, at in zip(labels, outline.winners(visit.node), strict=True))
        weight = 0 if visit.is_empty else outline.weights[visit.node]
        weights = (bracketed(shares[: len(names)] * weight) for shares, names in zip(values, labels, strict=True))
        return (f"weights: {', '.join(weights)} " if show_weights else "") + f"class: {winners}"

    def line(depth: int, text: str) -> str:
        return f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {text}\n"

    lines = []
    for visit in outline.walk(max_depth):
        if visit.condition:
            lines.append(line(visit.depth - 1, wording.condition(visit.condition)))
        if not visit.branches:
            lines.append(line(visit.depth, leaf(visit)))
        elif max_depth is not None and visit.depth > max_depth:
            lines.append(line(visit.depth, f"truncated branch of depth {outline.heights[visit.node] + 1}"))
    return "".join(lines)
