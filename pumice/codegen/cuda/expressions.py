"""C++ for the operations that are expressions.

The IR's integers are signless and wrap. C++ leaves signed overflow undefined and promotes narrow
types, so each expression knows whether C++ reads it as unsigned, and is cast where that matters.
"""

import math as python_math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import bf16, f32, f64, i1
from xdsl.ir import Attribute, Operation

from pumice.codegen.libm import libm_name
from pumice.dialects import kernel, low
from pumice.dialects.types import DTYPES, INTEGERS, bit_width, is_integer, is_narrow_float
from pumice.dialects.writer import constant_of, may_wrap, predicate_of
from pumice.language import dtypes


class Binds(IntEnum):
    """How tightly, with the bit operators all loose enough that they get parentheses."""

    CHOICE, OR, AND, BITS, COMPARISON, SUM, PRODUCT, PREFIX, ATOM = range(9)


_INTEGER_NAMES = {
    8: ("signed char", "unsigned char"),
    16: ("short", "unsigned short"),
    32: ("int", "unsigned"),
    64: ("long long", "unsigned long long"),
}


def type_name(type: Attribute, unsigned: bool = False) -> str:
    if is_integer(type):
        return "bool" if type == i1 else _INTEGER_NAMES[bit_width(type)][unsigned]
    return "float" if type == f32 else "double" if type == f64 else f"pm::{DTYPES[type].name}"


class Expression(NamedTuple):
    text: str
    type: Attribute
    binds: Binds = Binds.ATOM
    unsigned: bool = False
    literal: int | None = None

    def within(self, binds: int) -> str:
        return self.text if self.binds >= binds else f"({self.text})"

    def cast(self, type: Attribute, unsigned: bool = False) -> "Expression":
        return Expression(
            f"({type_name(type, unsigned)}){self.within(Binds.PREFIX)}",
            type,
            Binds.PREFIX,
            unsigned,
        )

    def read_as(self, unsigned: bool) -> "Expression":
        if self.unsigned == unsigned or self.type == i1 or not is_integer(self.type):
            return self
        return (
            self.cast(self.type, unsigned)
            if self.literal is None
            else literal(self.literal, self.type, unsigned)
        )


def literal(value: int | float, type: Attribute, unsigned: bool = False) -> Expression:
    if type == i1:
        return Expression("true" if value else "false", type)
    if isinstance(value, int):
        width, signed = bit_width(type), value
        suffix = {32: ("", "u"), 64: ("LL", "ULL")}.get(width, ("", ""))[unsigned]
        value = value % (1 << width) if unsigned else value
        digits = f"{value:#x}" if value >= 1 << 20 and unsigned else str(value)
        text = (
            f"({value + 1}{suffix} - 1)"
            if width >= 32 and value == -(1 << width - 1)
            else digits + suffix
        )
        return Expression(
            text, type, Binds.PREFIX if text[0] == "-" else Binds.ATOM, unsigned, signed
        )
    number = dtypes.cast(value, DTYPES[type])
    bits = int(np.asarray(number).view(f"u{bit_width(type) // 8}"))
    if is_narrow_float(type):
        return Expression(f"({type_name(type)}){bits:#x} /* {value:g} */", type, Binds.PREFIX)
    if not python_math.isfinite(value):
        function = "__uint_as_float" if type == f32 else "__longlong_as_double"
        return Expression(f"{function}({bits:#x}) /* {value} */", type, Binds.PREFIX)
    text = f"{number!s}f" if type == f32 else repr(value)
    return Expression(text, type, Binds.PREFIX if text[0] == "-" else Binds.ATOM)


class Infix(NamedTuple):
    symbol: str
    binds: Binds
    unsigned: bool | None = None
    """How it must read its operands, if that matters."""


_WRAPPING = {
    arith.AddiOp: Infix("+", Binds.SUM),
    arith.SubiOp: Infix("-", Binds.SUM),
    arith.MuliOp: Infix("*", Binds.PRODUCT),
}
_INFIX: dict[type[Operation], Infix] = {
    **_WRAPPING,
    arith.DivSIOp: Infix("/", Binds.PRODUCT, False),
    arith.DivUIOp: Infix("/", Binds.PRODUCT, True),
    arith.RemSIOp: Infix("%", Binds.PRODUCT, False),
    arith.RemUIOp: Infix("%", Binds.PRODUCT, True),
    arith.AndIOp: Infix("&", Binds.BITS),
    arith.OrIOp: Infix("|", Binds.BITS),
    arith.XOrIOp: Infix("^", Binds.BITS),
    arith.ShLIOp: Infix("<<", Binds.BITS, True),
    arith.ShRSIOp: Infix(">>", Binds.BITS, False),
    arith.ShRUIOp: Infix(">>", Binds.BITS, True),
    arith.AddfOp: Infix("+", Binds.SUM),
    arith.SubfOp: Infix("-", Binds.SUM),
    arith.MulfOp: Infix("*", Binds.PRODUCT),
    arith.DivfOp: Infix("/", Binds.PRODUCT),
}
_LOGICAL = {
    arith.AndIOp: Infix("&&", Binds.AND),
    arith.OrIOp: Infix("||", Binds.OR),
    arith.XOrIOp: Infix("!=", Binds.COMPARISON),
}
_EXTREMES = {
    arith.MinSIOp: ("::min", False),
    arith.MinUIOp: ("::min", True),
    arith.MaxSIOp: ("::max", False),
    arith.MaxUIOp: ("::max", True),
}
# How the operand is read, and how the result.
_CASTS = {
    **dict.fromkeys((arith.ExtSIOp, arith.SIToFPOp, arith.FPToSIOp), (False, False)),
    **dict.fromkeys((arith.ExtUIOp, arith.UIToFPOp), (True, False)),
    arith.FPToUIOp: (False, True),
}
_BITCASTS = {
    (32, True): "__float_as_int",
    (32, False): "__int_as_float",
    (64, True): "__double_as_longlong",
    (64, False): "__longlong_as_double",
}
_INDICES = {
    kernel.ThreadIdxOp: "threadIdx",
    kernel.BlockIdxOp: "blockIdx",
    kernel.GridDimOp: "gridDim",
}
_ORDERS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}


def call(
    function: str, operands: Sequence[Expression], type: Attribute, unsigned: bool = False
) -> Expression:
    return Expression(
        f"{function}({', '.join(x.text for x in operands)})", type, Binds.ATOM, unsigned
    )


def negated(condition: Expression) -> Expression:
    return Expression(f"!{condition.within(Binds.PREFIX)}", i1, Binds.PREFIX)


def _join(a: Expression, infix: Infix, b: Expression, type: Attribute) -> Expression:
    tight = {Binds.BITS: Binds.PREFIX, Binds.COMPARISON: Binds.SUM, Binds.OR: Binds.BITS}.get(
        infix.binds
    )
    text = f"{a.within(tight or infix.binds)} {infix.symbol} {b.within(tight or infix.binds + 1)}"
    return Expression(text, type, infix.binds, a.unsigned and type != i1)


def _alike(operands: Sequence[Expression], unsigned: bool | None = None) -> list[Expression]:
    if unsigned is None:
        unsigned = any(x.unsigned for x in operands)
    return [x.read_as(unsigned) for x in operands]


def _arithmetic(op: Operation, a: Expression, b: Expression) -> Expression:
    kind, type_ = type(op), a.type
    if type_ == i1:
        is_not = kind is arith.XOrIOp and b.text == "true"
        return negated(a) if is_not else _join(a, _LOGICAL[kind], b, i1)
    infix, is_narrow = _INFIX[kind], is_integer(type_) and bit_width(type_) < 32
    unsigned = may_wrap(op) if kind in _WRAPPING and not is_narrow else infix.unsigned
    if kind is arith.AddiOp and -128 < (b.literal or 0) < 0:
        infix, b = _WRAPPING[arith.SubiOp], literal(-(b.literal or 0), type_)
    a, b = _alike((a, b), unsigned)
    if not is_narrow:
        return _join(a, infix, b, type_)
    if kind not in _WRAPPING or bit_width(type_) == 8:
        return _join(a, infix, b, type_).cast(type_, a.unsigned)
    # C++ computes on shorts as `int`, which their product can overflow.
    wide = _join(a.cast(INTEGERS[32], True), infix, b, type_)
    return call("pm::in_32_bits", [wide], type_).cast(type_, a.unsigned)


def _compare(op: Operation, a: Expression, b: Expression) -> Expression:
    predicate = predicate_of(op)

    def compare(name: str, left: Expression = a, right: Expression = b) -> Expression:
        return _join(left, Infix(_ORDERS[name], Binds.COMPARISON), right, i1)

    if isinstance(op, arith.CmpiOp):
        return compare(predicate[-2:], *_alike((a, b), {"s": False, "u": True}.get(predicate[0])))
    match predicate:
        case "true" | "false":
            return Expression(predicate, i1)
        case "une":
            return compare("ne")
        case "ord" | "uno" | "one" | "ueq":
            pair = (compare("lt"), compare("ge" if predicate in ("ord", "uno") else "gt"))
            either = (
                compare("eq")
                if a == b and predicate in ("ord", "uno")
                else _join(pair[0], _LOGICAL[arith.OrIOp], pair[1], i1)
            )
            return either if predicate[0] == "o" else negated(either)
        case _:
            name = predicate[1:]
            return compare(name) if predicate[0] == "o" else negated(compare(_OPPOSITES[name]))


def _convert(op: Operation, x: Expression, type_: Attribute) -> Expression:
    if isinstance(op, arith.BitcastOp):
        function = (
            _BITCASTS.get((bit_width(type_), is_integer(type_)))
            if is_integer(x.type) != is_integer(type_)
            else None
        )
        return call(function, [x], type_) if function else x.cast(type_, is_integer(type_))
    if is_narrow_float(x.type):
        return call(f"pm::from_{DTYPES[x.type].name}", [x], type_)
    if type_ == bf16 and all(type(use.operation) is arith.ExtFOp for use in op.results[0].uses):
        return call("pm::round_to_bfloat16", [x], type_)
    if is_narrow_float(type_):
        return call(f"pm::to_{DTYPES[type_].name}", [x], type_)
    source, result = _CASTS.get(type(op), (x.unsigned, False))
    return x.read_as(source).cast(type_, result)


def spell(op: Operation, operands: Sequence[Expression]) -> Expression:
    """An operation that has one result, and that C++ spells as an expression."""
    kind, type_ = type(op), op.results[0].type
    if kind is arith.ConstantOp:
        return literal(constant_of(op.results[0]), type_)
    if kind in _INFIX:
        return _arithmetic(op, *operands)
    if kind in _EXTREMES:
        function, unsigned = _EXTREMES[kind]
        result = call(function, _alike(operands, unsigned), type_, unsigned)
        return result if bit_width(type_) >= 32 else result.cast(type_, unsigned)
    if kind in (math.Exp2Op, math.RsqrtOp) and type_ == f32 and low.ESTIMATE in op.attributes:
        return call(f"pm::estimate_{libm_name(op)}", operands, type_)
    if name := libm_name(op):
        return call(f"::{name}{'f' if type_ == f32 else ''}", operands, type_)
    match op:
        case kernel.LaunchIndex():
            return Expression(f"{_INDICES[kind]}.{'xyz'[op.axis.data]}", type_).cast(type_)
        case arith.CmpiOp() | arith.CmpfOp():
            return _compare(op, *operands)
        case low.ShuffleOp():
            value, lane, members = operands
            carried = value.cast(INTEGERS[32]) if bit_width(type_) < 32 else value
            moved = call(
                "__shfl_sync", [members.read_as(True), carried, lane], type_, value.unsigned
            )
            return moved if carried is value else moved.cast(type_, value.unsigned)
        case low.BallotOp():
            return call("__ballot_sync", [operands[1].read_as(True), operands[0]], type_, True)
        case arith.NegfOp():
            return Expression(f"-{operands[0].within(Binds.ATOM)}", type_, Binds.PREFIX)
        case arith.SelectOp():
            a, b = _alike(operands[1:])
            parts = (x.within(Binds.OR) for x in (operands[0], a, b))
            return Expression("{} ? {} : {}".format(*parts), type_, Binds.CHOICE, a.unsigned)
        case math.CtPopOp():
            return call(
                "__popcll" if bit_width(type_) == 64 else "__popc", _alike(operands, True), type_
            ).cast(type_)
        case _:
            return _convert(op, operands[0], type_)
