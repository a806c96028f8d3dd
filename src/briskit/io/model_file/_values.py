"""Python values to JSON and back. Every JSON object stands for one value, and its "type" says of which kind."""

import math
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from types import FunctionType
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_index
from sklearn.base import BaseEstimator

from briskit._errors import InputError
from briskit.io.model_file._classes import Parts, is_listed, listed_function, put_together, take_apart
from briskit.io.model_file._container import is_raw

# Values that JSON lacks and that their own text spells exactly: labels and categories, NaN and the infinities.
_SPELLED: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
}
_NUMBER_TYPES = {np.dtype(code).name: np.dtype(code).type for code in "?bhiqlBHIQLefdFD"}
_MERSENNE_WORDS = 624


def encode(value: Any, arrays: list[np.ndarray], where: str) -> Any:
    """`value` as JSON. Raw arrays are appended to `arrays` and named by number. `where` is its place in the model."""

    def inner(part: Any, step: str = "") -> Any:
        return encode(part, arrays, where + step)

    match value:
        case np.generic() if is_raw(value.dtype):  # first, since some of these are also a float or a str
            return {"type": "scalar", "array": inner(np.asarray(value))}
        case None | bool() | int() | str():
            return value
        case float() if math.isfinite(value):
            return value
        case list() | range():  # spelled out, so that a few bytes of a file never stand for a vast sequence
            return [inner(item, f"[{position}]") for position, item in enumerate(value)]
        case set() | frozenset():
            return {"type": "set", "items": inner(sorted(value, key=repr))}
        case tuple():
            return {"type": "tuple", "items": inner(list(value))}
        case dict():
            return {"type": "dict", "items": [[inner(key), inner(item, f"[{key!r}]")] for key, item in value.items()]}
        case np.dtype() | type() if value in (bool, int, float, *_NUMBER_TYPES.values()):  # a `dtype` parameter
            return {"type": "dtype", "name": np.dtype(value).name}
        case slice():
            return {"type": "slice", "items": inner([value.start, value.stop, value.step])}
        case np.ndarray() if is_raw(value.dtype):
            arrays.append(value)
            return {"type": "array", "number": len(arrays) - 1}
        case np.ndarray() if value.dtype.kind in "OT":
            kind = "objects" if value.dtype.kind == "O" else "strings"
            return {"type": kind, "shape": list(value.shape), "items": inner(value.ravel().tolist())}
        case _ if is_pandas_index(value):  # `frame.columns`, as a ColumnTransformer is often given
            return inner(value.to_numpy())
        case np.random.RandomState() if value.get_state(legacy=False)["bit_generator"] == "MT19937":
            return {"type": "random_state", "items": inner(list(value.get_state())[1:])}
        case FunctionType() if listed_function(value.__name__) is value:
            return {"type": "function", "name": value.__name__}
        case BaseEstimator() if is_listed(type(value)):
            parts = take_apart(value)
            return {
                "type": "estimator",
                "class": parts.class_name,
                "parameters": {name: inner(item, f".{name}") for name, item in parts.parameters.items()},
                "output": parts.output,
                "state": inner(parts.state, " (fitted state)"),
            }
    for name, (cls, spell, _) in _SPELLED.items():
        if type(value) is cls:
            return {"type": name, "text": spell(value)}
    raise InputError(
        f"Cannot save {where}: it is {_describe(value)}. A model file holds only data, briskit's own estimators, and "
        "a Pipeline, ColumnTransformer or FeatureUnion of them. Use joblib.dump for this model."
    )


def _describe(value: Any) -> str:
    if callable(value) and hasattr(value, "__name__"):
        return f"the callable {value.__name__}"
    return f"a {type(value).__name__} from {type(value).__module__.partition('.')[0]}"


def decode(node: Any, arrays: dict[int, np.ndarray]) -> Any:
    """The value that `encode` described. Each array is handed out once, so a file cannot multiply its own size."""

    def inner(part: Any) -> Any:
        return decode(part, arrays)

    match node:
        case None | bool() | int() | float() | str():
            return node
        case list():
            return [inner(item) for item in node]
        case {"type": "set", "items": list(items)}:
            return set(inner(items))
        case {"type": "tuple", "items": list(items)}:
            return tuple(inner(items))
        case {"type": "dict", "items": list(items)}:
            return dict(inner(items))
        case {"type": "dtype", "name": str(name)}:
            return _NUMBER_TYPES[name]
        case {"type": "function", "name": str(name)} if listed_function(name):
            return listed_function(name)
        case {"type": "slice", "items": list(items)}:
            return slice(*inner(items))
        case {"type": "array", "number": int(number)}:
            return arrays.pop(number)
        case {"type": "scalar", "array": array}:
            return inner(array).reshape(())[()]
        case {"type": "objects", "shape": list(shape), "items": list(items)}:
            return np.fromiter(inner(items), object, len(items)).reshape(shape)
        case {"type": "strings", "shape": list(shape), "items": list(items)}:
            return np.fromiter(items, np.dtypes.StringDType(), len(items)).reshape(shape)
        case {"type": "random_state", "items": list(items)}:
            return _random_state(*inner(items))
        case {"type": "estimator", "class": str(name), "parameters": dict(given), "output": output, "state": state}:
            parameters = {key: inner(item) for key, item in given.items()}
            return put_together(Parts(name, parameters, output, inner(state)))
        case {"type": str(name), "text": str(text)} if name in _SPELLED:
            return _SPELLED[name][2](text)
    raise ValueError("it holds a value of an unknown type")


def _random_state(words: np.ndarray, position: int, has_gauss: int, gauss: float) -> np.random.RandomState:
    if words.shape != (_MERSENNE_WORDS,) or not 0 <= position <= _MERSENNE_WORDS:  # NumPy would read out of bounds
        raise ValueError("a random state is out of range")
    generator = np.random.RandomState()
    generator.set_state(("MT19937", words, position, has_gauss, gauss))
    return generator
