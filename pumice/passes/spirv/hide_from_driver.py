"""Shift an integer by a 0 that the driver cannot see, where its optimiser is known to go wrong.

    int(-x)  (int8)    ->    int(-x >> zero)

NVIDIA's 580 driver:

- does not wrap the negation of the least int8 or int16, however that was written;
- counts the bits of a narrow integer with its sign extended;
- takes 2**31 for -2**31 where that multiplies a widened int32;
- fails to compile some three-way comparisons of 64 bits.

Needs: the last `fold`. Leaves: a `low.launch_value` of 0, if it is needed.
"""

from collections.abc import Iterator

from xdsl.context import Context
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import StringAttr, i8, i16, i32, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import low
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer, constant_of, predicate_of
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import find, replace

_WRAPPING = (arith.AddiOp, arith.SubiOp, arith.MuliOp)
_IGNORES_WRAPPING = (*_WRAPPING, low.WriteOp)
"""The operations whose outcome is the same whether or not a narrow operand has wrapped."""

Operands = Iterator[tuple[Operation, int]]


class HideFromDriver(KernelPass):
    name = "hide-from-driver"
    takes_functions = True

    def run(self, context: Context, function: FuncOp) -> None:
        rules = _wrapped, _counted, _scaled, _compared_again
        for op, index in [x for rule in rules for x in rule(function)]:
            w, value = Writer.before(op), op.operands[index]
            zero = w.insert(low.LaunchValueOp, (), [i32], text=StringAttr("0")).result
            op.operands[index] = w.apply(arith.ShRUIOp, value, w.resize(zero, value.type))


def _wrapped(function: FuncOp) -> Operands:
    for op in find(function, _WRAPPING):
        if op.result.type in (i8, i16):
            uses = ((x.operation, x.index) for x in op.result.uses)
            yield from (x for x in uses if not isinstance(x[0], (*_IGNORES_WRAPPING, math.CtPopOp)))


def _counted(function: FuncOp) -> Operands:
    for op in find(function, math.CtPopOp):
        if op.result.type in (i8, i16):
            w = Writer.before(op)
            count = w.insert(math.CtPopOp, [w.resize(op.operand, i32, signed=False)], [i32])
            replace(op, w.resize(count.result, op.result.type))
            yield count, 0


def _scaled(function: FuncOp) -> Operands:
    for op in find(function, (arith.ShLIOp, arith.MuliOp)):
        for index, operand in enumerate(op.operands if op.result.type == i64 else ()):
            if constant_of(operand) == (31 if isinstance(op, arith.ShLIOp) else 1 << 31):
                yield op, 1 - index


def _compared_again(function: FuncOp) -> Operands:
    """Yield an operand of each later comparison of two 64-bit values that tests something new.

    A comparison that repeats the first one of those values, or is its opposite, is left alone.
    """
    first: dict[frozenset[SSAValue], SSAValue | None] = {}
    for op in find(function, arith.CmpiOp):
        if op.lhs.type == i64:
            lesser = {"lt": op.lhs, "ge": op.lhs, "gt": op.rhs, "le": op.rhs}.get(
                predicate_of(op)[1:]
            )
            if first.setdefault(frozenset(op.operands), lesser) is not lesser:
                yield op, int(constant_of(op.lhs) is not None)
