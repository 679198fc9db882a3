"""Fold constants, and drop the operations that change nothing.

    x * 1 + 2 * 3                 ->    x + 6
    y = a + 1 if c else b         ->    y = select(c, a + 1, b)

Only identities that hold for every value are used: integers wrap, and `x + 0.0` is not `x`.

Needs: nothing. Leaves: unused operations, for `remove-dead-code`.
"""

from collections.abc import Callable

import numpy as np
from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i1
from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer, constant_of, predicate_of
from pumice.passes.analyses.integers.conditions import NEGATED
from pumice.passes.base import KernelPass
from pumice.passes.channels import channels_of
from pumice.passes.effects import can_speculate
from pumice.passes.evaluation import evaluate
from pumice.passes.rewriting import (
    blocks_of,
    body_of,
    defining_op,
    erase,
    ops_of,
    replace,
    substitute,
    yielded,
)

_MAX_SPECULATED = 8
_CHEAP = frozenset(arith.Arith.operations) - {arith.DivfOp}

_COMMUTATIVE = (arith.AddiOp, arith.MuliOp, arith.AndIOp, arith.OrIOp, arith.XOrIOp)
# x op this == x, and x op this == this. -1 is "all ones", at any width.
_NEUTRAL = {
    **dict.fromkeys((arith.AddiOp, arith.SubiOp, arith.OrIOp, arith.XOrIOp), 0),
    **dict.fromkeys((arith.ShLIOp, arith.ShRSIOp, arith.ShRUIOp), 0),
    **dict.fromkeys((arith.MuliOp, arith.DivUIOp, arith.DivSIOp), 1),
    arith.AndIOp: -1,
}
_ABSORBING = {arith.MuliOp: 0, arith.AndIOp: 0, arith.OrIOp: -1}


class Fold(KernelPass):
    name = "fold"
    takes_functions = True

    def run(self, context: Context, function: FuncOp) -> None:
        _fold_block(function.body.block)


def _fold_block(block: Block) -> None:
    for op in ops_of(block):
        if op.regions:
            for inner in blocks_of(op):
                _fold_block(inner)
            if isinstance(op, scf.IfOp):
                _fold_branch(op)
            elif isinstance(op, scf.ForOp):
                _fold_loop(op)
        elif type(op) is kernel.AssertOp:
            if constant_of(op.operands[0]):
                erase(op)
        elif type(op) is not arith.ConstantOp and len(op.results) == 1 and (value := _fold(op)):
            replace(op, value)


def _fold(op: Operation) -> SSAValue | None:
    constants = [constant_of(operand) for operand in op.operands]
    if constants and None not in constants and (number := evaluate(op, constants)) is not None:
        return Writer.before(op).constant(number, op.results[0].type)
    if type(op) in _COMMUTATIVE and constants[0] is not None:
        op.operands = op.operands[::-1]
        constants.reverse()
    if len(constants) == 2 and constants[1] is not None:
        right = -constants[1] if op.operands[1].type == i1 else constants[1]
        if _NEUTRAL.get(type(op)) == right:
            return op.operands[0]
        if _ABSORBING.get(type(op)) == right:
            return op.operands[1]
    rule = _RULES.get(type(op))
    return rule(Writer.before(op), op) if rule else None


def _simplify_select(
    w: Writer, test: SSAValue, then: SSAValue, otherwise: SSAValue
) -> SSAValue | None:
    """Return a simpler form of `select(test, then, otherwise)`, or `None` if there is none."""
    if (known := constant_of(test)) is not None or then is otherwise:
        return then if known else otherwise
    if then.type != i1:
        return None
    match constant_of(then), constant_of(otherwise):
        case 1, 0:
            return test
        case 0, 1:
            return w.not_(test)
        case None, 0:
            return w.and_(test, then)
        case 1, None:
            return w.or_(test, otherwise)
        case a, b:
            return then if a is not None and a == b else None


def _negation(w: Writer, op: Operation) -> SSAValue | None:
    if op.results[0].type != i1 or constant_of(op.operands[1]) != 1:
        return None
    if comparison := defining_op(op.operands[0], arith.CmpiOp):
        return w.compare(NEGATED[predicate_of(comparison)], *comparison.operands)
    inner = defining_op(op.operands[0], arith.XOrIOp)
    return inner.operands[0] if inner and constant_of(inner.operands[1]) == 1 else None


def _truncation(w: Writer, op: Operation) -> SSAValue | None:
    inner = defining_op(op.operands[0], (arith.ExtSIOp, arith.ExtUIOp))
    return inner and w.resize(
        inner.operands[0], op.results[0].type, isinstance(inner, arith.ExtSIOp)
    )


def _rounding(w: Writer, op: Operation) -> SSAValue | None:
    """Fold a `truncf` of a widened float, or of a choice between constants.

    Widening a float and rounding it back is exact. The other way round is not.
    """
    if choice := defining_op(op.operands[0], arith.SelectOp):
        # Such as `0.5 if c else 1.0`, stored as float32, which then needs no float64.
        test, *arms = choice.operands
        if None not in (numbers := list(map(constant_of, arms))):
            return w.select(
                test, *(w.constant(evaluate(op, [x]), op.results[0].type) for x in numbers)
            )
    inner = defining_op(op.operands[0], arith.ExtFOp)
    return inner.operands[0] if inner and inner.operands[0].type == op.results[0].type else None


def _table_entry(w: Writer, op: Operation) -> SSAValue | None:
    table = defining_op(op.operands[0], kernel.ConstantOp)
    index = tuple(map(constant_of, op.operands[1:]))
    if table is None or None in index or "field" in op.properties:
        return None
    shape = [n or 0 for n in table.array_type.shape]
    if not all(i in range(n) for i, n in zip(index, shape, strict=True)):
        return None
    entry = np.frombuffer(table.contents, table.array_type.dtype).reshape(shape)[index].item()
    return w.constant(entry, op.results[0].type) if entry == entry else None  # keep a NaN's bits


_RULES: dict[type[Operation], Callable[[Writer, Operation], SSAValue | None]] = {
    arith.SelectOp: lambda w, op: _simplify_select(w, *op.operands),
    arith.XOrIOp: _negation,
    arith.TruncIOp: _truncation,
    arith.TruncFOp: _rounding,
    kernel.LoadOp: _table_entry,
}


def _fold_branch(op: scf.IfOp) -> None:
    w, test, arms = Writer.before(op), op.operands[0], list(blocks_of(op))
    if (known := constant_of(test)) is not None:
        taken = arms[:1] if known else arms[1:]
        for inner in body_of(taken[0]) if taken else ():
            w.place(inner)
        replace(op, *(yielded(taken[0]) if taken else ()))
        return
    work = [inner for arm in arms for inner in body_of(arm)]
    costly = [inner for inner in work if inner.operands]
    if len(costly) <= _MAX_SPECULATED and all(map(_is_cheap, work)):
        for inner in work:
            w.place(inner)
        pairs = zip(yielded(arms[0]), yielded(arms[-1]), strict=True)
        replace(op, *(_simplify_select(w, test, a, b) or w.select(test, a, b) for a, b in pairs))
    else:
        _forward_unchanged(op)


def _is_cheap(op: Operation) -> bool:
    return can_speculate(op) and (type(op) in _CHEAP or not op.operands)


def _fold_loop(op: scf.ForOp) -> None:
    start, stop = map(constant_of, op.operands[:2])
    if start is not None and stop is not None and start >= stop:
        replace(op, *op.operands[3:])
    else:
        _forward_unchanged(op)


def _forward_unchanged(op: Operation) -> None:
    """Replace each variable of a branch or loop that only ever gets one value with that value."""
    for channel in channels_of(op):
        sources = set(channel.sources) - set(channel.values)
        if len(sources) == 1:
            source = sources.pop()
            for value in channel.values:
                substitute(value, source)
