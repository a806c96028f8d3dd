"""A network's layers, and predicting with them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from briskit._engines.descent.losses import tame_exp
from briskit._engines.descent.products import Product, multiply, new_product, set_factors
from briskit._engines.descent.vectors import padded, round_up
from briskit._runtime import count_threads, run_tasks
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.lane_memory import load, store
from briskit._runtime.lanes import WIDTH, larger, where
from briskit._runtime.structs import Floats, entry, size

ACTIVATIONS = ("identity", "relu", "logistic", "tanh")
IDENTITY, _RELU, _LOGISTIC, _TANH = range(4)
_CELLS_OF_PIECE = 1 << 16


@inlined
def activate(units: Any, length: int, activation: int) -> None:
    for at in range(0, length * (activation != IDENTITY), WIDTH):
        lanes = load(units, at)
        if activation == _RELU:
            store(units, at, larger(0.0, lanes))
        else:  # tanh is the logistic curve, twice as steep and twice as high
            steepness = 1.0 if activation == _LOGISTIC else 2.0
            store(units, at, steepness / (1.0 + tame_exp(lanes * -steepness)) - (steepness - 1.0))


@inlined
def pass_back(deltas: Any, units: Any, length: int, activation: int) -> None:
    """Multiply by the activation's slope, which follows from its output."""
    for at in range(0, length * (activation != IDENTITY), WIDTH):
        lanes, unit = load(deltas, at), load(units, at)
        if activation == _RELU:
            store(deltas, at, where(unit > 0.0, lanes, 0.0))
        else:
            store(deltas, at, lanes * (1.0 - unit) * (unit + (0.0 if activation == _LOGISTIC else 1.0)))


def outputs(X: Any, coefs: Sequence[np.ndarray], intercepts: Sequence[np.ndarray], activation: int) -> np.ndarray:
    """The last layer's scores of an array or a CSR matrix. A row gets the same bits in any batch.

    The others are contiguous float64, of shapes that fit together.
    """
    n_rows, is_dense = X.shape[0], isinstance(X, np.ndarray)
    result = np.empty((n_rows, len(intercepts[-1])))
    step = n_rows if n_rows < 96 else max(96, _CELLS_OF_PIECE // max(map(len, intercepts)) // 6 * 6)

    def work(piece: int, _: int) -> None:
        units, product = X if step >= n_rows else X[piece * step : (piece + 1) * step], new_product()
        for layer, (coef, intercept) in enumerate(zip(coefs, intercepts, strict=True)):
            out = np.empty((units.shape[0], padded(len(intercept))))
            kind = activation if layer < len(coefs) - 1 else IDENTITY
            if layer or is_dense:
                entry(_apply_layer)(product, np.ascontiguousarray(units, np.float64), coef, intercept, kind, out)
            else:
                out[:, : len(intercept)], out[:, len(intercept) :] = units @ coef + intercept, 0
                entry(_activate)(out, kind)
            units = out
        result[piece * step : (piece + 1) * step] = units[:, : result.shape[1]]

    run_tasks(work, -(-n_rows // step), count_threads() if n_rows > step else 1)
    return result


@kernel
def _apply_layer(
    product: Product, units: Floats, coef: Floats, intercept: Floats, activation: int, out: Floats
) -> None:
    width = size(intercept)
    n_rows = size(out) // round_up(width)
    set_factors(product, units, size(units) // n_rows, 1, coef, width)
    multiply(product, intercept, 0, out, round_up(width), (n_rows, width, size(coef) // width))
    activate(out, size(out), activation)


@kernel
def _activate(units: Floats, activation: int) -> None:
    activate(units, size(units), activation)
