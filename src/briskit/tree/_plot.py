"""A tree drawn with Matplotlib. Lengths in the layout are in units of the font's size."""

from typing import Any

import numpy as np

from briskit._look import GREY, ink_on, lend_fonts
from briskit.tree._boxes import Box, Boxes
from briskit.tree._outline import outline_of
from briskit.tree._wording import check_options

_PAD, _BETWEEN_BOXES, _BETWEEN_ROWS = 0.4, 0.8, 1.8
_MEASURED_SIZE = 20  # points
_MOST_STRETCH = 1.5


def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int | None = 3,
    ax: Any = None,
    fontsize: int | None = None,
    show_gaps: bool | None = None,
) -> list[Any]:
    """Draw a tree, in the largest type at which no boxes overlap. A larger figure gives larger type.

    Parameters
    ----------
    decision_tree, feature_names, show_gaps
        As for `export_text`.
    max_depth : int or None
        Deeper nodes are left out.
    class_names : list, bool or None
        A name for each of `classes_`; True numbers them and False leaves them out. By default briskit's trees show
        `classes_`, except for CART on a table without names.
    label : {"all", "root", "none"}
        The boxes in which figures are labelled.
    filled : bool
        Colour a box by its class and purity, or by its value.
    impurity, node_ids : bool
        Whether boxes show these.
    proportion : bool
        Show shares instead of counts.
    rounded : bool
        Round the boxes' corners.
    precision : int or None
        The decimals of numbers. None gives every digit.
    ax : Matplotlib axes or None
        It is cleared first. By default, the current one.
    fontsize : int or None
        In points, in place of the size that fits.

    Returns
    -------
    list of Matplotlib annotations
        The boxes in preorder, each followed by its edge's label if it has one.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from briskit.tree import C45Classifier
    >>> tree = C45Classifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> [each.get_text().splitlines()[-1] for each in plot_tree(tree, ax=Figure().subplots())]
    ['class = high', 'class = low', '<= 2.0', 'class = high', '> 2.0']
    """
    check_options("plot_tree", locals())
    options = (label, filled, impurity, node_ids, proportion, precision, show_gaps)
    boxes = list(Boxes(outline_of(decision_tree, "plot_tree"), max_depth, feature_names, class_names, *options))
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    ax.clear()
    ax.set_axis_off()
    drawn = [_annotate(ax, box, rounded) for box in boxes]
    lend_fonts(ax)
    _arrange(ax, boxes, drawn, fontsize)
    return [text for texts in drawn for text in texts]


def _annotate(ax: Any, box: Box, rounded: bool) -> list[Any]:
    """The box and any label, both still to be placed. The upper one holds the edge, and a parent covers its end."""
    common = {"xy": (0, 0), "xytext": (0, 0), "ha": "center", "fontsize": _MEASURED_SIZE}
    common |= {"parse_math": False, "usetex": False, "zorder": 3 + 1 / (1 + box.depth), "annotation_clip": False}
    arrow = None if box.parent is None else {"arrowstyle": "<-", "color": GREY, "relpos": (0.5, 1), "shrinkB": 0}
    style = f"{'round' if rounded else 'square'},pad={_PAD}"
    frame = {"boxstyle": style, "fc": box.fill or ax.get_facecolor(), "ec": GREY}
    ink = {"color": ink_on(box.fill)} if box.fill else {}
    texts = [ax.annotate(box.text, va="top", bbox=frame, arrowprops=None if box.edge else arrow, **common, **ink)]
    if box.edge:
        bare = {"boxstyle": "square,pad=0.1", "fc": "none", "ec": "none"}
        texts.append(ax.annotate(box.edge, va="bottom", bbox=bare, arrowprops=arrow, **common))
    return texts


def _size_of(annotation: Any) -> np.ndarray:
    from matplotlib.text import Text

    return Text.get_window_extent(annotation).size * 72 / annotation.figure.dpi / _MEASURED_SIZE  # without the arrow


def _arrange(ax: Any, boxes: list[Box], drawn: list[list[Any]], fontsize: int | None) -> None:
    from matplotlib.transforms import offset_copy

    places = {box.name: place for place, box in enumerate(boxes)}
    parents, depths = [places[box.parent or 0] for box in boxes], np.array([box.depth for box in boxes])
    sizes = np.array([_size_of(texts[0]) for texts in drawn]) + 2 * _PAD
    labels = np.array([_size_of(texts[1]) + 0.2 if texts[1:] else (0, 0) for texts in drawn])
    widths = 1.05 * np.maximum(sizes[:, 0], labels[:, 0]) + _BETWEEN_BOXES  # small type is a little wider
    centres = _tidy_centres(parents, widths)
    left, right = (centres - widths / 2).min(), (centres + widths / 2).max()
    box_rows, label_rows = np.zeros((2, depths.max() + 1))
    np.maximum.at(box_rows, depths, sizes[:, 1])
    np.maximum.at(label_rows, depths, labels[:, 1])
    n_gaps, solid = len(box_rows) - 1, box_rows.sum() + label_rows.sum() + _BETWEEN_BOXES

    room = ax.get_window_extent().size * 72 / ax.figure.dpi
    fitting = min(room[0] / (right - left), room[1] / (solid + n_gaps * _BETWEEN_ROWS), max(12, room.min() / 25))
    size = max(1, fontsize or fitting)
    width, height = room / size
    gap = min((height - solid) / max(n_gaps, 1), max(2 * _BETWEEN_ROWS, (right - left) / 8))
    xs = 0.5 + (centres - (left + right) / 2) * min(width / (right - left), _MOST_STRETCH) / width
    tops = np.cumsum(label_rows + gap + np.append(0, box_rows[:-1])) - gap
    tops = 1 - (tops[depths] + (height - solid - n_gaps * gap + _BETWEEN_BOXES) / 2) / height

    def shifted(down: float) -> Any:
        """Lengths that depend on the type stay in points, so that the parts hold together if the axes grow."""
        return offset_copy(ax.transAxes, ax.figure, y=-down * size, units="points")

    for place, (texts, parent) in enumerate(zip(drawn, parents, strict=True)):
        for text, down in zip(texts, (_PAD, -0.2), strict=False):
            text.xy, text.xycoords = (xs[parent], tops[parent]), shifted(sizes[parent, 1])
            text.xyann, text.anncoords = (xs[place], tops[place]), shifted(down)
            text.set_fontsize(size)
            for patch in filter(None, (text.get_bbox_patch(), text.arrow_patch)):
                patch.set_linewidth(size / 12)


def _tidy_centres(parents: list[int], widths: np.ndarray) -> np.ndarray:
    """Subtrees stand as close as their outlines allow, with the parent over their middle (Reingold and Tilford, 1981).

    The nodes are in preorder. An outline is the least and the greatest x in each row.
    """
    children: list[list[int]] = [[] for _ in parents]
    for node, parent in enumerate(parents[1:], start=1):
        children[parent].append(node)
    centres, outlines = np.zeros(len(parents)), dict[int, tuple[np.ndarray, np.ndarray]]()
    for node in reversed(range(len(parents))):
        lefts = rights = np.zeros(0)
        for child in children[node]:
            own_lefts, own_rights = outlines.pop(child)
            shared = min(len(rights), len(own_lefts))
            centres[child] = shift = (rights[:shared] - own_lefts[:shared]).max() if shared else 0
            lefts, rights = np.append(lefts, own_lefts[shared:] + shift), np.append(own_rights + shift, rights[shared:])
        middle = centres[children[node][-1]] / 2 if children[node] else 0
        centres[children[node]] -= middle
        outlines[node] = np.append(-widths[node] / 2, lefts - middle), np.append(widths[node] / 2, rights - middle)
    for node, parent in enumerate(parents[1:], start=1):
        centres[node] += centres[parent]
    return centres
