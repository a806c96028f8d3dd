"""The collection of documents that a user hands over."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import narwhals as nw
import numpy as np

from briskit._errors import InputError
from briskit._table.values import is_gap, quote


def as_list(documents: Any) -> list[Any]:
    """From any iterable, a column, or a frame of one column. The result may be the user's own list."""
    if isinstance(documents, list):
        return documents
    if isinstance(documents, str | bytes):
        raise InputError("Iterable over raw text documents expected, string object received. Put it in a list.")
    if hasattr(type(documents), "to_list"):  # a column of pandas or Polars
        return documents.to_list()
    if nw.dependencies.is_into_dataframe(documents):
        frame = nw.from_native(documents, eager_only=True)
        if len(frame.columns) != 1:
            raise InputError(
                f"The documents are a table of {len(frame.columns)} columns. Pass the one column that holds the text, "
                "or give the whole table to TableEncoder."
            )
        return frame[:, 0].to_list()
    if hasattr(documents, "to_pylist"):  # one of Arrow
        return documents.to_pylist()
    if isinstance(documents, np.ndarray) and documents.ndim == 1 and documents.dtype.kind in "OSTU":
        return documents.tolist()
    if not isinstance(documents, Iterable):
        raise InputError(f"The documents must be a list, a column or another iterable, not {type(documents).__name__}.")
    return list(documents)


def are_text(documents: list[Any]) -> bool:
    return all(map(isinstance, documents, repeat(str)))


def with_gaps_empty(documents: list[Any]) -> list[Any]:
    return [each if hasattr(each, "__len__") or not is_gap(each) else "" for each in documents]


def require_text(documents: list[Any], stage: str = "") -> None:
    for number, document in enumerate(documents, start=1):
        if not isinstance(document, str):
            raise InputError(
                f"Document {number} (counting from 1) is not text{stage}, but the {type(document).__name__} "
                f"{quote(repr(document))}. Pass one string for each document, or an analyzer that reads such values."
            )
