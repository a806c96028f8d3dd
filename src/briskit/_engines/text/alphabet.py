"""Sorting terms without making a Python string of each."""

import numpy as np

from briskit._engines.text.spans import Spans
from briskit._runtime.jit import kernel
from briskit._runtime.structs import Bytes, Int64s, entry, size

# Python sorts what is left when it is this little, or agrees in this many bytes.
_FEW_TERMS, _MANY_BYTES = 200, 100


def alphabetical_order(terms: Spans) -> np.ndarray:
    """As `sorted` would put distinct terms. They are sorted by their first few bytes, then ties by the next few."""
    order, tied = np.arange(len(terms.starts)), np.arange(len(terms.starts))
    keys, depth = np.zeros(len(order), np.int64), 0  # a key starts as the rank of the term's group of ties
    while len(tied) > _FEW_TERMS and depth < _MANY_BYTES:
        width = (60 - int(keys[-1]).bit_length()) // 8
        members = order[tied]
        entry(_append_bytes)(*terms.take(members), depth, width, keys)
        by_key = keys.argsort()
        order[tied], keys = members[by_key], keys[by_key]
        is_first = np.concatenate([[True], keys[1:] != keys[:-1], [True]])
        is_tied = ~(is_first[:-1] & is_first[1:])
        tied, keys, depth = tied[is_tied], np.cumsum(is_first[:-1][is_tied]), depth + width
    text, starts, stops = terms
    order[tied] = sorted(order[tied].tolist(), key=lambda term: text[starts[term] : stops[term]].tobytes())
    return order


@kernel
def _append_bytes(text: Bytes, starts: Int64s, stops: Int64s, depth: int, width: int, keys: Int64s) -> None:
    """Each key gains `width` bytes, and then three bits for how many of them the term really has."""
    for term in range(size(keys)):
        key, start = keys[term], starts[term] + depth
        length = min(stops[term] - start, width)
        for byte in range(length):
            key = key << 8 | text[start + byte]
        keys[term] = key << 8 * (width - length) + 3 | length
