"""Applies an operation to numbers: finds its type by the rules, then computes or writes it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from pumice.frontend.values.scalars.conversions import (
    adopt,
    as_number,
    cast,
    cast_constant,
    check_fits,
    promote,
    python_type,
    truth,
    type_of,
)
from pumice.frontend.values.scalars.instructions import INSTRUCTIONS
from pumice.frontend.values.scalars.rules import COMPARISONS, RULES, computes_in
from pumice.frontend.values.scalars.value import Numeric, Value
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes
from pumice.language.dtypes import BOOL, INT64, KINDS, UINT64, Number
from pumice.language.functions import FUNCTIONS, As
from pumice.language.signature import FLOAT, INT, Scalar

MAX_CONSTANT_BITS = 1 << 16


def operate(t: Trace, name: str, *given: object, as_ufunc: bool = False) -> Numeric:
    """Apply an operator, under which Python numbers stay weak, or the ufunc of that name."""
    operands = without_subclasses(t, tuple(as_number(t, x) for x in given), as_ufunc)
    rule, types = RULES[name], [type_of(t, x) for x in operands]
    constants = [x for x in operands if not isinstance(x, Value)]
    is_constant = len(constants) == len(operands)
    if is_constant and not as_ufunc and all(Scalar.of(x).weak for x in constants):
        if (folded := _by_python(t, name, *operands)) is not None:
            return folded
    weak = not as_ufunc and all(type.weak for type in types)
    if name in COMPARISONS and not any(dtypes.is_float(type.dtype) for type in types):
        return _compare_integers(t, name, *operands, weak=weak)

    if rule.on_integers is As.SMALL_FLOAT and not any(
        x.weak or dtypes.is_float(x.dtype) for x in types
    ):
        common = max(
            types, key=lambda x: x.dtype.itemsize
        )  # each needs only the float that holds it
    else:
        common = promote(t, *types)
    if name == "power" and weak and isinstance(operands[1], int) and operands[1] < 0:
        common = python_type(t, FLOAT)
    type = computes_in(rule, Scalar(common.dtype, weak), t.float_type)
    if type is None:
        message = f"`{name}` does not take {' and '.join(dict.fromkeys(map(str, types)))}"
        raise t.error("type", message, "cast first, as with `int(x)` or `pm.int32(x)`")
    if type == INT and rule.wraps:
        operands = tuple(
            x if isinstance(x, Value) else int(dtypes.cast(x, INT64)) for x in operands
        )
    result_type = Scalar(BOOL, weak) if rule.gives_bool else type
    if is_constant and not weak and (ufunc := FUNCTIONS[name].ufunc):
        for x in constants:
            check_fits(t, x, type.dtype)
        with suppress(ValueError), np.errstate(all="ignore"):
            return dtypes.cast(
                ufunc(*(cast_constant(t, x, type.dtype) for x in constants)), result_type.dtype
            )
    emit = getattr(INSTRUCTIONS[name], KINDS[type.dtype])
    return Value(t, emit(t, *(adopt(t, x, type) for x in operands)), result_type)


def _by_python(t: Trace, name: str, *constants: Numeric) -> Number | None:
    """Apply Python's own operator to Python's numbers, or return `None` if that gives no number.

    Where Python raises or turns complex, the kernel then gives what NumPy does.
    """
    if (python := FUNCTIONS[name].operator) is None:
        return None
    _check_size(t, name, *constants)
    if name == "invert" and isinstance(constants[0], bool):  # Python deprecates `~True`.
        constants = (int(constants[0]),)
    with suppress(ArithmeticError, ValueError, TypeError):
        if dtypes.is_number(result := python(*constants)):
            return result
    return None


def without_subclasses(
    t: Trace, operands: tuple[Numeric, ...], as_ufunc: bool = False
) -> tuple[Any, ...]:
    """Make each `IntEnum` or its like a plain number among Python's, and a typed one in NumPy."""
    if not any(map(_is_of_subclass, operands)):
        return operands
    is_python = not as_ufunc and all(type_of(t, x).weak for x in operands)

    def replaced(x: Numeric) -> Any:
        if isinstance(x, Value):
            return Value(t, x.ssa, Scalar(x.dtype, is_python))
        follows_option = t.float_type and isinstance(x, float)
        return dtypes.as_plain(x) if is_python or follows_option else dtypes.as_numpy_operand(x)

    return tuple(replaced(x) if _is_of_subclass(x) else x for x in operands)


def _is_of_subclass(x: Numeric) -> bool:
    return x.type.is_subclass if isinstance(x, Value) else dtypes.is_subclass_number(x)


def _check_size(t: Trace, name: str, a: Numeric, b: Numeric = 0) -> None:
    if isinstance(a, int) and isinstance(b, int):
        growth = {
            "power": (a.bit_length() - 1) * b,
            "left_shift": b if a else 0,
            "multiply": b.bit_length(),
        }
        if a.bit_length() + growth.get(name, 0) > MAX_CONSTANT_BITS:
            raise t.error("too-large", f"this constant has more than {MAX_CONSTANT_BITS} bits")


def _compare_integers(t: Trace, name: str, a: Numeric, b: Numeric, weak: bool) -> Numeric:
    """Compare integers by value, whatever their types: `x < 300` holds for every uint8."""
    python, result = COMPARISONS[name], Scalar(BOOL, weak)
    known = [int(x) for x in (a, b) if not isinstance(x, Value)]
    dtype = np.result_type(*(x.dtype for x in (a, b) if isinstance(x, Value)), BOOL)
    valid = range(2) if dtype == BOOL else dtypes.integer_range(dtype)
    if len(known) == 2 or any(number not in valid for number in known):
        answer = python(*(0 if isinstance(x, Value) else int(x) for x in (a, b)))
        return answer if weak else np.bool_(answer)
    if not dtypes.is_float(dtype):
        emit = getattr(INSTRUCTIONS[name], KINDS[dtype])
        return Value(t, emit(t, cast(t, a, dtype), cast(t, b, dtype)), result)
    # uint64 against a signed type, which decides the matter if it is negative.
    assert isinstance(a, Value) and isinstance(b, Value)
    signed = b if a.dtype == UINT64 else a
    emit = getattr(INSTRUCTIONS[name], KINDS[UINT64])
    as_unsigned = emit(t, cast(t, a, UINT64), cast(t, b, UINT64))
    if_negative = python(0, -1) if signed is b else python(-1, 0)
    return Value(t, t.select(t.compare("slt", signed.ssa, 0), if_negative, as_unsigned), result)


def choose(t: Trace, condition: object, then: object, otherwise: object) -> Numeric:
    """Select one of two numbers that have both been computed, in their promoted type."""
    type, test = promote(t, type_of(t, then), type_of(t, otherwise)), truth(t, condition)
    if isinstance(test, Value):
        return Value(t, t.select(test.ssa, adopt(t, then, type), adopt(t, otherwise, type)), type)
    return converted(t, then if test else otherwise, type, checked=True)


def converted(t: Trace, x: object, type: Scalar, checked: bool = False) -> Numeric:
    """Return `x` as another type. A constant stays a constant.

    If `checked`, a Python integer that does not fit is an error or a fault. Otherwise it wraps.
    """
    if isinstance(x := as_number(t, x), Value):
        return Value(t, adopt(t, x, type) if checked else cast(t, x, type.dtype), type)
    if type.is_subclass and Scalar.of(x) == type:
        return x
    plain: Number = dtypes.as_plain(x)
    if type == INT and not dtypes.is_float(Scalar.of(plain).dtype):
        return int(plain) if Scalar.of(plain).weak else int(dtypes.cast(plain, INT64))
    if checked:
        check_fits(t, plain, type.dtype)
    number = cast_constant(t, plain, type.dtype)
    return number.item() if type.weak else number


def extreme(t: Trace, name: str, numbers: Sequence[Numeric]) -> Numeric:
    """Apply Python's `min` ("minimum") or `max` ("maximum").

    The first number wins a tie or a NaN.
    """
    type = promote(t, *(type_of(t, x) for x in numbers))
    if dtypes.is_float(type.dtype):
        beats = "less" if name == "minimum" else "greater"
        return reduce(lambda best, x: choose(t, operate(t, beats, x, best), x, best), numbers)
    if not any(isinstance(x, Value) for x in numbers):
        winner = (min if name == "minimum" else max)(numbers, key=lambda x: int(dtypes.as_plain(x)))
        return converted(t, winner, type, checked=True)
    # Only the winner has to fit the type: `min(byte, 300)` is fine.
    has_weak = any(type_of(t, x) == INT for x in numbers)
    if type.dtype == UINT64 and name == "maximum":
        numbers = [max(x, 0) if isinstance(x, int) else x for x in numbers]
    wide = INT if has_weak and type.dtype != UINT64 else type
    emit = getattr(INSTRUCTIONS[name], KINDS[wide.dtype])
    best = reduce(lambda a, b: emit(t, a, b), (adopt(t, x, wide) for x in numbers))
    return converted(t, Value(t, best, wide), type, checked=True)


def as_float(t: Trace, x: object) -> Numeric:
    """Convert as `math` does: any integer becomes a Python float, and a float keeps its type."""
    (number,) = without_subclasses(t, (as_number(t, x),))
    is_float = dtypes.is_float(type_of(t, number).dtype)
    return number if is_float else converted(t, number, python_type(t, FLOAT))
