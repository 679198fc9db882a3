"""Finds the loops over a cell list, whose trips neighbouring work items often have in common.

    cell = int(x * scale)
    for k in range(starts[cell], starts[cell + 1]):
        total += mass[k]

Such a loop starts at a number that is loaded at an index made from a float. The rows of a sparse
matrix or a graph are found from integers, and no two work items share one.
"""

from xdsl.dialects import scf
from xdsl.dialects.builtin import f32, f64, i1
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, lanes, low, schedule
from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp
from pumice.dialects.types import is_integer
from pumice.dialects.writer import constant_of
from pumice.passes.analyses.dependence import Dependences
from pumice.passes.analyses.nests.nest import is_rare
from pumice.passes.effects import is_pure
from pumice.passes.rewriting import body_of, find, select, yielded

WORD_TRIPS = 32
"""So many trips can be tested ahead, with a bit of one word for each."""
LONG_ARM, _READ_COST = 16, 4
"""An arm of fewer operations costs less than computing its test's inputs a second time."""
_NEEDS_ITS_LANE = (
    kernel.ThreadIdxOp,
    kernel.Allocation,
    kernel.Collective,
    lanes.IndexOp,
    schedule.ExitOp,
    *low.WARP_OPS,
)


def cell_loops(function: FuncOp) -> list[scf.ForOp]:
    """Return the loops over a cell list that read at their counter, and run to their end."""
    ops = find(function, Operation)
    loops = [x for x in select(ops, scf.ForOp) if constant_of(x.lb) is None and not is_rare(x)]
    if not loops or not (cells := [op.results[0] for op in ops if _makes_an_index(op)]):
        return []
    dependences = Dependences(function)
    binned = dependences.on(cells)
    lookups = (op for op in select(ops, Access) if not binned.isdisjoint(op.operands))
    looked_up = dependences.on(x for op in lookups for x in op.results if is_integer(x.type))

    def reads_at_counter(loop: scf.ForOp) -> bool:
        moving = dependences.on(loop.body.block.args[:1])
        return any(op.reads and not moving.isdisjoint(op.operands) for op in find(loop, Access))

    return [
        loop
        for loop in loops
        if loop.lb in looked_up and constant_of(loop.step) == 1
        if not find(loop, _NEEDS_ITS_LANE) and reads_at_counter(loop)
    ]


def long_branch(loop: scf.ForOp, min_cost: int = LONG_ARM) -> scf.IfOp | None:
    """Return the branch that ends a loop's body, if its test could be made ahead of time.

    A trip that skips the branch must change nothing. The test may need memory, but no earlier trip.
    """
    body = loop.body.block
    *before, branch = body_of(body)
    if not isinstance(branch, scf.IfOp) or list(yielded(body)) != list(branch.results):
        return None
    carried, otherwise = list[SSAValue](body.args[1:]), branch.false_region.first_block
    if otherwise and (body_of(otherwise) or list(yielded(otherwise)) != carried):
        return None
    tested = {branch.cond, *(x for op in before for x in op.operands)}
    only_reads = all(is_pure(op) or type(op) is low.ReadOp for op in before)
    return (
        branch if only_reads and tested.isdisjoint(carried) and _cost(branch) >= min_cost else None
    )


def _cost(branch: scf.IfOp) -> int:
    ops = find(branch, Operation)
    return len(ops) + _READ_COST * len(select(ops, low.ReadOp))


def _makes_an_index(op: Operation) -> bool:
    if len(op.operands) != 1 or len(op.results) != 1:
        return False
    (given,), (made,) = op.operand_types, op.result_types
    return given in (f32, f64) and is_integer(made) and made != i1
