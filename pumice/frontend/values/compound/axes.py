"""What a view does with each axis of the array that it looks into.

The front end follows only what is known while compiling, such as the length of `table[1:3]`. The
pass `lower-views` computes the rest.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeAlias

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from pumice.dialects.writer import constant_of
from pumice.frontend.values.scalars.arithmetic import converted, operate
from pumice.frontend.values.scalars.conversions import as_index, cast, check_fits, truth, type_of
from pumice.frontend.values.scalars.value import Index, Numeric, Value
from pumice.frontend.values.trace import Trace
from pumice.language.dtypes import BOOL, INT64, UINT64
from pumice.language.signature import INT, Scalar


class Unknown(Enum):
    IN_VIEW = auto()
    """A number that is known only at run time, and for which the `kernel.view` must be asked."""


IN_VIEW = Unknown.IN_VIEW
Bound: TypeAlias = Numeric | Unknown | None


@dataclass(frozen=True, eq=False)
class Picked:
    """An axis on which one index has been chosen, so that the view no longer has it."""

    index: Numeric | Unknown
    """The index in the whole array."""
    style: str = ""
    """How the index was written, for the message of a fault."""
    offset: Numeric | None = None
    """The index in the slice, if it was chosen from one."""
    history: tuple[Bound, ...] = ()
    """The bounds of those slices, and then the index as it was written."""

    @property
    def bounds(self) -> tuple[Bound, ...]:
        return (self.index,)

    def terms(self) -> list[object]:
        """Return the constants and the IR values that decide the index in the whole array."""
        numbers = self.history if self.index is IN_VIEW else (self.index,)
        return [x.ssa if isinstance(x, Value) else x for x in numbers]


@dataclass(frozen=True, eq=False)
class Window:
    """An axis with the indices `start`, `start + step` and so on.

    With no `count`, it has them all.
    """

    start: Numeric | Unknown = 0
    step: Numeric | Unknown = 1
    count: Bound = None
    asked: Bound = None
    """The length that the slice's bounds ask for. `count` is less if the axis ends first."""
    key: tuple[Index | None, ...] | None = None
    """The start, stop and step of the last slice, until a `kernel.view` has been written for it."""
    slices: tuple[Bound, ...] = ()
    """The bounds of every slice that has led here."""

    @property
    def bounds(self) -> tuple[Bound, ...]:
        return self.start, self.step, self.count, self.asked

    @property
    def history(self) -> tuple[Bound, ...]:
        """Numbers that decide this window. Two windows are the same if these are."""
        return self.slices or (self.start, self.step, self.count)

    def index_at(self, offset: Bound) -> int | Unknown:
        start, step = self.start, self.step
        if isinstance(start, int) and isinstance(step, int) and isinstance(offset, int):
            return start + offset * step
        return IN_VIEW


Axis: TypeAlias = Picked | Window


def is_slice(axis: Axis | None) -> bool:
    return isinstance(axis, Window) and axis.count is not None


def takes_all(key: object) -> bool:
    """Return whether a part of a key is a bare `:`."""
    return isinstance(key, slice) and key.start is key.stop is key.step is None


def check(t: Trace, holds: object, template: str, *values: Numeric) -> None:
    """Fault unless `holds`, where the kernel checks its indices."""
    if holds is not True:
        t.check_index(
            cast(t, truth(t, holds), BOOL), template, *(cast(t, x, INT64) for x in values)
        )


def is_inside(t: Trace, index: Numeric, count: Numeric) -> Any:
    if isinstance(index, int) and isinstance(count, int):
        return 0 <= index < count
    return truth(t, operate(t, "less", *(converted(t, x, Scalar(UINT64)) for x in (index, count))))


def pick(t: Trace, window: Window, given: object, extent: Callable[[], Index]) -> Picked:
    """Choose one index of a window. `extent` gives the length of that axis in the view."""
    index, style = as_index(t, given, "an index"), ""
    written = index
    if type_of(t, given).dtype == UINT64:
        index, style = converted(t, given, INT), "unsigned"
    elif isinstance(index, int):
        written = index = max(-(2**63), min(index, 2**63 - 1))
        if index < 0 and (isinstance(length := extent(), Value) or length + index >= 0):
            index, style = length + index, "from_end" if isinstance(length, Value) else ""
    if window.count is None:
        return Picked(index, style)
    place = IN_VIEW
    if isinstance(index, int) and isinstance(window.count, int):
        place = window.index_at(index) if 0 <= index < window.count else -1
    return Picked(place, style, index, (*window.history, written))


def narrow(t: Trace, window: Window, key: slice, length: Bound) -> Window:
    """Slice an axis of some length. What is not a constant is left `IN_VIEW`."""
    step = 1 if key.step is None else as_index(t, key.step, "the step of a slice")
    if isinstance(step, int) and step == 0:
        raise t.error("range-step", "the step of a slice must not be zero")
    start, stop = (
        None if x is None else as_index(t, x, "the bound of a slice") for x in (key.start, key.stop)
    )
    first = count = stride = IN_VIEW
    if isinstance(step, int):
        stride = window.step * step if isinstance(window.step, int) else IN_VIEW
        if isinstance(length, int) and not isinstance(start, Value):
            first = range(length)[start::step].start
            if not isinstance(stop, Value):
                count = len(range(length)[start:stop:step])
        if count is IN_VIEW:
            check_fits(t, abs(step), INT64)
    if start is None and (isinstance(step, Value) or step > 0):
        first = 0
    asked = count if isinstance(count, int) else _asked_length(window, key)
    return Window(
        window.index_at(first),
        stride,
        count,
        count if asked is None else asked,
        (start, stop, None if key.step is None else step),
        (*window.history, start, stop, step),
    )


def _asked_length(window: Window, key: slice) -> int | None:
    """Return the constant length of a slice such as `a[-3:]` or `a[k : k + 3]`, or else `None`."""
    start, stop = key.start, key.stop
    if isinstance(key.step, Value):
        return None
    if isinstance(start, Value) and isinstance(stop, Value):
        terms: Counter[SSAValue | None] = Counter()
        _add_terms(terms, stop.ssa, 1)
        _add_terms(terms, start.ssa, -1)
        distance = terms.pop(None, 0)
        is_known = not any(terms.values()) and abs(distance) < 2**62
        return len(range(0, distance, int(key.step or 1))) if is_known else None
    if isinstance(start, Value) or isinstance(stop, Value):
        return None
    key = slice(*(x if x is None else int(x) for x in (start, stop, key.step)))
    axes = [window.asked] if isinstance(window.asked, int) else [2**61, 2**62]
    first, *others = {len(range(length)[key]) for length in axes}
    return None if others else first


def _add_terms(terms: Counter[SSAValue | None], x: SSAValue, times: int, depth: int = 8) -> None:
    """Add `times * x` to a sum of multiples of values, whose constant has the key `None`.

    It ignores wrapping, since whoever relies on the asked length checks it.
    """
    op = x.owner if depth else None
    if (number := constant_of(x)) is not None:
        terms[None] += times * number
    elif isinstance(op, arith.AddiOp | arith.SubiOp):
        _add_terms(terms, op.lhs, times, depth - 1)
        _add_terms(terms, op.rhs, -times if isinstance(op, arith.SubiOp) else times, depth - 1)
    elif isinstance(op, arith.MuliOp) and (factor := constant_of(op.lhs)) is not None:
        _add_terms(terms, op.rhs, times * factor, depth - 1)
    elif isinstance(op, arith.MuliOp) and (factor := constant_of(op.rhs)) is not None:
        _add_terms(terms, op.lhs, times * factor, depth - 1)
    elif isinstance(op, arith.ExtSIOp | arith.ExtUIOp):
        _add_terms(terms, op.input, times, depth - 1)
    else:
        terms[x] += times
