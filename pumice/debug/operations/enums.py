"""Members of enums that are chosen at run time.

Execution holds Python's own members. Type inference holds an `Unknown` of any one of them.
"""

from enum import Enum, Flag
from functools import partial, reduce
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from pumice.debug.machine import Machine
from pumice.debug.operations.operators import join
from pumice.debug.values.kinds import Unknown, is_constant, to_sample
from pumice.debug.values.numbers import is_number
from pumice.language.python import enums
from pumice.language.python.classes import MISSING, own_member


def attribute(m: Machine, owner: Any, step: Any) -> Any:
    """Return what is known of an attribute of a run-time member, or else `MISSING`."""
    if not isinstance(owner, Unknown) or not isinstance(owner.sample, Enum):
        return MISSING
    cls, name = type(owner.sample), str(step).removeprefix(".")
    if isinstance(own := own_member(cls, name), FunctionType):
        return MethodType(own, owner)
    if own is MISSING and name in ("value", "_value_") and enums.has_integer_values(cls):
        return Unknown(1)
    if own is MISSING and issubclass(cls, int) and hasattr(int, name):
        return MISSING
    results = [m.admit(getattr(x, name)) for x in enums.possible_members(cls) or ()]
    if any(type(x) is str for x in results):
        return results[0] if len(set(results)) == 1 else Unknown(str(results[0]))
    return reduce(partial(join, m), results)


def with_value(m: Machine, cls: Any, /, value: Any) -> Any:
    """Apply `Side(k)`, which faults unless a member has that value."""
    first = cls(0) if issubclass(cls, Flag) else next(iter(cls))
    if not is_constant(value):
        return Unknown(first)
    if not is_number(value) or isinstance(value, cls):
        return cls(value)
    if issubclass(cls, Flag) and (m.is_inferring or not int(value) & ~enums.all_flags(cls)):
        return cls(int(value))
    for member in () if issubclass(cls, Flag) else cls:
        if is_number(own := member.value) and is_same_key(m, value, own):
            return member
    if own_member(cls, "_missing_") is not MISSING:
        return cls(value)  # of a constant, since the compiler has accepted it
    m.fault("assert", f"{value!r} is not a valid {cls.__qualname__}")
    return first


def is_same_key(m: Machine, a: Any, b: Any) -> bool:
    """Return whether a set or a dict takes two values for one."""
    if m.launch.float_type and is_number(a) and is_number(b):
        return bool(m.numbers.operate(np.equal, a, b))
    return a in {b}


def are_flags(*operands: Any) -> bool:
    """Return whether all these are flags of one enum."""
    first, *others = to_sample(operands)
    is_flag = isinstance(first, Flag) and enums.can_vary(first)
    return is_flag and all(type(x) is type(first) for x in others)
