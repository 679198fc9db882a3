"""Asks the launch whether different indices, or different arguments, mean different memory.

Either may fail: a broadcast view has a stride of 0, and one array may be passed twice.
"""

from collections.abc import Callable
from functools import cmp_to_key

from xdsl.context import Context

from pumice.dialects.access import accessed_arrays
from pumice.dialects.function import FuncOp
from pumice.dialects.types import array_type
from pumice.passes.base import assume
from pumice.plan.formulas import Formula, binary, chain, leaf

Meets = Callable[[Formula], bool]


def has_distinct_elements(function: FuncOp, name: str, meets: Meets) -> bool:
    """Return whether no two elements of an argument share an address.

    That is so if, in some order of the axes, each stride is at least the span of the earlier axes.
    """
    axes = range(len(array_type(function.parameters[name]).shape))
    strides = {axis: leaf("stride", name, axis) for axis in reversed(axes)}
    if not axes:
        return True
    is_dense = meets(strides[axes[-1]].equals(1))  # which later passes ask as well
    if is_dense and all(map(meets, rows_are_apart(name, len(axes)))):
        return True

    distances: dict[int, Formula] = {}
    for axis, stride in strides.items():
        is_backward = not meets(stride.at_least(0))
        if is_backward and not meets(stride.at_most(0)):
            return False
        distances[axis] = binary("-", 0, stride) if is_backward else stride

    def shortest_first(a: int, b: int) -> int:
        return 1 if meets(distances[b].at_most(distances[a])) else -1

    ordered = {axis: distances[axis] for axis in sorted(distances, key=cmp_to_key(shortest_first))}
    return all(map(meets, _clearances(name, ordered)))


def rows_are_apart(name: str, ndim: int) -> list[Formula]:
    """Return the conditions that a row-major array meets, besides that its last stride is 1."""
    outer = {axis: leaf("stride", name, axis) for axis in reversed(range(ndim - 1))}
    return _clearances(name, {ndim - 1: leaf("number", 1)} | outer)[1:]


def _clearances(name: str, distances: dict[int, Formula]) -> list[Formula]:
    """Return, for each axis in turn, the condition that its stride spans all the earlier axes."""
    conditions: list[Formula] = []
    reach = leaf("number", 1)
    for axis, distance in distances.items():
        length = leaf("shape", name, axis)
        conditions.append(chain("or", [reach.at_most(distance), length.at_most(1)]))
        is_first_row = reach == distance == leaf("number", 1)
        reach = length if is_first_row else reach + binary("-", length, 1) * distance
    return conditions


def are_disjoint(function: FuncOp, first: str, second: str, meets: Meets) -> bool:
    """Return whether two array arguments have no byte in common."""
    if meets(leaf("apart", first, second)):
        return True
    if not all(array_type(function.parameters[name]).shape for name in (first, second)):
        return False
    orders = (first, second), (second, first)
    return meets(chain("or", [_interleaved(function, *order) for order in orders]))


def unwritten_arrays(context: Context, function: FuncOp) -> list[str]:
    """Return the names of the arguments that are read, and overlap none that is written."""
    reads, writes = accessed_arrays(function)

    def is_apart(name: str) -> bool:
        return assume(context, function, chain("and", [leaf("apart", name, x) for x in writes]))

    return [name for name in reads if name not in writes and (not writes or is_apart(name))]


def _interleaved(function: FuncOp, first: str, second: str) -> Formula:
    """Return the condition that two arrays interleave, as two columns or fields of an array do."""
    forwards: list[Formula] = []
    periods: list[Formula] = []
    ends: list[Formula] = []
    for name in (first, second):
        type = array_type(function.parameters[name])
        strides = [leaf("stride", name, axis) for axis in range(len(type.shape))]
        row = binary("-", leaf("span", name) + strides[0], leaf("shape", name, 0) * strides[0])
        forwards += (stride.at_least(0) for stride in strides)
        periods.append(strides[0] * type.dtype.itemsize)
        ends.append(leaf("address", name) + row * type.dtype.itemsize)
    in_turn = [
        periods[0].equals(periods[1]),
        ends[0].at_most(leaf("address", second)),
        ends[1].at_most(leaf("address", first) + periods[0]),
    ]
    return chain("and", [*forwards, *in_turn])
