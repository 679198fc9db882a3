"""What a view does with each axis of the array that it looks into."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from pumice.dialects.writer import constant_of
from pumice.frontend.values.scalars.arithmetic import choose, converted, extreme, operate
from pumice.frontend.values.scalars.conversions import as_index, cast, truth, type_of
from pumice.frontend.values.scalars.value import Index, Numeric, Truth, Value
from pumice.frontend.values.trace import Trace
from pumice.language.dtypes import BOOL, INT64, UINT64
from pumice.language.signature import INT, Scalar


@dataclass(frozen=True, eq=False)
class Picked:
    """An axis on which one index has been chosen, so that the view no longer has it."""

    index: Numeric
    style: str = ""
    """How the index was written, for the message of a fault."""

    @property
    def bounds(self) -> tuple[Numeric | None, ...]:
        return (self.index,)


@dataclass(frozen=True, eq=False)
class Window:
    """An axis with the indices `start`, `start + step` and so on.

    With no `count`, it has them all.
    """

    start: Numeric = 0
    step: Numeric = 1
    count: Numeric | None = None
    asked: Numeric | None = None
    """The length that the slice's bounds ask for. `count` is less if the axis ends first."""

    @property
    def bounds(self) -> tuple[Numeric | None, ...]:
        return self.start, self.step, self.count, self.asked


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
    # The array's own check cannot see the ends of a slice, but -1 makes it touch no memory too.
    inside = is_inside(t, index, window.count)
    check(t, inside, "index {} is out of range for a slice of length {}", written, window.count)
    place = operate(t, "add", window.start, operate(t, "multiply", index, window.step))
    return Picked(choose(t, inside, place, -1))


def narrow(t: Trace, window: Window, key: slice, length: Index) -> Window:
    """Slice an axis as Python does, except that only a constant counts from the end.

    A slice whose step or bound faults is empty.
    """
    conditions: list[Any] = []

    def require(holds: Truth, template: str, value: Value) -> None:
        check(t, holds, template, value)
        conditions.append(holds)

    step: Any = 1 if key.step is None else as_index(t, key.step, "the step of a slice")
    if isinstance(step, Value):
        require(step > 0, "a slice's step must be positive unless it is a constant, not {}", step)
        step = extreme(t, "maximum", [step, 1])
    elif step == 0:
        raise t.error("range-step", "the step of a slice must not be zero")
    falls = isinstance(step, int) and step < 0
    least, most = (-1, operate(t, "subtract", length, 1)) if falls else (0, length)

    def bound(given: object, default: Numeric) -> Any:
        if given is None:
            return default
        index = as_index(t, given, "the bound of a slice")
        if isinstance(index, Value):
            require(index >= 0, "the bound {} of a slice is negative, and not a constant", index)
        elif index < 0:
            return extreme(t, "maximum", [operate(t, "add", length, max(index, -(2**62))), least])
        return extreme(
            t, "minimum", [index if isinstance(index, Value) else min(index, 2**62), most]
        )

    start, stop = (
        bound(key.start, most if falls else least),
        bound(key.stop, least if falls else most),
    )
    count = operate(t, "subtract", *((start, stop) if falls else (stop, start)))
    if isinstance(step, Value) or abs(step) > 1:
        count = operate(
            t, "add", operate(t, "floor_divide", operate(t, "subtract", count, 1), abs(step)), 1
        )
    first = operate(t, "add", window.start, operate(t, "multiply", start, window.step))
    stride, count = operate(t, "multiply", window.step, step), extreme(t, "maximum", [count, 0])
    for holds in conditions:
        count = choose(t, holds, count, 0)
    asked = count if isinstance(count, int) else _asked_length(window, key)
    return Window(first, stride, count, count if asked is None else asked)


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
