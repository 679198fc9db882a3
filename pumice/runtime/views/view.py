"""Strided views of device memory."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pumice.language.dtypes import UINT8, DType
from pumice.language.errors import Misuse
from pumice.language.items import item_type
from pumice.language.signature import ArraySpec
from pumice.runtime import tracing
from pumice.runtime.memory.blocks import HOST_VIEW, Allocation, Borrowed
from pumice.runtime.ordering.history import UNUSED

if TYPE_CHECKING:
    from pumice.runtime.device import Device
    from pumice.runtime.ordering.timeline import Timeline

ALIGNMENT = 16
"""A layout says where its address stands between multiples of this."""


def dense_steps(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Layout:
    """All that a launch asks of an array except its address.

    Equal layouts are mostly one object, so a fast launch knows by one `is` that it has met an array
    like this before. For an array of vectors or matrices, `dtype` is that of one of them, and
    `shape` has all the axes.
    """

    def __init__(
        self,
        device: Device | None,
        dtype: DType,
        shape: tuple[int, ...],
        steps: tuple[int, ...] | None,
        misalignment: int,
        is_writable: bool,
    ) -> None:
        self.device, self.misalignment, self.is_writable = device, misalignment, is_writable
        self.spec, self.shape = ArraySpec(dtype, len(shape) - dtype.ndim), shape
        dtype = self.spec.dtype
        self.dense_steps = dense = dense_steps(shape)
        # The step of an axis with one element means nothing, so it is set to what suits launches.
        self.steps = tuple(
            step if n > 1 else int(axis == len(shape) - 1)
            for axis, (n, step) in enumerate(zip(shape, steps or dense, strict=True))
        )
        reaches = [(n - 1) * step for n, step in zip(shape, self.steps, strict=True)]
        self.span = 0 if 0 in shape else 1 + sum(map(abs, reaches))
        self.below = dtype.itemsize * sum(x for x in reaches if x < 0 and self.span)
        self.above = self.below + dtype.itemsize * self.span
        axes = zip(shape, self.steps, dense, strict=True)
        self.is_dense = not self.span or all(n == 1 or step == tight for n, step, tight in axes)

    @property
    def has_no_gaps(self) -> bool:
        """Whether the elements cover the whole span, in whatever order."""
        return self.span == math.prod(self.shape)


_layouts: weakref.WeakValueDictionary[Any, Layout] = weakref.WeakValueDictionary()


@lru_cache(maxsize=4096)
def layout_of(
    device: Device | None,
    dtype: DType,
    shape: tuple[int, ...],
    steps: tuple[int, ...] | None,
    misalignment: int,
    is_writable: bool,
) -> Layout:
    made = Layout(device, dtype, shape, steps, misalignment, is_writable)
    return _layouts.setdefault((device, dtype, shape, made.steps, misalignment, is_writable), made)


class View:
    """Elements of one type at `address + sum(index * step) * itemsize`, in `owner`'s memory."""

    home_device: Device
    is_element = False
    """Whether an integer for every axis gave it: a value, or a record whose fields are values."""
    given_steps: tuple[int, ...] | None = None
    """The steps that it was made with, if it has an axis whose step the layout has replaced."""

    def __init__(self, owner: Allocation, address: int, layout: Layout) -> None:
        self.owner, self.address, self.layout = owner, address, layout
        self.low_address = low = address + layout.below
        self.high_address = high = address + layout.above
        use = owner.memory.history.latest
        self.latest_use = use if use.low == low and use.high == high else UNUSED
        self.home_device = layout.device  # pyright: ignore[reportAttributeAccessIssue]

    @classmethod
    def allocate(
        cls,
        device: Device,
        dtype: DType,
        shape: Sequence[int],
        timeline: Timeline | None,
        on_host: bool = False,
    ) -> Self:
        """Return a new dense array. With no `timeline`, the host can write its memory at once."""
        layout = layout_of(device, dtype, tuple(shape), None, 0, True)
        view = cls.allocator(layout, on_host)(timeline)
        if tracer := tracing.thread.tracer:
            tracer.note_allocation(view, on_host, timeline)
        return view

    @classmethod
    def allocator(cls, layout: Layout, on_host: bool) -> Callable[[Timeline | None], Self]:
        """Return a function that allocates arrays of one dense layout."""
        device: Any = layout.device
        on_host = on_host or device.driver.properties.sees_host_memory
        take, postponed = device.pool.taker(layout.above, on_host), device.tracker.postponed

        def new(timeline: Timeline | None) -> Self:
            if postponed.borrowers:
                postponed.release_memory()
            memory = (lease := take(timeline)).held
            return cls(Allocation(memory, lease), memory.address, layout)

        return new

    @classmethod
    def borrow(
        cls,
        device: Device,
        owner: Any,
        address: int,
        dtype: DType,
        shape: Sequence[int],
        steps: Sequence[int],
        is_writable: bool = True,
    ) -> Self:
        """Return a view of another library's memory, which holds `owner` while work uses it."""
        layout = layout_of(
            device, dtype, tuple(shape), tuple(steps), address % ALIGNMENT, is_writable
        )
        tracker, on_host = device.tracker, device.driver.properties.sees_host_memory
        memory = Borrowed(tracker, address + layout.below, address + layout.above, on_host, owner)
        lease = None if owner is None else memory.lease(tracker, device.resources)
        allocation = Allocation(memory, lease)
        allocation.obstacles += [HOST_VIEW] * on_host
        return cls(allocation, address, layout).with_steps(tuple(steps))

    @classmethod
    def of_host(cls, device: Device, array: np.ndarray) -> Self:
        steps = [stride // array.itemsize for stride in array.strides]
        address, is_writable = array.ctypes.data, array.flags.writeable
        return cls.borrow(device, array, address, array.dtype, array.shape, steps, is_writable)

    def alias(
        self,
        address: int,
        dtype: DType,
        shape: Sequence[int],
        steps: Sequence[int] | None,
        is_writable: bool = True,
    ) -> Self:
        """Return another view of the same memory."""
        old, steps = self.layout, tuple(steps) if steps else None
        is_writable = is_writable and old.is_writable
        layout = layout_of(old.device, dtype, tuple(shape), steps, address % ALIGNMENT, is_writable)
        view = type(self)(self.owner, address, layout)
        return view.with_steps(steps) if 1 in shape else view

    def with_items(self, item_shape: tuple[int, ...]) -> Self:
        """Return these elements as an array of vectors or matrices, or with `()` of numbers."""
        if item_shape == (layout := self.layout).spec.item_shape:
            return self
        dtype = item_type(layout.spec.dtype, item_shape)
        return self.alias(self.address, dtype, layout.shape, self.steps)

    def with_steps(self, steps: Any) -> Self:
        if steps and 1 in self.layout.shape:
            self.given_steps = steps
        return self

    @property
    def steps(self) -> tuple[int, ...]:
        """The steps as NumPy has them. They differ from the layout's on an axis of length one."""
        shape, steps = self.layout.shape, self.layout.steps
        if 1 not in shape:
            return steps
        given = self.given_steps or self.layout.dense_steps
        return tuple(x if n == 1 else step for n, x, step in zip(shape, given, steps, strict=True))

    def traits(self) -> dict[str, Any]:
        """Return the attributes, besides memory and layout, that a view in its place needs."""
        if not (self.is_element or self.given_steps):
            return {}
        return {"is_element": self.is_element, "given_steps": self.given_steps}

    def with_traits(self, traits: dict[str, Any]) -> Self:
        self.is_element, self.given_steps = traits["is_element"], traits["given_steps"]
        return self

    def read_in_place(self) -> np.ndarray | None:
        """Return a copy of the values, if the view has no memory yet and needs none for that."""
        return None

    def subview(
        self,
        offset: int,
        shape: Sequence[int],
        steps: Sequence[int] | None,
        is_writable: bool = True,
    ) -> Self:
        """Return another view of the same elements, which starts `offset` elements further on."""
        dtype = self.layout.spec.dtype
        return self.alias(self.address + offset * dtype.itemsize, dtype, shape, steps, is_writable)

    def whole_memory(self) -> Self:
        """Return a view of all the bytes of the memory that this view is in."""
        memory = self.owner.memory
        return self.alias(memory.address, UINT8, [memory.size], None)

    @property
    def is_closed(self) -> bool:
        return self.owner.closed or self.home_device.is_closed

    def check_open(self) -> None:
        if self.is_closed:
            raise Misuse("this array has been closed")

    def check_writable(self) -> None:
        if not self.layout.is_writable:
            raise Misuse(f"cannot write to a read-only array{self.read_only_hint}")

    @property
    def read_only_hint(self) -> str:
        """How the message of a refused write ends."""
        hint = ": as in NumPy, `x[i]` is a value, and `x[i, ...]` is the view that can be written"
        return hint * (self.layout.span == 1)

    def is_apart_from(self, other: View) -> bool:
        return self.high_address <= other.low_address or other.high_address <= self.low_address
