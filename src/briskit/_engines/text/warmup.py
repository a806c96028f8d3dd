"""Tiny jobs that between them use every kernel of the text engine."""

from collections.abc import Callable

import numpy as np

from briskit._engines.text.alphabet import alphabetical_order
from briskit._engines.text.counting import count_known, learn_terms, stack
from briskit._engines.text.cutting import Cutter
from briskit._engines.text.weighting import Weighting


def compilations() -> list[Callable[[], None]]:
    def count_in_each_unit() -> None:
        documents = [" ".join(map(str, range(1000)))]  # enough terms for a lexicon to grow
        for unit in ("word", "char", "char_wb"):
            lexicon, _ = learn_terms(documents, cutter := Cutter(unit, (1, 2)))
            columns = alphabetical_order(lexicon.spans()).astype(np.int32)
            stack(count_known(documents, cutter, lexicon, columns), float, False, Weighting(False, np.empty(0), "l2"))

    return [count_in_each_unit]
