"""Arrays inside a kernel: their views and their elements."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue

from pumice.dialects import kernel
from pumice.dialects.function import array_name
from pumice.dialects.types import ArrayType, Space, array_type
from pumice.dialects.writer import name_value
from pumice.frontend.values.compound import axes, copies, rows, sharing, stores, views
from pumice.frontend.values.compound.accesses import (
    LOAD,
    Mapping,
    continues_update,
    perform,
)
from pumice.frontend.values.compound.aggregates import (
    Vector,
    assemble,
    lift,
    numbers,
)
from pumice.frontend.values.compound.axes import IN_VIEW, Axis, Picked, Unknown, Window, is_slice
from pumice.frontend.values.compound.views import Base
from pumice.frontend.values.scalars.arithmetic import operate
from pumice.frontend.values.scalars.conversions import constant_index
from pumice.frontend.values.scalars.value import Index, Operators, Truth, Value, describe
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes, methods, records, remedies
from pumice.language.dtypes import KINDS, DType
from pumice.language.names import Constant
from pumice.language.signature import INT, MAX_RANK, Fixed, Scalar


@dataclass(frozen=True, eq=False)
class ArrayValue:
    """An array in a kernel, or a view of one. Indexing it writes loads and stores.

    A row or a slice is a `kernel.view` in the IR. Branches and loops carry only its `bounds`, from
    which the view is written again where it is next used.
    """

    DESCRIPTION = "an array"

    trace: Trace
    ssa: SSAValue
    """The whole array. Under a `mapping`, it is one of those that the elements lie in."""
    axes: tuple[Axis, ...]
    """The array's axes, and then those of the fixed-size arrays on the way to `field`."""
    field: str = ""
    exists: Truth = True
    """Where this is false, every access is out of range."""
    last_view: Base | None = None
    """The last `kernel.view` that was written on the way to this one, if any."""
    item_ndim: int = 0
    """So many of the view's axes, from the last, are those of a vector or a matrix."""
    mapping: Mapping | None = None
    """What `axes` look into in place of `ssa`, as for `a.T`. See `values.mapped`."""

    @staticmethod
    def whole(trace: Trace, ssa: SSAValue, item: DType) -> ArrayValue:
        trace.element_types[ssa] = item
        return ArrayValue(trace, ssa, (Window(),) * len(array_type(ssa).shape), item_ndim=item.ndim)

    @property
    def _part(self) -> records.Field:
        if self.mapping:
            return records.find_field(self.mapping.dtype, self.field)
        element = self.trace.element_types.get(self.ssa, array_type(self.ssa).dtype).base
        return records.find_field(element, self.field)

    @property
    def _whole_shape(self) -> tuple[int | None, ...]:
        return self.mapping.fixed_shape if self.mapping else array_type(self.ssa).shape

    def named_values(self) -> list[SSAValue]:
        """Return the IR values that take the name of a variable which holds this view."""
        return [self.ssa, self.last_view.ssa] if self.last_view else [self.ssa]

    def wholes(self) -> Iterator[SSAValue]:
        """Yield the arrays of the IR that an access through this view may touch."""
        if self.mapping is None:
            yield self.ssa
        for source in self._sources:
            yield from source.wholes()

    @property
    def _sources(self) -> tuple[ArrayValue, ...]:
        return self.mapping.sources if self.mapping else ()

    @property
    def base(self) -> Base:
        """The IR value that the next view or access takes."""
        if self.last_view or not self.mapping:
            return self.last_view or Base(self.ssa)
        lengths = map(self._whole_extent, range(len(self._whole_shape)))
        return Base(views.index_space(self.trace, self.mapping.dtype, self._whole_shape, lengths))

    @property
    def _lengths(self) -> tuple[int | None, ...]:
        """The fixed length of each of the `axes`. Any further axes are indices too many."""
        return *self._whole_shape, *(n for n, _ in self._part.axes)

    @property
    def _open(self) -> list[int]:
        return [n for n, axis in enumerate(self.axes) if isinstance(axis, Window)]

    @property
    def dtype(self) -> DType:
        return self._part.dtype

    @property
    def ndim(self) -> int:
        return len(self._open)

    @property
    def is_item(self) -> bool:
        """Whether no leading axis is left, so that a key which leads here gives a value."""
        return self.ndim == self.item_ndim

    @property
    def is_in_element(self) -> bool:
        """Whether the axes that are left are those of a field of one record."""
        return min(self._open, default=MAX_RANK) >= len(self._whole_shape)

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(map(self.extent, range(self.ndim)))

    @property
    def fixed_shape(self) -> tuple[int | None, ...]:
        """The lengths that are constants, and `None` for the others. Asking writes nothing."""
        pairs = zip(self.axes, self._lengths, strict=False)
        counts = (n if x.count is None else x.count for x, n in pairs if isinstance(x, Window))
        return tuple(n if isinstance(n, int) else None for n in counts)

    @property
    def T(self) -> ArrayValue:
        return self.trace.dispatch.call_builtin(self.trace, np.transpose, self)

    @property
    def mT(self) -> ArrayValue:
        return self.trace.dispatch.call_builtin(self.trace, np.matrix_transpose, self)

    @property
    def size(self) -> Any:
        return reduce(partial(operate, self.trace, "multiply"), self.shape or (1,))

    @property
    def is_whole(self) -> bool:
        """Whether this view is all of `ssa`."""
        return self.is_uncut and not self.mapping

    @property
    def is_uncut(self) -> bool:
        """Whether this view is all of its array, or of its mapping."""
        is_cut = any(not isinstance(x, Window) or x.count is not None for x in self.axes)
        return not is_cut and not self.field and self.exists is True

    @property
    def rank_problem(self) -> str | None:
        """Why this view is not a number, if it looks as though an index was forgotten."""
        if any(map(is_slice, self.axes)) or not 0 < self.ndim < len(self.axes):
            return None
        given = len(self.axes) - self.ndim
        name = "this view" if self.mapping else array_name(self.ssa)
        indices = "1 index" if given == 1 else f"{given} indices"
        return f"{name} has {len(self.axes)} axes, but gets {indices}"

    @property
    def instead_of_number(self) -> str:
        return f"index it; {remedies.ROWS}" if self.ndim else remedies.NO_AXES

    def extent(self, axis: int) -> Any:
        window = self.axes[position := self._open[axis]]
        assert isinstance(window, Window)
        return self._whole_extent(position) if window.count is None else window.count

    def asked_length(self, axis: int = 0) -> int | None:
        """Return the constant length that a slice asked of an axis, as `a[:3]` does, if any."""
        window = self.axes[self._open[axis]]
        return (
            window.asked if isinstance(window, Window) and isinstance(window.asked, int) else None
        )

    def fixed_length(self, axis: int = 0) -> Any:
        """Return the length of an axis.

        If a slice asked for a constant one, check for that.
        """
        length = self.extent(axis)
        if (asked := self.asked_length(axis)) is None:
            return length
        message = f"this needs {asked} items, but the array ends after {{}}"
        axes.check(self.trace, operate(self.trace, "equal", length, asked), message, length)
        return asked

    @property
    def form(self) -> Hashable:
        """What two views must share to stand for each other. Their `bounds` may differ."""
        under = self.mapping and (self.mapping.kind, *(x.form for x in self._sources))
        return self.ssa, under, self.field, id(self.exists), self.item_ndim, *map(type, self.axes)

    def bounds(self) -> list[Any]:
        """Return the numbers that place this view in its array. `None` is a whole axis's length."""
        own = [x for axis in self.axes for x in axis.bounds]
        if not self.mapping:
            return own
        return [*own, *self.mapping.numbers, *(n for x in self._sources for n in x.bounds())]

    def bound_types(self) -> tuple[Scalar | Fixed, ...]:
        """Return the type of each of the `bounds`: `INT`, unless it is a constant."""
        return tuple(INT if isinstance(x, Value | Unknown) else Fixed(x) for x in self.bounds())

    def bound(self, number: int) -> Any:
        """Return one of the `bounds` as a number."""
        places = [(n, k) for n, axis in enumerate(self.axes) for k in range(len(axis.bounds))]
        if self.mapping and number >= len(places):
            number -= len(places) + len(self.mapping.numbers)
            for source in self._sources if number >= 0 else ():
                if number < (count := len(source.bounds())):
                    return source.bound(number)
                number -= count
            return self.mapping.numbers[number]
        (position, which), given = places[number], self.bounds()[number]
        if given is IN_VIEW:
            return self.base.placement(self.trace, position)[which]
        return self._whole_extent(position) if given is None else given

    def with_bounds(self, bounds: Iterator[Any]) -> ArrayValue:
        moved = [type(axis)(*islice(bounds, len(axis.bounds))) for axis in self.axes]
        if mapping := self.mapping:
            own = [*islice(bounds, len(mapping.numbers))]
            mapping = mapping.with_parts([x.with_bounds(bounds) for x in self._sources], own)
        return replace(self, axes=tuple(moved), last_view=None, mapping=mapping)

    def detached(self) -> ArrayValue:
        """Return the same view in terms of the whole array, so that it needs no `kernel.view`."""
        if self.last_view is None:
            return self
        return replace(self, axes=self.last_view.resolve(self.trace, self.axes), last_view=None)

    def written(self) -> ArrayValue:
        """Return this view with a `kernel.view` that has all its indices and slices."""
        rank = len(self._lengths)
        view = views.write_view(self.trace, self.base, self.axes[:rank], self.field)
        return replace(self, axes=view.axes + self.axes[rank:], last_view=view)

    def _usable_here(self) -> ArrayValue:
        """Return this view, written again if a branch or a loop has left its operation behind."""
        if self.last_view is not None and self.trace.can_use(self.last_view.ssa):
            return self
        found = self if self.last_view is None else self.detached()
        return found.written() if any(map(is_slice, self.axes)) else found

    def _whole_extent(self, position: int) -> Index:
        if (fixed := self._lengths[position]) is not None:
            return fixed
        if self.mapping:
            return self.mapping.extent(position)
        return views.extent(self.trace, self.ssa, position)

    def select(self, key: object) -> ArrayValue:
        """Return the view at a key. That of an element has no axes. A string selects a field."""
        t = self.trace
        if isinstance(key, str):
            if key not in records.fields(self.dtype):
                raise t.error("attribute", f"the elements of this array have no field `{key}`")
            more = (Window(),) * len(records.fields(self.dtype)[key][0].shape)
            return replace(self, axes=self.axes + more, field=f"{self.field}.{key}".lstrip("."))
        parts = list(
            key.parts if isinstance(key, Vector) else key if isinstance(key, tuple) else [key]
        )
        if isinstance(key, Vector) and self.item_ndim and len(key) > self.ndim - self.item_ndim:
            raise rows.index_into_items(self, key)
        for n in [n for n, part in enumerate(parts) if part is ...][:1]:
            parts[n : n + 1] = [slice(None)] * (self.ndim + 1 - sum(x is not None for x in parts))
        if any(part is None for part in parts):
            return self._with_new_axes(parts)
        source, slices, picks_in_slice = self._usable_here(), False, False
        changed = list(source.axes)
        for axis, part in enumerate(parts):
            if axis >= self.ndim:
                is_plain = self.dtype in KINDS and self.ndim == len(self.axes) and not self.mapping
                if not is_plain or isinstance(part, slice):
                    raise t.error(
                        "rank", f"this has {self.ndim} axes, but gets {len(parts)} indices"
                    )
                changed.append(
                    axes.pick(t, Window(), part, int)
                )  # for validation to report, with all else
                continue
            window = changed[position := self._open[axis]]
            assert isinstance(window, Window)
            if not isinstance(part, slice):
                changed[position] = axes.pick(t, window, part, partial(self.extent, axis))
                picks_in_slice |= is_slice(window)
            elif not axes.takes_all(part):
                length = window.count if is_slice(window) else self._lengths[position]
                changed[position], slices = axes.narrow(t, window, part, length), True
        found = replace(source, axes=tuple(changed), item_ndim=self._item_ndim_at(parts))
        # An index into a slice faults here. Only for one number does the access follow at once.
        is_direct = not found.ndim and self.dtype in KINDS and self.exists is True
        is_direct &= not self.mapping
        return found.written() if slices or (picks_in_slice and not is_direct) else found

    def _with_new_axes(self, parts: list[Any]) -> ArrayValue:
        """Select by a key that has a `None`."""
        kept = [x for x in parts if x is None or isinstance(x, slice)]
        inner = self.select(tuple(x for x in parts if x is not None)).checked()
        new = tuple(n for n, x in enumerate(kept) if x is None)
        return self.trace.dispatch.call_builtin(self.trace, np.expand_dims, inner, new)

    def _item_ndim_at(self, parts: list[Any]) -> int:
        """A view that takes only a part of each vector, such as `x[:, 0]`, holds plain numbers."""
        if not self.item_ndim:
            return 0
        leading = self.ndim - self.item_ndim
        outer, inner = parts[:leading], parts[leading:]
        if len(outer) == leading and not any(isinstance(x, slice) for x in outer):
            return self.item_ndim - sum(not isinstance(x, slice) for x in inner[: self.item_ndim])
        return self.item_ndim if all(map(axes.takes_all, inner)) else 0

    def checked(self) -> ArrayValue:
        """Check the indices and return this view, so that it faults where it is made, if at all."""
        if len(self.axes) > (rank := len(self._lengths)):
            raise self.trace.error(
                "rank", f"this has {rank} axes, but gets {len(self.axes)} indices"
            )
        if self.ndim == rank:
            return self
        found = self._usable_here()
        if not found.last_view or any(
            type(x) is Picked for _, x in found.last_view.remaining(found.axes)
        ):
            found = found.written()
        found.base.mark_checked()
        return found

    def number_views(self) -> Iterator[ArrayValue]:
        """Yield a view of each real number in this view, whose shape must be known."""
        keys = range(self.extent(0)) if self.ndim else records.fields(self.dtype)
        for key in keys:
            yield from self.select(key).number_views()
        if not self.ndim and not keys:
            yield self

    def value_type(self) -> DType:
        """Return the dtype of all of this view as one value. Its shape must be known."""
        shape = tuple(constant_index(self.trace, n, "the length of this view") for n in self.shape)
        if not 0 < math.prod(shape) <= records.MAX_RECORD_NUMBERS:
            message = f"one value holds 1 to {records.MAX_RECORD_NUMBERS} numbers, not {shape}"
            raise self.trace.error("shape", message)
        return np.dtype((self.dtype, shape))

    def read(self) -> Any:
        """Load all of a view whose shape is known, as one value."""
        t, dtype = self.trace, self.value_type()
        loads = [(x.dtype, perform(x, LOAD)) for x in self.number_views()]
        values = (Value(t, x.value, Scalar(part)) for part, x in loads if x.value is not None)
        return sharing.as_read(assemble(t, dtype, values), (x.located for _, x in loads))

    def write(self, value: object, is_update: bool = False) -> None:
        """Store a sequence of known length along the first axis, or one value everywhere.

        `is_update` says that this ends a `+=` on this view, or one of the other `UPDATES`.
        """
        t, value = self.trace, lift(self.trace, value)
        if isinstance(value, ArrayValue | Constant):
            source = as_array(t, value)
            if self.ndim or not source.rank_problem:
                if shape := rows.shape_of_copy(self, source):
                    stores.fill(self, rows.read(t, source, shape), is_update)
                    return
                loop = f"write a loop; {remedies.ROWS}"
                help = loop if source.ndim else remedies.NO_AXES
                raise t.error("type", "a kernel copies arrays one element at a time", help)
        stores.fill(self, value, is_update)

    def in_block(self, ssa: SSAValue, exists: Truth) -> ArrayValue:
        """Return the same view of another block's shared array, which exists if `exists` holds."""
        if self.mapping:
            message = "`pm.cluster.shared` takes a shared array, or a row or a slice of one"
            raise self.trace.error("type", message, "reshape or choose among what it gives instead")
        return replace(self.detached(), ssa=ssa, exists=exists)

    def __getitem__(self, key: object) -> Any:
        view = self.select(key)
        return view.read() if view.is_item else view.checked()

    def __setitem__(self, key: object, value: object) -> None:
        view = self.select(key)
        copies.note_stored(self.trace, value)
        if view.is_item:
            view.write(value, is_update=continues_update(view, value))
        else:
            stores.assign(view, key, value)

    def __pumice_call__(
        self, function: Callable[..., object], /, *args: object, **keywords: object
    ) -> Any:
        return self.trace.invoke(function, *args, **keywords)

    __array_function__, __array_ufunc__ = Operators.__array_function__, Operators.__array_ufunc__
    __add__, __radd__ = Operators.__add__, Operators.__radd__
    __sub__, __rsub__ = Operators.__sub__, Operators.__rsub__
    __mul__, __rmul__ = Operators.__mul__, Operators.__rmul__
    __truediv__, __rtruediv__ = Operators.__truediv__, Operators.__rtruediv__
    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ifloordiv__ = rows.refuse_in_place
    __imod__ = __ipow__ = __imatmul__ = __ilshift__ = __irshift__ = rows.refuse_in_place
    __iand__ = __ior__ = __ixor__ = rows.refuse_in_place
    __matmul__, __rmatmul__ = Operators.__matmul__, Operators.__rmatmul__

    if not TYPE_CHECKING:  # where it would make any attribute seem right

        def __getattr__(self, name: str) -> Any:
            """Give the builder the methods, such as `a.sum()` and `a.reshape(-1)`."""
            if name not in methods.OF_ARRAYS:
                raise AttributeError(f"an array has no attribute `{name}` in a kernel")
            return partial(self.trace.invoke, methods.OF_ARRAYS[name], self)

    def __iter__(self) -> NoReturn:
        message = "Python cannot loop over an array that is known only at run time"
        raise self.trace.error("run-time-value", message, "use `b.for_range(a.shape[0])`")


def as_array(t: Trace, x: object) -> ArrayValue:
    if isinstance(x, Constant):
        # No device has empty tables, so an empty array is an empty slice of one element.
        held = x.array if x.size else np.zeros((1,) * x.array.ndim, x.array.dtype)
        if x not in t.constants:
            type = ArrayType.get(held.shape, held.dtype, Space.CONSTANT)
            contents = StringAttr(held.tobytes().hex())
            t.constants[x] = t.at_top().insert(kernel.ConstantOp, (), [type], hex=contents).result
            if x in t.constant_names:
                name_value(t.constants[x], t.constant_names[x])
        array = ArrayValue.whole(t, t.constants[x], np.dtype((x.array.dtype, x.item_shape)))
        return array if x.size else replace(array, axes=tuple(Window(0, 0, n, n) for n in x.shape))
    if not isinstance(x, ArrayValue):
        raise t.error("type", f"an array is needed here, not {describe(x)}")
    if x.trace is not t:
        raise t.error("foreign-value", "this array belongs to another builder")
    return x


def as_dtype(t: Trace, dtype: object, read: Callable[[object], DType] = dtypes.as_dtype) -> DType:
    try:
        for part in numbers(dtype) if isinstance(dtype, tuple) else [dtype]:
            if isinstance(part, Value | ArrayValue):
                raise TypeError(f"a dtype is needed here, not {describe(part)}")
        return t.float_type if dtype is float and t.float_type else read(dtype)
    except (TypeError, ValueError) as error:
        raise t.error("type", str(error)) from None
