"""Copy a tile from global to shared memory with no registers, through a ring of several buffers.

    x = load(a, i, k);  s = put(x);  dot(s, ..)    ->    send(ring, a, i, k);  s = receive(ring)
                                                         dot(s, ..);  release(s)

The copy takes whole chunks of 16 bytes where the array and the index are aligned to those, and else
single elements if they have 4 bytes or more. It may be made early, so the array must be apart from
all that are written. Other loads stay as they are.

Needs: chosen layouts. Leaves: rings that are `stages` deep for the loads in loops.
"""

from dataclasses import dataclass
from itertools import product
from math import copysign

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import IntAttr, UnitAttr
from xdsl.ir import Operation, SSAValue

from pumice.dialects import cuda, kernel, staging, tile
from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.base import KernelPass, assume
from pumice.passes.rewriting import erase, find, ops_of, replace
from pumice.passes.threads import in_loop
from pumice.passes.tile import sources
from pumice.passes.tile.fragments import method_of
from pumice.passes.tile.placements import CHUNK_BYTES, element_bytes, lines_of
from pumice.passes.tile.plan_shared import SWIZZLE_BYTES, slot_bytes
from pumice.plan.formulas import Formula, binary, chain, leaf

LONGEST = 2**31 - 512
"""The longest axis that a ring can copy from, since the copy engine counts in 32 bits."""
BY_ELEMENTS = "by_elements"
"""The attribute of a ring that is filled with single elements."""
_MAX_RANK, _MAX_LINES = 5, 256


@dataclass(frozen=True)
class PipelineLoads(KernelPass):
    name = "pipeline-loads"

    stages: int = 4
    """The depth of a ring in a loop, unless the launch gives `stages`."""
    max_bytes: int = 48 << 10
    """The shared memory of a block. Rings never share room, so wide numbers may go without them."""

    def run(self, context: Context, function: FuncOp) -> None:
        tiling = function.form.tiles
        # A sender could not follow the workers through a number from a tile, nor out of a loop that
        # a fault has ended.
        if tiling is None or find(function, (tile.ItemOp, scf.WhileOp)):
            return
        # It would also run the PTX that is not a function of elements, and get other results.
        on_elements = {x for op in find(function, tile.TileOp) for x in find(op, cuda.PtxOp)}
        if set(find(function, cuda.PtxOp)) - on_elements:
            return
        puts = find(function, staging.PutOp)
        slots = sum(slot_bytes(x.made) * (tiling.stages or 1) + SWIZZLE_BYTES for x in puts)
        if slots + SWIZZLE_BYTES > self.max_bytes:
            puts = [x for x in puts if element_bytes(x.made) < 4]
        for put in puts:
            load, is_turned = sources.load_behind(put.operands[0])
            if load and _can_send(put, load):
                along = len(load.indices) - 2 + (lines_of(put.results[0]).along ^ is_turned)
                has_chunks = _has_chunks(context, function, load, along)
                if (has_chunks or _suits_elements(put)) and _is_apart(context, function, load):
                    depth = (tiling.stages or self.stages) if in_loop(load) else 1
                    ring = _send(function, put, load, along, depth)
                    ring.attributes |= {} if has_chunks else {BY_ELEMENTS: UnitAttr()}


def _chain(put: staging.PutOp, load: tile.LoadOp) -> list[Operation]:
    ops = [put.operands[0].owner]
    while ops[-1] is not load:
        ops.append(ops[-1].operands[0].owner)  # pyright: ignore[reportAttributeAccessIssue]
    return ops  # pyright: ignore[reportReturnType]


def _can_send(put: staging.PutOp, load: tile.LoadOp) -> bool:
    lines, type, fill = lines_of(put.results[0]), put.made, constant_of(load.operands[-1])
    is_own = all(x.parent is put.parent and x.results[0].has_one_use() for x in _chain(put, load))
    has_room = type.shape[lines.along] * element_bytes(type) >= 2 * CHUNK_BYTES
    has_room &= 8 <= type.shape[1 - lines.along] <= _MAX_LINES and len(load.indices) <= _MAX_RANK
    return is_own and has_room and lines.is_swizzled and fill == 0 and copysign(1, fill) > 0


def _suits_elements(put: staging.PutOp) -> bool:
    """`wgmma` would not see what `cp.async` writes, and only a product is worth the senders."""
    users = (use.operation for use in put.results[0].uses)
    is_multiplied = all(isinstance(x, tile.DotOp) and method_of(x) != "wgmma" for x in users)
    return is_multiplied and element_bytes(put.made) >= 4


def _has_chunks(context: Context, function: FuncOp, load: tile.LoadOp, along: int) -> bool:
    name, chunk = function.name_of(load.array), CHUNK_BYTES // element_bytes(load.made)
    needs: list[Formula] = [leaf("address", name).multiple_of(CHUNK_BYTES)]
    for axis in range(len(load.indices)):
        length, stride = leaf("shape", name, axis), leaf("stride", name, axis)
        is_whole = binary("and", stride.multiple_of(chunk), stride.at_least(1))
        needs += length.at_least(1), length.at_most(LONGEST)
        needs.append(
            stride.equals(1) if axis == along else binary("or", length.equals(1), is_whole)
        )
    is_whole = sources.is_multiple(context, function, load.indices[along], chunk)
    return is_whole and assume(context, function, chain("and", needs))


def _is_apart(context: Context, function: FuncOp, load: tile.LoadOp) -> bool:
    # The sender reads the kernel's numbers too, and as early.
    accesses = [x for x in find(function, Access) if x.array_type.space == Space.GLOBAL]
    read = {load.array, *(x.array for x in accesses if isinstance(x, kernel.LoadOp))}
    written = {x.array for x in accesses if x.writes or x.atomic_kind}
    written |= {x.array for x in find(function, tile.StoreOp)}
    if read & written:
        return False
    names = (sorted(map(function.name_of, arrays)) for arrays in (read, written))
    needs = [leaf("apart", x, y) for x, y in product(*names)]
    return not needs or assume(context, function, chain("and", needs))


def _send(
    function: FuncOp, put: staging.PutOp, load: tile.LoadOp, along: int, depth: int
) -> Operation:
    top, across = Writer.at_start(function.body.block, load.location), 2 * len(load.indices) - 3
    ring = top.insert(staging.RingOp, (), [put.made], depth=IntAttr(depth))
    axes = {"along": IntAttr(along), "across": IntAttr(across - along)}
    Writer.before(load).insert(staging.SendOp, [*ring.results, *load.operands[:-1]], (), (), **axes)
    first, last = _users(put.results[0])
    received = Writer.before(first).insert(staging.ReceiveOp, ring.results, [put.made]).results[0]
    Writer.after(last).insert(staging.ReleaseOp, [received])
    gone = _chain(put, load)
    replace(put, received)
    for op in gone:
        erase(op)
    return ring


def _users(value: SSAValue) -> tuple[Operation, Operation]:
    """Return the first and last operations of a value's block that use it, even in a region."""
    block = value.owner.parent_block()
    assert block is not None
    users = {block.find_ancestor_op_in_block(use.operation) for use in value.uses}
    found = [op for op in ops_of(block) if op in users]
    return found[0], found[-1]
