"""How a language of the C family spells types, literals and expressions."""

import math as python_math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import f32, f64, i1, i8, i32
from xdsl.ir import Attribute, Operation

from pumice.codegen.c.expressions import Binds, Expression, Infix, call, join, negated
from pumice.codegen.libm import libm_name
from pumice.dialects.types import DTYPES, VALUE_TYPES, bit_width, is_integer, is_narrow_float
from pumice.dialects.writer import constant_of, may_wrap, predicate_of
from pumice.language import dtypes
from pumice.language.dtypes import BOOL, KINDS, DType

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
    arith.MinSIOp: ("min", False),
    arith.MinUIOp: ("min", True),
    arith.MaxSIOp: ("max", False),
    arith.MaxUIOp: ("max", True),
}
# Whether the operand is read as unsigned, and whether the result is.
_CASTS = {
    **dict.fromkeys((arith.ExtSIOp, arith.SIToFPOp, arith.FPToSIOp), (False, False)),
    **dict.fromkeys((arith.ExtUIOp, arith.UIToFPOp), (True, False)),
    arith.FPToUIOp: (False, True),
}
_CONVERSIONS = {*_CASTS, arith.BitcastOp, arith.TruncIOp, arith.ExtFOp, arith.TruncFOp}
_ORDERS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}


def is_unsigned(dtype: DType) -> bool:
    return KINDS.get(dtype) not in ("signed", "float")


class Syntax(ABC):
    """A subclass gives the tables, and extends `spell` with the operations of its own."""

    INTEGERS: ClassVar[Mapping[int, tuple[str, str]]]
    """For each width, the names of the signed type and of the unsigned one."""
    SUFFIXES: ClassVar[Mapping[int, tuple[str, str]]]
    """For the widths of 32 and 64, the suffixes of signed and of unsigned literals."""
    BITCASTS: ClassVar[Mapping[Attribute, str]]
    """For each of `i32`, `i64`, `f32` and `f64`, the function that makes one from the bits of the
    other type of its width."""

    @abstractmethod
    def narrow_float_name(self, type: Attribute) -> str:
        """Name the unsigned integer that stores a float of under 32 bits."""

    @abstractmethod
    def library_function(self, name: str, type: Attribute) -> str:
        """Name `min`, `max` or a function of C's maths library, for operands of a type."""

    def wide_result(self, result: Expression) -> Expression:
        """Return the 32-bit result of arithmetic on 16-bit integers, as it is to be narrowed."""
        return result

    def type_name(self, type: Attribute, unsigned: bool = False) -> str:
        if is_integer(type):
            return "bool" if type == i1 else self.INTEGERS[bit_width(type)][unsigned]
        return "float" if type == f32 else "double" if type == f64 else self.narrow_float_name(type)

    def element_name(self, dtype: DType) -> str:
        """A bool is stored as a byte, which need not be 0 or 1. So is an array of records."""
        stored = i8 if dtype == BOOL or dtype not in KINDS else VALUE_TYPES[dtype]
        return self.type_name(stored, is_unsigned(dtype))

    def cast(self, value: Expression, type: Attribute, unsigned: bool = False) -> Expression:
        text = f"({self.type_name(type, unsigned)}){value.within(Binds.PREFIX)}"
        return Expression(text, type, Binds.PREFIX, unsigned)

    def read_as(self, value: Expression, unsigned: bool) -> Expression:
        """Return an integer's bits as a signed or an unsigned number. Others stay as they are."""
        if value.unsigned == unsigned or value.type == i1 or not is_integer(value.type):
            return value
        if value.literal is None:
            return self.cast(value, value.type, unsigned)
        return self.literal(value.literal, value.type, unsigned)

    def alike(self, values: Sequence[Expression], unsigned: bool | None = None) -> list[Expression]:
        """Read all the values in one way, which by default is as unsigned if any of them is."""
        if unsigned is None:
            unsigned = any(x.unsigned for x in values)
        return [self.read_as(x, unsigned) for x in values]

    def literal(self, value: int | float, type: Attribute, unsigned: bool = False) -> Expression:
        if type == i1:
            return Expression("true" if value else "false", type)
        if isinstance(value, int):
            return self._integer_literal(value, type, unsigned)
        number = dtypes.cast(value, DTYPES[type])
        bits = int(np.asarray(number).view(f"u{bit_width(type) // 8}"))
        if is_narrow_float(type):
            text = f"({self.type_name(type)}){bits:#x} /* {value:g} */"
            return Expression(text, type, Binds.PREFIX)
        if not python_math.isfinite(value):
            return Expression(f"{self.BITCASTS[type]}({bits:#x}) /* {value} */", type, Binds.PREFIX)
        text = f"{number!s}f" if type == f32 else repr(value)
        return Expression(text, type, Binds.PREFIX if text[0] == "-" else Binds.ATOM)

    def _integer_literal(self, signed: int, type: Attribute, unsigned: bool) -> Expression:
        width = bit_width(type)
        suffix = self.SUFFIXES.get(width, ("", ""))[unsigned]
        value = signed % (1 << width) if unsigned else signed
        if width >= 32 and value == -(1 << width - 1):  # whose size has no literal
            text = f"({value + 1}{suffix} - 1)"
        else:
            text = (f"{value:#x}" if value >= 1 << 20 and unsigned else str(value)) + suffix
        binds = Binds.PREFIX if text[0] == "-" else Binds.ATOM
        return Expression(text, type, binds, unsigned, signed)

    def spell(self, op: Operation, operands: Sequence[Expression]) -> Expression:
        """Return the expression for an operation that has one result and no effect."""
        kind, type_ = type(op), op.results[0].type
        if kind is arith.ConstantOp:
            return self.literal(constant_of(op.results[0]), type_)
        if kind in _INFIX:
            return self._arithmetic(op, *operands)
        if kind in _EXTREMES:
            name, unsigned = _EXTREMES[kind]
            function = self.library_function(name, type_)
            result = call(function, self.alike(operands, unsigned), type_, unsigned)
            return result if bit_width(type_) >= 32 else self.cast(result, type_, unsigned)
        if kind in (arith.CmpiOp, arith.CmpfOp):
            return self._compare(op, *operands)
        if kind is arith.NegfOp:
            return Expression(f"-{operands[0].within(Binds.ATOM)}", type_, Binds.PREFIX)
        if kind is arith.SelectOp:
            a, b = self.alike(operands[1:])
            parts = (x.within(Binds.OR) for x in (operands[0], a, b))
            return Expression("{} ? {} : {}".format(*parts), type_, Binds.CHOICE, a.unsigned)
        if name := libm_name(op):
            return call(self.library_function(name, type_), operands, type_)
        if kind not in _CONVERSIONS:
            raise NotImplementedError(f"{type(self).__name__} cannot spell `{op.name}`")
        (x,) = operands
        if kind is arith.BitcastOp:
            if is_integer(x.type) != is_integer(type_) and type_ in self.BITCASTS:
                return call(self.BITCASTS[type_], [x], type_)
            return self.cast(x, type_, is_integer(type_))
        source, result = _CASTS.get(kind, (x.unsigned, False))
        return self.cast(self.read_as(x, source), type_, result)

    def _arithmetic(self, op: Operation, a: Expression, b: Expression) -> Expression:
        kind, type_ = type(op), a.type
        if type_ == i1:
            is_not = kind is arith.XOrIOp and b.text == "true"
            return negated(a) if is_not else join(a, _LOGICAL[kind], b, i1)
        infix, is_narrow = _INFIX[kind], is_integer(type_) and bit_width(type_) < 32
        unsigned = may_wrap(op) if kind in _WRAPPING and not is_narrow else infix.unsigned
        if kind is arith.AddiOp and -128 < (b.literal or 0) < 0:
            infix, b = _WRAPPING[arith.SubiOp], self.literal(-(b.literal or 0), type_)
        a, b = self.alike((a, b), unsigned)
        if not is_narrow:
            return join(a, infix, b, type_)
        if kind not in _WRAPPING or bit_width(type_) == 8:
            return self.cast(join(a, infix, b, type_), type_, a.unsigned)
        # C computes on shorts as `int`, which their product can overflow.
        wide = join(self.cast(a, i32, True), infix, b, type_)
        return self.cast(self.wide_result(wide), type_, a.unsigned)

    def _compare(self, op: Operation, a: Expression, b: Expression) -> Expression:
        predicate = predicate_of(op)

        def compare(name: str, left: Expression = a, right: Expression = b) -> Expression:
            return join(left, Infix(_ORDERS[name], Binds.COMPARISON), right, i1)

        if type(op) is arith.CmpiOp:
            unsigned = {"s": False, "u": True}.get(predicate[0])
            return compare(predicate[-2:], *self.alike((a, b), unsigned))
        match predicate:
            case "true" | "false":
                return Expression(predicate, i1)
            case "une":
                return compare("ne")
            case "ord" | "uno" if a == b:
                either = compare("eq")
            case "ord" | "uno":
                either = join(compare("lt"), _LOGICAL[arith.OrIOp], compare("ge"), i1)
            case "one" | "ueq":
                either = join(compare("lt"), _LOGICAL[arith.OrIOp], compare("gt"), i1)
            case _:
                either = compare(
                    predicate[1:] if predicate[0] == "o" else _OPPOSITES[predicate[1:]]
                )
        return either if predicate[0] == "o" else negated(either)
