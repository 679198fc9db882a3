"""Memory, and the strided views of it that a kernel knows as arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np

from pumice.debug.values.kinds import Record, Vector, store_into
from pumice.language import records
from pumice.language.dtypes import DType


class Space(Enum):
    GLOBAL = auto()
    SHARED = auto()
    LOCAL = auto()
    CONSTANT = auto()


@dataclass(eq=False)
class Memory:
    name: str
    """What a message calls it."""
    space: Space
    data: np.ndarray
    """Its bytes."""
    read_only: bool = False
    origin: Any = None
    """The place in the kernel that made it."""
    history: dict[int, Any] | None = None
    """Who touched each granule, by its address. There is none where no race is possible."""
    address: int = 0
    granule: int = 1
    """No access covers only part of this many bytes."""
    alternatives: frozenset[Memory] = frozenset()
    """In type inference, the arguments that this stands for, if the run chooses among several."""


@dataclass(eq=False, slots=True)
class Array:
    """A strided view of memory. Its methods are unchecked, so a debugger can use them freely."""

    memory: Memory | None
    """None after a faulty index, so that the access touches nothing."""
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0
    unknown_axes: int = 0
    """So many axes, from the first, may have lengths that only the launch knows."""
    steps: tuple[Any, ...] = ()
    """The indices and fields that led here from the whole array."""
    whole: Array | None = None
    item_ndim: int = 0
    """So many axes, from the last, are those of a vector or a matrix."""
    source: Array | None = None
    """If it is given, `offset` and `strides` count bytes in a row-major copy of this other view.
    So a view can have a shape that no strides could give it."""
    is_rearranged: bool = False
    """Whether this stands for a whole array in messages, though it has other axes than its own."""
    asked: tuple[int | None, ...] = ()
    """If it is rearranged, the `asked_shape` that it has kept from the slices before that."""

    @staticmethod
    def dense(memory: Memory | None, dtype: DType, shape: tuple[int, ...]) -> Array:
        """Return a row-major array. A vector's or a matrix's `dtype` adds its axes at the end."""
        shape, size = shape + dtype.shape, dtype.base.itemsize
        strides = tuple(size * math.prod(shape[k + 1 :]) for k in range(len(shape)))
        return Array(memory, dtype.base, shape, strides, item_ndim=dtype.ndim)

    @property
    def name(self) -> str:
        name = self.memory.name if self.memory else "an array"
        whole = self if self.whole is None else self.whole
        return f"a view of {name}" if whole.is_rearranged else name

    @property
    def expression(self) -> str:
        """How the kernel reached this view, such as `bodies[3].mass`."""
        if not self.name.startswith("`"):
            return f"{''.join(map(_spell, self.steps))} of {self.name}"
        return f"{self.name[:-1]}{''.join(map(_spell, self.steps))}`"

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_item(self) -> bool:
        """Whether no leading axis is left, so that a key which leads here gives a value."""
        return self.ndim == self.item_ndim

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def asked_shape(self) -> tuple[int | None, ...]:
        """The lengths that are constants or that slices ask for, and `None` for the others."""
        if not self.unknown_axes:
            return self.shape
        lengths = zip(self._shape_if(2**61), self._shape_if(2**62), self.shape, strict=True)
        return tuple(
            real if k >= self.unknown_axes else short if short == long else None
            for k, (short, long, real) in enumerate(lengths)
        )

    def _shape_if(self, extent: int) -> list[int]:
        """Return the shape that the `steps` would give if each open axis were `extent` long."""
        whole = self if self.whole is None else self.whole
        dtype, shape = whole.dtype, [n or extent for n in whole.asked or [None] * whole.ndim]
        for step in self.steps:
            if isinstance(step, str):
                field = records.fields(dtype)[step][0]
                dtype, shape = field.base, shape + [extent] * field.ndim
            else:
                pairs = zip(shape, step, strict=False)
                shape[: len(step)] = [len(range(n)[x]) for n, x in pairs if isinstance(x, slice)]
        return shape

    def field(self, name: str) -> Array:
        """Return the view of one field of each element. An array field adds its axes at the end."""
        fields = records.fields(self.dtype)
        if name not in fields:
            raise AttributeError(f"the elements of this array have no field `{name}`")
        dtype, offset = fields[name]
        return Array(
            self.memory,
            dtype.base,
            self.shape + dtype.shape,
            self.strides + Array.dense(None, dtype.base, dtype.shape).strides,
            self.offset + offset,
            self.unknown_axes,
            (*self.steps, name),
            self if self.whole is None else self.whole,
            self.item_ndim,
            self.source,
        )

    def anew(
        self,
        dtype: DType,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        item_ndim: int,
        asked: Sequence[int | None] = (),
    ) -> Array:
        """Return a view from the same first byte, which messages then take for a whole array."""
        layout: Any = {"dtype": dtype, "shape": shape, "strides": strides, "item_ndim": item_ndim}
        return replace(self, **layout, steps=(), whole=None, is_rearranged=True, asked=tuple(asked))

    def with_axes(self, order: Sequence[int | None]) -> Array:
        """Return the view with these axes of this one. `None` is a new one, of length 1."""
        shape = tuple(1 if k is None else self.shape[k] for k in order)
        strides = tuple(0 if k is None else self.strides[k] for k in order)
        last = range(self.ndim - self.item_ndim, self.ndim)
        keeps_items = list(order[len(order) - len(last) :]) == list(last)
        unknown = [n + 1 for n, k in enumerate(order) if k is not None and k < self.unknown_axes]
        asked = [1 if k is None else self.asked_shape[k] for k in order]
        found = self.anew(self.dtype, shape, strides, self.item_ndim * keeps_items, asked)
        return replace(found, unknown_axes=max(unknown, default=0))

    @property
    def T(self) -> Array:
        return self.with_axes(range(self.ndim)[::-1])

    @property
    def mT(self) -> Array:
        return self.with_axes([*range(self.ndim - 2), self.ndim - 1, self.ndim - 2])

    def flattened(self) -> Array:
        """Return the same view with row-major strides."""
        dense = Array.dense(None, self.dtype, self.shape).strides
        return (
            self if self.strides == dense else replace(self, strides=dense, offset=0, source=self)
        )

    def byte_offsets(self, positions: np.ndarray | None = None) -> np.ndarray:
        """Return where some of this view's bytes, counted in row-major order, lie in memory."""
        lengths = *self.shape, self.dtype.itemsize
        positions = np.arange(math.prod(lengths)) if positions is None else positions
        indices = np.unravel_index(positions, lengths)
        offsets = self.offset + np.dot((*self.strides, 1), indices)
        return offsets if self.source is None else self.source.byte_offsets(offsets)

    def pieces(self) -> list[Array]:
        """Return this element with no `source`: whole if its bytes are together, or else each."""
        if self.source is None or self.memory is None:
            return [self]
        offsets = self.byte_offsets().tolist()
        if offsets == list(range(offsets[0], offsets[0] + len(offsets))):
            return [replace(self, offset=offsets[0], source=None)]
        return [replace(self, dtype=np.dtype(np.uint8), offset=x, source=None) for x in offsets]

    def assign(self, value: Any) -> None:
        """Store a value of the right type."""
        store_into(data := self.numpy(), value)
        if self.source is not None and self.memory is not None:
            self.memory.data[self.byte_offsets()] = data.reshape(-1).view(np.uint8)

    def numpy(self) -> np.ndarray:
        if self.memory is None or 0 in self.shape:
            return np.zeros(self.shape, self.dtype)
        if self.source is not None:  # a copy
            return self.memory.data[self.byte_offsets()].view(self.dtype).reshape(self.shape)
        return np.ndarray(self.shape, self.dtype, self.memory.data, self.offset, self.strides)

    def __getitem__(self, key: Any) -> Any:
        return self.numpy()[key]

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return repr(self.numpy())


def either(a: Array, b: Array) -> Array:
    """In type inference, return what is known of an array that may be `a` or `b`."""
    differing = [k + 1 for k in range(a.ndim) if a.shape[k] != b.shape[k]]
    if (unknown_axes := max(a.unknown_axes, b.unknown_axes, *differing)) != a.unknown_axes:
        a = replace(a, unknown_axes=unknown_axes)
    own, others = arguments_under(a), arguments_under(b)
    if a.memory is None or others <= own:
        return a
    return replace(a, memory=replace(a.memory, alternatives=own | others))


def arguments_under(array: Array) -> frozenset[Memory]:
    """Return the memory of each argument that a view may look into."""
    if (memory := array.memory) is None:
        return frozenset()
    return memory.alternatives or frozenset([memory] if memory.space is Space.GLOBAL else [])


def _spell(step: Any) -> str:
    def index(part: Any) -> str:
        if not isinstance(part, slice):
            return str(part)
        bounds = (
            (part.start, part.stop) if part.step is None else (part.start, part.stop, part.step)
        )
        return ":".join("" if bound is None else str(bound) for bound in bounds)

    return f".{step}" if isinstance(step, str) else f"[{', '.join(map(index, step)) or '()'}]"


def smallest_part(dtype: DType) -> int:
    """Return the size in bytes of the smallest number in an element."""
    return min(part.itemsize for _, part, _ in records.leaves(dtype))


def value_of(data: Any) -> Any:
    """Copy a NumPy scalar, record or small array into the form in which a kernel holds it."""
    if data.ndim:
        items = tuple(map(value_of, data))
        return tuple(items) if data.ndim > 2 or data.dtype.names else Vector(items)
    if data.dtype.names:
        dtype = np.dtype((np.void, data.dtype))  # without the class that `np.record` adds
        return Record(dtype, {name: value_of(data[name]) for name in data.dtype.names})
    return data[()] if isinstance(data, np.ndarray) else data
