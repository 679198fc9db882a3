"""What a kernel can loop over: ranges, tuples and arrays, and `enumerate`, `zip` and `reversed`."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import i1, i64

from pumice.dialects import kernel
from pumice.frontend import objects
from pumice.frontend.aggregates import Vector
from pumice.frontend.arithmetic import extreme, operate
from pumice.frontend.arrays import ArrayValue, as_array
from pumice.frontend.parts import item
from pumice.frontend.sharing import as_part
from pumice.frontend.tiles import Tile
from pumice.frontend.trace import Trace
from pumice.frontend.values import Value, adopt, as_index, constant_index, describe, is_numeric
from pumice.language.names import Constant
from pumice.language.python.classes import items_of
from pumice.language.signature import INT

MAX_UNROLLED = 1024
MAX_COPIES = 16_384
"""Of the body of nested unrolled loops."""


@dataclass(frozen=True, eq=False)
class Counted:
    """A sequence whose items are made from a counter, which goes up from `start` by `step`."""

    DESCRIPTION = "a sequence"

    stop: Any
    item: Callable[[Any], Any]
    start: Any = 0
    step: int = 1

    @property
    def never_empty(self) -> bool:
        return isinstance(self.start, int) and isinstance(self.stop, int) and self.start < self.stop


@dataclass(frozen=True, eq=False)
class Generator:
    """A generator expression that has not run: its syntax, and its first iterable."""

    DESCRIPTION = "a generator"

    node: ast.GeneratorExp
    first: Any


@dataclass(frozen=True, eq=False)
class Kept:
    """An iterator on its way to the one loop that will use it."""

    iterator: Any


class Unrolled(tuple[Any, ...]):
    """An iterator whose items are known while compiling."""


@dataclass(frozen=True, eq=False)
class Range:
    DESCRIPTION = "a range"

    start: Any
    stop: Any
    step: Any


def make_range(t: Trace, first: Any, stop: Any = None, step: Any = 1, /) -> Range | range:
    bounds = (0, first, step) if stop is None else (first, stop, step)
    start, stop, step = (as_index(t, bound, "an argument of `range`") for bound in bounds)
    if isinstance(step, Value):
        t.assert_(t.compare("ne", step.ssa, 0), "the step of a range must not be zero")
    elif step == 0:
        raise t.error("range-step", "the step of a range must not be zero")
    elif isinstance(start, int) and isinstance(stop, int):
        return range(start, stop, step)
    return Range(start, stop, step)


def for_loop(t: Trace, x: Any) -> Counted:
    """As `counted`, but with the item as its own counter where that cannot overflow."""
    if isinstance(x, range | Range) and isinstance(x.step, int) and x.step > 0:
        if x.step == 1 or (isinstance(x.stop, int) and x.stop + x.step < 2**63):
            return Counted(x.stop, lambda counter: counter, x.start, x.step)
    return counted(t, x)


def counted(t: Trace, x: Any) -> Counted:
    """A sequence whose counter goes 0, 1, 2 and so on."""
    match x:
        case Counted():
            return x
        case range() | Range():
            if isinstance(x, range):
                count: Any = min(-((x.start - x.stop) // x.step), 2**63 - 1)
                start, step = x.start, x.step
            else:
                bounds = [adopt(t, bound, INT) for bound in (x.start, x.stop, x.step)]
                count = Value(t, t.insert(kernel.TripCountOp, bounds, [i64]).result, INT)
                start, step = Value(t, bounds[0], INT), Value(t, bounds[2], INT)
            return Counted(
                count, lambda k: operate(t, "add", start, operate(t, "multiply", k, step))
            )
        case tuple() | Vector():
            return Counted(len(x), lambda k: item(t, x, k))
        case ArrayValue() | Constant() if (array := as_array(t, x)).ndim:
            return Counted(array.extent(0), array.__getitem__)
        case Tile():
            help = "use `tile.sum`, `tile.min`, `tile.max`, `tile.reduce` or `tile.map`"
            raise t.error("type", "a kernel cannot loop over a tile", help)
        case _:
            help = "loop over a `range`, a tuple or an array"
            raise t.error("type", f"a kernel cannot loop over {describe(x)}", help)


def enumerate_(t: Trace, iterable: Any, start: Any = 0) -> Any:
    first = as_index(t, start, "the start of `enumerate`")
    if isinstance(iterable, tuple):
        return Unrolled((operate(t, "add", first, k), x) for k, x in enumerate(iterable))
    inner = counted(t, iterable)
    return Counted(inner.stop, lambda k: (operate(t, "add", k, first), inner.item(k)))


def zip_(t: Trace, *iterables: Any, strict: Any = False) -> Any:
    parts = [counted(t, x) for x in iterables]
    for part in parts[1:] if strict else ():
        same = operate(t, "equal", part.stop, parts[0].stop)
        t.assert_(
            same.ssa if isinstance(same, Value) else t.constant(same, i1),
            "the arguments of `zip` differ in length",
        )
    count = extreme(t, "minimum", [part.stop for part in parts] or [0])
    if isinstance(count, int) and any(isinstance(x, tuple) for x in iterables):
        return Unrolled(tuple(part.item(k) for part in parts) for k in range(count))
    return Counted(count, lambda k: tuple(part.item(k) for part in parts))


def reversed_(t: Trace, sequence: Any, /) -> Any:
    if isinstance(sequence, tuple):
        return Unrolled(sequence[::-1])
    inner = counted(t, sequence)
    last = operate(t, "subtract", inner.stop, 1)
    return Counted(inner.stop, lambda k: inner.item(operate(t, "subtract", last, k)))


def storable(t: Trace, x: Any) -> Any:
    """Python uses an iterator up. Here a second loop over one would start again."""
    if isinstance(x, Counted | Unrolled | Generator):
        message = "a kernel cannot keep an iterator in a variable"
        raise t.error("unsupported-syntax", message, "write it in the `for` that uses it")
    for part in items_of(x) if isinstance(x, tuple) else ():
        storable(t, part)
    return x


def unpack(t: Trace, x: Any) -> tuple[Any, ...]:
    """The items of a sequence whose length is known while compiling."""
    x = x.iterator if isinstance(x, Kept) else x
    if isinstance(x, tuple):
        return objects.iterated(t, x)
    if isinstance(x, Vector):
        return tuple(as_part(x, n, part) for n, part in enumerate(x.parts))
    if is_numeric(x):
        is_id = isinstance(x, Value) and isinstance(x.ssa.owner, kernel.GlobalIdOp)
        help = "ask for each axis: `pm.global_id(0), pm.global_id(1)`" if is_id else None
        raise t.error("type", f"{describe(x)} is one number, and cannot be unpacked", help)
    items = counted(t, x)
    length = x.fixed_length() if isinstance(x, ArrayValue) else items.stop
    if isinstance(x, ArrayValue) and isinstance(length, Value):
        message = "the length of this array is not known when the kernel is compiled"
        raise t.error("not-constant", message, "slice it, as in `a[i, :3]` or `a[k : k + 3]`")
    count = constant_index(t, length, "the length of this sequence")
    if count > MAX_UNROLLED:
        raise t.error(
            "too-large", f"this would unpack {count} items, and the limit is {MAX_UNROLLED}"
        )
    return tuple(map(items.item, range(count)))
