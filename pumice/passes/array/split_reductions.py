"""Cut rows that are too long for one block, or one work item, into pieces.

    sum(x) along [j]    ->    p = sum(x) along [j] into k by 16384;  sum(p) along [k]

The last round is short, so what follows a reduction can still join it.

Needs: nothing. Leaves: reductions that one kernel can do.
"""

from dataclasses import dataclass, replace
from itertools import count

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pumice.dialects import array
from pumice.dialects.array_types import Along, AlongAttr, elements, of
from pumice.dialects.writer import Writer
from pumice.passes.remarks import remark
from pumice.passes.rewriting import find, ops_of
from pumice.plan import schedules


@dataclass(frozen=True)
class SplitReductions(ModulePass):
    name = "split-reductions"

    lanes: bool = False
    """Whether the target is a CPU, where a warp is one vector."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in array.functions(op):
            reductions = [x for x in ops_of(function.body.block) if isinstance(x, array.ReduceOp)]
            taken = {axis for x in function.body.block.args for axis in elements(x).axes}
            taken |= {axis for x in find(function, array.ReduceOp) for axis in _named_by(x)}
            fresh = (name for n in count() if (name := f"piece{n or ''}") not in taken)
            names: dict[Along, str] = {}  # so that reductions along the same rows stay together
            for reduction in reductions:
                while not (along := reduction.along.data).into and (
                    piece := schedules.piece_of(along.rows, self.lanes)
                ):
                    names[along] = names.get(along) or next(fresh)
                    _split(reduction, replace(along, into=names[along], piece=piece))
                    remark(ctx, reduction, f"these rows are long, so they are cut into {piece}s")


def _named_by(op: array.ReduceOp) -> tuple[str, ...]:
    return *op.along.data.axes, *elements(op.result).axes


def _split(op: array.ReduceOp, first: Along) -> None:
    """Insert a `first` round that reduces pieces of rows. `op` becomes the second round."""
    assert first.into
    rows, (dtype, kept) = first.rows, elements(op.result)
    # Neighbouring work items, or blocks, write neighbouring totals.
    axes = (first.into, *kept) if rows.by_thread else (*kept, first.into)
    pieces = Writer.before(op).insert(
        array.ReduceOp,
        op.operands[:],
        [of(dtype, axes)],
        [op.body.clone().detach_block(0)],
        along=AlongAttr(first),
    )
    most = schedules.rounded_up(-(-rows.most // first.piece))
    op.operands = [pieces.result]
    op.along = AlongAttr(Along((first.into,), replace(rows, most=most, width=min(rows.width, 1))))
