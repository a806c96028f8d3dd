"""A tree in Graphviz's DOT language."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from briskit.tree._boxes import Boxes
from briskit.tree._outline import outline_of
from briskit.tree._wording import check_options, printable

_INDEXED = re.compile(r"(?m)^((?:class = )?[xy])\[(\d+)\]")


def export_graphviz(
    decision_tree: Any,
    out_file: Any = None,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int | None = 3,
    fontname: str = "helvetica",
    show_gaps: bool | None = None,
) -> str | None:
    """A tree in the DOT language, for `dot -Tsvg tree.dot -o tree.svg`. Names stay text, whatever they hold.

    Parameters
    ----------
    out_file : path, open text file or None
        Where to write. With None the text is returned.
    leaves_parallel : bool
        Put all leaves in the bottom row.
    rotate : bool
        Grow from left to right, which suits splits with many branches.
    special_characters : bool
        Write ≤ and subscripts.
    fontname : str

    The other parameters are those of `plot_tree`.

    Examples
    --------
    >>> from briskit.tree import C45Classifier
    >>> export_graphviz(C45Classifier().fit([[1], [2], [8], [9]], [0, 0, 1, 1]))[:14]
    'digraph Tree {'
    """
    check_options("export_graphviz", locals())
    outline = outline_of(decision_tree, "export_graphviz")
    options = (label, filled, impurity, node_ids, proportion, precision, show_gaps)
    boxes = Boxes(outline, max_depth, feature_names, class_names, *options)
    if special_characters:
        boxes.wording.at_most = "≤"
    style = ", ".join(["filled"] * bool(filled) + ["rounded"] * bool(rounded))
    font = f"fontname={_string(printable(fontname))}"
    lines = ["digraph Tree {", "node [shape=box" + f', style="{style}", color="black"' * bool(style) + f", {font}] ;"]
    lines += ["graph [ranksep=equally, splines=polyline] ;"] * bool(leaves_parallel)
    lines += [f"edge [{font}] ;", *["rankdir=LR ;"] * bool(rotate)]
    text = "\n".join([*lines, *_statements(boxes, special_characters, rotate, leaves_parallel), "}"])
    if out_file is None:
        return text
    if hasattr(out_file, "write"):
        out_file.write(text)
    else:
        Path(out_file).write_text(text, encoding="utf-8")
    return None


def _statements(boxes: Boxes, is_markup: bool, rotate: bool, leaves_parallel: bool) -> Iterator[str]:
    as_label, rows = _markup if is_markup else _string, defaultdict[str, list[str]](list)
    for box in boxes:
        yield f"{box.name} [label={as_label(box.text)}" + (f', fillcolor="{box.fill}"' if box.fill else "") + "] ;"
        edge = f" [label={as_label(f' {box.edge} ')}]" if box.edge else ""
        if box.edge and boxes.outline.is_binary:
            angle = 45 if (box.edge == "True") != rotate else -45
            edge = f' [labeldistance=2.5, labelangle={angle}, headlabel="{box.edge}"]'
        if box.parent is not None:
            yield f"{box.parent} -> {box.name}{edge} ;"
        rows["leaves" if box.is_last else str(box.depth)].append(str(box.name))
    if leaves_parallel:
        yield from (f"{{rank=same ; {'; '.join(rows[row])}}} ;" for row in sorted(rows))


def _string(text: str) -> str:
    """Graphviz reads entities such as &lt; in plain labels too."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return '"' + re.sub(r"&(?=#?\w+;)", "&amp;", escaped) + '"'


def _markup(text: str) -> str:
    """Graphviz reads escapes such as \\N in HTML labels too."""
    escaped = _INDEXED.sub(r"\1<SUB>\2</SUB>", html.escape(text.replace("\\", "\\\\"), quote=False))
    return "<" + escaped.replace("#", "&#35;").replace("≤", "&le;").replace("\n", "<br/>") + ">"
