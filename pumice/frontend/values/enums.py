"""Operations on members of enums that are chosen at run time. `compound.members` holds them.

What Python can say of each member becomes a table, from which the run selects:

    side.opposite    ->    Side.right if side is Side.left else Side.left
"""

from collections.abc import Sequence
from enum import Enum, Flag
from functools import partial, reduce
from types import FunctionType, MethodType
from typing import Any

from pumice.frontend.values import objects, text
from pumice.frontend.values.compound.members import (
    IntMember,
    Member,
    code_of,
    enum_of,
    is_among,
    member_of,
    possible,
)
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.parts import pick
from pumice.frontend.values.scalars.arithmetic import converted, operate
from pumice.frontend.values.scalars.conversions import cast, truth, type_of
from pumice.frontend.values.scalars.value import Value, describe, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes
from pumice.language.dtypes import BOOL, INT64
from pumice.language.python import enums
from pumice.language.python.classes import MISSING, first_defined, own_member
from pumice.language.signature import FLOAT, INT, Fixed

_OF_FLAGS = ("bitwise_and", "bitwise_or", "bitwise_xor", "invert")


def attribute(t: Trace, owner: Member | IntMember, name: str) -> Any:
    """Return `owner.name`, or `MISSING` for what an `IntEnum` has only as a number."""
    enum, own = owner.enum, own_member(owner.enum, name)
    if isinstance(own, FunctionType):
        return MethodType(objects.member(t, enum, name), owner)
    if name in ("value", "_value_") and own is MISSING and enums.has_integer_values(enum):
        return code_of(owner)
    if isinstance(owner, IntMember) and own is MISSING and hasattr(int, name):
        return MISSING
    members = possible(t, enum)
    return _looked_up(t, owner, members, [objects.attribute(t, x, name) for x in members])


def _looked_up(t: Trace, x: Member | IntMember, members: list[Any], results: list[Any]) -> Any:
    if len(set(map(Fixed, results))) == 1:
        return results[0]
    if any(type(result) is str for result in results):
        return text.chosen(code_of(x), dict(zip(map(code_of, members), results, strict=True)))
    found = results[0]
    for member, result in zip(members[1:], results[1:], strict=True):
        found = pick(t, is_among(t, x, [member]), result, found)
    return found


def with_value(t: Trace, enum: Any, args: Sequence[Traced]) -> Any:
    """Implement `Side(k)`. At run time, it faults unless a member has that value."""
    if len(args) != 1:
        raise t.error("arguments", f"`{enum.__name__}` takes the value of one member")
    if enum_of(value := args[0]) is enum:
        return value
    if objects.is_python_object(value):
        try:
            return _constant_member(t, enum, value)
        except ValueError as error:
            raise t.error("arguments", str(error)) from None
    if not isinstance(value, Value) or not enums.can_vary(next(iter(enum), None)):
        raise t.error("type", f"a kernel cannot find the `{enum.__name__}` of {describe(value)}")
    if first_defined(enum, ["_missing_"]):
        message = f"a kernel cannot run `{enum.__name__}._missing_` on a run-time value"
        raise t.error("unsupported-call", message, "choose the member with `if` or `match`")
    code, is_valid = (_flags_for if issubclass(enum, Flag) else _member_for)(t, enum, value)
    said = text.show(t, value, "r") + text.plain(f" is not a valid {enum.__qualname__}")
    t.assert_(cast(t, is_valid, BOOL), said.template, *said.words, types=said.types)
    return member_of(t, enum, cast(t, code, INT64))


def _constant_member(t: Trace, enum: Any, value: object) -> Any:
    if first_defined(enum, ["_missing_"]):
        return objects.evaluate(t, enum, value)
    member = enum(value)
    return t.captures.attribute(enum, member.name) if member.name in enum.__members__ else member


def _member_for(t: Trace, enum: type[Enum], value: Value) -> tuple[Any, Any]:
    """Return the code of the member that has a value, and whether there is one."""
    members = possible(t, enum)
    values = [x._value_ for x in members]
    tests = [is_numeric(x) and equals_exactly(t, value, x) for x in values]
    is_valid, code = reduce(partial(operate, t, "bitwise_or"), tests), code_of(members[0])
    if enums.has_integer_values(enum):
        return pick(t, is_valid, converted(t, value, INT), code), is_valid
    for member, test in zip(members[1:], tests[1:], strict=True):
        code = pick(t, test, code_of(member), code)
    return code, is_valid


def _flags_for(t: Trace, enum: Any, value: Value) -> tuple[Any, Any]:
    if dtypes.is_float(value.dtype):
        raise t.error("type", f"`{enum.__name__}` takes an integer, not {describe(value)}")
    for name in enum.__members__:
        t.captures.attribute(enum, name)
    code = operate(t, "bitwise_and", converted(t, value, INT), enums.all_flags(enum))
    return code, operate(t, "equal", code, value)


def equals_exactly(t: Trace, a: Any, b: Any) -> Any:
    """Compare numbers as a set or a dict does, to which float32's 0.1 is not Python's."""
    if not t.float_type and any(dtypes.is_float(type_of(t, x).dtype) for x in (a, b)):
        a, b = (x if _is_exact(t, x, a, b) else converted(t, x, FLOAT) for x in (a, b))
    return truth(t, operate(t, "equal", a, b))


def _is_exact(t: Trace, x: Any, *pair: Any) -> bool:
    """Return whether `x` need not be widened, since its type holds the constant that it meets."""
    dtype, constants = type_of(t, x).dtype, [y for y in pair if not isinstance(y, Value)]
    if not isinstance(x, Value) or not dtypes.is_float(dtype):
        return type_of(t, x).weak
    return bool(constants) and float(dtypes.cast(constants[0], dtype)) == constants[0]


def operate_on_flags(t: Trace, name: str, *operands: Traced) -> Any:
    """Apply `&`, `|`, `^` or `~` to flags of one enum, or return `NotImplemented`."""
    enum = enum_of(operands[0]) if name in _OF_FLAGS else None
    if not enum or not issubclass(enum, Flag) or any(enum_of(x) is not enum for x in operands):
        return NotImplemented
    codes = [code_of(x) for x in operands]
    if name == "invert":
        name, codes = "bitwise_and", [operate(t, name, *codes), (~enum(0)).value]
    return member_of(t, enum, cast(t, operate(t, name, *codes), INT64))


def is_same(t: Trace, member: Member | IntMember, other: Traced) -> Any:
    """Return `member is other`."""
    if enum_of(other) is member.enum:
        return operate(t, "equal", code_of(member), code_of(other))
    return False


def equal(t: Trace, member: Member, other: Traced) -> Any:
    """Return `member == other`. A member of a `StrEnum` also equals its string."""
    if not issubclass(member.enum, str) or enum_of(other) is member.enum:
        return is_same(t, member, other)
    if isinstance(other, Member | text.Text):
        raise t.error("type", "a kernel cannot compare two strings that depend on the run")
    is_string = isinstance(other, str)
    return is_among(t, member, (x for x in possible(t, member.enum) if is_string and x == other))


def has_flags(t: Trace, flags: Traced, wanted: Traced) -> Any:
    """Return `wanted in flags`."""
    if enum_of(wanted) is not enum_of(flags):
        raise t.error(
            "type", f"only flags of the same enum can be in these, not {describe(wanted)}"
        )
    common = operate(t, "bitwise_and", code_of(flags), code_of(wanted))
    return operate(t, "equal", common, code_of(wanted))
