"""Growing members that are our own CART trees, on a table that is read and ranked once."""

from collections.abc import Callable
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from briskit._engines.ensembles.joining import node_values
from briskit._engines.ensembles.stumps import StumpGrower, suits_stumps
from briskit._engines.trees.columns import prepare_columns, some_columns
from briskit._engines.trees.grower import TreeGrower
from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.recipe import Recipe, Targets
from briskit._engines.trees.routes import has_gaps
from briskit._engines.trees.tree import Tree
from briskit._engines.trees.workspace import plan
from briskit._members.lessons import Lesson
from briskit._members.multiway_trainer import MULTIWAYS, MultiwayTrainer
from briskit._members.running import LABEL, run_in_turn
from briskit._members.template import altered
from briskit._members.trainer import Course, Trainer, narrowed
from briskit._runtime import count_threads, run_tasks
from briskit._table import class_weights_by_row, count_rows, take_columns
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor
from briskit.tree._cart import MOST_SEEDS
from briskit.tree._examples import Examples, read_examples, read_labels

CARTS = (DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor)

_CELLS_WORTH_THREADS = 3000  # of the table, for trees side by side
_CELLS_WORTH_SHARING_A_TREE = 300_000
_CELLS_WORTH_WATCHING = 100_000  # in all trees
_ROWS_OF_A_WALK = 25_000


def trainer_for(course: Course, *, repeats_rows: bool = False) -> Trainer:
    """The fastest that gives the same members. Say if lessons have `draws`, which CART trees can take as weights."""
    tree = course.template.estimator
    if type(tree) not in (*CARTS, *MULTIWAYS) or course.params.keys() - {"sample_weight"}:
        return Trainer(course)
    tree._check_parameters()
    if is_classifier(tree) != (course.labels is not None):
        return Trainer(course)
    if type(tree) in MULTIWAYS:
        return MultiwayTrainer(course) if tree.categorical_features is None else Trainer(course)
    counts_repeats = repeats_rows and (tree.min_samples_split, tree.min_samples_leaf) != (2, 1)
    return Trainer(course) if counts_repeats or tree.monotonic_cst is not None else TreeTrainer(course)


class TreeTrainer(Trainer):
    """Each member is what its own `fit` would make of its lesson, except that it knows all the table's categories."""

    def __init__(self, course: Course) -> None:
        self.course, self._tree = course, course.template.estimator
        owner, self._n_threads = course.reading.owner, count_threads(course.n_jobs)
        if course.labels is None:
            labelled = self._tree._read_targets(course.y)
        else:
            read_labels(course.labels, owner)  # for the limit on their number
            codes = np.zeros(count_rows(course.X), np.int32) if course.y is None else course.y
            labelled = Targets(codes[:, None], (len(course.labels),)), [course.labels]
        weights = course.params.get("sample_weight", course.weights)
        self._examples = examples = read_examples(owner, course.X, labelled, weights, None)
        self.reading = course.reading._replace(schema=examples.schema)
        self._plan = plan(examples.training(), self._recipe(examples), self._n_threads)
        self._unfitted = self._described(examples)
        self._growers: dict[int, tuple[Recipe, TreeGrower]] = {}  # by worker
        self._has_shares = not all(
            isinstance(limit, Integral) for limit in (self._tree.min_samples_split, self._tree.min_samples_leaf)
        )

    def fit_all(self, count: int, lesson_of: Callable[[int], Lesson | None]) -> list[Any]:
        n_cells = self._examples.X.size
        n_threads = self._n_threads if n_cells > _CELLS_WORTH_THREADS else 1

        def fit(index: int, worker: int) -> Any:
            lesson = lesson_of(index)
            return None if lesson is None else self._fit(lesson, worker, max(1, n_threads // count), is_watched=False)

        stop = self._plan.stop if n_cells * count > _CELLS_WORTH_WATCHING else None
        if stop is None and min(n_threads, count) <= 1:
            return run_in_turn(lambda index: partial(fit, index, 0), range(count))
        return run_tasks(fit, count, n_threads, stop=stop, label=LABEL)

    def fit_and_answer(self, lesson: Lesson) -> tuple[Any, np.ndarray]:
        if self._stumps is not None and lesson.weights is not None:
            tree, codes = self._stumps.grow(lesson.weights, self._seed(lesson))
            return self._member(self._unfitted, tree, lesson), codes
        member = self._fit(lesson, 0, self._n_threads, is_watched=True)
        values = node_values(member.tree_._tree)
        answers = values.argmax(axis=1) if self._examples.classes else values[:, 0]
        return member, answers.take(self._leaves(member.tree_._predictor))

    def _fit(self, lesson: Lesson, worker: int, n_threads: int, *, is_watched: bool) -> Any:
        examples, weights, unfitted = self._examples, self._weights(lesson), self._unfitted
        recipe, job = self._plan.recipe, self._plan
        if lesson.columns is not None:
            X = take_columns(examples.X, lesson.columns)
            examples = examples._replace(schema=narrowed(examples.schema, lesson.columns), X=X)
            recipe, unfitted = self._recipe(examples), self._described(examples)
            if isinstance(X, np.ndarray) and recipe.uses_ranks:
                job = job._replace(columns=some_columns(job.columns, X, lesson.columns))
            else:
                job = job._replace(columns=prepare_columns(X, examples.schema.n_levels, ranked=False, n_threads=1))
        if self._has_shares:  # of the rows that this member sees
            rows = examples.targets.y if lesson.rows is None else lesson.rows
            n_rows = len(rows) if weights is None else np.count_nonzero(weights)
            recipe = self._recipe(examples._replace(targets=Targets(examples.targets.y[:n_rows])))
        if lesson.columns is not None or worker not in self._growers or self._growers[worker][0] != recipe:
            is_worth_sharing = examples.X.size > _CELLS_WORTH_SHARING_A_TREE and recipe.max_depth != 1
            n_threads = n_threads if is_worth_sharing else 1
            grower = TreeGrower(examples.training(), recipe, 1, threads_for_a_tree=n_threads, twin_of=job)
            self._growers[worker] = recipe, grower if is_watched else grower.unwatched()
        grower = self._growers[worker][1]
        if lesson.y is not None:
            grower.relabel(np.arange(len(lesson.y)) if lesson.rows is None else lesson.rows, lesson.y)
        return self._member(unfitted, grower.grow(weights, self._seed(lesson)), lesson)

    def _weights(self, lesson: Lesson) -> np.ndarray | None:
        """For all rows of the table."""
        examples, class_weight = self._examples, getattr(self._tree, "class_weight", None)
        weights = lesson.weights if lesson.draws is None else lesson.draws
        weights = examples.weights if weights is None else weights.astype(np.float64, copy=False)
        codes = examples.targets.y if lesson.y is None else lesson.y[:, None]
        if lesson.rows is None:
            return class_weights_by_row(class_weight, examples.classes, codes, weights)
        own = class_weights_by_row(
            class_weight, examples.classes, codes, None if weights is None else weights[lesson.rows]
        )
        return None if own is None else np.bincount(lesson.rows, own, len(examples.targets.y))

    def _recipe(self, examples: Examples) -> Recipe:
        return self._tree._recipe(examples, random_cuts=self._tree.splitter == "random", exact=True)

    def _seed(self, lesson: Lesson) -> int:
        seed = self._tree.random_state if lesson.seed is None else lesson.seed
        if isinstance(seed, Integral):
            return int(seed)
        return int(check_random_state(self.course.template.new().random_state).randint(MOST_SEEDS))

    def _described(self, examples: Examples) -> Any:
        """A member with everything but its tree."""
        member = self.course.template.new()
        member._adopt(examples.schema, examples.classes, examples.targets.y.shape[1])
        return member

    def _member(self, unfitted: Any, tree: Tree, lesson: Lesson) -> Any:
        member = altered(unfitted) if lesson.seed is None else altered(unfitted, random_state=lesson.seed)
        member._adopt_tree(tree)
        return member

    @cached_property
    def _stumps(self) -> StumpGrower | None:
        targets, weights = self._examples.targets, self._examples.weights
        is_plain = targets.n_classes == (2,) and self._tree.class_weight is None and (weights is None or weights.all())
        if is_plain and suits_stumps(self._plan.columns, self._plan.recipe) and np.ptp(targets.y):
            return StumpGrower(self._plan.columns, targets.y[:, 0], self._n_threads)
        return None

    @cached_property
    def _by_rows(self) -> tuple[Any, bool]:
        """The table as the trees walk it, and whether it may have gaps."""
        X = self._examples.by_rows()
        return (np.ascontiguousarray(X, np.float64), has_gaps(X)) if isinstance(X, np.ndarray) else (X, True)

    def _leaves(self, predictor: Predictor) -> np.ndarray:
        """Of the training rows. `Predictor.leaves` would convert the table and look for gaps again in each round."""
        X, may_have_gaps = self._by_rows
        if not isinstance(X, np.ndarray):
            return predictor.leaves(X, self._n_threads)[:, 0]
        leaves = np.empty((len(X), 1), np.int32)

        def walk(index: int, _: int) -> None:
            rows = slice(index * _ROWS_OF_A_WALK, (index + 1) * _ROWS_OF_A_WALK)
            predictor.walk(X[rows], may_have_gaps, leaves[rows])

        run_tasks(walk, -(-len(X) // _ROWS_OF_A_WALK), self._n_threads)
        return leaves[:, 0]
