"""What the front end and the debug device both need to know of an enum."""

from enum import Enum, Flag
from typing import Any

from pumice.language.python.classes import own_operator

MAX_FLAG_COMBINATIONS = 256
"""A table by flags, such as that of their names, has at most this many entries."""


def can_vary(x: object) -> bool:
    """Return whether `x` is a member of an enum whose members a kernel can choose at run time."""
    return isinstance(x, Enum) and _can_vary(type(x))


def _can_vary(cls: type[Enum]) -> bool:
    if own_operator(cls) or issubclass(cls, float | complex | tuple):
        return False
    return has_integer_values(cls) or not issubclass(cls, int | Flag)


def has_integer_values(cls: type[Enum]) -> bool:
    values = (x._value_ for x in cls.__members__.values())
    return all(type(x) is int and -(2**63) <= x < 2**63 for x in values)


def all_flags(cls: Any) -> int:
    """Return the bits that the members of a `Flag` have."""
    bits = 0
    for member in cls.__members__.values():
        bits |= member.value
    return bits


def possible_members(cls: type[Enum]) -> list[Any] | None:
    """Return each member, or each combination of flags, unless there are too many of those."""
    if not issubclass(cls, Flag):
        return list(cls)
    values = [0]
    for bit in (1 << k for k in range(63) if all_flags(cls) >> k & 1):
        values += [x | bit for x in values]
        if len(values) > MAX_FLAG_COMBINATIONS:
            return None
    return [cls(x) for x in values]
