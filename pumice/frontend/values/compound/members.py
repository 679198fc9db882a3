"""Members of enums that are chosen at run time.

Such a member is one integer, its "code": its value if all the enum's values are integers, and
otherwise its position. `values.enums` has the operations on it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, Flag
from functools import partial, reduce
from typing import Any

from xdsl.ir import SSAValue

from pumice.frontend.values.scalars.arithmetic import operate
from pumice.frontend.values.scalars.value import Index, Truth, Value
from pumice.frontend.values.trace import Trace
from pumice.language.dtypes import INT64
from pumice.language.python import enums
from pumice.language.signature import INT, Scalar

OF_INT_ENUM = Scalar(INT64, weak=True, is_subclass=True)


@dataclass(frozen=True, eq=False)
class Member:
    """A run-time member of an enum whose members are no numbers."""

    DESCRIPTION = "a run-time member of an enum"
    instead_of_number = "take its `.value`"

    enum: type[Enum]
    code: Value

    def __pumice_truth__(self) -> Truth:
        t = self.code.trace
        if issubclass(self.enum, Flag):
            return operate(t, "not_equal", self.code, 0)  # pyright: ignore
        return is_among(t, self, (x for x in possible(t, self.enum) if x))


class IntMember(Value):
    """A run-time member of an `IntEnum` or an `IntFlag`. Arithmetic on it gives a plain number."""

    def __init__(self, trace: Trace, ssa: SSAValue, enum: type[Enum]) -> None:
        super().__init__(trace, ssa, OF_INT_ENUM)
        self.enum = enum


def member_of(t: Trace, enum: type[Enum], code: SSAValue) -> Member | IntMember:
    return IntMember(t, code, enum) if issubclass(enum, int) else Member(enum, Value(t, code, INT))


def enum_of(x: object) -> type[Enum] | None:
    """Return the enum of a run-time member, or of a constant that could meet one."""
    if isinstance(x, Member | IntMember):
        return x.enum
    return type(x) if isinstance(x, Enum) and enums.can_vary(x) else None


def code_of(x: Any) -> Index:
    if isinstance(x, Member | IntMember):
        return x.code if isinstance(x, Member) else Value(x.trace, x.ssa, INT)
    enum: Any = type(x)
    return x._value_ if enums.has_integer_values(enum) else list(enum).index(x)


def possible(t: Trace, enum: type[Enum]) -> list[Any]:
    """Return all that a run-time member may be, and record the members for the caches."""
    for name in enum.__members__:
        t.captures.attribute(enum, name)
    if (found := enums.possible_members(enum)) is None:
        message = f"this needs a table of all the combinations of `{enum.__name__}`'s flags"
        raise t.error("too-large", message, "use its `.value`")
    return found


def is_among(t: Trace, x: Member | IntMember, members: Iterable[Enum]) -> Any:
    """Return whether a run-time member is one of some constant members of its enum."""
    tests = [operate(t, "equal", code_of(x), code_of(member)) for member in members]
    return reduce(partial(operate, t, "bitwise_or"), tests) if tests else False
