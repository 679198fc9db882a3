"""The interface between the meaning of an operation and the phase that runs it."""

from __future__ import annotations

import linecache
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from pumice.debug.syntax import Site
from pumice.debug.values.kinds import Vector
from pumice.debug.values.memory import Array, Memory, Space, value_of
from pumice.debug.values.numbers import Numbers
from pumice.language import names, records
from pumice.language.dtypes import DType
from pumice.language.errors import Location
from pumice.language.python.classes import as_method
from pumice.language.signature import WARP_SIZE, Dim3

Handler: TypeAlias = Callable[..., Any]
"""The meaning of one in-kernel function. It takes the machine, and then the call's arguments."""
Group: TypeAlias = Literal["warp", "block", "cluster", "grid"]
Combine: TypeAlias = Callable[[list[Any]], Sequence[Any]]
"""Maps the values that a group's threads bring to a collective to the result for each."""

_SPATIAL = os.path.join(os.path.dirname(os.path.dirname(__file__)), "spatial", "")


@dataclass(frozen=True)
class Launch:
    """The geometry and options of a launch.

    A launch by size has `size`. One by blocks has the other shapes, and one by tiles has a `grid`.
    """

    size: tuple[int, ...] = ()
    grid: tuple[int, ...] = (1, 1, 1)
    block: Dim3 = (1, 1, 1)
    cluster: Dim3 = (1, 1, 1)
    shared_bytes: int = 0
    float_type: DType | None = None
    warp_size: int = WARP_SIZE
    is_tiled: bool = False
    """Each block is then one work item."""
    on_overflow: str = "warn"
    """What an overflow of integers does, as `over=` of `np.errstate` says it."""


@dataclass(frozen=True, slots=True)
class Position:
    """Where a work item stands in its launch."""

    global_id: tuple[int, ...]
    thread_idx: tuple[int, ...] = ()
    block_idx: tuple[int, ...] = ()
    thread_rank: int = 0
    block_rank: int = 0
    """Within the block and within the cluster, x fastest."""

    def __str__(self) -> str:
        if self.thread_idx:
            return f"thread {_brief(self.thread_idx)} of block {_brief(self.block_idx)}"
        if self.block_idx:
            return f"block {_brief(self.block_idx)}"
        first, *others = self.global_id
        return f"work item {self.global_id if others else first}"


def _brief(index: tuple[int, ...]) -> object:
    return index if any(index[1:]) else index[0]


@dataclass(eq=False)
class Notes:
    """What type inference found in one call of a function, or in one trip of an unrolled loop."""

    file: str
    caller: Place | None = None
    constants: dict[Site, Any] = field(default_factory=dict)
    """The results that are constants."""
    negatives: dict[Site, list[bool]] = field(default_factory=dict)
    """Which parts of an operation's operands are negative constants, if any are."""
    types: dict[Hashable, Any] = field(default_factory=dict)
    """A sample of the type that a value takes where it meets others."""
    names: dict[Site, str] = field(default_factory=dict)
    """The variable that first holds each array that is made here."""
    inner: dict[tuple[Site, int | str], Notes] = field(default_factory=dict)
    """For the "call" that a site makes, or for each trip of its loop."""
    has_grid_barrier: bool = False
    splits_numbers: bool = False
    """Whether a `view(dtype)` may touch part of a number. Only the kernel's notes have these."""

    @property
    def is_spatial(self) -> bool:
        """Whether the function is in `pumice.spatial`, whose messages get the user's line."""
        return self.file.startswith(_SPATIAL)


@dataclass(frozen=True, slots=True)
class Place:
    """An operation's site within one particular call, which a message can trace to its callers."""

    notes: Notes
    site: Site

    def locate(self) -> Location:
        file, caller = self.notes.file, self.notes.caller
        if caller and self.notes.is_spatial:
            return caller.locate()
        line, column, last_line, end = self.site[:4]
        source = linecache.getline(file, line).rstrip().encode()  # columns count bytes
        text = source[column : end if last_line == line else None].decode(errors="replace")
        before = source[:column].decode(errors="replace")
        return Location(file, line, len(before) + 1, text, caller and caller.locate())


class Machine(ABC):
    """One phase of a launch, as operations see it: type inference or execution."""

    is_inferring = False
    """In type inference, run-time values are only samples, so their faults mean nothing."""

    def __init__(self, launch: Launch, notes: Notes) -> None:
        self.launch = launch
        self.notes = self.kernel_notes = notes
        self.site: Site = (0, 0, 0, 0)
        """The site of the current operation."""
        self.numbers = Numbers(launch.float_type, self.fault)
        self.captured: dict[int, Any] = {}
        """What the kernel sees of each array that it captures, by the `id` of Python's."""

    def admit(self, x: Any) -> Any:
        """Convert a value from outside the kernel to the form that it has inside."""
        x = self.captured.get(id(x), as_method(x))
        if isinstance(x, names.Constant):
            data = x.array.reshape(-1).view(np.uint8)
            memory = Memory("this array", Space.CONSTANT, data, read_only=True)
            return replace(Array.dense(memory, x.array.dtype, x.shape), item_ndim=len(x.item_shape))
        if isinstance(x, records.vec):
            return self.unify(Vector(tuple(map(self.admit, x.items))))
        return value_of(x) if isinstance(x, np.void) and x.dtype.names else x

    def unify(self, vector: Vector) -> Vector:
        """Give the items of a vector their promoted type."""
        common = self.numbers.common_type(*vector.numbers())
        return vector.map(lambda x: self.numbers.adopt(x, common))

    def new_array(self, space: Space, dtype: DType, shape: tuple[int, ...]) -> Array:
        data = np.zeros(math.prod(shape) * dtype.itemsize, np.uint8)
        name = self.place.notes.names.get(self.place.site, "this array")
        memory = Memory(name, space, data, origin=self.place)
        return Array.dense(memory, dtype, shape)

    @property
    def place(self) -> Place:
        return Place(self.notes, self.site)

    @property
    @abstractmethod
    def position(self) -> Position: ...

    @abstractmethod
    def fault(self, code: str, message: str) -> None:
        """Record a fault at the current operation, which then continues."""

    @abstractmethod
    def begin_access(self, element: Array, writes: bool, is_atomic: bool = False) -> bool:
        """Announce an access to one element, and return whether it may touch memory."""

    def begin_accesses(self, view: Array, writes: bool) -> bool:
        """Announce an access to each element of a view whose last step slices every axis."""
        return self.begin_access(view, writes)

    @abstractmethod
    def shared(self, dtype: DType, shape: tuple[int, ...] | None) -> Array:
        """Return the block's shared array for this call, or with no shape the dynamic one."""

    @abstractmethod
    def shared_of(self, memory: Memory, rank: int) -> Memory:
        """Return the corresponding shared memory of another block in the cluster."""

    @abstractmethod
    def call(self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Call a function that was passed to the current operation."""

    def invoke(self, function: Any, *args: Any) -> Any:
        """Like `call`, but type inference passes and returns bare samples, and not `Unknown`s."""
        return self.call(function, args, {})

    @abstractmethod
    def widen_for(self, op: Any, x: Any, *others: Any) -> Any:
        """Convert `x` to a type that holds it, `others`, and `op` of any two such values."""

    @abstractmethod
    def rendezvous(self, group: Group, x: Any, combine: Combine) -> Any:
        """Wait until each thread of a group has brought its `x`, and return this one's result."""

    def note_type(self, key: Hashable, like: Any = None) -> None:  # noqa: B027
        """In type inference, record a sample of the type that a value must take."""

    def check_overflow(self, operation: Callable[..., Any], *operands: Any) -> None:  # noqa: B027
        """In execution, warn of an integer overflow if NumPy would for this operation."""

    # The rest matter only where there really are several work items.

    def barrier(self, group: Group) -> None:
        self.kernel_notes.has_grid_barrier |= group == "grid"

    def fence(self, scope: str) -> None:  # noqa: B027
        pass

    def after_atomic(  # noqa: B027
        self, element: Array, reads: bool, writes: bool, changed: bool, order: str, scope: str
    ) -> None:
        pass

    def output(self, *args: Any, **options: Any) -> None:  # noqa: B027
        pass
