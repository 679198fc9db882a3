"""The functions of `pm.atomic`, and `pm.fence`.

An atomic on a vector, a matrix, a complex number or a record is one atomic on each of its numbers.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute

from pumice.dialects import collectives
from pumice.dialects.access import ORDERS, SCOPES, atomic_problem
from pumice.frontend.values.compound import copies, rows, stores
from pumice.frontend.values.compound.accesses import Access, perform
from pumice.frontend.values.compound.aggregates import Vector, assemble, conform, lift, numbers
from pumice.frontend.values.compound.arrays import ArrayValue, as_array
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.conversions import cast
from pumice.frontend.values.scalars.value import Value
from pumice.frontend.values.trace import Trace
from pumice.language import names, records, remedies
from pumice.language.dtypes import COMPLEX, KINDS
from pumice.language.signature import Scalar


def _word(t: Trace, given: Traced, choices: tuple[str, ...], name: str) -> StringAttr:
    if not isinstance(given, str) or given not in choices:
        raise t.error("arguments", f"`{name}` must be one of {', '.join(map(repr, choices))}")
    return StringAttr(given)


def _atomic(
    t: Trace,
    kind: str,
    array: Traced,
    index: Traced,
    values: tuple[Traced, ...],
    order: Traced,
    scope: Traced,
) -> Traced:
    if isinstance(array, Vector):
        help = 'name the field in the call: `pm.atomic.add(a["position"], i, v)`'
        raise t.error("type", "an atomic needs an array, and this vector is a copy", help)
    place = as_array(t, array).select(index)
    ordering, reach = _word(t, order, ORDERS, "order"), _word(t, scope, SCOPES, "scope")
    for _, dtype, _ in records.walk(place.dtype):
        if problem := atomic_problem(kind, dtype, ordering.data):
            help = "atomics take 32- and 64-bit integers, and floats of 16 bits or more"
            raise t.error("type", problem, help)
    if place.dtype in COMPLEX and kind in ("min", "max"):
        help = 'select a part, as in `a["real"]`'
        raise t.error("type", f"there is no atomic `{kind}` on complex numbers", help)
    copies.note_stored(t, values)
    values = tuple(_operand(t, place, x) for x in values)
    shape = _shape_of(t, place, values)
    dtype = np.dtype((place.dtype, shape))
    items = (place.select(at) for at in np.ndindex(shape)) if shape else [place]
    places = (x for item in items for x in (item.number_views() if item.is_item else [item]))
    operands = [list(numbers(conform(t, x, dtype))) for x in values]
    words: dict[str, Attribute | None] = {
        "order": None if ordering.data == "relaxed" else ordering,
        "scope": None if reach.data == "device" else reach,
    }
    olds: list[Value] = []
    for position, number in enumerate(places):
        own = tuple(cast(t, x[position], number.dtype) for x in operands)
        old = perform(number, Access(own, atomic=kind, ordering=words)).value
        olds += [] if old is None else [Value(t, old, Scalar(number.dtype))]
    return assemble(t, dtype, iter(olds)) if olds else None


def _operand(t: Trace, place: ArrayValue, x: Traced) -> Any:
    """Return what an atomic takes. A row is read, if it or the place has a known length."""
    if not isinstance(x, ArrayValue | names.Constant) or not place.ndim:
        return lift(t, x)
    if shape := rows.shape_of_copy(place, view := as_array(t, x)):
        return rows.read(t, view, shape)
    raise t.error("not-constant", "the length of this row is not known", remedies.ROWS)


def _shape_of(t: Trace, place: ArrayValue, values: Sequence[Traced]) -> tuple[int, ...]:
    """Return the shape of the vector or the matrix that an atomic updates, or `()` for none."""
    given = next((x.shape for x in values if isinstance(x, Vector)), None)
    if not place.ndim:
        return ()
    if given is not None and len(given) != place.ndim:
        message = f"this place has {place.ndim} axes, but the value has {len(given)}"
        raise t.error("rank", message, "give one index for each axis that the value lacks")
    if given is not None:
        for axis, count in enumerate(given):
            stores.check_length(place, axis, count)
        return given
    if place.is_item or place.is_in_element:
        return place.value_type().shape
    if place.dtype not in KINDS or place.field or any(isinstance(x, tuple) for x in values):
        help = "give one index for each axis, or a `pm.vec` for a row"
        raise t.error("rank", place.rank_problem or "this is a whole array", help)
    return ()  # Validation reports the missing index, along with all else.


def _update(kind: str) -> Callable[..., Any]:
    return lambda t, array, index, value, *, order="relaxed", scope="device": _atomic(
        t, kind, array, index, (value,), order, scope
    )


def _load(
    t: Trace, array: Traced, index: Traced, *, order: Traced = "relaxed", scope: Traced = "device"
) -> Traced:
    return _atomic(t, "load", array, index, (), order, scope)


def _compare_exchange(
    t: Trace,
    array: Traced,
    index: Traced,
    expected: Traced,
    new: Traced,
    *,
    order: Traced = "relaxed",
    scope: Traced = "device",
) -> Traced:
    return _atomic(t, "compare_exchange", array, index, (expected, new), order, scope)


def _fence(t: Trace, scope: Traced = "device") -> None:
    t.insert(collectives.FenceOp, scope=_word(t, scope, SCOPES, "scope"))


def is_atomic(function: object) -> bool:
    return any(function is getattr(names.atomic, name) for name in _ATOMICS)


_UPDATES = ("add", "sub", "min", "max", "and_", "or_", "xor", "exchange", "store")
_ATOMICS = (*_UPDATES, "load", "compare_exchange")

HANDLERS: dict[Hashable, Callable[..., Any]] = {
    **{getattr(names.atomic, name): _update(name.rstrip("_")) for name in _UPDATES},
    names.atomic.load: _load,
    names.atomic.compare_exchange: _compare_exchange,
    names.fence: _fence,
}
