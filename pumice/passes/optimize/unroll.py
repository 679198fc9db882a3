"""Unroll short loops, so that their accesses can be merged, and their local arrays be registers.

    for d in range(3): s += a[i + d]    ->    s += a[i + 0];  s += a[i + 1];  s += a[i + 2]

A longer loop is unrolled if its counter indexes a constant table, whose entries then fold, a list
or a vector, whose selections then fold, or, in a launch by size, a small local array. In a launch
by blocks, any other loop that touches only shared memory is left to the target's toolchain. No loop
that holds a barrier or another collective is copied.

Needs: constant bounds. Leaves: arithmetic on constants, for `fold`.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.base import KernelPass
from pumice.passes.channels import LOOPS
from pumice.passes.effects import ARITHMETIC, is_pure
from pumice.passes.rewriting import body_of, defining_op, find, replace, yielded

_MAX_TABLE_TRIPS = 32
_MAX_STENCIL_TRIPS = 4
_EQUAL = arith.CMPI_COMPARISON_OPERATIONS.index("eq")


@dataclass(frozen=True)
class Unroll(KernelPass):
    name = "unroll"
    takes_functions = True

    max_ops: int = 256
    """The most operations that one loop may become."""
    max_table_ops: int = 2048
    """The same for a loop over a table or a local array, counting only what each trip repeats."""
    max_stencil_ops: int = 8192
    """The same for a loop of a few trips over a list or a vector, as each axis of a stencil is."""

    def run(self, context: Context, function: FuncOp) -> None:
        for loop in reversed(find(function, scf.ForOp)):  # inner loops first
            start, stop, step = bounds = [constant_of(bound) for bound in loop.operands[:3]]
            if None in bounds or find(loop, (*LOOPS, kernel.Collective, kernel.SharedOp)):
                continue
            spaces = {op.array_type.space for op in find(loop, Access)}
            count, size = -((start - stop) // step), len(find(loop, Operation))
            selects = count <= _MAX_TABLE_TRIPS and _selects_items(loop)
            is_left = function.over is None and spaces.isdisjoint((Space.GLOBAL, Space.LOCAL))
            if is_left and not selects:
                continue
            is_stencil = selects and count <= _MAX_STENCIL_TRIPS
            limit = self.max_stencil_ops if is_stencil else self.max_table_ops
            if count * size <= self.max_ops or (
                count <= _MAX_TABLE_TRIPS
                and count * (size - len(_invariants(loop))) <= limit
                and (selects or _walks_a_table(function, loop))
            ):
                unroll(loop, range(start, stop, step))


def _selects_items(loop: scf.ForOp) -> bool:
    """Return whether `weights[k]` or its like selects by a value that unrolling makes constant."""
    reached: list[SSAValue] = [loop.body.block.args[0]]
    for value in reached:
        compared = set[object]()
        for op in (use.operation for use in value.uses):
            if type(op) not in ARITHMETIC:
                continue
            if not all(x in reached or _is_constant(x) for x in op.operands):
                continue
            if not isinstance(op, arith.CmpiOp):
                reached += (x for x in op.results if x not in reached)
            elif any(isinstance(use.operation, arith.SelectOp) for use in op.result.uses):
                compared.add(constant_of(op.rhs) if op.predicate.value.data == _EQUAL else None)
        if 1 in compared:  # as every index into two or more items is
            return True
    return False


def _walks_a_table(function: FuncOp, loop: scf.ForOp) -> bool:
    """Return whether unrolling gives constant indices to a table or to a small local array."""
    varying: set[SSAValue] = {loop.body.block.args[0]}

    def is_known(value: SSAValue) -> bool:
        return value in varying or _is_constant(value)

    for op in find(loop, Operation):
        if varying.isdisjoint(op.operands):
            continue
        if is_pure(op) and all(map(is_known, op.operands)):
            varying.update(op.results)
        elif isinstance(op, Access) and all(map(is_known, op.indices)):
            type = op.array_type
            is_small_local = type.space == Space.LOCAL and (type.size or 0) <= _MAX_TABLE_TRIPS
            is_table = type.space == Space.CONSTANT or (function.over and is_small_local)
            if is_table and not varying.isdisjoint(op.indices):
                return True
    return False


def _is_constant(value: SSAValue, depth: int = 4) -> bool:
    """Return whether `fold` will probably make a constant of a value."""
    op = defining_op(value, Operation)
    if op is None or type(op) not in ARITHMETIC or not depth:
        return False
    return all(_is_constant(operand, depth - 1) for operand in op.operands)


def _invariants(loop: scf.ForOp) -> set[Operation]:
    """Return the pure operations at the top of a loop's body that every trip computes alike."""
    varying: set[SSAValue] = set(loop.body.block.args)
    found: set[Operation] = set()
    for op in body_of(loop.body.block):
        if is_pure(op) and varying.isdisjoint(op.operands):
            found.add(op)
        else:
            varying.update(op.results)
    return found


def unroll(loop: scf.ForOp, trips: range) -> None:
    """Replace a loop with a copy of its body for each value of its counter."""
    w, block = Writer.before(loop), loop.body.block
    counter, *arguments = block.args
    carried, body, invariants = list(loop.operands[3:]), body_of(block), _invariants(loop)
    copies: dict[SSAValue, SSAValue] = {}
    for trip in trips:
        copies.update(zip(arguments, carried, strict=True))
        copies[counter] = w.constant(trip, counter.type)
        for op in body:
            if trip == trips.start or op not in invariants:
                w.copy(op, copies)
        carried = [copies.get(value, value) for value in yielded(block)]
    replace(loop, *carried)
