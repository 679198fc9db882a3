"""Have the tensor cores make the products of a staged chunk, for all of a warp's items at once.

    t00 = schedule.product t00, a[0], b[0]          fragments = ldmatrix a, b
    t01 = schedule.product t01, a[0], b[1]    ->    t00, t01, t10, t11 = mma(fragments, t00, ...)
    ...

Needs: jammed items, and CUDA from compute capability 8.0. Leaves: PTX, and no `schedule.product`.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from pumice.dialects import cuda, schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.types import array_type
from pumice.dialects.writer import Writer
from pumice.passes.analyses.nests.products import DEPTH
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import find, replace
from pumice.passes.schedule.lockstep import parts_of
from pumice.passes.threads import Threads
from pumice.passes.tile.ptx import load_matrices, multiply_matrices

_LINES = 8
"""A matrix that `ldmatrix` loads has so many lines, of as many elements."""


class UseTensorCores(KernelPass):
    name = "use-tensor-cores"

    def run(self, context: Context, function: FuncOp) -> None:
        groups: dict[object, list[schedule.ProductOp]] = defaultdict(list)
        for op in find(function, schedule.ProductOp):
            groups[op.parent, op.rows, op.columns].append(op)
        for ops in groups.values():
            _multiply(Writer.after(ops[-1]), Threads(function), ops)


def _multiply(w: Writer, threads: Threads, ops: Sequence[schedule.ProductOp]) -> None:
    first, lane = ops[0], threads.lane(w)
    by_place = {(parts_of(op.row)[1], parts_of(op.column)[1]): op for op in ops}
    totals = {place: op.total for place, op in by_place.items()}
    rows, columns = (sorted({place[n] for place in totals}) for n in (0, 1))
    # Each lane gives the address of one line of one of four matrices.
    line, low, high = (
        w.and_(w.apply(arith.ShRUIOp, lane, n), mask) for n, mask in ((0, 7), (3, 1), (4, 1))
    )
    top = w.and_(w.resize(first.row, i32), -_LINES)
    row, column = w.add(top, w.multiply(low, rows[1] - rows[0])), w.multiply(high, _LINES)
    left = _Factor(w, first.rows, first.depths.data[0].data, line, row, w.multiply(high, _LINES))
    right = _Factor(
        w, first.columns, first.depths.data[1].data, line, column, w.multiply(low, _LINES)
    )
    element = array_type(first.rows).element
    for depth in range(0, first.length.data, DEPTH):
        lefts = [left.load(w, row, depth) for row in rows[::2]]
        loaded = [word for column in columns[::4] for word in right.load(w, column, depth)]
        for n, m in product(range(0, len(rows), 2), range(0, len(columns), 2)):
            places = list(product(rows[n : n + 2], columns[m : m + 2]))
            before, operands = [totals[x] for x in places], (*lefts[n // 2], *loaded[m : m + 2])
            totals.update(zip(places, multiply_matrices(w, element, operands, before), strict=True))
    for place, op in by_place.items():
        replace(op, totals[place])


class _Factor:
    """One of the two buffers, whose axes are the items' and the trips', in either order."""

    def __init__(
        self,
        w: Writer,
        array: SSAValue,
        depth_axis: int,
        line: SSAValue,
        item: SSAValue,
        depth: SSAValue,
    ) -> None:
        """`item` and `depth` say where the matrix that this lane points into begins."""
        self._pitch, self._is_turned = array_type(array).shape[1] or 0, depth_axis == 0
        outer, inner = (depth, item) if self._is_turned else (item, depth)
        offset = w.add(w.multiply(w.add(outer, line), self._pitch), inner)
        self._start = w.add(w.insert(cuda.AddressOp, [array], [i32]).result, w.multiply(offset, 2))

    def load(self, w: Writer, item: int, depth: int) -> Sequence[SSAValue]:
        outer, inner = (depth, item) if self._is_turned else (item, depth)
        return load_matrices(
            w, w.add(self._start, 2 * (outer * self._pitch + inner)), self._is_turned
        )
