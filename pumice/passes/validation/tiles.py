"""Checks that tiles appear only in a launch by `tiles`, and that threads do not appear there."""

from collections.abc import Iterator, Sequence

from xdsl.ir import Operation

from pumice.dialects import collectives, kernel, tile
from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp, array_name
from pumice.dialects.types import array_type
from pumice.language.errors import Diagnostic
from pumice.passes.finding import finding
from pumice.passes.rewriting import find, select
from pumice.passes.validation.launch import spelling

_OF_THREADS = (
    *(kernel.ThreadIdxOp, kernel.BlockDimOp, kernel.GlobalIdOp, kernel.GlobalSizeOp),
    *(kernel.SharedOp, kernel.DynamicSharedOp, collectives.Collective, collectives.Position),
)


def check(function: FuncOp, ops: Sequence[Operation]) -> Iterator[Diagnostic]:
    on_tiles = select(ops, tile.TileOp)
    if function.tiles is None:
        for op in on_tiles[:1] if function.over or function.block else ():
            message = f"a tile needs a block that runs as one, and this is {function.form}"
            yield finding(op, "launch-form", message, "launch with `kernel.tiles(...)`")
        return
    for op in select(ops, _OF_THREADS) if function.block is None else ():
        message = f"{spelling(op)} has no meaning under `tiles`, where the compiler picks threads"
        yield finding(op, "launch-form", message, "use `pm.block_idx` and `pumice.tile`")
    for op in select(ops, kernel.AtomicOp):
        if any(x.uses for x in op.results):
            message = "under `tiles`, the result of an atomic cannot be used"
            yield finding(op, "launch-form", message, "launch with `kernel[grid, block](...)`")
    for op in select(on_tiles, tile.StoreOp):
        if array_type(op.array).read_only:
            message = f"this writes to {array_name(op.array)}, which is read-only"
            yield finding(op, "read-only-write", message, "annotate the parameter with `pm.Array`")
    for outer, op in ((x, y) for x in on_tiles for y in find(x, Operation)):
        # Each thread has a copy of a local array from outside, and would change only its own.
        is_written = isinstance(op, Access) and op.writes and not outer.is_ancestor(op.array.owner)
        is_nested = isinstance(op, tile.TileOp) and not isinstance(op, tile.YieldOp)
        if is_written or is_nested or isinstance(op, kernel.PrintOp):
            message = "a function of a tile's elements cannot write, print or use another tile"
            yield finding(op, "launch-form", message, "pass each tile to `tile.map`")
