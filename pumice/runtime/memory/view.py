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
from pumice.language.signature import ArraySpec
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
    """All that a launch asks of an array except where it is. Equal ones are mostly one object, so
    a launcher knows by one `is` that it has met an array like this before."""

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
        self.spec, self.shape = ArraySpec(dtype, len(shape)), shape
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
        """Whether its elements cover its span, in whatever order."""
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
    """Elements of one type at `_address + sum(index * step) * itemsize`, in `_owner`'s memory."""

    _device: Device
    _is_element = False
    """Whether an integer for every axis gave it: a value, or a record whose fields are values."""
    _given_steps: tuple[int, ...] | None = None
    """The steps that it was made with, if it has an axis whose step the layout has replaced."""

    def __init__(self, owner: Allocation, address: int, layout: Layout) -> None:
        self._owner, self._address, self._layout = owner, address, layout
        self._low = low = address + layout.below
        self._high = high = address + layout.above
        use = owner.memory.history.latest
        self._use = use if use.low == low and use.high == high else UNUSED
        self._device = layout.device  # pyright: ignore[reportAttributeAccessIssue]

    @classmethod
    def _new(
        cls,
        device: Device,
        dtype: DType,
        shape: Sequence[int],
        timeline: Timeline | None,
        on_host: bool = False,
    ) -> Self:
        """With no `timeline`, the host can write the memory at once."""
        layout = layout_of(device, dtype, tuple(shape), None, 0, True)
        on_host = on_host or device._driver.properties.sees_host_memory
        if (postponed := device._tracker.postponed).borrowers:
            postponed.release_memory()
        lease = device._pool.take(layout.above, on_host, timeline)
        return cls(Allocation(lease.held, lease), lease.held.address, layout)

    @classmethod
    def _allocator(cls, layout: Layout) -> Callable[[Timeline], Self]:
        """`_new`, for many arrays of one dense layout."""
        device: Any = layout.device
        take, on_host = device._pool.take, device._driver.properties.sees_host_memory
        postponed = device._tracker.postponed

        def new(timeline: Timeline) -> Self:
            if postponed.borrowers:
                postponed.release_memory()
            memory = (lease := take(layout.above, on_host, timeline)).held
            return cls(Allocation(memory, lease), memory.address, layout)

        return new

    @classmethod
    def _borrow(
        cls,
        device: Device,
        owner: Any,
        address: int,
        dtype: DType,
        shape: Sequence[int],
        steps: Sequence[int],
        is_writable: bool = True,
    ) -> Self:
        """A view of another library's memory. It holds `owner` until its work is complete."""
        layout = layout_of(
            device, dtype, tuple(shape), tuple(steps), address % ALIGNMENT, is_writable
        )
        tracker, on_host = device._tracker, device._driver.properties.sees_host_memory
        memory = Borrowed(tracker, address + layout.below, address + layout.above, on_host, owner)
        lease = None if owner is None else memory.lease(tracker, device._resources)
        allocation = Allocation(memory, lease)
        allocation.obstacles += [HOST_VIEW] * on_host
        return cls(allocation, address, layout)._with_steps(tuple(steps))

    @classmethod
    def _of_host(cls, device: Device, array: np.ndarray) -> Self:
        steps = [stride // array.itemsize for stride in array.strides]
        address, is_writable = array.ctypes.data, array.flags.writeable
        return cls._borrow(device, array, address, array.dtype, array.shape, steps, is_writable)

    def _alias(
        self,
        address: int,
        dtype: DType,
        shape: Sequence[int],
        steps: Sequence[int] | None,
        is_writable: bool = True,
    ) -> Self:
        """Another view of the same memory."""
        old, steps = self._layout, tuple(steps) if steps else None
        is_writable = is_writable and old.is_writable
        layout = layout_of(old.device, dtype, tuple(shape), steps, address % ALIGNMENT, is_writable)
        view = type(self)(self._owner, address, layout)
        return view._with_steps(steps) if 1 in shape else view

    def _with_steps(self, steps: Any) -> Self:
        if steps and 1 in self._layout.shape:
            self._given_steps = steps
        return self

    @property
    def _steps(self) -> tuple[int, ...]:
        """As NumPy would have them, which for an axis of length one differs from the layout's."""
        shape, steps = self._layout.shape, self._layout.steps
        if 1 not in shape:
            return steps
        given = self._given_steps or self._layout.dense_steps
        return tuple(x if n == 1 else step for n, x, step in zip(shape, given, steps, strict=True))

    def _traits(self) -> dict[str, Any]:
        """What it has besides its memory and layout, for another view that takes its place."""
        if not (self._is_element or self._given_steps):
            return {}
        return {"_is_element": self._is_element, "_given_steps": self._given_steps}

    def _read_in_place(self) -> np.ndarray | None:
        """If it has no memory of its own and the host can have its values without, a copy."""
        return None

    def _view(
        self,
        offset: int,
        shape: Sequence[int],
        steps: Sequence[int] | None,
        is_writable: bool = True,
    ) -> Self:
        """Another view of the same elements, from `offset` of them further on."""
        dtype = self._layout.spec.dtype
        address = self._address + offset * dtype.itemsize
        return self._alias(address, dtype, shape, steps, is_writable)

    def _whole_memory(self) -> Self:
        """All the bytes of the memory that this is a view of."""
        memory = self._owner.memory
        return self._alias(memory.address, UINT8, [memory.size], None)

    @property
    def _closed(self) -> bool:
        return self._owner.closed or self._device._is_closed

    def _check_open(self) -> None:
        if self._closed:
            raise Misuse("this array has been closed")

    def _check_writable(self) -> None:
        if not self._layout.is_writable:
            raise Misuse(f"cannot write to a read-only array{self._read_only_hint}")

    @property
    def _read_only_hint(self) -> str:
        """How the message of a refused write ends."""
        hint = ": as in NumPy, `x[i]` is a value, and `x[i, ...]` is the view that can be written"
        return hint * (self._layout.span == 1)

    def _apart(self, other: View) -> bool:
        return self._high <= other._low or other._high <= self._low
