"""Classifies the side effects of operations: purity, faults, and the memory that they write."""

from collections.abc import Hashable
from functools import cache

from xdsl.dialects import arith, math
from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsTerminator, NoMemoryEffect

from pumice.dialects import kernel, low
from pumice.dialects.access import Access
from pumice.dialects.collectives import ClusterArrayOp
from pumice.dialects.types import Space, array_type
from pumice.dialects.writer import may_wrap
from pumice.passes.channels import CONTROL_FLOW

EVERYTHING = "everything"

ARITHMETIC = frozenset((*arith.Arith.operations, *math.Math.operations))

# xDSL counts some of these as safe to run anywhere, but a divisor of 0 traps on a CPU.
_PARTIAL = (
    *(arith.DivSIOp, arith.DivUIOp, arith.RemSIOp, arith.RemUIOp),
    *(arith.FloorDivSIOp, arith.CeilDivSIOp, arith.CeilDivUIOp),
    *(arith.FPToSIOp, arith.FPToUIOp),
    low.PureCallOp,  # whose function may hold one of those, or read a table
)


@cache
def _is_pure(kind: type[Operation]) -> bool:
    return kind in ARITHMETIC or (kind.has_trait(NoMemoryEffect) and not _is_terminator(kind))


@cache
def _is_terminator(kind: type[Operation]) -> bool:
    return kind.has_trait(IsTerminator)


def is_terminator(op: Operation) -> bool:
    return _is_terminator(type(op))


def is_pure(op: Operation) -> bool:
    """Return whether an operation's results depend only on its operands, with no side effect."""
    return _is_pure(type(op)) and not op.regions


def can_speculate(op: Operation) -> bool:
    """Return whether an operation may safely run where the program would not have run it."""
    return is_pure(op) and type(op) not in _PARTIAL and may_wrap(op)


def is_removable(op: Operation) -> bool:
    """Return whether an operation with no regions can be erased if its results are not used."""
    if is_pure(op):
        return True
    if isinstance(op, Access):
        return not (op.writes or op.may_fault or op.atomic_kind)
    return isinstance(op, kernel.Allocation)


def can_fault(op: Operation) -> bool:
    return isinstance(op, kernel.AssertOp) or (isinstance(op, Access) and op.may_fault)


def alias_class(array: SSAValue) -> Hashable:
    """Return an array's alias class. Arrays of different classes never overlap.

    Any two arguments may overlap, as may two views of the launch's shared memory.
    """
    if isinstance(array.owner, ClusterArrayOp):
        return alias_class(array.owner.array)
    space = array_type(array).space
    if space == Space.GLOBAL or isinstance(array.owner, kernel.DynamicSharedOp | low.PooledOp):
        return space
    return array


def written(op: Operation) -> set[Hashable]:
    """Return the alias classes that an operation, or one inside it, may write.

    `EVERYTHING` stands for a barrier or an atomic, which shows other threads' writes, and for an
    operation that we do not know.
    """
    if is_pure(op):
        return set()
    if isinstance(op, Access):
        if op.atomic_kind:
            return {EVERYTHING}
        return {alias_class(op.array)} if op.writes else set()
    if isinstance(op, CONTROL_FLOW):
        inner = (x for region in op.regions for block in region.blocks for x in block.ops)
        return set().union(*map(written, inner))
    harmless = is_removable(op) or isinstance(op, kernel.Reporting) or is_terminator(op)
    return set() if harmless else {EVERYTHING}
