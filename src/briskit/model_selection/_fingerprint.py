"""A digest of tables, estimators and other values, which is the same in any process."""

from collections.abc import Iterator, Mapping
from functools import partial
from hashlib import sha256
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import narwhals.stable.v2 as nw
import numpy as np
from sklearn.frozen import FrozenEstimator

from briskit._table.tables import is_sparse

_BYTES_AT_ONCE = 1 << 24
_DEEPEST = 24  # which also ends a cycle
_WITHOUT_EFFECT = ("n_jobs", "verbose")


def fingerprint(value: Any) -> str:
    digest = sha256()
    for piece in _pieces(value, 0, set()):
        digest.update(b"%d:" % len(piece))
        digest.update(piece)
    return digest.hexdigest()


def _pieces(value: Any, depth: int, above: set[int]) -> Iterator[bytes]:
    if isinstance(value, np.ndarray) and value.dtype.kind not in "OT":
        yield f"{value.dtype}{value.shape}".encode()
        rows = np.atleast_1d(value)
        step = max(1, _BYTES_AT_ONCE * len(rows) // max(rows.nbytes, 1))
        yield from (rows[start : start + step].tobytes() for start in range(0, len(rows), step))
    elif value is None or isinstance(value, int | float | str | bytes | np.generic):
        yield ascii(value.item() if isinstance(value, np.generic) else value).encode()
    elif isinstance(value, list) and {*map(type, value)} <= {str, int, float, bool, type(None)}:
        yield ascii(value).encode()
    elif depth < _DEEPEST and id(value) not in above:
        parts = _parts(value)
        yield b"%d parts" % len(parts)
        for part in parts:
            yield from _pieces(part, depth + 1, above | {id(value)})


def _parts(value: Any) -> list[Any]:
    """What tells it from others. A function counts by its code and what it encloses, not by globals."""
    match value:
        case list() | tuple() | range():
            return list(value)
        case Mapping():
            return [[key, value[key]] for key in sorted(value, key=str)]
        case set() | frozenset():
            return sorted(map(fingerprint, value))
        case np.ndarray():
            return [value.shape, value.ravel().tolist()]
        case type() | ModuleType() | np.ufunc():
            return [getattr(value, "__module__", ""), value.__name__]
        case FunctionType() if (value.__module__ or "").startswith(("sklearn.", "briskit.", "numpy", "scipy.")):
            return [value.__module__, value.__qualname__]
        case FunctionType():
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            return [value.__qualname__, value.__code__, value.__defaults__, value.__kwdefaults__, enclosed]
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names]
        case MethodType():
            return [value.__func__, value.__self__]
        case partial():
            return [value.func, value.args, value.keywords]
        case np.random.RandomState():
            return list(value.get_state())
        case _ if is_sparse(value):
            rows = value.tocsr()
            return [rows.shape, rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data]
        case _ if nw.dependencies.is_into_dataframe(value):
            return list(nw.from_native(value, eager_only=True).iter_columns())
        case _ if isinstance(value, nw.Series) or nw.dependencies.is_into_series(value):
            column = nw.from_native(value, series_only=True)
            is_plain = column.dtype.is_numeric() and not column.null_count()
            return [column.name, str(column.dtype), column.to_numpy() if is_plain else _cells(column)]
        case _ if hasattr(value, "__array__"):
            return [np.asarray(value)]
        case FrozenEstimator():  # what it has learned counts too
            return [joblib.hash(value.estimator)]
        case _ if hasattr(value, "get_params"):
            parameters = value.get_params(deep=False)
            return [type(value), {name: each for name, each in parameters.items() if name not in _WITHOUT_EFFECT}]
    if getattr(value, "__dict__", None):
        return [type(value), vars(value)]
    return [type(value), None if " at 0x" in repr(value) else repr(value)]


def _cells(column: nw.Series[Any]) -> list[Any]:
    """As text, which is quick, except for arrays, whose text is cut short."""
    return [cell if isinstance(cell, np.ndarray) else repr(cell) for cell in column.to_list()]
