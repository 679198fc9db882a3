"""The vector form of each operation that is not control flow."""

from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import i1, i32, i64
from xdsl.ir import Operation, OpResult, SSAValue

from pumice.dialects import kernel, lanes, low
from pumice.dialects.lanes import vector_of
from pumice.dialects.types import Space, bit_width
from pumice.dialects.writer import Writer, constant_of, predicate_of
from pumice.passes.analyses.shapes import ZERO
from pumice.passes.cpu import vectors
from pumice.passes.cpu.lane_accesses import LaneAccesses
from pumice.passes.cpu.lane_values import LaneValues
from pumice.passes.cpu.vectors import Mask
from pumice.passes.evaluation import evaluate

_DIVISIONS = (arith.DivSIOp, arith.DivUIOp, arith.RemSIOp, arith.RemUIOp)
_RESIZES = (arith.TruncIOp, arith.ExtSIOp, arith.ExtUIOp)
_MAX_EVALUATED_DEPTH = 6


@dataclass(frozen=True)
class LaneOperations:
    values: LaneValues
    accesses: LaneAccesses
    thread: list[SSAValue]
    """The indices of the thread in the first lane."""

    def write(self, w: Writer, op: Operation, mask: Mask) -> None:
        """Emit the vector form of `op` under a mask.

        At least one lane is active, so a uniform operation may run as it is.
        """
        values, kind, v = self.values, type(op), self.values.vectors
        is_uniform = values.shapes.is_uniform(*op.operands, *op.results)
        if kind in (kernel.ThreadIdxOp, lanes.IndexOp):
            index = self.thread[op.axis.data] if isinstance(op, kernel.ThreadIdxOp) else None
            first = index or w.constant(0, i64)
            values.bind(op.results, [w.resize(first, op.results[0].type) if is_uniform else first])
        elif v.width > 1 and kind in (low.UpdateOp, kernel.PrintOp):
            is_cheap = isinstance(op, low.UpdateOp) and op.array_type.space != Space.GLOBAL
            values.lane_by_lane(w, op, mask, rolled=not is_cheap)
        elif kind is low.BallotOp:
            values.bind(op.results, [v.bits(w, v.where(w, mask, values.vector(w, op.operands[0])))])
        elif kind is low.ShuffleOp:
            values.bind(op.results, [self._shuffle(w, op.operands[0], op.operands[1], mask)])
        elif is_uniform:
            w.copy(op, values.became)
        elif kind is kernel.AssertOp:
            self._check(w, op, v.unless(w, mask, values.vector(w, op.operands[0])))
        elif kind in (low.ReadOp, low.WriteOp):
            self.accesses.access(w, op, mask)  # pyright: ignore[reportArgumentType]
        elif op.results and values.shapes.of(op.results[0]):
            values.bind(op.results, [self._first_lane(w, op)])
        elif op.name in lanes.MAPPED and not _may_trap(op):
            values.bind(op.results, [self._map(w, op)])
        else:
            values.lane_by_lane(w, op, mask)

    def _check(self, w: Writer, op: Operation, failed: SSAValue) -> None:
        """Emit an assertion's report, from the first lane that fails it.

        One lane is enough, since only a launch's first fault is recorded.
        """
        values, (condition, *words) = self.values, op.operands
        bits = values.vectors.bits(w, failed)

        def report(w: Writer) -> None:
            lane = vectors.lowest_lane(w, bits)
            copies = {word: values.reader(w, word)(w, lane) for word in words}
            w.copy(op, copies | {condition: w.constant(False, i1)})

        w.branch(w.compare("ne", bits, 0), report)

    def _map(self, w: Writer, op: Operation) -> SSAValue:
        operands, (result,) = [self.values.operand(w, x) for x in op.operands], op.results
        predicate = predicate_of(op) if "predicate" in op.properties else None
        mapped = self.values.vectors.map(w, type(op), operands, result.type, predicate)
        mapped.name_hint = result.name_hint
        mapped.owner.attributes.update(op.attributes)  # pyright: ignore[reportAttributeAccessIssue]
        return mapped

    def _first_lane(self, w: Writer, op: Operation) -> SSAValue:
        """Emit an operation whose result is uniform or strided, for the first lane alone.

        That lane may be inactive, so the arithmetic makes no promise not to wrap.
        """
        values, (result,) = self.values, op.results
        if values.shapes.is_uniform(result):
            return w.apply(type(op), *(w.resize(values[x], result.type) for x in op.operands))
        firsts = [values.first(w, operand) for operand in op.operands]
        return firsts[0] if type(op) in _RESIZES else w.apply(type(op), *firsts)

    def _shuffle(self, w: Writer, value: SSAValue, lane: SSAValue, mask: Mask) -> SSAValue:
        values, v = self.values, self.values.vectors
        if values.shapes.is_uniform(value) or values.shapes.is_uniform(lane):
            return values.reader(w, value)(w, values[lane])
        if picks := self._lane_constants(lane, _MAX_EVALUATED_DEPTH):
            return v.shuffle(w, [values.vector(w, value)], [pick % v.width for pick in picks])
        buffer, results = v.spill(w, values.vector(w, value)), v.buffer(w, value.type)
        source = values.reader(w, lane)

        def copy(w: Writer, at: SSAValue) -> None:
            found = w.insert(low.ReadOp, [buffer, source(w, at)], [value.type]).results[0]
            w.insert(low.WriteOp, [results, at, found])

        v.each_lane(w, mask, copy)
        return vectors.read(w, results, w.constant(0, i32), vector_of(value.type, v.width))

    def _lane_constants(self, value: SSAValue, depth: int) -> list[int] | None:
        """Return the constant that each lane holds, if that follows from its number alone."""
        shape, width, op = self.values.shapes.of(value), self.values.vectors.width, value.owner
        if (number := constant_of(value)) is not None:
            return [number] * width
        if shape and shape.zeros == ZERO:
            return [shape.step * lane for lane in range(width)]
        if not depth or not isinstance(value, OpResult) or value.op.name not in lanes.MAPPED:
            return None
        operands = [self._lane_constants(x, depth - 1) for x in value.op.operands]
        if None in operands:
            return None
        found = [
            (row[1] if row[0] else row[2])
            if type(op) is arith.SelectOp
            else evaluate(value.op, row)
            for row in zip(*filter(None, operands), strict=True)
        ]
        limit = 1 << max(bit_width(value.type) - 1, 1)
        fit = [x for x in found if isinstance(x, int) and -limit <= x < limit]
        return fit if len(fit) == width else None


def _may_trap(op: Operation) -> bool:
    """Return whether `op` is an integer division that could trap in an inactive lane.

    No processor divides vectors of integers, so a loop over the active lanes costs no more.
    """
    return type(op) in _DIVISIONS and (constant_of(op.operands[1]) or 0) <= 0
