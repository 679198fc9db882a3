"""The functions that make, sort and take apart sequences, and those that a `match` calls.

A handler that makes a list returns one of Python's, which `syntax.containers` then takes in.
"""

import itertools
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from enum import Flag
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects.builtin import i1
from xdsl.ir import Block, BlockArgument

from pumice.dialects.kernel import AtomicOp, DisjointOp, StoreOp
from pumice.dialects.views import whole_array
from pumice.dialects.writer import Writer
from pumice.frontend.values import lists, objects, ordering, parts, sequences
from pumice.frontend.values.compound.aggregates import Record, Vector
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.compound.iterators import (
    Counted,
    GeneratorCall,
    HeldIterator,
    Range,
    Unrolled,
)
from pumice.frontend.values.compound.lists import List
from pumice.frontend.values.compound.members import IntMember, Member, possible
from pumice.frontend.values.compound.tiles import Tile
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.arithmetic import operate
from pumice.frontend.values.scalars.conversions import as_index, cast, constant_index
from pumice.frontend.values.scalars.value import Value, describe
from pumice.frontend.values.trace import Trace
from pumice.language.containers import ARRANGING, classes_among, is_plain_struct_of
from pumice.language.dtypes import BOOL
from pumice.language.names import Constant
from pumice.language.python.classes import StandIn
from pumice.language.python.stand_ins import MAX_FACTORS, nest
from pumice.language.rewriting import intrinsics
from pumice.language.signature import BOOLEAN
from pumice.language.states import DictTuple, dict_tuple
from pumice.library.containers import copied


def _sorted(t: Trace, items: Traced, /, *, key: Traced = None, reverse: Traced = False) -> Any:
    return ordering.in_order(t, sequences.unpack(t, items), key, reverse)


def _dict(t: Trace, entries: Traced = (), /, **named: Traced) -> DictTuple:
    given = entries.items() if isinstance(entries, DictTuple) else sequences.unpack(t, entries)
    pairs = [sequences.unpack(t, x) for x in given]
    if not all(len(pair) == 2 and isinstance(pair[0], str) for pair in pairs):
        message = "a dict's key must be a string that is known when the kernel is compiled"
        raise t.error("not-constant", message, "use a list, or an array")
    return dict_tuple({pair[0]: pair[1] for pair in pairs} | named)


def _product(t: Trace, *iterables: Traced, repeat: Traced = 1) -> Traced:
    if (times := constant_index(t, repeat, "`repeat`")) < 0:
        raise t.error("arguments", "`repeat` cannot be negative")
    if (depth := times * len(iterables)) > MAX_FACTORS:
        raise t.error("too-deep", f"this nests {depth} loops, and the limit is {MAX_FACTORS}")
    factors = [_factor(t, x) for x in iterables] * times
    has_array = any(isinstance(x, _ReadAsItGoes) for x in factors)
    return t.invoke(nest(depth, intrinsics.check_factors) if has_array else nest(depth), *factors)


@dataclass(frozen=True, eq=False)
class _ReadAsItGoes(HeldIterator):
    """A factor that reads arrays, with the bodies of the loops over it, the last one last."""

    arrays: list[ArrayValue]
    bodies: list[Block]


def _factor(t: Trace, x: Traced) -> Traced:
    """Return an iterable that a loop can go through many times. Python copies its items first."""
    if (items := sequences.unrolled(t, x)) is not None:
        return tuple(items)
    counted = sequences.counted(t, x)
    # Rows and records are views in NumPy, so only numbers are copied.
    arrays = [y for y in sequences.arrays_under(counted) if y.ndim == 1 and not y.dtype.names]
    if not arrays or isinstance(x, Constant):
        return HeldIterator(counted) if isinstance(x, Counted) else x
    most = counted.fixed_length
    if isinstance(x, ArrayValue) and most and most <= intrinsics.MOST_TRIPS:
        copy = t.invoke(copied, x, most)
        return HeldIterator(replace(counted, item=copy.__getitem__, sources=(copy,)))
    bodies: list[Block] = []

    def item(k: Any) -> Any:
        bodies.append(t.block)
        return counted.item(k)

    return _ReadAsItGoes(replace(counted, item=item), arrays, bodies)


def _check_factors(t: Trace, *factors: object) -> None:
    """Refuse a loop that writes to an array of its product, whose old items Python would give.

    Only the launch can tell whether it writes through another argument, so that is a fault.
    """
    message = "this loop writes to an array in its `product`, which Python would copy first"
    help = "take the product of slices of a fixed length, or of the indices"
    for x in (x for x in factors if isinstance(x, _ReadAsItGoes) and x.bodies):
        writes = [op for op in x.bodies[-1].walk() if isinstance(op, StoreOp | AtomicOp)]
        read = dict.fromkeys(whole for array in x.arrays for whole in array.wholes())
        for op, factor in itertools.product(writes, read):
            pair, w = [factor, whole_array(op.array)], Writer.before(op)
            if pair[1] is factor:
                raise t.error("unsupported-call", message, help)
            if all(isinstance(array, BlockArgument) for array in pair):
                w.assert_(w.insert(DisjointOp, pair, [i1]).result, f"{message}: {help}")


def _ndindex(t: Trace, *shape: Traced) -> Traced:
    shape = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    lengths = [as_index(t, x, "a length of `np.ndindex`") for x in shape]
    for length in lengths:
        if (is_valid := operate(t, "greater_equal", length, 0)) is False:
            raise t.error("arguments", "negative dimensions are not allowed")
        if is_valid is not True:
            t.assert_(cast(t, is_valid, BOOL), "negative dimensions are not allowed")
    return _product(t, *(range(n) if isinstance(n, int) else Range(0, n, 1) for n in lengths))


def _is_product(function: Any) -> bool:
    return (function.__module__, function.__name__) == (nest.__module__, "product")


def _unrolled(t: Trace, x: Traced) -> Traced:
    if isinstance(x, GeneratorCall) and _is_product(x.function.python):
        factors = [y.iterator if isinstance(y, HeldIterator) else y for y in x.arguments.values()]
        counts: list[Any] = [sequences.counted(t, y).stop for y in factors]
        if all(isinstance(n, int) for n in counts) and math.prod(counts) <= intrinsics.MOST_TRIPS:
            return Unrolled(itertools.product(*(sequences.unpack(t, y) for y in factors)))
    if not isinstance(x, range | Counted | ArrayValue | Constant):
        return x
    counted = sequences.counted(t, x)
    is_short = isinstance(counted.stop, int) and counted.stop <= intrinsics.MOST_TRIPS
    return replace(counted, unrolls=True) if is_short else x


def _unrolled_for(t: Trace, indices: Traced, items: Traced) -> Traced:
    held: Any = items.items if isinstance(items, List) else items if type(items) is tuple else ()
    return _unrolled(t, indices) if len(classes_among(held)) > 1 else indices


def _fixed(t: Trace, x: Traced) -> HeldIterator:
    items = sequences.counted(t, x)
    return HeldIterator(replace(items, stop=sequences.fixed_length(t, x, items), unrolls=True))


def _arranged(arrange: Any, t: Trace, iterable: Traced, r: Traced = None) -> Unrolled:
    """Call `itertools.combinations` or one of its kin."""
    items = sequences.unpack(t, iterable)
    try:
        groups = arrange(items, r if r is None else constant_index(t, r, "`r`"))
    except (TypeError, ValueError) as error:
        raise t.error("arguments", f"in this call of `{arrange.__name__}`: {error}") from None
    found = Unrolled(itertools.islice(groups, sequences.MAX_UNROLLED + 1))
    if len(found) > sequences.MAX_UNROLLED:
        message = f"this would unroll more than {sequences.MAX_UNROLLED} {arrange.__name__}"
        raise t.error("too-large", message, "write nested loops over ranges")
    return found


def _is_sequence(t: Trace, subject: Traced, length: int, has_star: bool) -> bool:
    if isinstance(subject, Vector | ArrayValue | Constant | Tile | Range | range):
        message = f"a sequence pattern takes a tuple or a list, not {describe(subject)}"
        raise t.error("type", message, "match `tuple(...)` of it")
    if not isinstance(subject, tuple | List) or isinstance(subject, Unrolled | StandIn):
        return False
    objects.check_plain(t, subject)
    count = len(subject.items if isinstance(subject, List) else subject)
    return count >= length if has_star else count == length


def _positional(t: Trace, subject: Traced, cls: type, position: int) -> Traced:
    has_names = hasattr(cls, "__match_args__")
    names = objects.attribute(t, cls, "__match_args__") if has_names else None
    try:
        name = intrinsics.positional_name(cls, position, names)
    except TypeError as error:
        raise t.error("arguments", str(error)) from None
    if name is None:
        return subject
    if isinstance(subject, Record):
        return parts.item(t, subject, name)
    return objects.attribute(t, subject, name)


def _has_fields(t: Trace, subject: Traced, cls: type) -> bool:
    return isinstance(subject, Record) and is_plain_struct_of(cls, subject.kind)


def _fixed_filter(t: Trace, holds: Traced) -> Traced:
    if isinstance(holds, Value):
        message = "only the run could tell how many items pass this condition"
        help = "keep every item, as in `x if c else 0`, or give the generator to `sum` or a loop"
        raise t.error("not-constant", message, help)
    return holds


def _covers(t: Trace, subject: Traced, values: tuple[object, ...]) -> bool:
    if isinstance(subject, Member | IntMember) and not issubclass(subject.enum, Flag):
        wanted = possible(t, subject.enum)
    elif isinstance(subject, Value) and subject.type == BOOLEAN:
        wanted = [False, True]
    else:
        return False
    return all(any(x is value for value in values) for x in wanted)


HANDLERS: dict[Hashable, Callable[..., Any]] = {
    list: lambda t, items=(), /: list(sequences.unpack(t, items)),
    dict: _dict,
    sorted: _sorted,
    itertools.product: _product,
    np.ndindex: _ndindex,
    **{arrange: partial(_arranged, arrange) for arrange in ARRANGING},
    intrinsics.unrolled: _unrolled,
    intrinsics.unrolled_for: _unrolled_for,
    intrinsics.fixed: _fixed,
    intrinsics.is_sequence: _is_sequence,
    intrinsics.positional: _positional,
    intrinsics.has_fields: _has_fields,
    intrinsics.fixed_filter: _fixed_filter,
    intrinsics.check_factors: _check_factors,
    intrinsics.covers: _covers,
    **lists.METHODS,
}
