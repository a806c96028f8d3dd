"""Error-correcting output codes: a row for each class and a column for each member, of -1, 0 (left out) and +1.

Dietterich and Bakiri (1995) gave the dense codes; Allwein, Schapire and Singer (2000) the ternary ones and the choice
among random draws.
"""

import numpy as np
from numpy.typing import NDArray

from briskit._runtime import serial_blas

Code = NDArray[np.int8]

_MOST_DRAWS, _PRODUCTS_FOR_DRAWS = 64, 20_000_000


def count_exhaustive_columns(n_classes: int, is_ternary: bool) -> int:
    return (3**n_classes + 1) // 2 - 2**n_classes if is_ternary else 2 ** (n_classes - 1) - 1


def exhaustive_code(n_classes: int, is_ternary: bool) -> Code:
    """Every way to set some classes against others, once."""
    signs = np.array([-1, 0, 1] if is_ternary else [-1, 1], np.int8)
    code = signs[np.indices((len(signs),) * n_classes).reshape(n_classes, -1)]
    first_signs = code[(code != 0).argmax(axis=0), np.arange(code.shape[1])]
    return np.ascontiguousarray(code[:, (first_signs > 0) & (code.min(axis=0) < 0)])


def count_bits_needed(n_classes: int) -> int:
    return (n_classes - 1).bit_length()


def random_code(n_classes: int, n_columns: int, is_ternary: bool, draw: np.random.RandomState) -> Code:
    """Of several draws, the one whose two nearest classes are farthest apart.

    Each column has both signs. Given `count_bits_needed` columns, some column sets any two classes against each other.
    """
    n_draws = min(_MOST_DRAWS, max(1, _PRODUCTS_FOR_DRAWS // (n_classes * n_classes * n_columns)))
    signs = np.array([-1, 0, 0, 1] if is_ternary else [-1, 1], np.int8)
    codes = signs[draw.randint(len(signs), size=(n_draws, n_classes, n_columns), dtype=np.int8)]
    draws, columns = np.nonzero((codes.min(axis=1) >= 0) | (codes.max(axis=1) <= 0))
    one = draw.randint(n_classes, size=len(draws))
    other = (one + draw.randint(1, n_classes, size=len(draws))) % n_classes
    codes[draws, one, columns], codes[draws, other, columns] = 1, -1

    floats, others = codes.astype(np.float32), ~np.eye(n_classes, dtype=np.bool_)
    with serial_blas():
        agreements, meetings = ((each @ each.mT)[:, others] for each in (floats, np.abs(floats)))
    are_opposed = (meetings - agreements).min(axis=1) > 0
    nearest = agreements.max(axis=1, keepdims=True)
    best = np.lexsort(((agreements == nearest).sum(axis=1), nearest[:, 0], ~are_opposed))[0]
    code = codes[best].copy()
    if not are_opposed[best]:  # so the first columns spell a number of its own for each class
        n_bits = min(count_bits_needed(n_classes), n_columns)
        code[:, :n_bits] = 2 * (draw.permutation(n_classes)[:, None] >> np.arange(n_bits) & 1) - 1
    return code
