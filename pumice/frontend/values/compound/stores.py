"""Stores a value into a view, number by number.

a[i] = (x, y)    ->    check a.shape[1] == 2;  a[i, 0] = x;  a[i, 1] = y
a[:, :] = v      ->    for k in range(len(a)): a[k] = v
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from xdsl.dialects import scf
from xdsl.dialects.builtin import i64
from xdsl.ir import Block

from pumice.frontend.values.compound import axes
from pumice.frontend.values.compound.accesses import Access, perform
from pumice.frontend.values.compound.aggregates import Aggregate, Vector, conform, lift, numbers
from pumice.frontend.values.scalars.arithmetic import operate
from pumice.frontend.values.scalars.conversions import cast
from pumice.frontend.values.scalars.value import Value
from pumice.language import records
from pumice.language.dtypes import INT64, KINDS
from pumice.language.signature import INT

if TYPE_CHECKING:
    from pumice.frontend.values.compound.arrays import ArrayValue


def fill(view: ArrayValue, value: object, is_update: bool) -> None:
    """Store a sequence along the first axis, or else the one value at each index of that axis."""
    t = view.trace
    if not view.ndim:
        parts = [value] if view.dtype in KINDS else numbers(conform(t, value, view.dtype))
        for place, part in zip(view.number_views(), parts, strict=True):
            perform(place, Access((cast(t, part, place.dtype),), is_update))
    elif isinstance(value, Vector) and _is_repeated(view, value) and not is_update:
        fill(view, value.parts[0], is_update)
    elif isinstance(value, tuple | Vector) and (view.dtype.names or _depth(value) >= view.ndim):
        check_length(view, 0, len(value))
        for position, item in enumerate(value):
            view.select(position).write(item, is_update)
    elif view.is_item and isinstance(length := view.extent(0), int):
        for position in range(length):
            view.select(position).write(value, is_update)
    else:
        bounds = [cast(t, x, INT64) for x in (0, view.extent(0), 1)]
        body = Block(arg_types=[i64])
        with t.inside(body):
            view.select(Value(t, body.args[0], INT)).write(value)
            t.insert(scf.YieldOp)
        t.insert(scf.ForOp, bounds, (), [body])


def _is_repeated(view: ArrayValue, value: Vector) -> bool:
    """Return whether the one row or number of a value is broadcast along the view's first axis."""
    is_paired = value.ndim == view.ndim and not view.dtype.names
    return is_paired and len(value) == 1 and view.fixed_shape[0] != 1


def _depth(x: object) -> int:
    """Return how many axes a value has. As in NumPy, one with too few is repeated."""
    return 1 + max(map(_depth, x), default=0) if isinstance(x, tuple | Vector | records.vec) else 0


def check_length(view: ArrayValue, axis: int, count: int) -> None:
    """Refuse, or fault, unless `count` items fill an axis."""
    t, message = view.trace, f"{count} items do not fill an axis of length {{}}"
    fits = operate(t, "equal", length := view.extent(axis), count)
    if fits is False:
        raise t.error("shape", message.format(length))
    axes.check(t, fits, message, length)


def assign(view: ArrayValue, key: object, value: object) -> None:
    """Assign to the view that `key` has selected.

    Filling a row takes a `:`, so that a forgotten index is an error.
    """
    t, parts = view.trace, key if isinstance(key, tuple) else (key,)
    is_sliced = any(isinstance(part, slice) or part is ... for part in parts)
    is_row = isinstance(lift(t, value), tuple | Vector) or (
        isinstance(value, type(view)) and (view.mapping or value.mapping or not value.rank_problem)
    )
    if not view.ndim or is_sliced or is_row:
        view.write(value)
    elif view.dtype not in KINDS or view.field or isinstance(value, Aggregate):
        raise t.error("rank", view.rank_problem or "this is a whole array", "add `[:]`")
    else:  # Validation reports the missing index, along with all else.
        perform(view, Access((cast(t, value, view.dtype),)))
