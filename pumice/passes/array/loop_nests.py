"""Writes the contents of an `array.kernel` as plain loops, in the body of a launch by size.

kernel [i] along [j] {              i = global_id(0);  total = nothing
    total = sum(x)          ->      for j in range(n): total = total + x[i, j]       (a fold)
    store x / total to out          for j in range(n): out[i, j] = x[i, j] / total
}
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntAttr, StringAttr, UnitAttr, i1, i64
from xdsl.ir import Attribute, SSAValue

from pumice.dialects import array, kernel, schedule
from pumice.dialects.array_types import OfType, elements
from pumice.dialects.types import VALUE_TYPES
from pumice.dialects.writer import Writer
from pumice.language import records
from pumice.passes.rewriting import inline, ops_of, select

_SMALL = 1 << 31

Parts = Sequence[SSAValue]
"""The real numbers of one element."""
Index = dict[str, SSAValue]
"""A place along each of some axes, by the axes' names."""


@dataclass(frozen=True)
class Signature:
    """What stands for the outside world in a `kernel.func`."""

    parameters: Mapping[SSAValue, Parts]
    """For each array, its parameter, and for each number, those of its parts."""
    lengths: Mapping[str, SSAValue]
    """The parameters for the lengths of axes that no array has."""

    def length(self, w: Writer, axis: str) -> SSAValue:
        for value, (parameter, *_) in self.parameters.items():
            if axis in (axes := elements(value).axes):
                position = IntAttr(axes.index(axis))
                return w.insert(kernel.ExtentOp, [parameter], [i64], axis=position).result
        return self.lengths[axis]


class LoopNest:
    def __init__(self, op: array.KernelOp, signature: Signature, index: Index) -> None:
        """`index` has the work item's place along the kept axes, and that of any piece."""
        self._ops, self._rows = ops_of(op.body.block), op.rows
        self._signature, self._index = signature, index
        self._known: dict[SSAValue, Parts] = {}
        """The elements that are the same all along the row."""

    def write(self, w: Writer) -> None:
        stores = select(self._ops, array.StoreOp)
        # Read first, before anything is written, since an output may be one of them.
        for value in (x for op in self._ops for x in array.inputs_of(op)):
            if value in self._signature.parameters and not self._varies(value):
                self._known[value] = self._element(w, value, self._index, {})
        for op in select(self._ops, array.ReduceOp):
            self._known[op.result] = self._fold(Writer(w.block, op.location, w.anchor), op)
        if of_items := [op for op in stores if self._varies(op.target)]:
            self._loop(w, lambda w, index: self._store(w, of_items, index), ())
        self._store(w, [op for op in stores if op not in of_items], self._index)

    def _varies(self, value: SSAValue) -> bool:
        return bool(self._rows) and not set(self._rows.axes).isdisjoint(elements(value).axes)

    def _loop(self, w: Writer, body: Callable[..., Parts | None], state: Parts) -> scf.ForOp:
        """Emit a loop through the row, or its piece. `body` takes a writer, an index and state."""
        rows = self._rows
        assert rows
        lengths = [self._signature.length(w, axis) for axis in rows.axes]
        start, trips = w.constant(0, i64), reduce(w.multiply, lengths)
        if rows.into:
            start = w.multiply(self._index[rows.into], rows.piece)
            trips = w.apply(arith.MinSIOp, w.subtract(trips, start), rows.piece)

        def trip(w: Writer, counter: SSAValue, *state: SSAValue) -> Parts | None:
            place, index = w.add(start, counter), dict(self._index)
            if len(lengths) > 1 and rows.most <= _SMALL:  # This shows that 32 bits will divide it.
                place = w.and_(place, _SMALL - 1)
            for axis, length in zip(rows.axes[:0:-1], lengths[:0:-1], strict=True):
                index[axis] = w.apply(kernel.ModOp, place, length)
                place = w.apply(kernel.FloorDivOp, place, length)
            return body(w, index | {rows.axes[0]: place}, *state)

        return w.loop((w.constant(0, i64), trips, 1), trip, *state)

    def _fold(self, w: Writer, op: array.ReduceOp) -> Parts:
        """Where a reduction has no identity, a flag before the total says whether there is one."""
        order = UnitAttr() if op.along.data.in_order else None
        flags = [] if op.identity else [w.constant(1, i1)]

        def trip(w: Writer, index: Index, *total: SSAValue) -> Parts:
            item = [*flags, *self._element(w, op.sources[0], index, dict(self._known))]
            pairs = zip(item, total, strict=True)
            terms = [w.apply(schedule.TermOp, *pair, in_order=order) for pair in pairs]
            if op.identity:
                return inline(w, op.body.block, [*total, *terms])
            return _combine_flagged(w, op, total, terms)

        if op.identity:
            start = [w.constant(x.value.data, x.type) for x in op.identity]
        else:
            start = [w.constant(0, type) for type in (i1, *elements(op.result).parts)]
        return self._loop(w, trip, start).results[len(flags) :]

    def _store(self, w: Writer, stores: Sequence[array.StoreOp], index: Index) -> None:
        known = dict(self._known)
        values = [self._element(w, op.value, index, known) for op in stores]
        for op, parts in zip(stores, values, strict=True):
            at = Writer(w.block, op.location, w.anchor)
            for part, (operands, _, field) in zip(
                parts, self._accesses(at, op.target, index), strict=True
            ):
                _trusted(at.insert(kernel.StoreOp, [*operands, part], field=field))

    def _element(
        self, w: Writer, value: SSAValue, index: Index, known: dict[SSAValue, Parts]
    ) -> Parts:
        """Emit an element of an array. What it is computed from is added to `known`."""
        needed = {value}
        for op in reversed(select(self._ops, array.MapOp)):
            needed.update(op.operands if op.result in needed else ())
        given = [x for x in self._signature.parameters if x in needed]
        computed = [op.results[0] for op in self._ops if op.results and op.results[0] in needed]
        for x in (*given, *computed):
            if x not in known:
                known[x] = self._emit(w, x, index, known)
        return known[value]

    def _emit(
        self, w: Writer, value: SSAValue, index: Index, known: dict[SSAValue, Parts]
    ) -> Parts:
        if value not in self._signature.parameters:
            if isinstance(op := value.owner, array.MapOp):
                return inline(w, op.body.block, [part for x in op.operands for part in known[x]])
            place = w.constant(0, i64)
            for axis in elements(value).axes:
                place = w.add(w.multiply(place, self._signature.length(w, axis)), index[axis])
            return [place]
        if not isinstance(value.type, OfType):
            return self._signature.parameters[value]
        return [
            _trusted(w.insert(kernel.LoadOp, operands, [type], field=field)).results[0]
            for operands, type, field in self._accesses(w, value, index)
        ]

    def _accesses(
        self, w: Writer, value: SSAValue, index: Index
    ) -> Iterator[tuple[list[SSAValue], Attribute, StringAttr | None]]:
        """Yield the array and indices, the type and the field of each number in an element."""
        dtype, axes = elements(value)
        operands = [*self._signature.parameters[value], *(index[axis] for axis in axes)]
        for path, part, _ in records.walk(dtype):
            inner = [w.constant(step, i64) for step in path if isinstance(step, int)]
            field = ".".join(step for step in path if isinstance(step, str))
            yield [*operands, *inner], VALUE_TYPES[part], StringAttr(field) if field else None


def _trusted(access: kernel.IndexedAccess) -> kernel.IndexedAccess:
    """Axes of one name have one length, so no index needs a check."""
    access.mark_safe(range(access.index_count))
    return access


def _combine_flagged(w: Writer, op: array.ReduceOp, earlier: Parts, later: Parts) -> Parts:
    """Emit the total of two totals. The first part of each says whether it exists."""
    (has_earlier, *first), (has_later, *second) = earlier, later
    has_both = w.and_(has_earlier, has_later)
    either = [w.select(has_later, *pair) for pair in zip(second, first, strict=True)]

    def both(w: Writer) -> Parts:
        return inline(w, op.body.block, [*first, *second])

    total = w.branch(has_both, both, lambda _: either).results
    return [w.or_(has_earlier, has_later), *total]
