"""Writes the operations that make a view, and those that ask one where it lies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, IntAttr, StringAttr, UnitAttr, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.types import ArrayType, Space
from pumice.dialects.views import (
    CHECKED,
    WHOLE_AXIS,
    Entry,
    IndexSpaceOp,
    Integer,
    PlacementOp,
    Slice,
    Span,
    ViewOp,
)
from pumice.frontend.values.compound.axes import IN_VIEW, Axis, Picked, Window, is_slice
from pumice.frontend.values.scalars.conversions import cast
from pumice.frontend.values.scalars.value import Index, Value
from pumice.frontend.values.trace import Trace
from pumice.language.dtypes import INT64, DType
from pumice.language.signature import INT, MAX_RANK


@dataclass(frozen=True, eq=False)
class Base:
    """An array value of the IR: a whole array, or a `kernel.view` that has these axes and field.

    An index or a field that is chosen later needs no view of its own, since an access can name it.
    """

    ssa: SSAValue
    axes: tuple[Axis, ...] = ()
    field: str = ""

    def remaining(self, axes: Sequence[Axis]) -> list[tuple[Axis | None, Axis]]:
        """Pair each axis that this value still has with what `axes` have made of it."""
        own = *self.axes, *[None] * (len(axes) - len(self.axes))
        return [(old, new) for old, new in zip(own, axes, strict=True) if type(old) is not Picked]

    def picks(self, t: Trace, axes: Sequence[Axis]) -> list[tuple[SSAValue, str]]:
        """Return the indices into this value that `axes` have chosen, each with its style."""
        return [_index(t, old, new) for old, new in self.remaining(axes) if type(new) is Picked]

    def rest_of(self, field: str) -> str:
        return field.removeprefix(self.field).lstrip(".")

    def placement(self, t: Trace, position: int) -> tuple[Value, Value]:
        """Return the start and the step of this view along an axis of the whole array."""
        op = t.insert(PlacementOp, [self.ssa], [i64, i64], axis=IntAttr(position))
        return Value(t, op.start, INT), Value(t, op.step, INT)

    def resolve(self, t: Trace, axes: Sequence[Axis]) -> tuple[Axis, ...]:
        """Return axes in which each number that was `IN_VIEW` has been asked of this view."""
        resolved = list(axes)
        for position, axis in enumerate(axes):
            place = axis.bounds[:2]
            if any(x is IN_VIEW for x in place):
                pairs = zip(place, self.placement(t, position), strict=False)
                place = tuple(answer if x is IN_VIEW else x for x, answer in pairs)
            if isinstance(axis, Window):
                resolved[position] = replace(axis, start=place[0], step=place[1])
            elif axis.offset is not None:
                resolved[position] = replace(axis, index=place[0], style="", offset=None)
        return tuple(resolved)

    def mark_checked(self) -> None:
        op = self.ssa.owner
        assert isinstance(op, ViewOp)
        op.attributes[CHECKED] = UnitAttr()


def write_view(t: Trace, base: Base, axes: Sequence[Axis], field: str) -> Base:
    """Write the `kernel.view` of `base` that has these axes. The result knows their lengths."""
    if (rank := sum(type(axis) is Window for axis in axes)) > MAX_RANK:
        raise t.error("rank", f"a view has at most {MAX_RANK} axes, not {rank}")
    entries = [_entry(t, old, new) for old, new in base.remaining(axes)]
    op = ViewOp.of(base.ssa, [entry for entry, _ in entries], base.rest_of(field))
    op.location = t.locate()
    note_styles(t.place(op), [style for _, style in entries])
    measured = list(axes)
    windows = [(position, x) for position, x in enumerate(axes) if type(x) is Window]
    for number, (position, window) in enumerate(windows):
        if window.count is IN_VIEW:
            count = extent(t, op.result, number)
            asked = count if window.asked is IN_VIEW else window.asked
            window = replace(window, count=count, asked=asked)
        measured[position] = replace(window, key=None)
    return Base(op.result, tuple(measured), field)


def index_space(
    t: Trace, dtype: DType, shape: Sequence[int | None], lengths: Iterable[Index]
) -> SSAValue:
    """Write an array of some lengths that has no memory. `shape` has those that are constants."""
    operands = [cast(t, x, INT64) for x, n in zip(lengths, shape, strict=True) if n is None]
    return t.insert(IndexSpaceOp, operands, [ArrayType.get(shape, dtype, Space.LOCAL)]).result


def extent(t: Trace, array: SSAValue, axis: int) -> Value:
    return Value(t, t.insert(kernel.ExtentOp, [array], [i64], axis=IntAttr(axis)).result, INT)


def note_styles(op: Operation, styles: Sequence[str]) -> None:
    if any(styles):
        op.attributes["written"] = ArrayAttr(map(StringAttr, styles))


def _index(t: Trace, old: Axis | None, new: Picked) -> tuple[SSAValue, str]:
    return cast(t, new.offset if is_slice(old) else new.index, INT64), new.style


def _entry(t: Trace, old: Axis | None, new: Axis) -> tuple[Entry, str]:
    if isinstance(new, Picked):
        return _index(t, old, new)
    if new.key is not None:
        return Slice(*(None if x is None else _integer(x) for x in new.key)), ""
    if is_slice(old) or not is_slice(new):
        return WHOLE_AXIS, ""
    return Span(*map(_integer, (new.start, new.step, new.count))), ""


def _integer(x: Any) -> Integer:
    return x.ssa if isinstance(x, Value) else int(x)
