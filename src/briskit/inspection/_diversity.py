"""How differently the members of an ensemble err."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sklearn.ensemble
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

import briskit.ensemble
from briskit._errors import InputError
from briskit._members.composite import Composite
from briskit._members.lessons import columns_of
from briskit._members.template import having, is_ours
from briskit._runtime import serial_blas
from briskit._table import count_rows, encode_labels, numeric_targets
from briskit._table.tables import as_frame
from briskit._table.targets import refuse_other_length
from briskit.inspection._editing import as_indexable

_OWNER = "ensemble_diversity"
_FAMILIES = ("RandomForest", "ExtraTrees", "Bagging", "AdaBoost", "Voting", "Stacking")


@dataclass(frozen=True, eq=False)
class Diversity:
    """Members gain by being combined to the extent that their errors are uncorrelated.

    Attributes
    ----------
    mean_disagreement, mean_error_correlation : float
        Over all pairs of different members; the second over those for which it is defined.
    names : list of str
        The members, along each axis.
    errors : ndarray of shape (members,)
        Each member's share of wrong labels, or its mean squared error.
    disagreement : ndarray of shape (members, members)
        The share of rows on which two members predict different labels, or their mean squared difference.
    error_correlation : ndarray of shape (members, members)
        Pearson's correlation of being wrong, or of the residuals. NaN for a member whose error never varies.
    """

    mean_disagreement: float
    mean_error_correlation: float
    names: list[str] = field(repr=False)
    errors: np.ndarray = field(repr=False)
    disagreement: np.ndarray = field(repr=False)
    error_correlation: np.ndarray = field(repr=False)


def ensemble_diversity(ensemble: Any, X: Any, y: Any) -> Diversity:
    """Compare each pair of members on some rows, best ones that they have not seen.

    Parameters
    ----------
    ensemble : fitted ensemble, or list or dict of fitted estimators
        A forest, or a Bagging, AdaBoost, Voting or Stacking estimator, of briskit or scikit-learn; or models that you
        think of combining, all classifiers or all regressors. A list may hold (name, model) pairs.
    X, y
        A table that they take, and one target.

    Returns
    -------
    Diversity

    References
    ----------
    L. Kuncheva and C. Whitaker, "Measures of Diversity in Classifier Ensembles and Their Relationship with the
    Ensemble Accuracy", 2003.

    Examples
    --------
    >>> from briskit.tree import DecisionTreeClassifier
    >>> X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
    >>> early, late = (DecisionTreeClassifier().fit(X, labels) for labels in ([0, 1, 1, 1], [0, 0, 0, 1]))
    >>> ensemble_diversity({"early": early, "late": late}, X, y)
    Diversity(mean_disagreement=0.5, mean_error_correlation=-0.333...)
    """
    members = _members_of(ensemble)
    classifies = is_classifier(next(iter(members.values())))
    if any(is_classifier(member) != classifies for member in members.values()):
        raise InputError(f"{_OWNER} needs members that are all classifiers or all regressors.")
    classes, truth = encode_labels(y, _OWNER) if classifies else ([], numeric_targets(y, _OWNER))
    refuse_other_length(count_rows(X), len(truth))
    if truth.shape[1] > 1:
        raise InputError(f"{_OWNER} takes one target, and y has {truth.shape[1]}.")
    answers = _predictions(ensemble, list(members.values()), X)
    if classifies:
        chosen = _as_codes(answers, list(members.values()), ensemble, classes[0])
        faults = (chosen != truth.T).astype(np.float64)
        disagreement = np.zeros((len(chosen), len(chosen)))
        for at, own in enumerate(chosen):
            shares = [np.count_nonzero(own != other) / len(own) for other in chosen[:at]]
            disagreement[at, :at] = disagreement[:at, at] = shares
    else:
        faults = np.array(list(answers), np.float64) - truth.T
        products = _mean_products(faults - faults.mean(axis=0))
        disagreement = np.maximum(products.diagonal()[:, None] + products.diagonal() - 2 * products, 0)
    errors, correlation = np.einsum("ij,ij->i", faults, faults) / len(truth), _correlations(faults)
    pairs = np.triu_indices(len(members), 1)
    defined = correlation[pairs][~np.isnan(correlation[pairs])]
    means = float(disagreement[pairs].mean()), float(defined.mean()) if len(defined) else np.nan
    return Diversity(*means, list(members), errors, disagreement, correlation)


def _members_of(ensemble: Any) -> dict[str, Any]:
    if isinstance(ensemble, list | tuple | Mapping):
        items = ensemble.items() if isinstance(ensemble, Mapping) else ensemble
        pairs = [item if isinstance(item, tuple) and len(item) == 2 else (at, item) for at, item in enumerate(items)]
    else:
        names = [family + task for family in _FAMILIES for task in ("Classifier", "Regressor")]
        kinds = tuple(getattr(library, name) for library in (briskit.ensemble, sklearn.ensemble) for name in names)
        if not isinstance(ensemble, kinds):
            raise InputError(
                f"{_OWNER} needs members that each predict y, and a {type(ensemble).__name__} has none. Pass a "
                "forest, a Bagging, AdaBoost, Voting or Stacking estimator, or a list of fitted models."
            )
        check_is_fitted(ensemble)
        pairs = vars(ensemble).get("named_estimators_", dict(enumerate(ensemble.estimators_))).items()
    members = {str(name): member for name, member in pairs if not isinstance(member, str)}
    if len(members) < 2 or not all(map(having("predict").allows, members.values())):
        raise InputError(f"{_OWNER} needs two or more members, each a fitted model.")
    if len({str(name) for name, _ in pairs}) < len(pairs):
        raise InputError(f"{_OWNER} got two members of the same name. Rename one.")
    return members


def _predictions(ensemble: Any, members: list[Any], X: Any) -> Iterator[np.ndarray]:
    if isinstance(ensemble, Composite):
        yield from ensemble._jury().each(X, lambda member, table: np.ravel(member.predict(table)))
        return
    columns = getattr(ensemble, "estimators_features_", [None] * len(members))
    hands_arrays = hasattr(ensemble, "estimator_") and not is_ours(ensemble)  # scikit-learn's copies of one estimator
    if hands_arrays:
        names = getattr(ensemble, "feature_names_in_", None)
        frame = as_frame(X)
        X = columns_of(X, np.asarray(frame.find(names.tolist()))) if frame and names is not None else X
        X = np.asarray(X) if frame else as_indexable(X)
    for member, positions in zip(members, columns, strict=True):
        yield np.ravel(member.predict(columns_of(X, positions)))


def _as_codes(answers: Iterator[np.ndarray], members: list[Any], ensemble: Any, classes: np.ndarray) -> np.ndarray:
    """As (members, rows), with the classes of `y` first. Most ensembles show their members positions, not labels."""
    numbers = {label: at for at, label in enumerate(classes.tolist())}
    labels = getattr(ensemble, "classes_", None)
    shows_labels = hasattr(ensemble, "estimator_weights_") or isinstance(getattr(ensemble, "cv", None), str)
    chosen, shares_a_label = [], False
    for member, answer in zip(members, answers, strict=True):
        known = meant = np.asarray(member.classes_)
        if labels is not None and not (shows_labels or np.array_equal(known, labels)):
            meant = labels[known.astype(np.intp)]
        codes = [numbers.setdefault(label, len(numbers)) for label in meant.tolist()]
        shares_a_label |= min(codes) < len(classes)
        chosen.append(np.array(codes, np.min_scalar_type(max(codes)))[np.searchsorted(known, answer)])
    if not shares_a_label:
        raise InputError(f"y has none of the labels that the members know: {classes[:3]} against {meant[:3]}.")
    return np.stack(chosen)


def _correlations(faults: np.ndarray) -> np.ndarray:
    varies = np.ptp(faults, axis=1) > 0
    products = _mean_products(faults - faults.mean(axis=1, keepdims=True))
    spreads = np.where(varies, np.sqrt(products.diagonal()), np.nan)
    return np.clip(products / spreads / spreads[:, None], -1, 1)


def _mean_products(lines: np.ndarray) -> np.ndarray:
    with serial_blas():
        return lines @ lines.T / lines.shape[1]
