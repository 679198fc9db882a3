"""The IR for each operation, once its operands have the type that it computes in.

Where floats take one operation of the IR, the table of functions names it. This file has the rest.
"""

import math as python_math
from collections.abc import Callable
from typing import NamedTuple

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import StringAttr, UnitAttr, f16, f32, f64, i64
from xdsl.ir import Attribute, Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.types import INTEGERS, bit_width, is_narrow_float
from pumice.dialects.writer import Writer, constant_of
from pumice.language.functions import FUNCTIONS, Function

Emit = Callable[..., SSAValue]

_OPERATIONS = {kind.name: kind for kind in (*arith.Arith.operations, *math.Math.operations)}


class Instructions(NamedTuple):
    """How to write one operation for each kind of operand, or `None` where the rules refuse it."""

    bool: Emit | None = None
    signed: Emit | None = None
    unsigned: Emit | None = None
    float: Emit | None = None


def _op(kind: type[Operation], **properties: Attribute) -> Emit:
    return lambda w, *operands: w.apply(kind, *operands, **properties)


def operation_of(function: Function) -> Emit:
    """Return how to write the operation that a record of the table names."""
    assert function.operation
    if function.libm_name:
        return _op(kernel.LibmOp, function=StringAttr(function.libm_name))
    return _op(_OPERATIONS[function.operation])


def _compare(predicate: str) -> Emit:
    return lambda w, a, b: w.compare(predicate, a, b)


def _same(w: Writer, x: SSAValue) -> SSAValue:
    return x


def _numbers(integers: Emit, floats: Emit | None = None, bools: Emit | None = None) -> Instructions:
    return Instructions(bools, integers, integers, floats)


def _division(kind: type[Operation]) -> Instructions:
    return Instructions(None, _op(kind), _op(kind, unsigned=UnitAttr()), _op(kind))


def _order(name: str) -> Instructions:
    return Instructions(*(_compare(prefix + name) for prefix in "usuo"))


def _shift(kind: type[Operation]) -> Emit:
    """Write a shift in which a count past the width, or below 0, shifts every bit out."""

    def emit(w: Writer, x: SSAValue, count: SSAValue) -> SSAValue:
        width = bit_width(x.type)
        if constant_of(count) in range(width):
            return w.apply(kind, x, count)
        shifted = w.apply(kind, x, w.apply(arith.MinUIOp, count, width - 1))
        return (
            shifted
            if kind is arith.ShRSIOp
            else w.select(w.compare("ult", count, width), shifted, 0)
        )

    return emit


def _signed_power(w: Writer, base: SSAValue, exponent: SSAValue) -> SSAValue:
    message = "an integer cannot be raised to the negative power {}"
    w.assert_(w.compare("sge", exponent, 0), message, w.resize(exponent, i64))
    return w.apply(kernel.PowerOp, base, exponent)


def _or_nan(predicate: str) -> Emit:
    """Write NumPy's minimum or maximum, which gives NaN if either side is NaN."""
    return lambda w, a, b: w.select(w.or_(w.compare(predicate, a, b), w.compare("uno", a, a)), a, b)


def _extreme(
    bools: type[Operation],
    signed: type[Operation],
    unsigned: type[Operation],
    floats: Emit | None = None,
) -> Instructions:
    return Instructions(_op(bools), _op(signed), _op(unsigned), floats)


def _signed_abs(w: Writer, x: SSAValue) -> SSAValue:
    return w.apply(arith.MaxSIOp, x, w.subtract(0, x))


def _signed_fmod(w: Writer, a: SSAValue, b: SSAValue) -> SSAValue:
    size = w.apply(kernel.ModOp, _signed_abs(w, a), _signed_abs(w, b), unsigned=UnitAttr())
    return w.select(w.compare("slt", a, 0), w.subtract(0, size), size)


def _float_sign(w: Writer, x: SSAValue) -> SSAValue:
    """Write `np.sign`. NumPy's floats give 0.0 for -0.0, while those of ml_dtypes keep its sign."""
    other = w.select(w.compare("oeq", x, 0), 0, x) if x.type in (f16, f32, f64) else x
    return w.select(w.compare("one", x, 0), w.apply(math.CopySignOp, 1, x), other)


def _against_infinity(predicate: str) -> Emit:
    def emit(w: Writer, x: SSAValue) -> SSAValue:
        return w.compare(predicate, w.apply(math.AbsFOp, _at_least_single(w, x)), python_math.inf)

    return emit


def _at_least_single(w: Writer, x: SSAValue) -> SSAValue:
    """Widen a narrow float to float32, so that it can meet a constant that it could not hold."""
    return w.convert(arith.ExtFOp, x, f32) if is_narrow_float(x.type) else x


def _sign_bit(w: Writer, x: SSAValue) -> SSAValue:
    return w.compare("slt", w.convert(arith.BitcastOp, x, INTEGERS[bit_width(x.type)]), 0)


def _scale(factor: float) -> Emit:
    def emit(w: Writer, x: SSAValue) -> SSAValue:
        product = w.apply(arith.MulfOp, _at_least_single(w, x), factor)
        return product if product.type == x.type else w.convert(arith.TruncFOp, product, x.type)

    return emit


def _twice(kind: type[Operation]) -> Emit:
    return lambda w, x: w.apply(kind, x, x)


_WRITTEN_OUT: dict[str, Instructions] = {
    "add": _numbers(Writer.add, bools=Writer.or_),
    "subtract": _numbers(Writer.subtract),
    "multiply": _numbers(Writer.multiply, bools=Writer.and_),
    "square": _numbers(_twice(arith.MuliOp), _twice(arith.MulfOp)),
    "floor_divide": _division(kernel.FloorDivOp),
    "remainder": _division(kernel.ModOp),
    "fmod": Instructions(None, _signed_fmod, _op(kernel.ModOp, unsigned=UnitAttr())),
    "power": Instructions(None, _signed_power, _op(kernel.PowerOp)),
    "negative": _numbers(lambda w, x: w.subtract(0, x)),
    "positive": _numbers(_same, _same),
    "absolute": Instructions(_same, _signed_abs, _same),
    "sign": Instructions(
        None,
        lambda w, x: w.apply(arith.MaxSIOp, w.apply(arith.MinSIOp, x, 1), -1),
        lambda w, x: w.apply(arith.MinUIOp, x, 1),
        _float_sign,
    ),
    "left_shift": _numbers(_shift(arith.ShLIOp)),
    "right_shift": Instructions(None, _shift(arith.ShRSIOp), _shift(arith.ShRUIOp)),
    "invert": _numbers(Writer.not_, bools=Writer.not_),
    "bitwise_and": _numbers(Writer.and_, bools=Writer.and_),
    "bitwise_or": _numbers(Writer.or_, bools=Writer.or_),
    "bitwise_xor": _numbers(_op(arith.XOrIOp), bools=_op(arith.XOrIOp)),
    "equal": _numbers(_compare("eq"), _compare("oeq"), _compare("eq")),
    "not_equal": _numbers(_compare("ne"), _compare("une"), _compare("ne")),
    "less": _order("lt"),
    "less_equal": _order("le"),
    "greater": _order("gt"),
    "greater_equal": _order("ge"),
    "minimum": _extreme(arith.AndIOp, arith.MinSIOp, arith.MinUIOp, _or_nan("olt")),
    "maximum": _extreme(arith.OrIOp, arith.MaxSIOp, arith.MaxUIOp, _or_nan("ogt")),
    "fmin": _extreme(arith.AndIOp, arith.MinSIOp, arith.MinUIOp),
    "fmax": _extreme(arith.OrIOp, arith.MaxSIOp, arith.MaxUIOp),
    **dict.fromkeys(("floor", "ceil", "trunc"), _numbers(_same, bools=_same)),
    "degrees": Instructions(float=_scale(180 / python_math.pi)),
    "radians": Instructions(float=_scale(python_math.pi / 180)),
    "isnan": Instructions(float=lambda w, x: w.compare("uno", x, x)),
    "isinf": Instructions(float=_against_infinity("oeq")),
    "isfinite": Instructions(float=_against_infinity("olt")),
    "signbit": Instructions(float=_sign_bit),
}

INSTRUCTIONS: dict[str, Instructions] = _WRITTEN_OUT | {
    name: _WRITTEN_OUT.get(name, Instructions())._replace(float=operation_of(function))
    for name, function in FUNCTIONS.items()
    if function.rule and function.operation
}
