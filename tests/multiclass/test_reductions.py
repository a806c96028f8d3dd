import numpy as np
import pandas as pd
import pytest
import sklearn.multiclass
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB

import briskit
from briskit import multiclass
from briskit.linear_model import LogisticRegression, SGDClassifier
from briskit.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from briskit.neighbors import KNeighborsClassifier
from briskit.svm import LinearSVC
from briskit.tree import DecisionTreeClassifier
from tests._members.twins import table
from tests.contracts.subjects import answers

TREE = DecisionTreeClassifier(max_depth=3, random_state=0)


def assert_alike(ours, theirs, X):
    found, expected = answers(ours, X), answers(theirs, X)
    assert found.keys() == expected.keys()
    for method in found:
        np.testing.assert_allclose(found[method], expected[method], 1e-12, 1e-12, err_msg=method)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("form", ["array", "sparse"])
@pytest.mark.parametrize(
    ("name", "member"),
    [("OneVsRest", each) for each in (LogisticRegression(), TREE, Ridge())] + [("OneVsOne", LinearSVC())],
    ids=str,
)
def test_the_answers_are_those_of_scikit_learn(name, member, form, n_classes):
    X, y = table(form, n_classes)
    fitted = (getattr(module, f"{name}Classifier")(member).fit(X, 9 - y) for module in (multiclass, sklearn.multiclass))
    assert_alike(*fitted, X)


@pytest.mark.parametrize(
    "member", [KNeighborsClassifier(4), GaussianNB(), FixedThresholdClassifier(GaussianNB(), threshold=0.8)], ids=type
)
def test_pairs_vote_as_they_predict_and_ties_do_not_favour_later_classes(member):
    X, y = table(n_classes=4)
    ours, theirs = (module.OneVsOneClassifier(member).fit(X, y) for module in (multiclass, sklearn.multiclass))
    np.testing.assert_array_equal(ours.decision_function(X).round(), theirs.decision_function(X).round())
    if isinstance(member, GaussianNB):
        mirrored = OneVsOneClassifier(member).fit(X, -y)
        np.testing.assert_allclose(mirrored.decision_function(X)[:, ::-1], ours.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("kind", [np.array, np.ndarray.tolist, pd.DataFrame, sparse.csr_matrix], ids=str)
@pytest.mark.parametrize("member", [LogisticRegression(), TREE], ids=type)
def test_several_labels_are_those_of_scikit_learn(member, kind):
    X, _ = table()
    labels = kind((X[:, :3] > X[:, 3:] - 1).astype(int))
    ours, theirs = (module.OneVsRestClassifier(member).fit(X, labels) for module in (multiclass, sklearn.multiclass))
    assert ours.multilabel_
    assert sparse.issparse(ours.predict(X)) == sparse.issparse(labels) == ours.label_binarizer_.sparse_input_
    assert not (sparse.csr_array(ours.predict(X)) != sparse.csr_array(theirs.predict(X))).nnz
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), 1e-12)


@pytest.mark.parametrize("member", [LogisticRegression(), TREE], ids=type)
def test_a_label_that_never_varies_needs_no_member_and_spoils_no_other(member, tmp_path):
    X, y = table(n_classes=2)
    with pytest.warns(UserWarning, match="present in all training examples"):
        model = OneVsRestClassifier(member).fit(X, np.column_stack([0 * y, y, 0 * y + 1]))
    briskit.save(model, tmp_path / "model")
    expected = np.column_stack([0 * y, sklearn.clone(member).fit(X, y).predict(X), 0 * y + 1])
    np.testing.assert_array_equal(briskit.load(tmp_path / "model").predict(X), expected)


@pytest.mark.parametrize("name", ["OneVsRestClassifier", "OneVsOneClassifier"])
def test_batches_give_what_they_give_in_scikit_learn(name):
    X, y = table(n_classes=4)
    ours, theirs = (getattr(module, name)(SGDClassifier(random_state=0)) for module in (multiclass, sklearn.multiclass))
    for rows in (np.flatnonzero(y < 2), np.arange(200), np.arange(200, 400)):
        for model in (ours, theirs):
            model.partial_fit(X[rows], y[rows], classes=range(4))
    assert_alike(ours, theirs, X)
    with pytest.raises(briskit.InputError, match="do not exist in the initial classes"):
        ours.partial_fit(X, y + 1)
    assert not hasattr(getattr(multiclass, name)(TREE), "partial_fit")


def test_an_edited_coefficient_takes_effect():
    X, y = table()
    model = OneVsRestClassifier(LogisticRegression()).fit(X, y)
    model.predict(X)
    model.estimators_[1].coef_[:] = 0
    model.estimators_[2].sparsify()
    expected = np.column_stack([each.decision_function(X) for each in model.estimators_])
    np.testing.assert_array_equal(model.decision_function(X), expected)


@pytest.mark.parametrize("member", [LogisticRegression(), GaussianNB()], ids=type)
@pytest.mark.parametrize("code", ["random", "exhaustive"])
@pytest.mark.parametrize("ternary", [False, True])
def test_a_code_is_learned_and_decoded_by_the_definitions(member, code, ternary):
    X, y = table(n_classes=4)
    model = OutputCodeClassifier(member, code=code, ternary=ternary, random_state=0).fit(X, y)
    assert (0 in model.code_) == ternary
    scores = []
    for sides in model.code_[y].T:
        own = sklearn.clone(member).fit(X[sides != 0], sides[sides != 0])
        scores.append(own.decision_function(X) if hasattr(own, "decision_function") else own.predict_proba(X) @ [-1, 1])
    scores = np.transpose(scores)[:, None]
    hamming = np.where(model.code_ == 0, 0.5, np.sign(scores) != model.code_).sum(axis=2)
    for decoding, distances in ("euclidean", np.linalg.norm(scores - model.code_, axis=2)), ("hamming", hamming):
        np.testing.assert_allclose(model.set_params(decoding=decoding).code_distances(X), distances, 1e-7)
        np.testing.assert_array_equal(model.predict(X), distances.argmin(axis=1))


@pytest.mark.parametrize("member", [LogisticRegression(), GaussianNB()], ids=type)
def test_the_code_of_scikit_learn_gives_its_predictions(member):
    X, y = table(n_classes=6)
    theirs = sklearn.multiclass.OutputCodeClassifier(member, random_state=0).fit(X, y)
    ours = OutputCodeClassifier(member, code=theirs.code_book_).fit(X, y)
    np.testing.assert_array_equal(ours.code_book_, theirs.code_book_)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("seed", range(10))
def test_no_random_code_loses_a_class(seed):
    assert OutputCodeClassifier(TREE, random_state=seed).fit(np.eye(3), [0, 1, 2]).score(np.eye(3), [0, 1, 2]) == 1


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"code": [[1], [-1]]}, "2 rows, but y has 3 classes"),
        ({"code": [[1, 1], [-1, 0], [0, 1]]}, "Column 2"),
        ({"code": [[1, -1], [-1, 1], [1, -1]]}, "same row for 0 and 2"),
        ({"code": [[2], [1], [-1]]}, "-1, 0 and 1"),
        ({"code": [[1, 1], [1], [-1]]}, "-1, 0 and 1"),
        ({"code_size": 0.1}, "0 members"),
    ],
)
def test_a_code_that_cannot_work_is_refused(parameters, cause):
    with pytest.raises(briskit.InputError, match=cause):
        OutputCodeClassifier(TREE, **parameters).fit(*table())


def test_too_many_members_are_refused_at_once():
    X, y = np.zeros((2001, 1)), np.arange(2001)
    with pytest.raises(briskit.InputError, match="exhaustive code for 14 classes"):
        OutputCodeClassifier(TREE, code="exhaustive").fit(X, y % 14)
    with pytest.raises(briskit.InputError, match="2,001 classes"):
        OneVsOneClassifier(TREE).fit(X, y)
