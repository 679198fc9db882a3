"""`a.view(dtype)`: the same bytes as numbers of another type.

    floats.view(pm.uint32)[i]    ->    bitcast(floats[i])
    bytes.view(pm.uint16)[i]     ->    bytes[2 * i] | bytes[2 * i + 1] << 8
    words.view(pm.uint8)[i] = x  ->    a compare-and-swap that replaces one byte of words[i // 4]

So the array is only ever accessed as its own type, and no pass can miss that two accesses overlap.
The source's elements are made of *units*: real numbers of one size, with no padding between them.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import i1, i8
from xdsl.ir import Attribute, SSAValue

from pumice.dialects.types import INTEGERS, VALUE_TYPES, Space, array_type, bit_width, is_integer
from pumice.frontend.values.compound import axes, rows
from pumice.frontend.values.compound.accesses import (
    LOAD,
    Access,
    Element,
    Mapping,
    Outcome,
    perform,
    switch,
)
from pumice.frontend.values.compound.arrays import ArrayValue, as_dtype
from pumice.frontend.values.mapped.forwarding import (
    Loads,
    both,
    check_inside,
    divide,
    mapped,
    of_shape,
    place_in,
)
from pumice.frontend.values.mapped.reshaping import with_axes
from pumice.frontend.values.scalars.arithmetic import operate
from pumice.frontend.values.scalars.conversions import cast
from pumice.frontend.values.scalars.value import Index, Value
from pumice.frontend.values.trace import Trace
from pumice.language import records
from pumice.language.dtypes import BOOL, INT64, DType
from pumice.language.items import as_item
from pumice.language.signature import Scalar

Change = Callable[[SSAValue], SSAValue]

_ON_BITS = ("load", "store", "exchange", "compare_exchange")
"""The atomics that are the same for all types of one size."""
_UFUNCS = {"add": "add", "sub": "subtract"} | {x: f"bitwise_{x}" for x in ("and", "or", "xor")}
_ON_THE_HOST = "make this view before the launch, and pass it as an argument"


@dataclass(frozen=True, eq=False)
class Reinterpreted(Mapping):
    sources: tuple[ArrayValue, ...]
    own_dtype: DType
    numbers: tuple[Index, ...]
    """If the elements differ in size from the source's: the last length, and the bytes left."""
    loads: Loads = field(default_factory=Loads)

    @property
    def kind(self) -> Hashable:
        return Reinterpreted, self.own_dtype, *records.structs_in(self.own_dtype)

    @property
    def dtype(self) -> DType:
        return self.own_dtype

    @property
    def fixed_shape(self) -> tuple[int | None, ...]:
        shape = self.sources[0].fixed_shape
        last = [x if isinstance(x, int) else None for x in self.numbers[:1]]
        return (*shape[:-1], *last) if last else shape

    def extent(self, axis: int) -> Index:
        is_scaled = self.numbers and axis == self.sources[0].ndim - 1
        return self.numbers[0] if is_scaled else self.sources[0].extent(axis)

    def forward(self, element: Element, access: Access) -> Outcome:
        (source,) = self.sources
        t, part = source.trace, records.find_field(self.dtype, element.field)
        if self.numbers or part.axes:
            shape = [*map(self.extent, range(source.ndim)), *(n for n, _ in part.axes)]
            indices = [*element.indices, *element.field_indices]
            inside = check_inside(source, indices, shape, *self.numbers[1:])
            element = element._replace(exists=both(t, element.exists, inside))
        offset: Any = part.offset
        for index, (_, stride) in zip(element.field_indices, part.axes, strict=True):
            offset = offset + index * stride
        unit = records.alignment(source.dtype)
        if part.dtype.itemsize > unit:
            return self._on_several(element, offset, part.dtype, access)
        replay = self.loads.replay_of(t, access) if self._may_branch(part.dtype) else None
        on_one = partial(_on_one, dtype=part.dtype, access=access, replay=replay)
        return self.loads.note(access, self._at(element, offset, on_one, part.dtype, access))

    def _may_branch(self, dtype: DType) -> bool:
        """Whether an access to a number of this type can be more than one access to a unit."""
        return dtype.itemsize < self.sources[0].dtype.itemsize

    def _at(
        self,
        element: Element,
        offset: Index,
        act: Callable[[ArrayValue, Index], Outcome],
        dtype: DType,
        access: Access,
    ) -> Outcome:
        """Call `act` with the unit that has some byte of an element, and its place in there."""
        (source,) = self.sources
        t, indices = source.trace, list(element.indices)
        if self.numbers:
            sizes = self.dtype.itemsize, source.dtype.itemsize
            indices[-1], offset = _rescale(t, indices[-1], offset, *sizes)
        unit = records.alignment(source.dtype)
        number, byte = (
            (0, offset) if unit == source.dtype.itemsize else _rescale(t, 0, offset, unit, unit)
        )

        def arm(path: records.Path) -> Outcome:
            names = ".".join(x for x in path if isinstance(x, str))
            inner = [x for x in path if isinstance(x, int)]
            return act(place_in(source, Element(indices, names, inner, element.exists)), byte)

        parts = sorted(records.walk(source.dtype), key=lambda x: x[2])
        *arms, last = (partial(arm, path) for path, _, _ in parts)
        cases: list[Any] = [(operate(t, "equal", number, n), x) for n, x in enumerate(arms)]
        return switch(t, cases, last, dtype, access)

    def _on_several(self, element: Element, offset: Any, dtype: DType, access: Access) -> Outcome:
        """Load or store a number that is wider than a unit, piece by piece."""
        (source,) = self.sources
        t, size = source.trace, records.alignment(source.dtype)
        is_contended = not t.block_shape and Space.GLOBAL in _spaces(source)
        if access.atomic or (is_contended and (access.is_update or access.change)):
            what = "an atomic" if access.atomic else "an update, which must lose nothing,"
            message = f"{what} cannot take several numbers of {source.dtype} as one {dtype.name}"
            raise t.error("type", message, _ON_THE_HOST)
        if access.change:
            old = self._on_several(element, offset, dtype, LOAD)
            assert old.value is not None
            self._on_several(element, offset, dtype, Access((access.change(old.value),)))
            return old
        wide, piece = INTEGERS[8 * dtype.itemsize], np.dtype(f"u{size}")
        whole = _recast(t, access.values[0], wide) if access.values else t.constant(0, wide)
        outcomes: list[Outcome] = []
        for start in range(0, dtype.itemsize, size):
            own = LOAD
            if access.values:
                shifted = t.apply(arith.ShRUIOp, whole, 8 * start)
                own = Access((t.resize(shifted, VALUE_TYPES[piece]),))
            on_one = partial(_on_one, dtype=piece, access=own, replay=None)
            outcomes.append(found := self._at(element, offset + start, on_one, piece, own))
            if found.value is not None:
                widened = t.resize(found.value, wide, signed=False)
                whole = t.or_(whole, t.apply(arith.ShLIOp, widened, 8 * start))
        value = None if access.values else _recast(t, whole, VALUE_TYPES[dtype])
        return Outcome(value, outcomes[0].located)


def _spaces(array: ArrayValue) -> set[Space]:
    return {array_type(ssa).space for ssa in array.wholes()}


def _rescale(t: Trace, index: Any, offset: Any, size: int, unit: int) -> tuple[Any, Any]:
    """Return `divmod(index * size + offset, unit)`, where `offset` lies inside of `size`."""
    if size % unit:
        return divide(t, index * size + offset, unit)
    whole, rest = divide(t, offset, unit)
    return index * (size // unit) + whole, rest


def _recast(t: Trace, value: SSAValue, type: Attribute) -> SSAValue:
    """Return the same bits as another type. A bool is a byte that is 0 or 1."""
    if value.type == i1 and type != i1:
        value = t.resize(value, i8, signed=False)
    if type == i1 and value.type != i1:
        return t.compare("ne", _recast(t, value, i8), 0)
    if not is_integer(value.type) and not is_integer(type) and value.type != type:
        value = t.convert(arith.BitcastOp, value, INTEGERS[bit_width(type)])
    return value if value.type == type else t.convert(arith.BitcastOp, value, type)


def _on_one(
    place: ArrayValue, byte: Index, dtype: DType, access: Access, replay: Change | None
) -> Outcome:
    """Access the number of `dtype` that starts at some byte of the unit `place`."""
    t, type, own = place.trace, VALUE_TYPES[dtype], VALUE_TYPES[place.dtype]
    is_whole = dtype.itemsize == place.dtype.itemsize
    narrow, wide = (INTEGERS[8 * x.itemsize] for x in (dtype, place.dtype))

    def shift() -> SSAValue:
        return t.resize(cast(t, operate(t, "multiply", byte, 8), INT64), wide)

    def extract(unit: SSAValue) -> SSAValue:
        if not is_whole:
            unit = t.resize(t.apply(arith.ShRUIOp, _recast(t, unit, wide), shift()), narrow)
        return _recast(t, unit, type)

    def insert(number: SSAValue, unit: SSAValue | None = None) -> SSAValue:
        if unit is not None and not is_whole:
            bits = t.resize(_recast(t, number, narrow), wide, signed=False)
            mask = t.constant((1 << 8 * dtype.itemsize) - 1, wide)
            kept = t.and_(_recast(t, unit, wide), t.not_(t.apply(arith.ShLIOp, mask, shift())))
            number = t.or_(kept, t.apply(arith.ShLIOp, bits, shift()))
        return _recast(t, number, own)

    is_alike = is_integer(type) and is_integer(own) and access.atomic not in ("min", "max")
    is_load = not access.values and not access.change
    is_direct = not access.change and (not access.atomic or access.atomic in _ON_BITS or is_alike)
    if replay and is_whole:
        old = perform(place, LOAD).value
        assert old is not None
        outcome = perform(place, Access((insert(replay(extract(old))),), is_update=True))
    elif is_load or (is_whole and is_direct):
        is_narrow = bool(access.atomic) and is_integer(own) and place.dtype.itemsize < 4
        values = tuple(map(insert, access.values))
        outcome = perform(
            place, replace(access, values=values, is_update=access.is_update or is_narrow)
        )
    else:
        change = replay or access.change or partial(_new_value, t, dtype, access)
        whole = Access(ordering=access.ordering, change=lambda x: insert(change(extract(x)), x))
        outcome = perform(place, whole)
    old = outcome.value if access.gives else None
    return Outcome(None if old is None else extract(old), outcome.located)


def _new_value(t: Trace, dtype: DType, access: Access, old: SSAValue) -> SSAValue:
    """Return what a store or an atomic leaves in place of `old`."""
    given = access.values[-1]
    a, b = (Value(t, x, Scalar(dtype)) for x in (old, given))
    if access.atomic in _UFUNCS:
        return cast(t, operate(t, _UFUNCS[access.atomic], a, b), dtype)
    if access.atomic in ("min", "max"):
        wins = operate(t, "less" if access.atomic == "min" else "greater", b, a)
        return t.select(cast(t, wins, BOOL), given, old)
    if access.atomic == "compare_exchange":
        bits = (_recast(t, x, INTEGERS[8 * dtype.itemsize]) for x in (old, access.values[0]))
        return t.select(t.compare("eq", *bits), given, old)
    return given


def view(t: Trace, a: ArrayValue, /, dtype: Any = None) -> ArrayValue:
    """Implement `a.view(dtype)`. If the sizes differ, the length of the last axis changes."""
    item = a.dtype if dtype is None else as_dtype(t, dtype, as_item)
    if item == a.dtype and not item.names:
        return a
    old, new = a.dtype.itemsize, item.itemsize
    if old != new and (item.shape or not a.ndim):
        what = "a vector or a matrix" if item.shape else "an array with no axes"
        message = f"a view of {what} must keep the element's size, which is {old} bytes"
        raise t.error("shape", message, _ON_THE_HOST)
    if item.shape:
        numbers = view(t, with_axes(a, [*range(a.ndim), None]), item.base)
        shaped = t.dispatch.call_builtin(t, np.reshape, numbers, (*a.shape, *item.shape))
        return replace(shaped, item_ndim=item.ndim)
    sizes = [part.itemsize for _, part, _ in records.walk(a.dtype)]
    if len(set(sizes)) > 1 or sum(sizes) != old:
        message = "a kernel cannot reinterpret records that have padding, or numbers of two sizes"
        raise t.error("type", message, f"take a view of one field, or {_ON_THE_HOST}")
    asked = list(rows.asked_shape(a))
    if old == new:
        return mapped(Reinterpreted((a,), item, ()), 0 if item.names else a.item_ndim, asked)
    asked[-1] = asked[-1] and asked[-1] * old // new
    length, left = map(of_shape, _rescale(t, a.extent(a.ndim - 1), 0, old, new))
    fits, message = operate(t, "equal", left, 0), f"do not divide into elements of {new}"
    if fits is False:
        raise t.error("shape", f"the {a.extent(a.ndim - 1) * old} bytes of the last axis {message}")
    if fits is not True:
        count = a.extent(a.ndim - 1) * old
        axes.check(t, fits, f"the {{}} bytes of the last axis {message}", count)
    return mapped(Reinterpreted((a,), item, (length, left)), 0, asked)
