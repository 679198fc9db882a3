"""The operators and calls on lists and enums, `is`, and `in` of anything but a tuple.

These see unknowns as such, since their results may be constants all the same.
"""

from collections.abc import Generator, Iterator
from enum import Enum, EnumType
from typing import Any

import numpy as np

from pumice.debug.machine import Machine
from pumice.debug.operations import enums, lists, sequences
from pumice.debug.operations.operators import equal, truth
from pumice.debug.values.kinds import LazySequence, Unknown, Vector, is_constant, to_sample
from pumice.debug.values.lists import List, comparable, frozen, holds_list
from pumice.debug.values.memory import Array
from pumice.debug.values.numbers import is_number
from pumice.language.containers import takes_tuples
from pumice.language.python.classes import OPERATORS

_COMPARING = ("Eq", "NotEq", "Lt", "LtE", "Gt", "GtE")
_SEARCHED = (range, str, set, frozenset, Vector, Array, LazySequence, Generator, EnumType)


def prepared(op: str, operands: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return the operands of a comparison with tuples in place of lists."""
    if op in ("In", "NotIn") and isinstance(operands[1], List):
        operands = operands[0], operands[1].items
    return comparable(operands) if op in (*_COMPARING, "In", "NotIn") else operands


def prepared_call(
    function: Any, args: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """Rewrite the call of an enum, `bool` of a member or a list, and lists that are only read."""
    if isinstance(function, EnumType):
        return enums.with_value, (function, *args), keywords
    if function is bool and any(isinstance(x, List | Enum) for x in to_sample(args)):
        return truth, args, keywords
    if any(map(holds_list, (*args, *keywords.values()))) and takes_tuples(function):
        return function, frozen(args), {name: frozen(x) for name, x in keywords.items()}
    return function, args, keywords


def operate(m: Machine, op: str, operands: tuple[Any, ...], in_place: bool) -> Any:
    """Apply an operator, given by the name of its node, or return `NotImplemented`."""
    a, b = operands[0], operands[-1]
    if op in ("Add", "Mult"):
        if isinstance(a, List) and in_place and op == "Add":
            b = sequences.unpack(m, b)
        is_own = isinstance(a, List) or isinstance(b, List)
        return lists.operate(m, op, a, b, in_place) if is_own else NotImplemented
    if op in ("In", "NotIn"):
        found = _contains(m, a, b)
        return not found if op == "NotIn" and isinstance(found, bool) else found
    if op in ("BitAnd", "BitOr", "BitXor", "Invert") and enums.are_flags(*operands):
        result = OPERATORS[op](*to_sample(operands))
        return result if is_constant(operands) else Unknown(result)
    if op in ("Is", "IsNot", "Eq", "NotEq") and Unknown in (type(a), type(b)):
        a, b = to_sample((a, b))
        if op in ("Is", "IsNot") and type(a) is type(b) and isinstance(a, bool | Enum):
            return Unknown(True)
        if _are_never_equal(a, b) or _are_never_equal(b, a):
            return op in ("IsNot", "NotEq")
    return NotImplemented


def _are_never_equal(a: Any, b: Any) -> bool:
    if isinstance(a, str):
        return not isinstance(b, str)
    return isinstance(a, Enum) and not is_number(a) and type(a) is not type(b)


def _contains(m: Machine, x: Any, items: Any) -> Any:
    if not isinstance(to_sample(items), _SEARCHED) and not enums.are_flags(x, items):
        return NotImplemented
    if isinstance(items, EnumType):
        return isinstance(to_sample(x), items)
    if m.is_inferring:
        known = tuple(items) if isinstance(items, set) else items
        if not is_constant((x, known)) or isinstance(items, Array | LazySequence):
            return Unknown(True)
    match items:
        case range():
            is_whole = is_number(x) and bool(np.isfinite(float(x))) and int(x) == x
            return bool(is_whole and int(x) in items)
        case set() | frozenset():
            return any(enums.is_same_key(m, x, member) for member in items)
        case str() | Enum():
            return x in items  # pyright: ignore
        case _:
            notes = m.notes
            found = any(truth(equal(m, y, x)) for y in _searched(m, items, is_number(x)))
            m.notes = notes  # A generator may be left part-way.
            return found


def _searched(m: Machine, items: Any, is_deep: bool) -> Iterator[Any]:
    """Yield the items of a sequence or, as NumPy has it, all the numbers of an array."""
    for item in sequences.each_item(m, items):
        if is_deep and isinstance(items, Array | Vector) and isinstance(item, Array | Vector):
            yield from _searched(m, item, is_deep)
        else:
            yield comparable(item)
