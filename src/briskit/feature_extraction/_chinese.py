"""Chinese, which is written without spaces: telling that a text is in it, and finding its words."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any

from briskit._engines.text.characters import HAN_CLASS
from briskit._errors import InputError

_SAMPLED_DOCUMENTS, _SAMPLED_CHARACTERS = 500, 100_000
_LEAST_SHARE_OF_HAN = 0.1
_LONGEST_MEAN_WORD = 3  # segmented text has about 1.6 characters a word, and running text 6 or more a clause
_MOST_KANA_A_HAN = 0.1  # Japanese has more kana than Han characters
_HAN_RUN = f"{HAN_CLASS}+"
_KANA = "[\u3041-\u3096\u30a1-\u30fa]"


def is_unspaced_chinese(documents: Sequence[Any]) -> bool:
    """Judged on documents at even steps through the collection."""
    sample = [each for each in documents[:: len(documents) // _SAMPLED_DOCUMENTS + 1] if isinstance(each, str)]
    text = " ".join(each[: _SAMPLED_CHARACTERS // len(sample)] for each in sample)
    runs = [] if text.isascii() else re.findall(_HAN_RUN, text)
    n_han = sum(map(len, runs))
    return (
        n_han > _LONGEST_MEAN_WORD * len(runs)
        and n_han >= _LEAST_SHARE_OF_HAN * len(text)
        and len(re.findall(_KANA, text)) < _MOST_KANA_A_HAN * n_han
    )


def can_segment() -> bool:
    return find_spec("rjieba") is not None


def word_spacer() -> Callable[[str], str]:
    """A function that puts blanks around each Chinese word, and leaves other scripts as they are."""
    try:
        import rjieba
    except ImportError:
        raise InputError(
            "Splitting Chinese text into words needs an extra: pip install 'briskit[chinese]'. Without it, fit with "
            "analyzer='char' and ngram_range=(1, 2), or with segment=None to take each unbroken run as one word."
        ) from None
    cut, replace = _own(rjieba.Jieba).cut, re.compile(_HAN_RUN).sub
    return lambda text: replace(lambda run: f" {' '.join(cut(run[0]))} ", text)


@cache
def _own(segmenter: type) -> Any:
    """Not the module's shared one: words that a program adds to that would be missing when a model is loaded."""
    return segmenter()
