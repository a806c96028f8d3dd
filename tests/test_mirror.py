import importlib
import subprocess
import sys
import textwrap

import pytest
import sklearn

import briskit


def run(program):
    """Run a program in a new process, where nothing has been imported yet."""
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(program)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_importing_briskit_imports_no_heavy_library():
    loaded = run("import sys, briskit; from briskit import io, threads; print(*sys.modules)").split()
    assert not {"numba", "sklearn", "scipy", "polars", "pandas"} & set(loaded)


SUBMODULES = ["base", "utils", "utils.validation", "metrics.pairwise", "metrics.cluster", "feature_extraction.text"]
MODULES = [name for name in sklearn.__all__ if isinstance(getattr(sklearn, name), type(sklearn))] + SUBMODULES


@pytest.mark.parametrize("name", MODULES)
def test_every_public_name_is_ours_or_the_very_object_of_scikit_learn(name):
    ours, theirs = {}, vars(importlib.import_module(f"sklearn.{name}"))
    exec(f"from briskit.{name} import *", ours)
    for key, value in list(theirs.items()):
        if key.startswith("_") or key not in theirs.get("__all__", theirs):
            continue
        if isinstance(value, type(sklearn)):
            assert ours[key].__name__ in (value.__name__, value.__name__.replace("sklearn", "briskit"))
        else:
            assert ours[key] is value or ours[key].__module__.startswith("briskit."), key


def test_a_textbook_program_prints_the_same_after_replacing_the_name():
    program = """
        import sklearn.datasets
        import sklearn.metrics.pairwise as pairwise
        from sklearn import clone, set_config, svm
        from sklearn.base import BaseEstimator
        from sklearn.exceptions import NotFittedError
        from sklearn.experimental import enable_halving_search_cv
        from sklearn.feature_extraction.text import CountVectorizer
        from sklearn.metrics import *
        from sklearn.model_selection import HalvingGridSearchCV, train_test_split
        from sklearn.pipeline import make_pipeline

        X, y = sklearn.datasets.load_iris(return_X_y=True)
        X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
        model = clone(make_pipeline(sklearn.preprocessing.StandardScaler(), svm.SVC())).fit(X_train, y_train)
        print(confusion_matrix(y_test, model.predict(X_test)), isinstance(model, BaseEstimator))
        print(pairwise.cosine_similarity(CountVectorizer().fit_transform(["red fish", "blue fish"])).round(3))
    """
    assert run(program.replace("sklearn", "briskit")) == run(program)


def test_scikit_learn_is_left_as_it_was():
    run("""
        import sys, sklearn.ensemble, sklearn.metrics.pairwise
        before = {name: dict(vars(module)) for name, module in sys.modules.items() if name.startswith("sklearn")}
        import briskit.metrics.pairwise
        from briskit.ensemble import *
        for name, attributes in before.items():
            now = vars(sys.modules[name])
            assert all(now[key] is value for key, value in attributes.items()), name
    """)


@pytest.mark.parametrize("name", ["nothing", "metrics.nothing", "metrics._ranking", "io.nothing", "base.nothing"])
def test_unknown_and_private_modules_are_missing_under_our_name(name):
    with pytest.raises(ModuleNotFoundError, match=f"briskit.{name}"):
        importlib.import_module(f"briskit.{name}")


def test_an_unknown_name_is_missing_under_our_name():
    with pytest.raises(AttributeError, match=r"'briskit\.metrics' has no attribute 'acuracy_score'"):
        _ = briskit.metrics.acuracy_score


def test_dir_lists_our_names_and_theirs():
    assert {"save", "AutoClassifier", "clone", "svm"} <= set(dir(briskit))
