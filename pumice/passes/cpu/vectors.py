"""The building blocks of vector code. A mask of `None` means that every lane is active."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import TypeAlias

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import DenseArrayBase, IntegerAttr, StringAttr, UnitAttr, i1, i32, i64
from xdsl.ir import Attribute, Operation, SSAValue

from pumice.dialects import lanes, low
from pumice.dialects.lanes import element_of, length_of, vector_of
from pumice.dialects.types import DTYPES, ArrayType, Space
from pumice.dialects.writer import Writer

Mask: TypeAlias = SSAValue | None

# Making an attribute verifies it, which takes longer than making an operation.
_text, _step = cache(StringAttr), lru_cache(256)(IntegerAttr)
_picks = lru_cache(256)(partial(DenseArrayBase.from_list, i32))


@dataclass(frozen=True)
class Vectors:
    width: int

    def spread(self, w: Writer, first: SSAValue, step: int = 0) -> SSAValue:
        type = vector_of(first.type, self.width)
        return w.insert(lanes.SpreadOp, [first], [type], step=_step(step, i64)).results[0]

    def filled(self, w: Writer, number: int, type: Attribute) -> SSAValue:
        return self.spread(w, w.constant(number, type))

    def map(
        self,
        w: Writer,
        kind: type[Operation],
        operands: Sequence[SSAValue],
        type: Attribute,
        predicate: str | None = None,
    ) -> SSAValue:
        texts = {
            "operation": _text(kind.name),
            "predicate": _text(predicate) if predicate else None,
        }
        types = [vector_of(type, self.width)]
        return w.insert(lanes.MapOp, operands, types, (), **texts).results[0]

    def blend(self, w: Writer, mask: Mask, active: SSAValue, rest: SSAValue) -> SSAValue:
        if mask is None:
            return active
        return self.map(w, arith.SelectOp, [mask, active, rest], element_of(active.type))

    def where(self, w: Writer, mask: Mask, condition: SSAValue) -> SSAValue:
        """Emit `mask and condition` as a select.

        An `and` would let an inactive lane's undefined value through.
        """
        return self.blend(w, mask, condition, w.constant(False, i1)) if mask else condition

    def unless(self, w: Writer, mask: Mask, condition: SSAValue) -> SSAValue:
        negation = self.map(w, arith.XOrIOp, [condition, w.constant(True, i1)], i1)
        return self.where(w, mask, negation)

    def bits(self, w: Writer, mask: SSAValue) -> SSAValue:
        return w.insert(lanes.BitsOp, [mask], [i32]).result

    def any(self, w: Writer, mask: SSAValue) -> SSAValue:
        return w.compare("ne", self.bits(w, mask), 0)

    def all(self, w: Writer, mask: SSAValue) -> SSAValue:
        return w.compare("eq", self.bits(w, mask), (1 << self.width) - 1)

    def shuffle(self, w: Writer, vectors: Sequence[SSAValue], picks: Sequence[int]) -> SSAValue:
        if len(vectors) == 1 and list(picks) == list(range(length_of(vectors[0].type) or 0)):
            return vectors[0]
        type = vector_of(element_of(vectors[0].type), len(picks))
        listed = _picks(tuple(picks))
        return w.insert(lanes.ShuffleOp, vectors, [type], picks=listed).result

    def transposed(self, w: Writer, rows: Sequence[SSAValue]) -> list[SSAValue]:
        """Emit the columns of some vectors. Their number and their length are powers of two.

        Interleaving the two halves of all the elements rotates the bits of each one's position by
        one. So doing that once for each bit of a row's number swaps rows and columns.
        """
        count, length = len(rows), length_of(rows[0].type) or 1
        zips = [[(n % 2) * length + n // 2 for n in range(at, at + length)] for at in (0, length)]
        for _ in range(count.bit_length() - 1):
            pairs = zip(rows, rows[count // 2 :], strict=False)
            rows = [self.shuffle(w, pair, picks) for pair in pairs for picks in zips]
        starts, span = range(0, count * length, count), max(count // length, 1)
        return [
            self.shuffle(w, rows[at // length :][:span], range(at % length, at % length + count))
            for at in starts
        ]

    def buffer(self, w: Writer, type: Attribute) -> SSAValue:
        """Allocate a local array with an element for each lane."""
        array = ArrayType.get([self.width], DTYPES[type], Space.LOCAL)
        return w.insert(low.AllocaOp, (), [array]).result

    def spill(self, w: Writer, vector: SSAValue) -> SSAValue:
        buffer = self.buffer(w, element_of(vector.type))
        write(w, buffer, w.constant(0, i32), vector)
        return buffer

    def each_lane(
        self, w: Writer, mask: Mask, body: Callable[[Writer, SSAValue], None], rolled: bool = True
    ) -> None:
        """Emit a loop that runs `body` for each active lane, in order."""

        def lowest(w: Writer, left: SSAValue) -> list[SSAValue]:
            body(w, lowest_lane(w, left))
            return [w.and_(left, w.subtract(left, 1))]

        if mask is None:
            loop = w.loop((w.constant(0, i32), self.width, 1), body)
        else:
            loop = w.repeat([self.bits(w, mask)], lambda w, x: [w.compare("ne", x, 0), x], lowest)
            loop.attributes[low.OVER_LANES] = UnitAttr()
        if rolled or mask:
            loop.attributes[low.ROLLED] = UnitAttr()


def lowest_lane(w: Writer, bits: SSAValue) -> SSAValue:
    return w.apply(math.CtPopOp, w.and_(w.subtract(bits, 1), w.not_(bits)))


def read(
    w: Writer,
    array: SSAValue,
    offset: SSAValue,
    type: Attribute,
    mask: Mask = None,
    element: StringAttr | None = None,
) -> SSAValue:
    op = w.insert(lanes.ReadOp, [array, offset, *filter(None, [mask])], [type], element=element)
    op.masked = UnitAttr() if mask else None
    return op.result


def write(
    w: Writer,
    array: SSAValue,
    offset: SSAValue,
    vector: SSAValue,
    mask: Mask = None,
    element: StringAttr | None = None,
) -> None:
    op = w.insert(lanes.WriteOp, [array, offset, *filter(None, [mask]), vector], element=element)
    op.masked = UnitAttr() if mask else None
