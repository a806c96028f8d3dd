"""The mean of the target for each category."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.model_selection import KFold, StratifiedKFold, check_cv
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from briskit._engines.columns.groups import classes_by_group, sums_by_group
from briskit._engines.columns.numbers import in_parallel
from briskit._engines.columns.spreading import spread
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, CV, RANDOM_STATE, number, one_of
from briskit._table import encode_labels, numeric_targets
from briskit._table_estimator import is_array, require
from briskit.preprocessing._categories import Found
from briskit.preprocessing._encoder import CATEGORIES, Encoder

_UNSET = "deprecated"  # scikit-learn's default for `shuffle` and `random_state`


class TargetEncoder(Encoder):
    """Replace each category with the mean of the target over its rows, drawn towards the mean over all rows.

    `fit_transform` encodes each row by the other folds alone, so that a learner never sees a row's own target in its
    features. It therefore differs from `fit` followed by `transform`, which is for new rows. A gap is a category, and
    an unknown category gets the overall mean.

    Parameters
    ----------
    categories : "auto" or list of lists, default="auto"
    target_type : {"auto", "continuous", "binary", "multiclass"}, default="auto"
        "auto" takes whole numbers for classes, so say "continuous" for counts or prices. With more than two classes
        each column becomes one column for each class.
    smooth : "auto" or float, default="auto"
        How many rows' worth of weight the overall mean gets. "auto" gives each category the ratio of the target's
        variance inside it to that over all rows.
    cv : int, splitter or iterable of splits, default=5
        The folds of `fit_transform`. A number of folds is shuffled, and stratified for classes.
    shuffle : bool, optional
        False keeps the rows of a number of folds in order.
    random_state : int or RandomState, optional
        Seeds that shuffle.

    Attributes
    ----------
    encodings_ : list of ndarray
        For each new column, the value of each category.
    categories_ : list of ndarray
    target_type_ : str
    target_mean_ : float, or ndarray of shape (n_classes,)
    classes_ : ndarray or None

    References
    ----------
    Micci-Barreca (2001). A preprocessing scheme for high-cardinality categorical attributes.

    Examples
    --------
    >>> encoder = TargetEncoder(smooth=2).fit([["a"], ["a"], ["b"], ["b"]], [1, 1, 0, 0])
    >>> encoder.transform([["a"], ["b"], ["c"]]).ravel()
    array([0.75, 0.25, 0.5 ])
    """

    _choices: ClassVar = {
        "categories": CATEGORIES,
        "target_type": (one_of("auto", "continuous", "binary", "multiclass"),),
        "smooth": (one_of("auto"), number("[0, inf)")),
        "cv": CV,
        "shuffle": (BOOLEAN, one_of(_UNSET)),
        "random_state": (*RANDOM_STATE, one_of(_UNSET)),
    }
    _saved = ("categories_", "encodings_", "target_type_", "target_mean_", "classes_")
    classes_: Any

    def __init__(
        self,
        categories: Any = "auto",
        target_type: str = "auto",
        smooth: Any = "auto",
        cv: Any = 5,
        shuffle: Any = _UNSET,
        random_state: Any = _UNSET,
    ) -> None:
        self.categories = categories
        self.target_type = target_type
        self.smooth = smooth
        self.cv = cv
        self.shuffle = shuffle
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def get_metadata_routing(self) -> MetadataRouter:
        """`fit_transform` hands metadata such as `groups` on to the splitter."""
        mapping = MethodMapping().add(caller="fit_transform", callee="split")
        return MetadataRouter(owner=self).add(splitter=self.cv, method_mapping=mapping)

    def fit(self, X: Any, y: Any) -> Self:
        """Learn each category's value from all rows. For the training rows' own features, use `fit_transform`."""
        self._learn(X, y)
        return self

    def fit_transform(self, X: Any, y: Any, **params: Any) -> np.ndarray:
        """`fit`, and encode each row without its own fold. `params`, such as `groups`, go to the splitter."""
        groups, targets = self._learn(X, y)
        out = np.empty((len(groups), np.size(self.target_mean_), len(targets)))
        for train, test in self._folds(X, targets, params):
            self._encode_fold(groups, targets, train, test, out)
        return out.reshape(-1, len(targets)).T

    def transform(self, X: Any) -> np.ndarray:
        """Encode new rows."""
        return self._encoded(self._find(X))

    def _encoded(self, columns: Sequence[Found]) -> np.ndarray:
        means, lookups = np.ravel(self.target_mean_), []
        for position, encoding in enumerate(self.encodings_):
            found = columns[position // len(means)]
            values = encoding[found.indices]
            if found.has_unknown:
                values[found.indices < 0] = means[position % len(means)]
            lookups.append((values, found.codes))
        return spread(lookups, np.float64)

    def _learn(self, X: Any, y: Any) -> tuple[list[np.ndarray], np.ndarray]:
        """Returns each column's rows as groups, in which unknown categories come last, and the targets."""
        self._start_fit()
        schema, columns = self._learn_categories(X)
        targets = self._learn_targets(y)
        if len(targets) != len(columns[0].codes):
            raise InputError(f"X has {len(columns[0].codes)} rows, but y has {len(targets)}.")
        means, encode = self._encoding_from(np.arange(len(targets)), targets)

        def work(column: int) -> tuple[np.ndarray, np.ndarray]:
            found, n_categories = columns[column], len(self.categories_[column])
            groups = (found.indices % (n_categories + 1)).take(found.codes)
            return groups, encode(groups, n_categories)

        learned = in_parallel(work, range(len(columns)), len(targets) * len(columns))
        self.encodings_ = [encoding[:-1].copy() for _, encodings in learned for encoding in encodings]
        self.target_mean_ = means if self.target_type_ == "multiclass" else means[0]
        self._adopt_schema(schema)
        return [groups for groups, _ in learned], targets

    def _learn_targets(self, y: Any) -> np.ndarray:
        kind, self.classes_ = self.target_type, None
        if kind == "auto" and (given := np.asarray(y)).dtype.kind == "f" and (given != np.floor(given)).any():
            kind = "continuous"
        if kind == "continuous":
            targets = numeric_targets(y, self._name)
        else:
            (self.classes_, *_), labels = encode_labels(y, self._name)
            targets = labels.astype(np.int64)
            if kind == "binary" and len(self.classes_) > 2:
                raise InputError(f'target_type is "binary", but y has {len(self.classes_)} classes.')
            if kind == "auto":
                kind = "binary" if len(self.classes_) <= 2 else "multiclass"
        if targets.shape[1] > 1:
            raise InputError(f"Unknown label type: y has {targets.shape[1]} columns, but {self._name} takes one.")
        self.target_type_ = kind
        return targets.ravel()

    def _encoding_from(self, rows: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, Any]:
        """The overall means in these rows, and a function from a column's groups to (mean, group) encodings."""
        if self.target_type_ == "continuous":
            means = targets.mean(keepdims=True)
            centred = targets - means  # so that sums of squares lose no digits
            variances = np.square(centred).mean(keepdims=True)

            def sums(groups: np.ndarray, n_groups: int) -> Any:
                return sums_by_group(groups, n_groups, rows, centred).T[:, None]
        else:
            n_classes = len(self.classes_) if self.target_type_ == "multiclass" else 2
            wanted = slice(self.target_type_ == "binary", None)
            means = np.bincount(targets, minlength=n_classes)[wanted] / len(targets)
            variances = means * (1 - means)

            def sums(groups: np.ndarray, n_groups: int) -> Any:
                hits = classes_by_group(groups, n_groups, rows, targets, n_classes).T
                counts, mean = hits.sum(axis=0), means[:, None]
                return counts, hits[wanted] - counts * mean, hits[wanted] * (1 - 2 * mean) + counts * mean**2

        def encode(groups: np.ndarray, n_categories: int) -> np.ndarray:
            shifts = self._shrunk(variances[:, None], *sums(groups, n_categories + 1))
            shifts[:, -1] = 0
            return means[:, None] + shifts

        return means, encode

    def _shrunk(self, variances: np.ndarray, counts: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """How far each group's value lies from the overall mean, given sums of distances from that mean."""
        with np.errstate(all="ignore"):
            smooth = self.smooth
            if isinstance(smooth, str):
                smooth = np.maximum(squares / counts - (sums / counts) ** 2, 0) / variances
            shifts = sums / (counts + smooth)
        return np.where(np.isnan(shifts), 0, shifts)

    def _folds(self, X: Any, targets: np.ndarray, params: dict[str, Any]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "fit_transform", **params).splitter.split
        if self.cv is None or isinstance(self.cv, Integral):
            shuffle = self.shuffle == _UNSET or bool(self.shuffle)
            seed = self.random_state if shuffle and not isinstance(self.random_state, str) else None
            kind = KFold if self.target_type_ == "continuous" else StratifiedKFold
            splitter = kind(self.cv or 5, shuffle=shuffle, random_state=seed)
        else:
            splitter = check_cv(self.cv)
        rows, times_tested = np.arange(len(targets)), np.zeros(len(targets), np.int64)
        # A splitter sorts the labels several times, which is quickest in the smallest type.
        labels = targets if self.classes_ is None else targets.astype(np.min_scalar_type(len(self.classes_)))
        for train, test in splitter.split(X, labels, **params):
            times_tested[test] += 1
            yield rows[train], rows[test]  # indexing checks them, which the kernels do not
        if (times_tested != 1).any():
            raise InputError("The test rows of `cv` must cover each sample index exactly once. Use KFold or the like.")

    def _encode_fold(
        self, groups: list[np.ndarray], targets: np.ndarray, train: np.ndarray, test: np.ndarray, out: np.ndarray
    ) -> None:
        _, encode = self._encoding_from(train, targets[train])

        def work(column: int) -> None:
            tested = groups[column].take(test)
            for values, encoding in zip(
                out[column], encode(groups[column], len(self.categories_[column])), strict=True
            ):
                values[test] = encoding.take(tested)

        in_parallel(work, range(len(groups)), out.size)

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        if self.target_type_ != "multiclass":
            return names_in
        return (f"{name}_{label}" for name in names_in for label in self.classes_)

    def _parameters_to_save(self) -> dict[str, Any]:
        """A splitter is code, and plays no part in `transform`: its number of folds stands in for it."""
        parameters = super()._parameters_to_save()
        if hasattr(self.cv, "split"):
            parameters["cv"] = getattr(self.cv, "n_splits", 5)
            parameters |= {
                name: getattr(self.cv, name) for name in ("shuffle", "random_state") if hasattr(self.cv, name)
            }
        return parameters

    def _revive(self) -> None:
        super()._revive()
        require(self.target_type_ in ("continuous", "binary", "multiclass") and isinstance(self.encodings_, list))
        if self.target_type_ == "multiclass":
            require(is_array(self.target_mean_, (len(self.classes_),)) and len(self.classes_))
        else:
            require(isinstance(self.target_mean_, float))
        lengths = np.repeat(list(map(len, self.categories_)), np.size(self.target_mean_))
        require(all(is_array(each, (length,)) for each, length in zip(self.encodings_, lengths, strict=True)))
