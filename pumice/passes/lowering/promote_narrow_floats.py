"""Compute on floats of under 32 bits in float32, and round after each operation, as NumPy does.

    a + b  (float16)    ->    truncf(extf(a) + extf(b))

A wider source is first rounded to odd, which keeps the second rounding from making an error.

Needs: nothing. Leaves: narrow floats only stored, moved, and converted to and from float32.
"""

from xdsl.context import Context
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import bf16, f32, f64, i32
from xdsl.ir import Operation, SSAValue

from pumice.dialects import lanes, low, schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.types import bit_width, is_narrow_float
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.effects import is_pure
from pumice.passes.rewriting import blocks_of, find, replace

_MOVES = (arith.SelectOp, arith.BitcastOp, low.PureCallOp, schedule.TermOp, *lanes.VECTOR_OPS)


class PromoteNarrowFloats(KernelPass):
    name = "promote-narrow-floats"
    takes_functions = True

    def run(self, context: Context, function: FuncOp) -> None:
        for op in _touching_narrow_floats(function):
            if not op.operands or not is_pure(op) or isinstance(op, _MOVES):
                continue
            types = (*op.operand_types, *op.result_types)
            if not (isinstance(op, arith.ExtFOp | arith.TruncFOp) and f32 in types):
                replace(op, _promote(Writer.before(op), op))


def _touching_narrow_floats(function: FuncOp) -> list[Operation]:
    ops = find(function, Operation)
    blocks = (block for op in (function, *ops) if op.regions for block in blocks_of(op))
    values = [*(x for block in blocks for x in block.args), *(x for op in ops for x in op.results)]
    narrow = [x for x in values if is_narrow_float(x.type)]
    touching = {x.owner for x in narrow} | {use.operation for x in narrow for use in x.uses}
    return [op for op in ops if op in touching] if touching else []


def _promote(w: Writer, op: Operation) -> SSAValue:
    result = op.results[0].type
    operands = [
        w.convert(arith.ExtFOp, x, f32) if is_narrow_float(x.type) else x for x in op.operands
    ]
    if not is_narrow_float(result):
        return w.insert(type(op), operands, [result], (), **op.properties).results[0]
    if isinstance(op, arith.ExtFOp | arith.TruncFOp):
        single = _float32_to_odd(w, operands[0]) if operands[0].type == f64 else operands[0]
    else:
        if isinstance(op, arith.SIToFPOp | arith.UIToFPOp) and result == bf16:
            operands = [_integer_to_odd(w, operands[0], isinstance(op, arith.SIToFPOp))]
        single = w.insert(type(op), operands, [f32], (), **op.properties).results[0]
    return w.convert(arith.TruncFOp, single, result)


def _float32_to_odd(w: Writer, exact: SSAValue) -> SSAValue:
    """Truncate to float32, and set the last bit if anything was lost."""
    nearest = w.convert(arith.TruncFOp, exact, f32)
    back = w.convert(arith.ExtFOp, nearest, f64)
    overshot = w.compare("ogt", w.apply(math.AbsFOp, back), w.apply(math.AbsFOp, exact))
    bits = w.subtract(w.convert(arith.BitcastOp, nearest, i32), w.resize(overshot, i32, False))
    sticky = w.resize(w.compare("one", back, exact), i32, False)
    return w.convert(arith.BitcastOp, w.or_(bits, sticky), f32)


def _integer_to_odd(w: Writer, value: SSAValue, signed: bool) -> SSAValue:
    """Fold the low bits of a large integer into one, until float32 holds it exactly."""
    size = w.apply(arith.MaxSIOp, value, w.subtract(0, value)) if signed else value
    for bits in range(24, bit_width(value.type), 14):
        low = (1 << bits - 10) - 1
        odd = w.and_(w.or_(value, w.add(w.and_(value, low), low)), ~low)
        value = w.select(w.compare("uge", size, 1 << bits), odd, value)
    return value
