"""Vectorizes a read or a write for the active lanes, as cheaply as its offsets allow."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import i1, i32
from xdsl.ir import SSAValue

from pumice.dialects import low
from pumice.dialects.lanes import vector_of
from pumice.dialects.types import Space
from pumice.dialects.writer import Writer
from pumice.passes.analyses.shapes import Shape
from pumice.passes.cpu import vectors
from pumice.passes.cpu.lane_values import LaneValues
from pumice.passes.cpu.vectors import Mask

_SPARSEST = 4
"""A run of memory is moved whole if the lanes want at least one element in this many."""
_NARROWEST_GATHER = 4
_NARROWEST_TRANSPOSED = 4


@dataclass(frozen=True)
class LaneAccesses:
    values: LaneValues
    masked_sizes: Sequence[int]
    """The sizes of the elements that the processor can load and store under a mask."""

    def access(self, w: Writer, op: low.FlatAccess, mask: Mask) -> None:
        shape, can_mask = self.values.shapes.of(op.offset), op.dtype.itemsize in self.masked_sizes
        if not (shape and is_run(op, shape)) or (
            op.writes and abs(shape.step) > op.width and not can_mask  # for the gaps
        ):
            self._scattered(w, op, mask, can_mask)
        elif mask and _is_whole_vector(op, shape, self.values.vectors.width):
            self._blended(w, op, mask)
        elif mask is None or can_mask:
            self._run(w, op, shape.step, mask)
        else:
            self._run_if_all(w, op, shape.step, mask)

    def _run(self, w: Writer, op: low.FlatAccess, step: int, mask: Mask) -> None:
        """Move the run of elements from the lowest lane's to the highest's, and shuffle."""
        values, v, count = self.values, self.values.vectors, op.width
        lowest, length = min(0, step * (v.width - 1)), abs(step) * (v.width - 1) + count
        places = [[step * lane + k - lowest for lane in range(v.width)] for k in range(count)]
        owners = {
            place: (k, lane) for k, row in enumerate(places) for lane, place in enumerate(row)
        }
        array, start = values[op.array], values[op.offset]
        start = w.add(start, lowest) if lowest else start
        is_dense = len(owners) == length
        if mask and abs(step) < count:  # lanes share elements, so no one lane decides on each
            self.values.lane_by_lane(w, op, mask)
            return
        if mask or (op.writes and not is_dense):
            sources = [mask or v.filled(w, 1, i1), *([] if is_dense else [v.filled(w, 0, i1)])]
            mask = v.shuffle(w, sources, [owners.get(at, (0, v.width))[1] for at in range(length)])
        if op.reads:
            run = vectors.read(
                w, array, start, vector_of(op.results[0].type, length), mask, op.element
            )
            values.bind(op.results, [v.shuffle(w, [run], row) for row in places])
            return
        picks = [k * v.width + lane for k, lane in (owners.get(at, (0, 0)) for at in range(length))]
        run = v.shuffle(w, [values.vector(w, x) for x in op.values], picks)
        vectors.write(w, array, start, run, mask, op.element)

    def _run_if_all(self, w: Writer, op: low.FlatAccess, step: int, mask: SSAValue) -> None:
        values, used = self.values, [x for x in op.results if x.uses]
        branch = w.branch(
            values.vectors.all(w, mask),
            lambda w: self._run(w, op, step, None) or [values[x] for x in used],
            lambda w: values.lane_by_lane(w, op, mask) or [values[x] for x in used],
        )
        values.bind(used, branch.results)

    def _blended(self, w: Writer, op: low.FlatAccess, mask: SSAValue) -> None:
        """Access a whole vector with no masked instruction, blending where it is a write.

        That lets a small local array become registers.
        """
        values, v = self.values, self.values.vectors
        array, start, (datum,) = values[op.array], values[op.offset], (*op.results, *op.values)
        held = vectors.read(w, array, start, vector_of(datum.type, v.width), None, op.element)
        if op.reads:
            values.bind(op.results, [held])
        else:
            blend = v.blend(w, mask, values.operand(w, datum), held)
            vectors.write(w, array, start, blend, None, op.element)

    def _transposed(self, w: Writer, op: low.FlatAccess) -> None:
        """Move each lane's own run of elements as one vector, and transpose those in registers."""
        values, v = self.values, self.values.vectors
        array, offset_in = values[op.array], values.reader(w, op.offset)
        starts = [offset_in(w, w.constant(lane, i32)) for lane in range(v.width)]
        if op.reads:
            type = vector_of(op.results[0].type, op.width)
            runs = [vectors.read(w, array, start, type, None, op.element) for start in starts]
            values.bind(op.results, v.transposed(w, runs))
            return
        runs = v.transposed(w, [values.vector(w, x) for x in op.values])
        for start, run in zip(starts, runs, strict=True):
            vectors.write(w, array, start, run, None, op.element)

    def _scattered(self, w: Writer, op: low.FlatAccess, mask: Mask, can_mask: bool) -> None:
        values, v = self.values, self.values.vectors
        if op.width >= _NARROWEST_TRANSPOSED and mask is None:
            self._transposed(w, op)
            return
        # A processor's scatter, where it has one, is no faster than a loop.
        if op.writes or not can_mask or op.dtype.itemsize < _NARROWEST_GATHER:
            values.lane_by_lane(w, op, mask)
            return
        array, offsets, type = values[op.array], values.vector(w, op.offset), op.offset.type
        for k, result in enumerate(op.results):
            at = v.map(w, arith.AddiOp, [offsets, w.constant(k, type)], type) if k else offsets
            gathered = vectors.read(w, array, at, vector_of(result.type, v.width), mask, op.element)
            values.bind([result], [gathered])


def is_run(op: low.FlatAccess, shape: Shape | None) -> bool:
    """Return whether the lanes' elements are close enough to be moved as one run of memory."""
    step = abs(shape.step) if shape and shape.is_exact else 0
    if op.width >= _NARROWEST_TRANSPOSED and low.UNALIGNED in op.attributes:
        return False
    return (op.width if op.writes else 1) <= step <= _SPARSEST * op.width


def _is_whole_vector(op: low.FlatAccess, shape: Shape, width: int) -> bool:
    """Return whether all lanes' elements lie in an array that no other CPU thread can write."""
    array = op.array_type
    is_aligned = shape.step == op.width == 1 and 1 << shape.zeros >= width
    is_whole = array.nbytes > 0 and array.nbytes % (width * op.dtype.itemsize) == 0
    return array.space != Space.GLOBAL and is_aligned and is_whole
