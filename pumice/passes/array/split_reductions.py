"""Cut rows that are too long for one work item into pieces, so that a launch has enough items.

    sum(x) along [j]    ->    p = sum(x) along [j] into k by 16384;  sum(p) along [k]

The last round is short, so what follows a reduction can still join it. Pieces also bound how many
values a thread adds one after another, and so a sum's rounding error. A long row of several axes is
first reduced along its last, whose items are neighbours.

Needs: nothing. Leaves: reductions that one kernel does well.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pumice.dialects import array
from pumice.dialects.array_types import Along, AlongAttr, Axes, elements, of
from pumice.dialects.writer import Writer
from pumice.language.signature import WARP_SIZE
from pumice.passes.remarks import remark
from pumice.passes.rewriting import find, ops_of, select

_LONGEST_ROW = 1 << 14
"""A block of a GPU holds so many items in its registers."""
_LONGEST_COLUMN, _MANY_ROWS, _MAX_ROUNDS = 2048, 256, 128
_BLOCKS, _LEAST_PIECE, _LARGEST_PIECE = 1024, 4096, 32768
"""On a GPU: how many blocks fill it, and the fewest and the most items that one should take."""
_CPU_PIECE, _CPU_STREAMS = 2048, 16
"""On a CPU: the piece of a row, and how many rows it reads side by side at full speed."""
_LONG_AXIS = 16


@dataclass(frozen=True)
class SplitReductions(ModulePass):
    name = "split-reductions"

    lanes: bool = False
    """Whether the target is a CPU, where a warp is one vector."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in array.functions(op):
            name_for = _namer(function)
            for reduction in select(ops_of(function.body.block), array.ReduceOp):
                self._split(ctx, reduction, name_for)

    def _split(self, ctx: Context, op: array.ReduceOp, name_for: Callable[[Along], str]) -> None:
        if (along := op.along.data).into:
            return
        piece = _piece_on_cpu(along) if self.lanes else _piece_on_gpu(along)
        if len(along.axes) > 1 and along.width >= _LONG_AXIS and (piece or self.lanes):
            *outer, last = along.axes
            rest = max(along.most // along.width, 1)
            first = Along((last,), 2 * along.width, along.count * max(rest // 4, 1), along.width)
            second = replace(along, axes=tuple(outer), most=rest, width=1)
            earlier = _insert_round(op, replace(first, in_order=along.in_order), second)
            self._split(ctx, earlier, name_for)
        elif piece:
            first = replace(along, into=name_for(along), piece=piece)
            rest = Along(
                (name_for(along),), -(-along.most // piece), along.count, min(along.width, 1)
            )
            _insert_round(op, first, replace(rest, in_order=along.in_order))
            remark(ctx, op, f"these rows are long, so they are cut into {piece}s")
        else:
            return
        self._split(ctx, op, name_for)


def _namer(function: array.FuncOp) -> Callable[[Along], str]:
    """Return a function that names new axes. Reductions along the same rows get the same one."""
    taken = {axis for x in function.body.block.args for axis in elements(x).axes}
    for op in find(function, array.ReduceOp):
        taken |= {*op.along.data.axes, *elements(op.result).axes}
    fresh = (name for n in count() if (name := f"piece{n or ''}") not in taken)
    names: dict[Along, str] = {}
    return lambda along: names.get(along) or names.setdefault(along, next(fresh))


def _piece_on_gpu(along: Along) -> int:
    """Return the length of the pieces, or 0 if the rows can stay whole."""
    items = min(max(along.most * along.count // _BLOCKS, _LEAST_PIECE), _LARGEST_PIECE)
    if along.width:
        has_enough = along.count >= _MANY_ROWS and along.most <= _LEAST_PIECE * _MAX_ROUNDS
        return 0 if along.most <= _LONGEST_ROW or has_enough else items
    # A block takes a warp's width of columns.
    piece = items // min(along.count, WARP_SIZE)
    return 0 if along.most <= max(_LONGEST_COLUMN, piece) else piece


def _piece_on_cpu(along: Along) -> int:
    if along.width:
        return _CPU_PIECE if along.most > _LONGEST_ROW else 0
    is_narrow = along.count <= 2 * WARP_SIZE  # so that the rows of a piece are one stream
    piece = 256 if is_narrow or along.most * along.count <= _LONGEST_ROW * 4 else _CPU_STREAMS
    return piece if along.most > 2 * piece else 0


def _insert_round(op: array.ReduceOp, first: Along, second: Along) -> array.ReduceOp:
    """Insert and return a `first` round of a reduction, which itself becomes the `second`."""
    dtype, kept = elements(op.result)
    # The second round then reads as the first does: along its rows, or across them.
    axes: Axes = (*kept, *second.axes) if second.width else (*second.axes, *kept)
    body, properties = op.body.clone().detach_block(0), op.properties | {"along": AlongAttr(first)}
    w = Writer.before(op)
    earlier = w.insert(array.ReduceOp, op.operands[:], [of(dtype, axes)], [body], **properties)
    op.operands, op.along = [earlier.result], AlongAttr(second)
    return earlier
