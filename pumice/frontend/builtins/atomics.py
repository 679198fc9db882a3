"""The functions of `pm.atomic`, and `pm.fence`."""

from collections.abc import Callable, Hashable
from typing import Any

from xdsl.dialects.builtin import StringAttr

from pumice.dialects import collectives, kernel
from pumice.dialects.access import ORDERS, SCOPES, atomic_problem
from pumice.frontend.values.compound.aggregates import Vector
from pumice.frontend.values.compound.arrays import as_array
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.conversions import cast
from pumice.frontend.values.scalars.value import Value
from pumice.frontend.values.trace import Trace
from pumice.language import names
from pumice.language.dtypes import KINDS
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
        help = 'name the field in the call: `pm.atomic.add(a["position"], (i, 0), x)`'
        raise t.error("type", "an atomic needs an array, and this vector is a copy", help)
    place = as_array(t, array).select(index)
    ordering, reach = _word(t, order, ORDERS, "order"), _word(t, scope, SCOPES, "scope")
    if place.dtype not in KINDS:
        raise t.error(
            "type", "an atomic takes one real number", 'select a field, as in `a["real"]`'
        )
    if problem := atomic_problem(kind, place.dtype, ordering.data):
        raise t.error(
            "type", problem, "atomics take 32- and 64-bit integers, and floats of 16 bits or more"
        )
    op = place.access(
        kernel.AtomicOp,
        *(cast(t, x, place.dtype) for x in values),
        gives=kind != "store",
        kind=StringAttr(kind),
        order=None if ordering.data == "relaxed" else ordering,
        scope=None if reach.data == "device" else reach,
    )
    return op.result and Value(t, op.result, Scalar(place.dtype))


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
