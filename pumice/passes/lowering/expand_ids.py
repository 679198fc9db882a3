"""Check that `pm.global_ids()` gives as many ids as the launch has axes, and work them out.

    nth_id 1 of 2    ->    global_id(1)                       (in a launch by size)
    nth_id 1 of 2    ->    block_idx.y * 16 + thread_idx.y    (in blocks of 16 by 16)

By blocks, a kernel may leave out the last axes. Threads that differ only along those would repeat
each other's work, so such an axis must have the length 1, unless the kernel reads its index itself.

Needs: the form of the launch. Leaves: no `nth_id`.
"""

from xdsl.context import Context

from pumice.dialects import kernel
from pumice.dialects.collectives import NthIdOp
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.language.errors import CompileError
from pumice.language.signature import Dim3, Form
from pumice.passes.base import Compilation, KernelPass
from pumice.passes.finding import finding
from pumice.passes.rewriting import erase, find, replace
from pumice.plan.formulas import leaf


class ExpandIds(KernelPass):
    name = "expand-ids"

    def run(self, context: Context, function: FuncOp) -> None:
        if function.form == Form() or not (ops := find(function, NthIdOp)):
            return
        rank, block = function.form.rank, function.block_shape
        for op in {op.rank: op for op in ops if op.result.uses}.values():
            if block:
                _check_by_blocks(context, function, block, op)
            elif rank not in (None, op.rank.data):
                raise _refusal(op, f"the launch is {rank}-D", "give `over` one size for each id")
        for op in ops:
            w, axis = Writer.before(op), op.axis.data
            if not op.result.uses:
                erase(op)
            elif block is None:
                replace(op, w.index(kernel.GlobalIdOp, axis))
            else:
                first = w.multiply(w.index(kernel.BlockIdxOp, axis), block[axis])
                replace(op, w.add(first, w.index(kernel.ThreadIdxOp, axis)))


def _refusal(op: NthIdOp, fact: str, help: str) -> CompileError:
    count = f"{op.rank.data} id{'s' * (op.rank.data > 1)}"
    message = f"this takes {count} from `pm.global_ids()`, but {fact}"
    return CompileError([finding(op, "launch-form", message, help)])


def _check_by_blocks(context: Context, function: FuncOp, block: Dim3, op: NthIdOp) -> None:
    if op.rank.data > 3:
        raise _refusal(op, "blocks have only x, y and z", "launch with `over`")
    indices = find(function, (kernel.ThreadIdxOp, kernel.BlockIdxOp))
    read = {(type(x), x.axis.data) for x in indices}
    taken = max(x.rank.data for x in find(function, NthIdOp) if x.result.uses)
    for axis in range(taken, 3):
        name = "xyz"[axis]
        help = f"unpack an id for {name} too, as in `x, y, z = pm.global_ids()`"
        if block[axis] > 1 and (kernel.ThreadIdxOp, axis) not in read:
            raise _refusal(op, f"a block has {block[axis]} threads along {name}", help)
        is_flat = leaf("grid", axis).at_most(1)
        if (kernel.BlockIdxOp, axis) in read or function.answer(is_flat):
            continue
        # With no launch at hand, every condition holds. A general variant is refused them all.
        meets = context.launch_meets if isinstance(context, Compilation) else lambda _: True
        if not meets(is_flat) and meets(is_flat.negated()):
            raise _refusal(op, f"the grid has several blocks along {name}", help)
        function.record(is_flat, True)
