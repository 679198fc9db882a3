"""The arithmetic and the checks of slices along one axis, for `lower-views`.

What is computed from literals alone stays a literal, so that `validate` can refuse a constant index
that is out of range.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntAttr, StringAttr, UnitAttr, i1, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.views import Integer, Slice, Span
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.rewriting import defining_op

Condition: TypeAlias = SSAValue | bool

_FAR = 2**62
"""Past the end of any axis, and still safe to add to a length."""
_ON_LITERALS: dict[type[Operation], Callable[[int, int], int]] = {
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: operator.mul,
    arith.MinSIOp: min,
    arith.MaxSIOp: max,
    kernel.FloorDivOp: operator.floordiv,
}


@dataclass(frozen=True)
class Chosen:
    """One index of an axis of the whole array."""

    index: Integer
    style: str = ""
    """How the index was written, for the message of a fault."""


class Slicer:
    """Writes index arithmetic at one place. A span of `None` is a whole axis."""

    def __init__(self, w: Writer) -> None:
        self._w = w

    def value(self, x: Integer) -> SSAValue:
        return self._w.constant(x, i64) if isinstance(x, int) else x

    def extent(self, array: SSAValue, axis: int) -> SSAValue:
        return self._w.insert(kernel.ExtentOp, [array], [i64], axis=IntAttr(axis)).result

    def check(self, holds: Condition, template: str, *words: Integer) -> None:
        """Fault unless `holds`, in a kernel that checks its indices."""
        if holds is not True:
            test = self._w.constant(False, i1) if holds is False else holds
            operands = [test, *map(self.value, words)]
            op = self._w.insert(kernel.AssertOp, operands, template=StringAttr(template))
            op.attributes[kernel.INDEX_CHECK] = UnitAttr()

    def is_inside(self, index: Integer, length: Integer) -> Condition:
        if isinstance(index, int) and isinstance(length, int):
            return 0 <= index < length
        return self._w.compare("ult", self.value(index), self.value(length))

    def choose(
        self, span: Span | None, given: SSAValue, style: str, reports: bool = True
    ) -> Chosen:
        """Return the array's index for an index into a span, which is -1 past the span's ends."""
        index: Integer = given if (literal := constant_of(given)) is None else literal
        if span is None:
            return Chosen(index, style)
        inside = self.is_inside(index, span.length)
        if reports:
            written = self._from_end(given, span.length) if style == "from_end" else index
            message = "index {} is out of range for a slice of length {}"
            self.check(inside, message, written, span.length)
        return Chosen(self._select(inside, self._place(span, index), -1))

    def within(self, outer: Span | None, inner: Span) -> Span:
        """Return the array's indices for a span of another span."""
        if outer is None:
            return inner
        start = self._place(outer, inner.start)
        return Span(start, self._apply(arith.MuliOp, outer.step, inner.step), inner.length)

    def slice(self, key: Slice, length: Integer) -> Span:
        """Return the indices that a slice takes of an axis of some length."""
        apply, conditions = self._apply, list[SSAValue]()

        def require(predicate: str, value: SSAValue, template: str) -> None:
            conditions.append(self._w.compare(predicate, value, 0))
            self.check(conditions[-1], template, value)

        step = 1 if key.step is None else key.step
        if isinstance(step, SSAValue):
            require("sgt", step, "a slice's step must be positive unless it is a constant, not {}")
            step = apply(arith.MaxSIOp, step, 1)
        falls = isinstance(step, int) and step < 0
        least, most = (-1, apply(arith.SubiOp, length, 1)) if falls else (0, length)

        def bound(given: Integer | None, default: Integer) -> Integer:
            if given is None:
                return default
            if isinstance(given, SSAValue):
                require("sge", given, "the bound {} of a slice is negative, and not a constant")
                return apply(arith.MinSIOp, given, most)
            if given < 0:
                return apply(arith.MaxSIOp, apply(arith.AddiOp, length, max(given, -_FAR)), least)
            return apply(arith.MinSIOp, min(given, _FAR), most)

        start = bound(key.start, most if falls else least)
        stop = bound(key.stop, least if falls else most)
        count = apply(arith.SubiOp, *((start, stop) if falls else (stop, start)))
        if step not in (1, -1):
            distance = apply(arith.SubiOp, count, 1)
            stride = apply(arith.MaxSIOp, step, apply(arith.SubiOp, 0, step))
            count = apply(arith.AddiOp, apply(kernel.FloorDivOp, distance, stride), 1)
        count = apply(arith.MaxSIOp, count, 0)
        for holds in conditions:
            count = self._select(holds, count, 0)
        return Span(start, step, count)

    def _apply(self, kind: type[Operation], a: Integer, b: Integer) -> Integer:
        if isinstance(a, int) and isinstance(b, int):
            return _ON_LITERALS[kind](a, b)
        return self._w.apply(kind, a, b)

    def _select(self, condition: Condition, then: Integer, otherwise: Integer) -> Integer:
        if isinstance(condition, bool):
            return then if condition else otherwise
        return self._w.select(condition, self.value(then), self.value(otherwise))

    def _place(self, span: Span, index: Integer) -> Integer:
        return self._apply(arith.AddiOp, span.start, self._apply(arith.MuliOp, index, span.step))

    def _from_end(self, index: SSAValue, length: Integer) -> Integer:
        """Return the negative index that the user wrote, to which the length has been added."""
        total = defining_op(index, arith.AddiOp)
        return total.rhs if total and total.lhs is length else self._w.subtract(index, length)
