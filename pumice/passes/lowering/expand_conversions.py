"""Convert between float32 and a narrow float with integer operations, where the target cannot.

    extf(x : bf16)    ->    bitcast(extui(bitcast(x)) << 16)

Rounding is to nearest even. What overflows becomes infinite, or NaN in a type with no infinity.

Needs: promoted narrow floats. Leaves: conversions only of the `native` types.
"""

from dataclasses import dataclass
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import bf16, f8E4M3FN, f8E5M2, f16, f32, i16, i32
from xdsl.ir import Attribute, SSAValue

from pumice.dialects.function import FuncOp
from pumice.dialects.types import INTEGERS, bit_width
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import defining_op, find, replace

_MANTISSA, _BIAS, _INFINITY = 23, 127, 0x7F800000


class Format(NamedTuple):
    """The encoding of a narrow float type."""

    mantissa: int
    bias: int
    overflow: int
    """The least bit pattern, without the sign, that is not a finite number."""
    nan: int

    @property
    def shift(self) -> int:
        return _MANTISSA - self.mantissa

    @property
    def rebias(self) -> int:
        return (_BIAS - self.bias) << _MANTISSA

    @property
    def least_subnormal(self) -> float:
        return 2.0 ** (1 - self.bias - self.mantissa)


_FORMATS: dict[Attribute, Format] = {
    f16: Format(10, 15, 0x7C00, 0x7E00),
    bf16: Format(7, 127, 0x7F80, 0x7FC0),
    f8E4M3FN: Format(3, 7, 0x7F, 0x7F),
    f8E5M2: Format(2, 15, 0x7C, 0x7E),
}


@dataclass(frozen=True)
class ExpandConversions(KernelPass):
    name = "expand-conversions"
    takes_functions = True

    native: tuple[str, ...] = ()
    flushes: bool = False
    """Whether the target may flush denormals to 0."""

    def run(self, context: Context, function: FuncOp) -> None:
        for op in find(function, (arith.ExtFOp, arith.TruncFOp)):
            w, value, result = Writer.before(op), op.operands[0], op.result.type
            narrow = value.type if isinstance(op, arith.ExtFOp) else result
            if narrow in _FORMATS and str(narrow) not in self.native:
                if result == bf16:
                    replace(op, _encode_bfloat16(w, value, self.flushes))
                else:
                    replace(op, _decode(w, value) if result == f32 else _encode(w, value, narrow))


def _decode(w: Writer, value: SSAValue) -> SSAValue:
    format, width = _FORMATS[value.type], bit_width(value.type)
    code = w.resize(w.convert(arith.BitcastOp, value, INTEGERS[width]), i32, signed=False)
    at_top = w.apply(arith.ShLIOp, code, 32 - width)
    if not format.rebias:
        return w.convert(arith.BitcastOp, at_top, f32)
    size = w.and_(code, (1 << width - 1) - 1)
    aligned = w.apply(arith.ShLIOp, size, format.shift)
    subnormal = w.apply(arith.MulfOp, w.convert(arith.SIToFPOp, size, f32), format.least_subnormal)
    bits = w.select(
        w.compare("slt", size, 1 << format.mantissa),
        w.convert(arith.BitcastOp, subnormal, i32),
        w.add(aligned, format.rebias),
    )
    bits = w.select(w.compare("sge", size, format.overflow), w.or_(aligned, _INFINITY), bits)
    return w.convert(arith.BitcastOp, w.or_(bits, w.and_(at_top, 1 << 31)), f32)


def _encode(w: Writer, value: SSAValue, type: Attribute) -> SSAValue:
    format, width = _FORMATS[type], bit_width(type)
    bits = w.convert(arith.BitcastOp, value, i32)
    size = w.and_(bits, (1 << 31) - 1)
    is_odd = w.and_(w.apply(arith.ShRUIOp, size, format.shift), 1)
    rounded = w.add(w.add(size, (1 << format.shift - 1) - 1 - format.rebias), is_odd)
    code = w.apply(arith.MinUIOp, w.apply(arith.ShRUIOp, rounded, format.shift), format.overflow)
    # Beside this number, float32's last place is the least step, so adding rounds to it.
    anchor = w.constant(format.least_subnormal * 2**_MANTISSA, f32)
    beside = w.apply(arith.AddfOp, w.convert(arith.BitcastOp, size, f32), anchor)
    subnormal = w.and_(w.convert(arith.BitcastOp, beside, i32), (1 << _MANTISSA) - 1)
    code = w.select(w.compare("slt", size, format.rebias + (1 << _MANTISSA)), subnormal, code)
    code = w.select(w.compare("sgt", size, _INFINITY), format.nan, code)
    sign = w.and_(w.apply(arith.ShRUIOp, bits, 32 - width), 1 << width - 1)
    return w.convert(arith.BitcastOp, w.resize(w.or_(code, sign), INTEGERS[width]), type)


def _encode_bfloat16(w: Writer, value: SSAValue, flushes: bool) -> SSAValue:
    """Round a float32 to bfloat16, which is its top half.

    The two have the same exponent, so a carry gives the right infinity, and denormals need no care.
    """
    bits = w.convert(arith.BitcastOp, value, i32)
    is_odd = w.compare("ne", w.and_(bits, 1 << 16), 0)
    rounded = w.add(bits, w.select(is_odd, w.constant(0x8000, i32), 0x7FFF))
    if flushes and defining_op(value, (arith.AddfOp, arith.SubfOp, arith.MulfOp)):
        # A GPU is quicker with floats, and any denormal could have been flushed already. The trace
        # changes no number, but passes NaN on.
        top = w.convert(arith.BitcastOp, w.and_(rounded, -1 << 16), f32)
        traced = w.apply(arith.AddfOp, w.apply(arith.MulfOp, value, 2.0**-60), top)
        rounded = w.convert(arith.BitcastOp, traced, i32)
    else:
        nan = w.or_(w.and_(bits, 1 << 31), _FORMATS[bf16].nan << 16)
        rounded = w.select(w.compare("uno", value, value), nan, rounded)
    return w.convert(arith.BitcastOp, w.resize(w.apply(arith.ShRUIOp, rounded, 16), i16), bf16)
