"""The building blocks of collectives, for a block whose shape is known."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from xdsl.dialects import arith
from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Attribute, Operation, SSAValue

from pumice.dialects import kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import DTYPES, ArrayType, Space
from pumice.dialects.writer import NO_SIGNED_WRAP, Writer
from pumice.language.signature import Dim3
from pumice.passes.channels import LOOPS
from pumice.passes.rewriting import replace

Values: TypeAlias = Sequence[SSAValue]
Combine: TypeAlias = Callable[[Writer, Values, Values], Values]

STEPS = (1, 2, 4, 8, 16)


def in_loop(op: Operation | None) -> bool:
    while op is not None and not isinstance(op, LOOPS):
        op = op.parent_op()
    return op is not None


def read(w: Writer, array: SSAValue, offset: SSAValue | int, type: Attribute) -> SSAValue:
    place = w.constant(offset, i32) if isinstance(offset, int) else offset
    return w.insert(low.ReadOp, [array, place], [type]).results[0]


def write(w: Writer, array: SSAValue, offset: SSAValue | int, value: SSAValue) -> None:
    w.insert(
        low.WriteOp, [array, w.constant(offset, i32) if isinstance(offset, int) else offset, value]
    )


def multiply_array(
    op: kernel.Allocation, w: Writer, space: Space, copies: int, which: Callable[[Writer], SSAValue]
) -> None:
    """Replace an array with one, made at `w`, that has a copy for each of some threads or blocks.

    An element's copies lie side by side, as a vector wants them, unless the array's bytes are
    accessed in pieces of several sizes.
    """
    type = op.array_type
    accesses = [x.operation for x in op.result.uses if isinstance(x.operation, low.FlatAccess)]
    is_interleaved = len({access.dtype.itemsize for access in accesses}) <= 1
    for access in accesses:
        at = Writer.before(access)
        major, minor, scale = which(at), access.offset, type.nbytes // access.dtype.itemsize
        if is_interleaved:
            major, minor, scale = minor, major, copies
        start = at.apply(arith.MuliOp, major, scale, overflowFlags=NO_SIGNED_WRAP)
        access.operands[1] = at.apply(arith.AddiOp, start, minor, overflowFlags=NO_SIGNED_WRAP)
    shape = [type.size, copies] if is_interleaved else [copies, type.size]
    kind = low.AllocaOp if space == Space.LOCAL else kernel.SharedOp
    replace(op, w.insert(kind, (), [ArrayType.get(shape, type.dtype, space)]).result)


@dataclass(frozen=True)
class Threads:
    """Emits thread, lane and warp numbers, all `i32`, and warp operations for a kernel's block."""

    function: FuncOp

    @property
    def shape(self) -> Dim3:
        assert self.function.block_shape is not None
        return self.function.block_shape

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        """The number of lanes in a full warp."""
        return self.function.warp_size

    @property
    def warps(self) -> int:
        return -(-self.count // self.size)

    @property
    def steps(self) -> list[int]:
        """The distances at which a tree reduction pairs lanes: 1, 2, 4, up to half a warp."""
        return [1 << n for n in range((min(self.count, self.size) - 1).bit_length())]

    def number(self, w: Writer) -> SSAValue:
        number = w.index(kernel.ThreadIdxOp, 0, i32)
        for axis in (1, 2):
            if self.shape[axis] > 1:
                index = w.index(kernel.ThreadIdxOp, axis, i32)
                number = w.add(number, w.multiply(index, math.prod(self.shape[:axis])))
        return number

    def lane(self, w: Writer) -> SSAValue:
        return w.and_(self.number(w), self.size - 1)

    def warp(self, w: Writer) -> SSAValue:
        return w.apply(arith.ShRUIOp, self.number(w), self.size.bit_length() - 1)

    def _by_warp(self, w: Writer, of_size: Callable[[int], int], type: Attribute = i32) -> SSAValue:
        """Emit `of_size(lanes in this thread's warp)`. Only the last warp can be short."""
        whole, rest = w.constant(of_size(self.size), type), self.count % self.size
        if not rest:
            return whole
        return w.select(w.compare("slt", self.number(w), self.count - rest), whole, of_size(rest))

    def lanes(self, w: Writer) -> SSAValue:
        return self._by_warp(w, lambda size: size)

    def members(self, w: Writer) -> SSAValue:
        return self._by_warp(w, lambda size: (1 << size) - 1, i64 if self.size > 32 else i32)

    def shuffle(self, w: Writer, values: Values, lane: SSAValue) -> list[SSAValue]:
        members = w.resize(self.members(w), i32)
        return [w.insert(low.ShuffleOp, [x, lane, members], [x.type]).result for x in values]

    def warp_barrier(self, w: Writer) -> None:
        w.insert(low.WarpBarrierOp, [w.resize(self.members(w), i32)])

    def ballot(self, w: Writer, condition: SSAValue) -> SSAValue:
        members = self.members(w)
        return w.insert(low.BallotOp, [condition, members], [members.type]).result

    def scratch(self, type: Attribute, length: int, name: str | None = "scratch") -> SSAValue:
        """Declare a new shared array at the top of the kernel, and return it."""
        w = Writer.at_start(self.function.body.block, self.function.location)
        array = w.insert(kernel.SharedOp, (), [ArrayType.get([length], DTYPES[type], Space.SHARED)])
        array.result.name_hint = name
        return array.result

    def reduce_warp(
        self, w: Writer, values: Values, combine: Combine, is_harmless: bool = True
    ) -> Values:
        """Reduce `values` into lane 0. Neighbours combine first, so the lanes keep their order.

        If `combine` has no side effects (`is_harmless`), the lanes whose results go unused may run
        it with their operands out of order.
        """
        lane, lanes = self.lane(w), self.lanes(w)
        for step in self.steps:
            if is_harmless and not self.count % self.size:
                later = self.shuffle(w, values, w.apply(arith.XOrIOp, lane, step))
                values = combine(w, values, later)
                continue
            source = w.add(lane, step)
            exists = w.compare("slt", source, lanes)
            later = self.shuffle(w, values, w.select(exists, source, lane))
            values = where(w, exists, combine, values, later, values)
        return values


def where(
    w: Writer, condition: SSAValue, combine: Combine, a: Values, b: Values, otherwise: Values
) -> Values:
    return w.branch(condition, lambda w: combine(w, a, b), lambda _: otherwise).results
