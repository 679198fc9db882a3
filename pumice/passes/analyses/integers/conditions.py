"""Finds the integer comparisons that follow from a condition, or from entering a block."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i1
from xdsl.ir import Block, SSAValue

from pumice.dialects.writer import constant_of, predicate_of

_MAX_CLAUSES = 64

NEGATED = {"eq": "ne", "slt": "sge", "sle": "sgt", "ult": "uge", "ule": "ugt"}
NEGATED |= {negation: predicate for predicate, negation in NEGATED.items()}
_MIRRORED = {"sgt": "slt", "sge": "sle", "ugt": "ult", "uge": "ule"}


class Comparison(NamedTuple):
    """An integer comparison, normalized to one of `eq`, `ne`, `slt`, `sle`, `ult` and `ule`."""

    predicate: str
    left: SSAValue
    right: SSAValue

    @staticmethod
    def of(op: arith.CmpiOp, truth: bool = True) -> "Comparison":
        predicate = predicate_of(op) if truth else NEGATED[predicate_of(op)]
        left, right = op.operands
        if predicate in _MIRRORED:
            return Comparison(_MIRRORED[predicate], right, left)
        return Comparison(predicate, left, right)

    @property
    def gap(self) -> int:
        """The least value of `right - left` in an inequality: 1 if it is strict, and else 0."""
        return int(self.predicate.endswith("t"))


def choice_of(value: SSAValue) -> tuple[SSAValue, SSAValue, SSAValue] | None:
    """Return `(condition, then, otherwise)` if `value` comes from a `select` or an `if`."""
    op = value.owner
    if isinstance(op, arith.SelectOp):
        return op.operands[0], op.operands[1], op.operands[2]
    if isinstance(op, scf.IfOp):
        index = op.results.index(value)
        then, otherwise = (region.block.last_op for region in op.regions)
        assert then and otherwise
        return op.operands[0], then.operands[index], otherwise.operands[index]
    return None


def implied(condition: SSAValue, truth: bool) -> Iterator[Comparison]:
    """Yield comparisons that all hold when `condition` has the value `truth`."""
    clauses = [(condition, truth)]
    for count, (value, holds) in enumerate(clauses):
        op = value.owner
        if count > _MAX_CLAUSES:
            return
        if isinstance(op, arith.CmpiOp) and op.operands[0].type != i1:
            yield Comparison.of(op, holds)
        elif isinstance(op, arith.AndIOp if holds else arith.OrIOp):
            clauses += ((operand, holds) for operand in op.operands)
        elif isinstance(op, arith.XOrIOp) and constant_of(op.operands[1]) == 1:
            clauses.append((op.operands[0], not holds))
        elif choice := choice_of(value):
            test, then, otherwise = choice
            if constant_of(otherwise) == (not holds):
                clauses += [(test, True), (then, holds)]
            elif constant_of(then) == (not holds):
                clauses += [(test, False), (otherwise, holds)]


def on_entry(block: Block) -> Iterator[Comparison]:
    """Yield the comparisons that hold in a block because of the branch or loop that owns it."""
    op = block.parent_op()
    if isinstance(op, scf.IfOp):
        yield from implied(op.operands[0], block.parent is op.regions[0])
    elif isinstance(op, scf.WhileOp) and block.parent is op.regions[1]:
        test = op.before_region.block.last_op
        assert test is not None
        yield from implied(test.operands[0], True)
    elif isinstance(op, scf.ForOp):
        yield Comparison("sle", op.operands[0], block.args[0])
        yield Comparison("slt", block.args[0], op.operands[1])
