"""Model files: `save` and `load`. docs/model-file.md specifies the format.

`_container` lays out the bytes, `_values` turns Python values into JSON and arrays, and `_classes` lists the
estimators that a file may hold and takes each apart and puts it together.
"""

import os
from typing import Any

from sklearn.base import BaseEstimator

from briskit import __version__
from briskit._errors import InputError
from briskit.io.model_file._container import read_container, write_container
from briskit.io.model_file._values import decode, encode

__all__ = ["load", "save"]


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Write a model to one file that holds data only.

    Parameters
    ----------
    model : estimator
        One of briskit's estimators, fitted or not, or a Pipeline, ColumnTransformer or FeatureUnion of them.
    path : str or path-like
        The file to write, by convention `NAME.brisk`. An existing file is replaced once the new one is whole.

    Raises
    ------
    InputError
        If a part of the model is not data, such as another library's estimator or a function.

    Examples
    --------
    >>> import briskit
    >>> from briskit.tree import DecisionTreeClassifier
    >>> briskit.save(DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"]), "tree.brisk")
    >>> briskit.load("tree.brisk").predict([[1]]).tolist()
    ['yes']
    """
    if not isinstance(model, BaseEstimator):
        raise InputError(
            f"save(model, path) takes one of briskit's estimators first, not a {type(model).__name__}. "
            "Use joblib.dump for other objects."
        )
    arrays: list[Any] = []
    description = {"briskit": __version__, "model": encode(model, arrays, type(model).__name__)}
    write_container(path, description, arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    estimator
        The model, which predicts bit for bit as the saved one did.

    Raises
    ------
    InputError
        If the file is missing, damaged, cut off, of another kind, or needs a newer briskit.
    """
    description, arrays = read_container(path)
    try:
        model = decode(description["model"], arrays)
        if not isinstance(model, BaseEstimator):
            raise ValueError("there is no estimator in it")
    except Exception as error:  # a wrong description can trip any line that reads it
        raise InputError(
            f"{os.fspath(path)} is damaged, or holds a model that briskit {__version__} cannot build "
            f"({error!r:.300}). Save the model again, or upgrade briskit if a newer one wrote the file."
        ) from error
    return model
