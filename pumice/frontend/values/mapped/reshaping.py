"""Views with their axes in another order or another shape: `a.T`, `a[:, None]`, `a.reshape(...)`.

    a.reshape(2, 3)[i, j]    ->    check (i, j);  a[3 * i + j]
    b.ravel()[k]             ->    check k;       b[k // b.shape[1], k % b.shape[1]]

They work on indices and not on strides, so any array has them, however it lies in memory.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pumice.frontend.values.compound import axes, rows
from pumice.frontend.values.compound.accesses import Access, Element, Mapping, Outcome, perform
from pumice.frontend.values.compound.aggregates import Vector, lift
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.compound.lists import frozen
from pumice.frontend.values.mapped import choices
from pumice.frontend.values.mapped.forwarding import (
    blanks_for,
    both,
    check_inside,
    divide,
    mapped,
    of_shape,
    place_in,
    product,
)
from pumice.frontend.values.scalars.arithmetic import extreme, operate
from pumice.frontend.values.scalars.conversions import as_index, constant_index
from pumice.frontend.values.scalars.value import Index, Value
from pumice.frontend.values.trace import Trace
from pumice.language.items import ends_with
from pumice.passes.analyses.likeness import are_alike

Order = Sequence[int | None]


@dataclass(frozen=True, eq=False)
class Transposed(Mapping):
    sources: tuple[ArrayValue, ...]
    order: tuple[int | None, ...]
    """The source's axis for each axis of the view. `None` is a new one, of length 1."""
    numbers: tuple[Index, ...] = ()

    @property
    def kind(self) -> Hashable:
        return Transposed, self.order

    @property
    def fixed_shape(self) -> tuple[int | None, ...]:
        lengths = self.sources[0].fixed_shape
        return tuple(1 if axis is None else lengths[axis] for axis in self.order)

    def extent(self, axis: int) -> Index:
        return 1 if (own := self.order[axis]) is None else self.sources[0].extent(own)

    def forward(self, element: Element, access: Access) -> Outcome:
        (source,), exists = self.sources, element.exists
        new = [x for x, axis in zip(element.indices, self.order, strict=True) if axis is None]
        if not all(isinstance(x, int) and x == 0 for x in new):
            shape = [*map(self.extent, range(len(self.order)))]
            exists = both(source.trace, exists, check_inside(source, element.indices, shape))
        indices = [element.indices[self.order.index(axis)] for axis in range(source.ndim)]
        return perform(place_in(source, element._replace(indices=indices, exists=exists)), access)


@dataclass(frozen=True, eq=False)
class Reshaped(Mapping):
    sources: tuple[ArrayValue, ...]
    numbers: tuple[Index, ...]
    """The shape, and then a number that is 0 unless that misses the source's size."""
    kept: int
    """So many axes, from the first, are the source's own, and need no arithmetic."""

    @property
    def kind(self) -> Hashable:
        return Reshaped, len(self.numbers), self.kept

    @property
    def fixed_shape(self) -> tuple[int | None, ...]:
        return tuple(x if isinstance(x, int) else None for x in self.numbers[:-1])

    def extent(self, axis: int) -> Index:
        return self.numbers[axis]

    def forward(self, element: Element, access: Access) -> Outcome:
        (source,), (*shape, excess) = self.sources, self.numbers
        t, kept = source.trace, self.kept
        inside = check_inside(source, element.indices, shape, excess)
        rest = element.indices[kept:]
        flat: Any = rest[0] if rest else 0
        for index, length in zip(rest[1:], shape[kept + 1 :], strict=True):
            flat = operate(t, "add", operate(t, "multiply", flat, length), index)
        indices: list[Index] = []
        for axis in range(source.ndim - 1, kept, -1):
            flat, index = divide(t, flat, source.extent(axis))
            indices.insert(0, index)
        indices = [*element.indices[:kept], *[flat] * (source.ndim > kept), *indices]
        element = element._replace(indices=indices, exists=both(t, element.exists, inside))
        return perform(place_in(source, element), access)


def with_axes(array: ArrayValue, order: Order) -> ArrayValue:
    """Return a view with these axes of an array. It holds the same vectors if theirs stay last."""
    own = tuple(range(array.ndim - array.item_ndim, array.ndim))
    item_ndim = array.item_ndim * ends_with(tuple(order), own)
    if isinstance(array.mapping, choices.Choice) and array.is_uncut:
        return choices.of_each(array, lambda candidate: with_axes(candidate, order))
    if isinstance(inner := array.mapping, Transposed) and array.is_uncut:
        if inner.sources[0].item_ndim == item_ndim:
            array = inner.sources[0]
            order = [None if axis is None else inner.order[axis] for axis in order]
    if list(order) == list(range(array.ndim)):
        return array
    lengths = rows.asked_shape(array)
    asked = [1 if axis is None else lengths[axis] for axis in order]
    return mapped(Transposed((array,), tuple(order)), item_ndim, asked)


def _integers(t: Trace, given: Sequence[Any]) -> Sequence[Any]:
    """Return the arguments or, if there is only one and it is a sequence, its items."""
    only = lift(t, frozen(given[0])) if len(given) == 1 else None
    return tuple(only) if isinstance(only, tuple | list | Vector) else given


def _axes(t: Trace, given: Sequence[Any], ndim: int) -> list[int]:
    numbers = [constant_index(t, x, "an axis") for x in _integers(t, given)]
    for number in numbers:
        if not -ndim <= number < ndim:
            raise t.error("rank", f"there is no axis {number} among {ndim}")
    if len({x % ndim for x in numbers}) < len(numbers):
        raise t.error("rank", f"the axes {tuple(numbers)} name one axis twice")
    return [x % ndim for x in numbers]


def _transpose(t: Trace, a: ArrayValue, *given: Any) -> ArrayValue:
    if not given or given[0] is None:
        return with_axes(a, range(a.ndim)[::-1])
    if len(order := _axes(t, given, a.ndim)) != a.ndim:
        raise t.error("rank", f"this has {a.ndim} axes, but the new order names {len(order)}")
    return with_axes(a, order)


def _swapaxes(t: Trace, a: ArrayValue, axis1: Any, axis2: Any) -> ArrayValue:
    (first,), (second,) = (_axes(t, [x], a.ndim) for x in (axis1, axis2))
    return with_axes(a, [{first: second, second: first}.get(n, n) for n in range(a.ndim)])


def _moveaxis(t: Trace, a: ArrayValue, source: Any, destination: Any) -> ArrayValue:
    moved, places = (_axes(t, [x], a.ndim) for x in (source, destination))
    if len(moved) != len(places):
        raise t.error("rank", "the axes and their new places differ in number")
    placed = dict(zip(places, moved, strict=True))
    rest = (axis for axis in range(a.ndim) if axis not in moved)
    return with_axes(a, [placed[n] if n in placed else next(rest) for n in range(a.ndim)])


def _expand_dims(t: Trace, a: ArrayValue, axis: Any) -> ArrayValue:
    ndim = a.ndim + len(_integers(t, [axis]))
    new, old = _axes(t, [axis], ndim), iter(range(a.ndim))
    return with_axes(a, [None if n in new else next(old) for n in range(ndim)])


def _squeeze(t: Trace, a: ArrayValue, axis: Any = None) -> ArrayValue:
    if axis is None and None in a.fixed_shape:
        message = "which axes have the length 1 is not known when the kernel is compiled"
        raise t.error("not-constant", message, "name them, as in `a.squeeze(0)`")
    ones = [n for n, length in enumerate(a.fixed_shape) if length == 1]
    dropped = ones if axis is None else _axes(t, [axis], a.ndim)
    for n in dropped:
        _require(
            t,
            operate(t, "equal", a.extent(n), 1),
            "cannot squeeze an axis of length {}",
            a.extent(n),
        )
    return a.select(tuple(0 if n in dropped else slice(None) for n in range(a.ndim))).checked()


def _flip(t: Trace, m: ArrayValue, axis: Any = None) -> ArrayValue:
    flipped = range(m.ndim) if axis is None else _axes(t, [axis], m.ndim)
    return m.select(tuple(slice(None, None, -1 if n in flipped else None) for n in range(m.ndim)))


def _require(t: Trace, holds: Any, template: str, *words: Index) -> None:
    """Refuse a shape that is wrong whatever the launch, and otherwise fault if it is wrong."""
    if holds is False and all(isinstance(x, int) for x in words):
        raise t.error("shape", template.format(*words))
    axes.check(t, holds, template, *words)


def _is_same(a: Index, b: Index) -> bool:
    if isinstance(a, Value) and isinstance(b, Value):
        return are_alike([a.ssa], [b.ssa])
    return isinstance(a, int) and isinstance(b, int) and a == b


def _reshape(t: Trace, a: ArrayValue, *given: Any, order: Any = "C") -> ArrayValue:
    if not given or order not in ("C", "F"):
        raise t.error("arguments", '`reshape` takes a shape, and the `order` "C" or "F"')
    asked = [as_index(t, x, "a length") for x in _integers(t, given)]
    if order == "F":
        return _transpose(t, _reshape(t, _transpose(t, a), tuple(asked[::-1])))
    constants = [x for x in asked if isinstance(x, int)]
    if min(constants, default=0) < -1 or constants.count(-1) > 1:
        raise t.error("shape", "one length of a shape may be -1, and no other may be negative")
    shape, excess = _resolved(t, asked, old := a.shape)
    pairs = enumerate(zip(shape, old, strict=False))
    kept = next((n for n, pair in pairs if not _is_same(*pair)), min(len(shape), a.ndim))
    if kept == len(shape) == a.ndim and _is_same(excess, 0):
        return a
    mapping = Reshaped((a,), (*shape, excess), kept)
    item_shape: Any = a.fixed_shape[a.ndim - a.item_ndim :]
    item_ndim = a.item_ndim * ends_with(mapping.fixed_shape, item_shape)
    return mapped(mapping, item_ndim, _asked_shape(rows.asked_shape(a), asked))


def _asked_shape(old: Sequence[Any], new: Sequence[Any]) -> list[int]:
    """Return the shape that a slice such as `a[:2, :3]` asks for once it is reshaped, if any."""
    if not all(isinstance(x, int) for x in (*old, *new)) or 0 in new:
        return []
    return [math.prod(old) // -math.prod(new) if x == -1 else x for x in new]


def _resolved(t: Trace, asked: list[Index], old: Sequence[Index]) -> tuple[list[Index], Any]:
    """Return a shape without its -1, and a number that is 0 if it has the `old` shape's size."""
    shape, known, spare = list(asked), list[Index](), list(old)
    blank, fits = None, True
    for axis, length in enumerate(asked):
        if isinstance(length, int) and length == -1:
            blank = axis
        elif isinstance(length, int):
            known.append(length)
        elif same := [n for n, x in enumerate(spare) if _is_same(x, length)]:
            del spare[same[0]]  # A length that both shapes have cancels.
        else:
            fits = both(t, fits, operate(t, "greater_equal", length, 0))
            shape[axis] = of_shape(extreme(t, "maximum", [length, 0]))
            known.append(shape[axis])
    factor = math.gcd(*(math.prod(x for x in xs if isinstance(x, int)) for xs in (known, spare)))
    wanted, size = (_size(t, lengths, max(factor, 1)) for lengths in (known, spare))
    if blank is None:
        excess = operate(t, "subtract", size, wanted)
    elif _is_same(wanted, 1):
        shape[blank], excess = size, 0
    else:
        shape[blank], excess = map(of_shape, divide(t, size, wanted))
        fits = both(t, fits, operate(t, "greater", wanted, 0))
    message = f"cannot reshape an array of size {{}} into the shape {blanks_for(asked)}"
    if (fits := both(t, fits, operate(t, "equal", excess, 0))) is not True:
        _require(t, fits, message, product(t, old), *asked)
    return shape, excess


def _size(t: Trace, lengths: Sequence[Index], factor: int) -> Index:
    """Return a product of lengths, over a factor of those that are constants."""
    fixed = math.prod(x for x in lengths if isinstance(x, int)) // factor
    return product(t, [*(x for x in lengths if isinstance(x, Value)), *[fixed] * (fixed != 1)])


HANDLERS: dict[Hashable, Callable[..., ArrayValue]] = {
    np.ndarray.reshape: _reshape,
    np.reshape: lambda t, a, /, shape, order="C": _reshape(t, a, shape, order=order),
    np.ravel: lambda t, a, order="C": _reshape(t, a, -1, order=order),
    np.ndarray.transpose: _transpose,
    np.transpose: lambda t, a, axes=None: _transpose(t, a, axes),
    np.matrix_transpose: lambda t, x, /: _swapaxes(t, x, -1, -2),
    np.swapaxes: _swapaxes,
    np.moveaxis: _moveaxis,
    np.expand_dims: _expand_dims,
    np.squeeze: _squeeze,
    np.flip: _flip,
}
"""What each function does if its first argument is an array, which must be an `ArrayValue`."""
