"""Classifiers that take the columns to be independent within each class."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.naive_bayes._categorical import CategoricalNB as CategoricalNB
    from briskit.naive_bayes._counts import BernoulliNB as BernoulliNB
    from briskit.naive_bayes._counts import MultinomialNB as MultinomialNB
    from briskit.naive_bayes._gaussian import GaussianNB as GaussianNB
    from briskit.naive_bayes._mixed import MixedNB as MixedNB

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "BernoulliNB": "._counts",
        "CategoricalNB": "._categorical",
        "GaussianNB": "._gaussian",
        "MixedNB": "._mixed",
        "MultinomialNB": "._counts",
    },
)
