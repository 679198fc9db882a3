"""What the tracker needs to know of the memory that a submission reads or writes.

An array's `View` is an `Operand`, its `Allocation` is the `Owner`, and their `Memory` is the
`Block`. Those classes are built on the tracker, which therefore knows them only by these protocols.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

from pumice.runtime.ordering.hazards import Extent
from pumice.runtime.ordering.history import History, Use


class Block(Protocol):
    """A range of memory, with the history of its uses."""

    history: History
    is_shared: bool
    is_lent: bool
    on_write: Callable[[], object] | None


class Owner(Protocol):
    """What all the views of one array share."""

    obstacles: list[object]

    @property
    def memory(self) -> Block: ...

    @property
    def lease(self) -> object: ...

    @property
    def is_seen_by_host(self) -> bool: ...


class Arrangement(Protocol):
    """How an operand's elements lie between its lowest address and its highest."""

    @property
    def has_no_gaps(self) -> bool: ...


class Operand(Protocol):
    """The bytes from `low_address` up to `high_address`, in its owner's memory."""

    low_address: int
    high_address: int
    latest_use: Use

    @property
    def owner(self) -> Owner: ...

    @property
    def layout(self) -> Arrangement: ...

    def check_open(self) -> None: ...


def extents(views: Sequence[Operand]) -> list[Extent]:
    return [(x.owner.memory, x.low_address, x.high_address) for x in views]
