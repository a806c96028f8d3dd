"""Disjoint sets that threads may unite at once (Anderson and Woll, 1991).

A set's root is its lowest member, so the outcome does not depend on who came first. Only a root needs an atomic step:
any other member's parent is merely replaced by another of its ancestors.
"""

from typing import Any

from llvmlite import ir
from numba import types

from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.structs import Int32s, address_in, primitive, size


@inlined
def root_of(parents: Int32s, member: int) -> int:
    parent = parents[member]
    while parents[parent] != parent:
        parents[member] = parents[parent]
        member, parent = parent, parents[parent]
    return parent


@routine
def unite(parents: Int32s, one: int, other: int) -> None:
    while True:
        one, other = root_of(parents, one), root_of(parents, other)
        if one == other or _adopt(parents, max(one, other), min(one, other)):
            return


@primitive
def _adopt(typing: Any, parents: Any, root: Any, parent: Any) -> Any:
    """Give `root` a parent, unless another thread just has. Returns whether it did."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        expected, wanted = (builder.trunc(each, ir.IntType(32)) for each in args[1:])
        address = address_in(context, builder, parents, args[0], args[1])
        return builder.extract_value(builder.cmpxchg(address, expected, wanted, "seq_cst", "seq_cst"), 1)

    return types.boolean(parents, types.int64, types.int64), emit


@kernel
def flatten(parents: Int32s) -> None:
    """Make each member's parent its root."""
    for member in range(size(parents)):
        parents[member] = parents[parents[member]]
