"""Memory, and the strided views of it that a kernel knows as arrays."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from pumice.debug.values.kinds import Record, Vector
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

    @staticmethod
    def dense(memory: Memory | None, dtype: DType, shape: tuple[int, ...]) -> Array:
        """Return a row-major array. A vector's or a matrix's `dtype` adds its axes at the end."""
        shape, size = shape + dtype.shape, dtype.base.itemsize
        strides = tuple(size * math.prod(shape[k + 1 :]) for k in range(len(shape)))
        return Array(memory, dtype.base, shape, strides, item_ndim=dtype.ndim)

    @property
    def name(self) -> str:
        return self.memory.name if self.memory else "an array"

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
        )

    def numpy(self) -> np.ndarray:
        if self.memory is None or 0 in self.shape:
            return np.zeros(self.shape, self.dtype)
        return np.ndarray(self.shape, self.dtype, self.memory.data, self.offset, self.strides)

    def __getitem__(self, key: Any) -> Any:
        return self.numpy()[key]

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return repr(self.numpy())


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
