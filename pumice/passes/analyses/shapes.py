"""Finds how each value varies across a vector's lanes: uniform, strided, or scattered.

A vector never spans two rows of a block, so only one of a thread's indices differs across it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects import kernel, lanes, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import bit_width, is_integer
from pumice.dialects.writer import constant_of, may_wrap
from pumice.language.python.lazy import cached_property
from pumice.language.signature import WARP_SIZE
from pumice.passes.analyses.cell_lists import cell_loops
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.channels import controls_of
from pumice.passes.rewriting import blocks_of, body_of, yielded

_MAX_STEP = 1 << 24
ZERO = 64
"""The value of `Shape.zeros` for the number 0, all of whose bits are 0."""


@dataclass(frozen=True)
class Rows:
    """The way that a block is cut into vectors: along its first axis that has several threads."""

    axis: int
    length: int
    width: int
    are_warps: bool
    """Whether each vector is one warp."""

    @staticmethod
    def of(function: FuncOp) -> Rows:
        block, most = function.block_shape or (1,), function.lanes.data if function.lanes else 1
        axis = next((axis for axis, n in enumerate(block) if n > 1), 0)
        length = block[axis]
        is_cut_alike = length % WARP_SIZE == 0 or length == math.prod(block)
        width = min(most, 1 << (length - 1).bit_length())
        return Rows(axis, length, width, width > 1 and most == WARP_SIZE and is_cut_alike)


@dataclass(frozen=True)
class Shape:
    """The form `first + step * lane`, which a value has in every active lane.

    A value with no such form is scattered, and its shape is `None`.
    """

    step: int = 0
    zeros: int = 0
    """How many of the low bits of `first` are known to be 0."""
    is_exact: bool = True
    """Whether the form holds in 64 bits, and not just in the width of the value's type."""


UNIFORM = Shape()


def _join(a: Shape | None, b: Shape | None) -> Shape | None:
    if a is None or b is None or a.step != b.step:
        return None
    return Shape(a.step, min(a.zeros, b.zeros), a.is_exact and b.is_exact)


def _trailing_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1 if number else ZERO


class Shapes:
    """The shape of every value in a function.

    Only the lanes that reach an operation count, so a loop's counter can be uniform even though
    lanes leave at different trips. The values that they take out of the loop are then scattered.
    """

    def __init__(self, function: FuncOp, rows: Rows | None = None) -> None:
        """Analyse a function. A callee gets its caller's `rows`, and has scattered parameters."""
        self._function, self.rows = function, rows or Rows.of(function)
        self._shapes: dict[SSAValue, Shape | None] = {}
        if not function.is_kernel:
            self._shapes = dict.fromkeys(function.body.block.args)
        self._is_settled = self.rows.width == 1
        self._cell_loops = [] if self._is_settled else cell_loops(function)
        while not self._is_settled:
            self._is_settled = True
            self._walk(function.body.block)

    def of(self, value: SSAValue) -> Shape | None:
        return self._shapes.get(value, UNIFORM)

    def is_uniform(self, *values: SSAValue) -> bool:
        return all((shape := self.of(value)) and not shape.step for value in values)

    def is_swept(self, loop: Operation) -> bool:
        """Return whether all lanes share a loop's counter, although their ranges differ."""
        return loop in self._cell_loops and not self.is_uniform(*controls_of(loop))

    @cached_property
    def _ranges(self) -> Ranges:
        return Ranges(self._function)

    def _walk(self, block: Block) -> None:
        for op in body_of(block):
            if not op.regions:
                if op.results:
                    self._shapes.update(dict.fromkeys(op.results, self._result(op)))
                continue
            inner = list(blocks_of(op))
            if isinstance(op, scf.IfOp):
                for arm in inner:
                    self._walk(arm)
                arms = (map(self.of, yielded(arm)) for arm in (inner[0], inner[-1]))
                self._set_results(op, map(_join, *arms))
            elif isinstance(op, scf.ForOp):
                self._for(op, *inner)
            elif isinstance(op, scf.WhileOp):
                self._while(op, *inner)
            else:
                self._walk(*inner)

    def _for(self, op: scf.ForOp, body: Block) -> None:
        (counter, *carried), (start, _, step, *initial) = body.args, op.operands
        first, stride = self.of(start), self.of(step)
        if self.is_swept(op):
            self._shapes |= {counter: UNIFORM} | dict.fromkeys(carried)
        elif first and stride and not stride.step:
            self._shapes[counter] = replace(first, zeros=min(first.zeros, stride.zeros))
        else:
            self._shapes[counter] = None
        self._carry(carried, initial)
        self._walk(body)
        self._carry(carried, yielded(body))
        self._set_results(op, map(self.of, carried))

    def _while(self, op: scf.WhileOp, test: Block, body: Block) -> None:
        self._carry(test.args, op.operands)
        self._walk(test)
        passed = [self.of(value) for value in yielded(test)[1:]]
        self._shapes.update(zip(body.args, passed, strict=True))
        self._walk(body)
        self._carry(test.args, yielded(body))
        self._set_results(op, passed)

    def _carry(self, arguments: Sequence[SSAValue], sources: Sequence[SSAValue]) -> None:
        for argument, source in zip(arguments, sources, strict=True):
            known = self._shapes.setdefault(argument, self.of(source))
            if (wider := _join(known, self.of(source))) != known:
                self._shapes[argument], self._is_settled = wider, False

    def _set_results(self, op: Operation, shapes: Iterable[Shape | None]) -> None:
        is_together = self.is_uniform(*controls_of(op))
        for result, shape in zip(op.results, shapes, strict=True):
            self._shapes[result] = shape if is_together else None

    def _result(self, op: Operation) -> Shape | None:
        kind, rows, type_ = type(op), self.rows, op.results[0].type
        if kind is arith.ConstantOp:
            return (
                Shape(0, _trailing_zeros(constant_of(op.results[0])))
                if is_integer(type_)
                else UNIFORM
            )
        if kind is kernel.ThreadIdxOp and op.axis.data == rows.axis:  # pyright: ignore
            return Shape(1, _trailing_zeros(rows.width) if rows.length > rows.width else ZERO)
        if kind is lanes.IndexOp:
            return Shape(1, ZERO)
        if kind is low.UpdateOp:
            return None
        if kind is low.BallotOp or (
            kind is low.ShuffleOp and any(map(self.is_uniform, op.operands[:2]))
        ):
            return UNIFORM
        shapes = [shape for operand in op.operands if (shape := self.of(operand))]
        if len(shapes) < len(op.operands):
            return None
        is_index = is_integer(type_) and bit_width(type_) >= 32
        if is_index and (found := self._arithmetic(op, shapes)) and abs(found.step) < _MAX_STEP:
            return found
        return None if any(shape.step for shape in shapes) else UNIFORM

    def _arithmetic(self, op: Operation, shapes: list[Shape]) -> Shape | None:
        kind, number = type(op), constant_of(op.operands[-1]) if shapes else None
        if kind in (arith.AddiOp, arith.SubiOp):
            a, b = shapes
            step, zeros = (
                a.step + (b.step if kind is arith.AddiOp else -b.step),
                min(a.zeros, b.zeros),
            )
        elif kind is arith.MuliOp and number is not None:
            step, zeros = shapes[0].step * number, shapes[0].zeros + _trailing_zeros(number)
        elif kind is arith.ShLIOp and number is not None and 0 <= number < 31:
            step, zeros = shapes[0].step << number, shapes[0].zeros + number
        elif kind is arith.TruncIOp:
            step, zeros = shapes[0].step, shapes[0].zeros
        elif kind in (arith.ExtSIOp, arith.ExtUIOp):
            is_same = kind is arith.ExtSIOp or not shapes[0].step or self._ranges.is_exact(op)
            return shapes[0] if is_same and shapes[0].is_exact else None
        else:
            return None if number is None else self._shift_or_mask(kind, shapes[0], number)
        is_exact = (
            not step
            or bit_width(op.results[0].type) == 64
            or (all(x.is_exact for x in shapes) and (not may_wrap(op) or self._ranges.is_exact(op)))
        )
        return Shape(step, min(zeros, ZERO), is_exact)

    def _shift_or_mask(self, kind: type[Operation], shape: Shape, number: int) -> Shape | None:
        """Return the shape of a right shift or mask by a constant, as in `t // 32` or `t % 32`.

        It is known only where the lanes differ in low bits that are all 0 in `first`.
        """
        bits = (shape.step * (self.rows.width - 1)).bit_length()
        if shape.step <= 0 or shape.zeros < bits:
            return None
        if kind in (arith.ShRSIOp, arith.ShRUIOp) and number >= bits:
            return UNIFORM
        if kind is arith.AndIOp and _trailing_zeros(number) >= bits:
            return Shape(0, _trailing_zeros(number))
        if kind is arith.AndIOp and number > 0 and _trailing_zeros(number + 1) >= bits:
            zeros = ZERO if number.bit_length() <= shape.zeros else shape.zeros
            return Shape(shape.step, zeros)
        return None
