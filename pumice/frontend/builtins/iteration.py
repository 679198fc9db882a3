"""Python's `range`, `enumerate`, `zip` and `reversed` in a kernel."""

from xdsl.dialects.builtin import i1

from pumice.frontend.values.compound.iterators import Counted, Range, Unrolled
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.arithmetic import extreme, operate
from pumice.frontend.values.scalars.conversions import as_index
from pumice.frontend.values.scalars.value import Value
from pumice.frontend.values.sequences import as_tuple, counted
from pumice.frontend.values.trace import Trace


def make_range(t: Trace, first: Traced, stop: Traced = None, step: Traced = 1, /) -> Range | range:
    bounds = (0, first, step) if stop is None else (first, stop, step)
    start, stop, step = (as_index(t, bound, "an argument of `range`") for bound in bounds)
    if isinstance(step, Value):
        t.assert_(t.compare("ne", step.ssa, 0), "the step of a range must not be zero")
    elif step == 0:
        raise t.error("range-step", "the step of a range must not be zero")
    elif isinstance(start, int) and isinstance(stop, int):
        return range(start, stop, step)
    return Range(start, stop, step)


def enumerate_(t: Trace, iterable: Traced, start: Traced = 0) -> Traced:
    first = as_index(t, start, "the start of `enumerate`")
    if isinstance(iterable := as_tuple(t, iterable), tuple):
        return Unrolled((operate(t, "add", first, k), x) for k, x in enumerate(iterable))
    inner = counted(t, iterable)
    return Counted(
        inner.stop,
        lambda k: (operate(t, "add", k, first), inner.item(k)),
        (first, inner),
        unrolls=inner.unrolls,
        asked=inner.asked,
    )


def zip_(t: Trace, *iterables: Traced, strict: object = False) -> Traced:
    iterables = tuple(as_tuple(t, x) for x in iterables)
    parts = [counted(t, x) for x in iterables]
    for part in parts[1:] if strict else ():
        same = operate(t, "equal", part.stop, parts[0].stop)
        t.assert_(
            same.ssa if isinstance(same, Value) else t.constant(same, i1),
            "the arguments of `zip` differ in length",
        )
    count = extreme(t, "minimum", [part.stop for part in parts] or [0])
    unrolls = any(part.unrolls for part in parts)
    if isinstance(count, int) and not unrolls and any(isinstance(x, tuple) for x in iterables):
        return Unrolled(tuple(part.item(k) for part in parts) for k in range(count))
    asked = min((n for x in parts if (n := x.fixed_length) is not None), default=None)
    return Counted(
        count, lambda k: tuple(x.item(k) for x in parts), tuple(parts), unrolls=unrolls, asked=asked
    )


def reversed_(t: Trace, sequence: Traced, /) -> Traced:
    if isinstance(sequence := as_tuple(t, sequence), tuple):
        return Unrolled(sequence[::-1])
    inner = counted(t, sequence)
    last = operate(t, "subtract", inner.stop, 1)
    return Counted(
        inner.stop,
        lambda k: inner.item(operate(t, "subtract", last, k)),
        (inner,),
        unrolls=inner.unrolls,
        asked=inner.asked,
    )
