"""Turn a launch with short rows into one of a single axis, where its results lie densely.

    c[i, j] = a[i, j] * b[j]    ->    n = global_id();  c.flat[n] = a.flat[n] * b[n % size(1)]

A thread can then take several items with one wide access, wherever the rows begin and end.

Needs: a kernel that `weigh-launch` has marked, and removed checks. Leaves: `flat[n]` as an access
whose last index is `n` and whose others are 0, for a launch that has the strides to suit.
"""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import i64
from xdsl.ir import Operation

from pumice.dialects import kernel, schedule
from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space
from pumice.dialects.writer import Writer
from pumice.language.signature import WARP_SIZE
from pumice.passes.analyses.nests.estimates import item_count
from pumice.passes.analyses.nests.nest import wants_schedule
from pumice.passes.base import KernelPass, assume, prefer
from pumice.passes.channels import LOOPS
from pumice.passes.remarks import remark
from pumice.passes.rewriting import defining_op, find, replace
from pumice.plan.formulas import Formula, binary, chain, leaf

_LONG_ROW, _MAX_ITEMS = 128, 1 << 30


class FlattenLaunch(KernelPass):
    name = "flatten-launch"

    def run(self, context: Context, function: FuncOp) -> None:
        if not wants_schedule(function) or find(function, LOOPS):
            return
        sizes = function.domain
        accesses = [x for x in find(function, Access) if x.array_type.space == Space.GLOBAL]
        axes = {op: _axes_of(op) for op in accesses}
        if any(own is None for own in axes.values()) or not _has_short_rows(context, function):
            return
        whole = [op for op in accesses if axes[op] == [*range(len(sizes))]]
        dense = [op for op in whole if assume(context, function, _is_dense(function, op, sizes))]
        # The other loads must be broadcast. One that lies along another axis is better staged.
        if any(op.writes or len(op.indices) >= len(sizes) for op in accesses if op not in dense):
            return
        if not assume(context, function, item_count(function).at_most(_MAX_ITEMS)):
            return
        remark(context, function, "the launch is flattened, since its rows are short")
        ids, w = (
            find(function, kernel.GlobalIdOp),
            Writer.at_start(function.body.block, function.location),
        )
        function.domain = [item_count(function)]
        del function.attributes[schedule.WANTED]
        flat = w.index(kernel.GlobalIdOp, 0)
        for op in dense:
            op.operands = [op.array, *[w.constant(0, i64)] * (len(sizes) - 1), flat, *op.values]
        places = [w.and_(flat, _MAX_ITEMS - 1)]  # which shows that 32 bits will divide it
        for size in map(w.launch_value, sizes[:0:-1]):
            places[:1] = (w.apply(x, places[0], size) for x in (kernel.FloorDivOp, kernel.ModOp))
        for op in ids:
            replace(op, w.resize(places[op.axis.data], op.result.type))


def _axes_of(op: Operation) -> list[int] | None:
    """Return the launch's axes whose ids are a plain access's indices, if they all are ids."""
    if not isinstance(op, kernel.LoadOp | kernel.StoreOp) or op.may_fault:
        return None
    ids = [found for x in op.indices if (found := defining_op(x, kernel.GlobalIdOp))]
    is_plain = len(ids) == len(op.indices) == len(op.array_type.shape)
    return [x.axis.data for x in ids] if is_plain else None


def _has_short_rows(context: Context, function: FuncOp) -> bool:
    """Rows of whole warps are as well served by tiles."""
    row = function.domain[-1]
    is_ragged = binary("%", row, WARP_SIZE).at_least(1)
    return prefer(context, function, binary("and", row.at_most(_LONG_ROW), is_ragged))


def _is_dense(function: FuncOp, op: Access, sizes: Sequence[Formula]) -> Formula:
    strides = [leaf("stride", function.name_of(op.array), axis) for axis in range(len(sizes))]
    tight = (strides[n - 1].equals(strides[n] * sizes[n]) for n in range(1, len(sizes)))
    return chain("and", [strides[-1].equals(1), *tight])
