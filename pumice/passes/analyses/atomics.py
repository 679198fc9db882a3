"""Classifies a kernel's atomics: as spin waits, as memory ordering, or as plain accumulation."""

from collections.abc import Iterator, Sequence

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.ir import SSAValue

from pumice.dialects import collectives, kernel, low
from pumice.dialects.access import accessed_arrays
from pumice.dialects.function import FuncOp
from pumice.dialects.types import ArrayType
from pumice.dialects.writer import constant_of
from pumice.passes.base import assume
from pumice.passes.rewriting import find
from pumice.plan.formulas import Formula, chain, leaf

_COMMUTING_KINDS = ({"add", "sub"}, {"min"}, {"max"}, {"and"}, {"or"}, {"xor"})
_MAX_TOTALS = 8
TABLE_BYTES = (4 * 1024, 16 * 1024)
"""The sizes that a block's table of gathered updates may have."""

Updates = Sequence[low.UpdateOp]


def may_spin(function: FuncOp) -> bool:
    """Return whether a `while` loop uses an atomic's result, and so may wait for another thread."""
    loops, atomics = find(function, scf.WhileOp), (kernel.AtomicOp, low.UpdateOp)
    return any(x.uses for loop in loops for op in find(loop, atomics) for x in op.results)


def deferrable_updates(context: Context, function: FuncOp) -> Iterator[tuple[str, Updates]]:
    """Yield the name and updates of each array whose atomics may be gathered and applied later.

    The kernel must do nothing else with the array, and order nothing between threads.
    """
    every = find(function, low.UpdateOp)
    if not every or any(op.order or op.word("scope") == "system" for op in every):
        return
    if find(function, collectives.FenceOp) or may_spin(function):
        return
    others = dict.fromkeys(name for names in accessed_arrays(function) for name in names)
    for name, array in function.parameters.items():
        apart = [leaf("apart", name, other) for other in others if other != name]
        updates = _unread_updates(array)
        if updates and (not apart or assume(context, function, chain("and", apart))):
            yield name, updates


def _unread_updates(array: SSAValue) -> Updates:
    if not isinstance(array.type, ArrayType):
        return []
    uses = [use.operation for use in array.uses]
    updates = [op for op in reversed(uses) if isinstance(op, low.UpdateOp) and not op.element]
    kinds = {op.atomic_kind for op in updates}
    if (
        not updates
        or len(updates) < len(uses)
        or not any(kinds <= family for family in _COMMUTING_KINDS)
    ):
        return []
    is_read = any(x.uses for op in updates for x in op.results)
    return [] if is_read or updates[0].dtype.itemsize < 4 else updates


def totals_among(updates: Updates) -> list[Updates]:
    """Group updates by element if they go to a few constant offsets. Otherwise return no groups."""
    places = dict.fromkeys(constant_of(op.offset) for op in updates)
    if None in places or len(places) > _MAX_TOTALS:
        return []
    return [[op for op in updates if constant_of(op.offset) == place] for place in places]


def fits_table(name: str, update: low.UpdateOp, length: int) -> Formula:
    """Return the launch condition that every offset into the array is in `range(length)`."""
    axes = range(len(update.array_type.shape))
    forwards = [leaf("stride", name, axis).at_least(0) for axis in axes]
    return chain("and", [leaf("span", name).at_most(length), *forwards])
