"""Fitting a stack: a final estimator learns from what members say of rows that they did not learn from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from briskit._errors import InputError
from briskit._members.answers import aligned
from briskit._members.lessons import Lesson, answer_held_out, teach
from briskit._members.named import NAMED, NamedComposite
from briskit._members.reading import Reading, learn_reading
from briskit._members.running import Job, printing_progress, run_jobs
from briskit._members.saving import members_from_state
from briskit._members.template import Template, having
from briskit._parameters import BOOLEAN, CV, N_JOBS, NONE, VERBOSE, Choice, one_of
from briskit._runtime import capped
from briskit._table import count_rows, row_weights
from briskit._table.subsets import told_apart
from briskit._table.tables import as_frame, as_table, is_sparse
from briskit._table_estimator import require
from briskit.model_selection._folds import make_folds

METHODS = ("predict_proba", "decision_function", "predict")

Fold = tuple[np.ndarray, np.ndarray]


@dataclass(eq=False, repr=False)
class Stacking(NamedComposite):
    estimators: Any
    final_estimator: Any = None
    _: KW_ONLY
    cv: Any = None
    n_jobs: int | None = None
    passthrough: bool = False
    verbose: int = 0

    _saved: ClassVar[tuple[str, ...]] = ("final_estimator_", "stack_method_", "_widths", "_passes_frames")
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        "estimators": NAMED,
        "final_estimator": (having("fit"), NONE),
        "cv": (*CV, one_of("prefit")),
        "n_jobs": N_JOBS,
        "passthrough": (BOOLEAN,),
        "verbose": VERBOSE,
    }

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Fit the members on all rows, and the final estimator on their out-of-fold answers.

        `sample_weight` goes to all of them and `groups` to `cv`. With metadata routing, any keyword can.
        """
        self._start_fit()
        kept, final = self._check_members(), clone(self._final())
        if not (is_classifier if is_classifier(self) else is_regressor)(final):
            kind = "classifier" if is_classifier(self) else "regressor"
            raise InputError(f"'final_estimator' parameter should be a {kind}. Got {final!r}.")
        reading, X = learn_reading(X, self._name, needs_table=self.passthrough)
        classes, y = self._read_outcomes(y, count_rows(X))
        methods = [self._method_of(name, member) for name, member in kept.items()]
        if isinstance(self.cv, str):
            members = list(kept.values())
            for member in members:
                check_is_fitted(member)
            answers = [getattr(member, method)(X) for member, method in zip(members, methods, strict=True)]
        else:
            with printing_progress(self.verbose):
                members, answers = self._cross_fit(kept, methods, X, y, classes, fit_params)
        blocks = [_as_columns(each, method, classes) for each, method in zip(answers, methods, strict=True)]
        self._widths = [block.shape[1] for block in blocks]
        self._passes_frames = bool(self.passthrough and (frame := as_frame(X)) and frame.as_numbers() is None)
        given = [name for name, value in fit_params.items() if value is not None]
        wanted = [name for name in given if name == "sample_weight" or has_fit_parameter(final, name)]
        with capped(self.n_jobs):
            final.fit(self._joined(blocks, X, reading), y, **{name: fit_params[name] for name in wanted})
        self.final_estimator_, self.stack_method_ = final, methods
        if classes is not None:
            self.classes_ = classes
        self._adopt_members(members, reading)
        self._name_members()
        return self

    def transform(self, X: Any) -> Any:
        """What the final estimator sees: the members' answers side by side and, with `passthrough`, then `X`."""
        return self._features(X)

    def get_metadata_routing(self) -> MetadataRouter:
        """What `fit` is given goes to the members and to `cv`; what `predict` is given, to the final estimator."""
        router, final = super().get_metadata_routing(), vars(self).get("final_estimator_", self.final_estimator)
        router.add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        return router.add(
            final_estimator_=final, method_mapping=MethodMapping().add(caller="predict", callee="predict")
        )

    def _cross_fit(
        self, kept: Mapping[str, Any], methods: list[str], X: Any, y: np.ndarray, classes: Any, params: dict[str, Any]
    ) -> tuple[list[Any], list[Any]]:
        """The members fitted on all rows, and the answers of their copies, each for the rows that it did not see."""
        folds, jobs = self._folds(X, y, params), list[Job]()
        templates = [Template(member, keeps_seeds=True) for member in kept.values()]
        for name, template, method in zip(kept, templates, methods, strict=True):
            own = self._routed("fit", params, name, ["sample_weight"], ["groups"])
            whole, *copies = map(template.new, template.global_seeds(1 + len(folds)))
            jobs.append(partial(teach, whole, Lesson(), X, y, own))
            is_pairwise = get_tags(template.estimator).input_tags.pairwise
            for copy, (train, test) in zip(copies, folds, strict=True):
                lesson = Lesson(rows=train, columns=train if is_pairwise else None)
                jobs.append(partial(answer_held_out, copy, lesson, X, y, own, test, method))
        are_ours, n_each = all(template.suits_threads for template in templates), 1 + len(folds)
        batches = [jobs[at : at + n_each] for at in range(0, len(jobs), n_each)] if are_ours else [jobs]
        results = [
            result
            for batch in batches
            for result in run_jobs(batch.__getitem__, self.n_jobs, len(batch), are_ours=are_ours)
        ]
        order = np.argsort(np.concatenate([test for _, test in folds]))
        parts = (results[at + 1 : at + n_each] for at in range(0, len(results), n_each))
        return results[::n_each], [_gathered(*pair, classes, order) for pair in zip(parts, methods, strict=True)]

    def _folds(self, X: Any, y: np.ndarray, params: dict[str, Any]) -> list[Fold]:
        rows, weights = np.arange(len(y)), row_weights(params.get("sample_weight"), len(y))
        if isinstance(self.cv, Integral | None) and weights is not None and not weights.all():
            counted = np.flatnonzero(weights)  # the others must not move a row to another fold
            folds = [
                (counted[fold.train], counted[fold.test]) for fold in make_folds(self.cv, self, counted, y[counted])
            ]
            return [(folds[0][0], np.append(folds[0][1], rows[weights == 0])), *folds[1:]]
        keywords = self._routed("fit", params, "splitter", ["groups"], ["sample_weight"])
        folds = [(fold.train, fold.test) for fold in make_folds(self.cv, self, X, y, **keywords)]
        if not np.array_equal(np.sort(np.concatenate([test for _, test in folds])), rows):
            raise InputError(
                "Stacking only works for partitions: cv must hold out each row exactly once, as KFold does."
            )
        return folds

    def _method_of(self, name: str, member: Any) -> str:
        wanted = getattr(self, "stack_method", "predict")
        methods = METHODS if wanted == "auto" else [wanted]
        for method in methods:
            if hasattr(member, method):
                return method
        raise InputError(f"Underlying estimator {name} does not implement {' or '.join(methods)}. Choose another.")

    def _ask_final(self, method: str, X: Any, **params: Any) -> Any:
        features = self._features(X)
        return getattr(self.final_estimator_, method)(features, **params)

    def _features(self, X: Any) -> Any:
        jury, methods, classes = self._jury(), iter(self.stack_method_), vars(self).get("classes_")

        def answer(member: Any, table: Any) -> np.ndarray:
            method = next(methods)
            with capped(self.n_jobs):
                return _as_columns(getattr(member, method)(table), method, classes)

        blocks = list(jury.each(X, answer))
        return self._joined(blocks, self._reading.table(X, is_strict=True) if self.passthrough else X, self._reading)

    def _joined(self, blocks: list[np.ndarray], X: Any, reading: Reading) -> Any:
        answers = np.concatenate(blocks, axis=1, dtype=np.float64)
        if not self.passthrough:
            return answers
        if is_sparse(X):
            return sparse.hstack([answers, X], format=X.format)
        if as_frame(X) is None or reading.schema is None:
            return np.hstack([answers, X])
        if not self._passes_frames:
            return np.hstack([answers, reading.schema.encode(X, self._name)])
        frame = nw.from_native(X, eager_only=True)
        names = told_apart([*as_table(X).names, *self._names_of_answers()])[X.shape[1] :]
        added = [nw.new_series(*pair, backend=frame.implementation) for pair in zip(names, answers.T, strict=True)]
        return nw.from_dict({str(each.name): each for each in [*added, *frame.iter_columns()]}).to_native()

    def _names_of_answers(self) -> list[str]:
        prefixes = [f"{self._name.lower()}_{name}" for name in self._kept()]
        pairs = zip(prefixes, self._widths, strict=True)
        return [f"{prefix}{at if width > 1 else ''}" for prefix, width in pairs for at in range(width)]

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        return self._names_of_answers() + names_in * bool(self.passthrough)

    def _final(self) -> Any:
        raise NotImplementedError

    def _read_outcomes(self, y: Any, n_rows: int) -> tuple[Any, np.ndarray]:
        raise NotImplementedError

    def _parameters_to_save(self) -> dict[str, Any]:
        """A splitter is code, and no folds play a part in predicting."""
        parameters = super()._parameters_to_save()
        is_data = isinstance(self.cv, Integral | str | None) or "estimators_" not in vars(self)
        return parameters if is_data else parameters | {"cv": None}

    def _revive(self) -> None:
        self._check_members()
        self._name_members()
        members_from_state([self.final_estimator_], takes_constants=False)
        require(type(self._passes_frames) is bool and (self._reading.schema or not self.passthrough))
        for member, method, width in zip(self.estimators_, self.stack_method_, self._widths, strict=True):
            require(method in METHODS and hasattr(member, method) and type(width) is int and width > 0)
        n_passed = self.n_features_in_ if self.passthrough else 0
        require(self.final_estimator_.n_features_in_ == sum(self._widths) + n_passed)


def _gathered(parts: list[tuple[Any, Any]], method: str, classes: Any, order: np.ndarray) -> Any:
    """The folds' answers in the order of the rows, with a column for each class even if a fold lacked one."""
    if isinstance(parts[0][0], list):  # one for each label
        by_label = ([(answers[at], known[at]) for answers, known in parts] for at in range(len(classes)))
        return [_gathered(own, method, pair, order) for own, pair in zip(by_label, classes, strict=True)]
    is_by_class = isinstance(classes, np.ndarray)
    full = [aligned(np.asarray(each), known, len(classes), method) if is_by_class else each for each, known in parts]
    return np.concatenate(full)[order]


def _as_columns(answers: Any, method: str, classes: Any) -> np.ndarray:
    """The probability of the first of two classes would only repeat that of the second."""
    if isinstance(answers, list):
        return np.hstack([each[:, 1:] for each in answers])
    answers = np.asarray(answers)
    if answers.dtype.kind not in "biuf":  # labels, from a member that was fitted beforehand
        answers = np.searchsorted(classes, answers)
    is_pair = method == "predict_proba" and isinstance(classes, np.ndarray) and len(classes) == 2
    return answers[:, 1:] if is_pair else answers.reshape(len(answers), -1)
